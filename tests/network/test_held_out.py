"""Test errors on held-out patterns, in NumPy and in the kernel that measures curves."""

import numpy as np
import pytest

import era_lab
from era_lab.errors import InputError


def expected(outputs, targets, has_classes):
    if not has_classes:
        return np.mean((outputs - targets) ** 2)
    if targets.shape[1] == 1:
        return np.mean((outputs > 0.5) != (targets > 0.5))
    return np.mean(outputs.argmax(axis=1) != targets.argmax(axis=1))


@pytest.mark.parametrize("spread", [1.0, 1e4])  # the second saturates outputs, which then tie
@pytest.mark.parametrize(("outputs", "has_classes"), [(2, False), (1, True), (4, True)])
def test_a_curve_and_the_final_figure_agree_with_the_predictions(outputs, has_classes, spread):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(57, 3)), random.random((57, outputs))
    given = dict(test=(X[20:], y[20:]), has_classes=has_classes, spread=spread)
    network = era_lab.Network(X[:20], y[:20], 3, output="sigmoid", **given)
    result = era_lab.run(network, "bp", runs=6, max_epochs=5)
    truth = [expected(network.predict(w, X[20:]), y[20:], has_classes) for w in result.weights]
    assert [network.test_error(w) for w in result.weights] == pytest.approx(truth, rel=1e-12)
    assert result.curves(of="test_error")[1][:, -1] == pytest.approx(truth, rel=1e-12)
    assert network.test_error_is_share == has_classes


def test_a_curve_follows_a_subclass_s_own_test_error():
    class Judged(era_lab.Network):
        def test_error(self, w):
            return 7.0

    for test in (None, (np.eye(2), [0, 1])):
        result = era_lab.run(Judged(np.eye(2), [0, 1], 1, test=test), "bp", runs=1, max_epochs=5)
        assert set(result.curves(of="test_error")[1].ravel()) == {7.0}


def test_an_output_that_is_no_number_is_a_miss():
    network = era_lab.Network(np.eye(2), [0, 1], 1, test=(np.eye(2), [0, 1]), has_classes=True)
    assert network.test_error(np.full(network.size, np.nan)) == 1.0


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (dict(test=(np.eye(3), np.ones(3))), "columns of X and y"),
        (dict(test=(np.eye(2), np.ones(3))), "rows that match"),
        (dict(test=(np.eye(2), [1.0, np.nan])), "test's y holds nan"),
        (dict(test=(np.eye(2), np.ones(2)), test_error=lambda *_: 0.0), "not both"),
    ],
)
def test_unfit_test_data_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        era_lab.Network(np.eye(2), np.ones(2), **given)
