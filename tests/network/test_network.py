import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import era_lab
from era_lab import InputError, Network
from era_lab.core.running.random import uniform_rows
from era_lab.plugin import optimiser, strategy

XOR = [[0, 0], [0, 1], [1, 0], [1, 1]]


def test_a_nan_target_is_refused_with_its_row_and_column():
    with pytest.raises(InputError, match="y holds nan at row 3, column 1"):
        Network(XOR, [0, 1, np.nan, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [0, 1, 1]}, "X has 4 rows, but y has 3"),
        ({"y": [0, 1, 4, 0], "output": "tanh"}, "targets run from 0 to 4"),
        ({"y": list("abcd")}, "y must be a table of numbers"),
        ({"hidden": [100_000, 100_000]}, "10,000,500,001 weights"),
        ({"hidden": [1] * 101}, "101 hidden layers"),
        ({"hidden": [-1]}, "hidden"),
        ({"activation": "rellu"}, "Did you mean 'relu'"),
        ({"activation": "softmax"}, "for outputs only"),
        ({"output": "softmax"}, "a column for each class"),
        ({"loss": "huber:delta=0"}, "delta"),
        ({"row_weights": [1, 1, -1, 1]}, "not be negative"),
        ({"row_weights": [1, 1]}, "each of the 4 rows"),
        ({"y": np.ma.masked_equal([0, 1, 9, 0], 9)}, "row 3"),
        ({"loss": "cross-entropy"}, "needs sigmoid or softmax output"),
    ],
)
def test_an_impossible_network_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Network(XOR, **{"y": [0, 1, 1, 0]} | arguments)


def test_matrices_beyond_memory_are_refused_with_the_figure():
    network = Network(np.zeros((300_000, 1)), np.zeros(300_000), hidden=[60_000])
    with pytest.raises(InputError, match=r"518\.4 GB.*keeps none"):
        era_lab.run(network, "lm")


def test_lm_never_holds_a_large_jacobian():
    x = np.random.default_rng(0).normal(size=(200_000, 3))
    network = Network(x, np.tanh(x[:, 0]), hidden=[20])
    era_lab.run(network, "lm", runs=1, max_epochs=1)
    tracemalloc.start()
    era_lab.run(network, "lm", runs=1, max_epochs=2, goal=0, jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(x) * network.size / 10


def test_single_precision_steps_cost_no_final_accuracy():
    x = np.random.default_rng(0).normal(size=(20_000, 3))
    teacher = Network(x, x[:, 0], hidden=[4])
    truth = np.random.default_rng(1).uniform(-1, 1, teacher.size)
    student = Network(x, teacher.predict(truth), hidden=[4])
    result = era_lab.run(student, "lm", starts=[truth + 0.05], goal=1e-28, max_epochs=200)
    assert result.stops == ["goal"]


def test_initialisations_have_their_stated_sizes():
    def first_layer(init):
        network = Network(np.zeros((1, 3)), [0], hidden=[8], init=init)
        return network.starts(uniform_rows(0, 0, 500, network.size))[:, :32].reshape(500, 4, 8)

    assert abs(first_layer("uniform")).max() == pytest.approx(1, rel=0.01)
    assert abs(first_layer("glorot")).max() == pytest.approx(np.sqrt(6 / 11), rel=0.01)
    spread, length = first_layer("nguyen-widrow"), 0.7 * 8 ** (1 / 3)
    np.testing.assert_allclose(np.linalg.norm(spread[:, :3], axis=1), length)
    assert abs(spread[:, 3]).max() == pytest.approx(length, rel=0.01)


@given(
    st.integers(0, 2**32),
    st.lists(st.integers(1, 4), max_size=2),
    st.integers(1, 3),
    st.sampled_from(["sigmoid", "linear"]),
)
def test_lm_takes_eras_first_stage_to_zero(seed, hidden, outputs, output):
    rng = np.random.default_rng(seed)
    x, y = rng.random((20, 3)), rng.random((20, outputs))
    network = Network(x, y, hidden, "sigmoid", output, "uniform", kernels=False)
    reached = []

    @strategy("first-stage", needs=["targets"])
    def first_stage(run, w, options):
        run.set_range(0.0)
        reached.append(run.minimise(w, 1e-12))
        np.testing.assert_allclose(network.predict(w), np.tile(y.mean(0), (20, 1)), atol=1e-4)

    era_lab.run(network, "lm", strategy=first_stage, runs=1, seed=seed, goal=0)
    assert reached[0] < 1e-12


@pytest.mark.parametrize("kernels", [True, False])
@given(seed=st.integers(0, 2**32), steps=st.integers(1, 12))
def test_eras_last_stage_is_exactly_the_original_task(kernels, seed, steps):
    rng = np.random.default_rng(seed)
    network = Network(rng.random((9, 2)), rng.normal(size=9), [2], kernels=kernels)
    point, seen = rng.normal(size=network.size), []

    @optimiser("spy")
    def spy(run, w, options):
        g = np.empty(w.size)
        seen.append((run.gradient(point, g), *g))

    era_lab.run(network, spy, strategy=f"era:steps={steps}", runs=1, goal=0)
    era_lab.run(network, spy, runs=1, goal=0)
    assert len(seen) == steps + 2
    assert seen[-2] == seen[-1] != seen[-3]


def test_the_checksum_of_a_formula_ignores_the_last_bits_alone():
    def checksum(y, **more):
        return era_lab.Network([0.0, 1.0], y, **more).checksum()

    here, there, other = [1e-17, 0.3], [-1e-17, 0.1 + 0.2], [0.0, 0.3001]
    assert checksum(here) != checksum(there)
    assert checksum(here, from_formula=True) == checksum(there, from_formula=True)
    assert checksum(here, from_formula=True) != checksum(other, from_formula=True)
