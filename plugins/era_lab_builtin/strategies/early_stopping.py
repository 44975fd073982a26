import math
from dataclasses import dataclass

from era_lab.plugin import Options, Run, Vector, option, strategy


class EarlyStopping(Options):
    patience: int = option(20, "Epochs allowed without a lower validation error.", at_least=1)


@dataclass
class LowestValidation:
    validation_error: float = math.inf
    epoch: int = 0


_lowest: dict[int, LowestValidation] = {}  # of each run in progress, by its id


def has_overfitted(run: Run, w: Vector, options: EarlyStopping) -> bool:
    lowest = _lowest[id(run)]
    if run.stage_error < math.inf and (error := run.validation_error(w)) < lowest.validation_error:
        lowest.validation_error, lowest.epoch = error, run.epochs
        run.choose(w, run.stage_error)
    return run.epochs - lowest.epoch >= options.patience


@strategy(
    "early-stopping", EarlyStopping, needs=["validation"], watch=has_overfitted, regulariser=True
)
def early_stopping(run: Run, w: Vector, options: EarlyStopping) -> None:
    """Stop once the error on validation patterns has ceased to fall, and go back to its lowest.

    The error reported is the training error of those weights. Validation costs no evaluations.
    """
    _lowest[id(run)] = LowestValidation(run.validation_error(w), run.epochs)
    try:
        run.choose(w, run.error(w))
        run.watching = True
        run.minimise(w)
        has_overfitted(run, w, options)
    finally:
        del _lowest[id(run)]
