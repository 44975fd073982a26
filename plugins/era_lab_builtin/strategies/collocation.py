"""Strategies for differential equations. A task that cannot adapt is simply minimised."""

from era_lab.plugin import Options, Run, Vector, option, strategy


class Stages(Options):
    stage_epochs: int = option(50, "Epochs before each change.", at_least=1)


class Resampling(Stages):
    balance: bool = option(False, "Also balance the conditions, as `balance` does.")


@strategy("resample", Resampling, uses=["resampling", "balancing"])
def resample(run: Run, w: Vector, options: Resampling) -> None:
    """Train on new points in each stage, with more of them where the residual is large.

    density in proportion to 1 + |r| / mean |r|, beside the worst points of recent stages
    The task's own points are never trained on, so the run's error is that on fresh points.
    Source: after Wu et al. 2023.
    """
    while run.active and run.resample(w):
        if options.balance:
            run.balance(w)
        if not train_a_stage(run, w, options):
            return
    run.minimise(w)


@strategy("balance", Stages, uses=["balancing"])
def balance(run: Run, w: Vector, options: Stages) -> None:
    """Weight the conditions afresh in each stage, so that none drowns another.

    Each term's rows of the Jacobian get the same mean square.
    Source: after Wang, Yu and Perdikaris 2022.
    """
    while run.active and run.balance(w):
        if not train_a_stage(run, w, options):
            return
    run.minimise(w)


def train_a_stage(run: Run, w: Vector, options: Stages) -> bool:
    """Tell whether the optimiser was still at work when the stage ended."""
    before = run.epochs
    run.minimise(w, max_epochs=options.stage_epochs)
    return run.epochs - before >= options.stage_epochs
