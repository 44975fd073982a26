"""Results drawn from known distributions, against which statistics can be checked."""

import math

import numpy as np

from era_lab.analysis.result import Result
from era_lab.core.batch import COLUMNS, READINGS
from era_lab.core.running.stops import Stop
from era_lab.scenarios.experiment import compose

EXPERIMENT = compose("xor")


def simulated(seed, success=0.6, cost=100.0, runs=200, rivals=None):
    """Costs are log-normal with median `cost`, and a failure costs three times as much.

    An EFE takes a microsecond.
    """
    random = np.random.default_rng(seed)
    won = random.random(runs) < success
    outcomes = np.zeros((runs, len(COLUMNS)))
    costs = cost * random.lognormal(0, 0.5, runs) * np.where(won, 1, 3)
    outcomes[:, COLUMNS.index("functions")] = 2 * costs
    outcomes[:, COLUMNS.index("error")] = np.where(won, 0.005, 0.0625)
    outcomes[:, COLUMNS.index("stop")] = np.where(won, Stop.GOAL, Stop.STALLED)
    experiment = EXPERIMENT if runs == 200 else compose("xor", runs=runs)
    measures = {"test_error": random.normal(0.2, 0.02, runs)}
    nothing = np.empty((runs, 0))
    return Result(
        experiment,
        np.arange(runs),
        outcomes,
        nothing,
        nothing,
        np.column_stack([costs / 1e6] * len(READINGS)),
        (),
        measures,
        rivals=rivals or {},
    )


def true_ert(success):
    return 100 * math.exp(0.125) * (3 - 2 * success) / success
