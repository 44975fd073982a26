"""What a model says of itself is in its user's terms."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from known_models import quadratic, uniform

import era_lab
from era_lab.models.gathering import gathered
from era_lab.models.members import Basis, Member
from era_lab.models.polynomial import equations, form_of
from era_lab.text import amount


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (32761.2, "32,760"),
        (-1234567, "-1,235,000"),
        (2019, "2019"),
        (0.30000004, "0.3"),
        (-0.0, "0"),
        (1.5e-7, "1.5e-07"),
        (math.inf, "inf"),
    ],
)
def test_amounts(value, text):
    assert amount(value) == text


def test_a_quadratic_is_named_and_multiplied_out():
    columns = {name: 10 + 5 * values for name, values in uniform("ab", 60).items()}
    columns["kind"] = np.resize(["p", "p", "q"], 60)
    model = quadratic(
        columns, lambda a, b, kind: 3 - a + 0.5 * a * b - 2 * b**2 + 7 * (kind == "q")
    )
    assert form_of(model) == "a quadratic"
    assert equations(model) == ["y = 3 - a + 7*[kind is q] + 0.5*a*b - 2*b^2"]
    assert equations(model, most_terms=4) == []


@given(st.integers(0, 1000), st.sampled_from([0, 5, 2000, 1e6]), st.sampled_from([1e-3, 1, 1e4]))
def test_an_equation_gives_the_predictions_at_any_scale(seed, offset, scale):
    columns = {name: scale * (offset + values) for name, values in uniform("ab", 20).items()}
    model = quadratic(columns, lambda a, b: a)
    basis = Basis(curves=[(0, 0, 0), (1, 0.3, 0.8)], products=[(0, 0), (0, 1), (1, 1)])
    weights = np.random.default_rng(seed).normal(size=6).tolist()
    shape = {"layers": [5, 1], "activation": "tanh", "output": "linear"}
    model.members = [Member(**shape, basis=basis, weights=weights)]
    model.targets[0].floor = -1.0
    [equation] = equations(model)
    names = columns | {"asinh": np.arcsinh, "max": np.maximum}
    found = eval(equation.removeprefix("y = ").replace("^", "**"), names)
    np.testing.assert_allclose(found, model.predict(columns), atol=0.01)


def test_a_report_leads_with_the_result_and_keeps_the_method_for_those_who_ask():
    area = np.linspace(50, 250, 60)
    price = 900_000 + 4000 * area + np.random.default_rng(0).normal(0, 30_000, 60)
    report = era_lab.fit({"area": area, "price": price}, "price", recipes="linear").report
    first, second, third = str(report).split("\n")[:3]
    assert re.search(r"typical error in price was \d\d,\d\d0 ", first)
    assert second.startswith("The model is a linear regression")
    assert re.fullmatch(r"price = \d+ \+ [\d.]+\*area", third)
    assert "trained by" not in str(report) and "trained by lm with bayes" in report.making


def test_notices_of_one_kind_share_a_line():
    gaps = [f"'c{k}' is missing in {k + 1} of 1,000 rows (1, {k})." for k in range(30)]
    others = [
        "Left out 'it's': it is constant.",
        "Left out 'b': it is constant.",
        "Row 1.",
        "Row 2.",
    ]
    first, *rest = gathered([gaps[0], *others, *gaps[1:]])
    assert first.startswith(f"{gaps[0]} Similarly for 'c1', 'c2',")
    assert first.endswith("'c20' and 9 more.")
    assert rest == others


def test_a_value_just_outside_the_range_gets_no_note():
    model = quadratic({"x": np.linspace(0, 100, 200)}, lambda x: x)
    notes = model.doubts({"x": [-2, 103, 20_000]})
    assert notes == [[], [], ["x = 20,000 is outside the training range 0 to 100"]]


def test_the_profiler_starts_near_the_medians_even_between_clusters():
    random = np.random.default_rng(0)
    x = np.repeat([0.0, 10.0, 20.0], [160, 80, 160]) + random.normal(0, [0.1] * 160 + [2] * 240)
    doors = np.resize([2.0, 3, 3, 5], 400)
    model = quadratic({"x": x, "doors": doors}, lambda x, doors: x + doors)
    assert model.summaries.typical == [pytest.approx(np.median(x), abs=0.6), 3]


@pytest.mark.parametrize("scale", [1e-200, 1e140])
def test_a_quadratic_of_an_extreme_column_is_fitted_without_an_equation(scale):
    x = np.linspace(1, 2, 30)
    model = era_lab.fit(scale * x[:, None], x**2, recipes="quadratic")
    assert model.report.form == "a quadratic" and not model.report.equations
