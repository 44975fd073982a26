"""Networks of thousands of weights, which only a long table can train, and only in batches.

An epoch of LM costs the square of the weights, so in a few seconds it trains some hundreds of them
on a sample of the rows. SOAP trains ten times as many on all the rows.
`benchmarks/long_tables.py --half tuning` chose the numbers, by error for CPU time.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from era_lab.host.model_kinds import Recipe


class Extent(NamedTuple):
    weights: int
    epochs: int  # more begin to learn the noise


ON_RAMPS = Extent(weights=6000, epochs=12)
ON_CURVES = Extent(weights=3000, epochs=24)  # with fewer inputs, this has as many units
MOST_INPUTS = 170
MOST_ROWS = 250_000  # which bounds the memory of the inputs
VIEWED_ROWS = 10_000  # that the inputs are learnt from
LEAST_RELEVANCE = 1e-6  # of the largest: many small effects add up, so no feature is left out

TRIAL_VISITS = 300_000  # of rows, in all the epochs of a trial
LEAST_TRIAL_EPOCHS = 4
LAST_LENGTH = 0.5  # of its training so far, for taking in the rows that judged it

OPTIMISER = "soap"
SETTINGS = {"batch": 256, "schedule": "linear", "interval": 80}
RATE = 0.02
LAST_RATE = 0.012  # for a network that is trained already
LEAST_DECAY = 0.05
NOISE_DECAY = 1.5  # where nothing is explained
DECAY_POWER = 3  # of the unexplained share: below a third, detail matters more than noise


def decayed(recipe: Recipe, unexplained: float) -> Recipe:
    """The more of the targets' variance is noise, the more of it a wide network would learn."""
    return replace(recipe, alpha=max(NOISE_DECAY * unexplained**DECAY_POWER, LEAST_DECAY))


def extent(recipe: Recipe, effort: float) -> Extent:
    """A higher effort adds weights. A lower one takes away both weights and epochs."""
    weights, epochs = ON_RAMPS if recipe.basis == "ramps" else ON_CURVES
    return Extent(round(weights * effort**0.5), max(round(epochs * min(effort, 1.0) ** 0.5), 1))


def method(epochs: int, decay: float, *, is_trained: bool) -> dict[str, Any]:
    """Return arguments for `compose`.

    An epoch costs two evaluations. With a budget of those, the rate falls within each epoch too.
    """
    rate = LAST_RATE if is_trained else RATE
    optimiser = {"name": OPTIMISER, "rate": rate, "decay": decay, **SETTINGS}
    return {"optimiser": optimiser, "max_evaluations": 2 * (epochs + 1)}
