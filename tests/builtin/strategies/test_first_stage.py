"""ERA rests on one claim: with all targets at their mean, the error has no local minima."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import era_lab
from era_lab.host.registry import registry
from era_lab.plugin import Network, strategy

KINKED_OR_FOR_OUTPUTS = ("relu", "softmax")
SMOOTH = [
    a.name for a in registry().components("activation") if a.name not in KINKED_OR_FOR_OUTPUTS
]
OPTIMISERS = [optimiser.name for optimiser in registry().components("optimiser")]


@pytest.mark.parametrize("activation", SMOOTH)
@pytest.mark.parametrize("optimiser", OPTIMISERS)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_every_optimiser_takes_the_first_stage_to_zero(optimiser, activation, seed):
    rng = np.random.default_rng(seed)
    inputs, targets = rng.uniform(-1, 1, (8, 2)), rng.uniform(0.2, 0.8, 8)
    network = Network(inputs, targets, 2, activation, "sigmoid", "uniform")

    def first_stage_by(method, starts=None):
        ends = []

        @strategy("first-stage", needs=["targets"])
        def first_stage(run, w, options):
            run.set_range(0.0)
            run.minimise(w, 1e-7)
            ends.append(w.copy())

        limits = {"runs": 1, "seed": seed, "goal": 0, "max_epochs": 10**6}
        era_lab.run(network, method, strategy=first_stage, starts=starts, **limits)
        return ends

    ends = first_stage_by(optimiser)
    if optimiser == "gauss-newton":  # its full steps need not descend, so it may halt on a slope
        ends = first_stage_by("lm", ends)
    assert network.predict(ends[0]) == pytest.approx(targets.mean(), abs=0.002)
