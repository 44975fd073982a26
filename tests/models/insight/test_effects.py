import numpy as np
import pytest
from known_models import correlated, described, quadratic, uniform

from era_lab import FittedModel, InputError
from era_lab.models.encoding import Classes, Number
from era_lab.models.members import Member


def test_shares_are_sobols_total_indices():
    # The variances are 4/3 for a, and 9/9 for b and c together.
    model = quadratic(uniform("abcd"), lambda a, b, c, d: 2 * a + 3 * b * c)
    shares, pairs = model.importance(), model.interactions()
    assert shares == pytest.approx({"a": 0.4, "b": 0.3, "c": 0.3, "d": 0}, abs=0.03)
    assert sum(shares.values()) == pytest.approx(1, abs=1e-12) and next(iter(shares)) == "a"
    (strongest, share), (_, next_share), *_ = pairs.items()
    assert set(strongest) == {"b", "c"}
    assert (share, next_share) == pytest.approx((0.3, 0), abs=0.04)


def test_a_category_is_one_input_and_each_target_has_its_shares():
    columns = uniform("a") | {"kind": np.resize(["x", "y", "z"], 1000)}
    model = quadratic(columns, lambda a, kind: [1000 * a, kind == "y"])
    assert model.importance("z") == pytest.approx({"kind": 1, "a": 0})
    assert model.importance() == pytest.approx({"kind": 0.5, "a": 0.5})
    curve = model.curves(target="z")["kind"]
    assert list(curve.values) == ["x", "y", "z"] and curve.prediction == pytest.approx([0, 1, 0])
    with pytest.raises(InputError, match="Name one target"):
        model.curves()


def test_a_constant_prediction_shares_evenly():
    assert quadratic(uniform("ab"), lambda a, b: 0 * a).importance() == {"a": 0.5, "b": 0.5}


def test_a_curve_is_the_prediction_with_its_interval():
    model = quadratic(correlated(), lambda a, b: a * b)
    curve = model.curves(at={"b": 0.5})["a"]
    rows = {"a": curve.values, "b": np.full(len(curve.values), 0.5)}
    assert curve.prediction == pytest.approx(0.5 * curve.values)
    assert np.allclose((curve.low, curve.high), model.interval(rows))
    assert list(curve.is_familiar) == [not doubts for doubts in model.doubts(rows)]
    assert 0 < curve.is_familiar.mean() < 0.5


def number(name, **more):
    return Number(name=name, centre=1.0, scale=0.5, low=0, high=1, **more)


@pytest.mark.parametrize(
    ("targets", "outputs", "unit"),
    [
        ([number("y")], 1, "linear"),
        ([number("y", log=True), number("z")], 2, "linear"),
        ([Classes(name="y", classes=["p", "q"])], 1, "sigmoid"),
        ([Classes(name="y", classes=["p", "q", "r"])], 3, "sigmoid"),
        ([Classes(name="y", classes=["p", "q", "r"])], 3, "softmax"),
    ],
)
def test_the_gradient_matches_differences(targets, outputs, unit):
    generator = np.random.default_rng(0)
    rows = {"a": generator.normal(50, 20, 6), "kind": np.resize(["x", "y"], 6)} | uniform("b", 6)
    inputs = [described(name, values) for name, values in rows.items()]
    inputs[0].flags_missing = True
    shape = {"layers": [5, 3, outputs], "activation": "tanh", "output": unit}
    weights = generator.normal(size=(2, 18 + 4 * outputs)).tolist()
    members = [Member(**shape, weights=w, share=k + 1) for k, w in enumerate(weights)]
    model = FittedModel(columns=list(rows), inputs=inputs, targets=targets, members=members)
    answer = model.predict_proba if model.classes else model.predict
    rises = [answer(rows | {n: rows[n] + 1e-5}) - answer(rows | {n: rows[n] - 1e-5}) for n in "ab"]
    assert model.gradient(rows) == pytest.approx(np.stack(rises, axis=-1) / 2e-5, abs=1e-7)
    missing = model.gradient([[None, "x", 0.0]], "q" if model.classes else "y")
    assert np.isnan(missing).tolist() == [[True, False]]
