"""What a user may write, and what each mistake is told."""

import math

import numpy as np
import pytest

from era_lab import Equation, InputError

SOUND = {
    "equation": lambda u, x, t: u.t - u.xx,
    "domain": {"x": (0, 1), "t": (0, 1)},
    "conditions": [({"t": 0}, lambda u, x, t: u - x)],
    "hidden": 3,
    "points": 20,
}


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"equation": lambda u: u.t - u.yy}, "In the equation, 'yy' is no derivative"),
        ({"equation": lambda u: u.T - u.xx}, "'T' is no derivative"),
        ({"equation": lambda u, x, k: u.t - k * u.xx}, "goes in unknowns"),
        ({"equation": lambda u, x: u.t - x[:, None]}, "one number for each point"),
        ({"equation": lambda u: u.xxxxt}, "the limit is 4"),
        ({"equation": lambda u: (u * u).x}, "Only fields have derivatives"),
        ({"equation": lambda u: u.t - math.sin(u)}, "use NumPy"),
        ({"equation": lambda u: u.t == u.xx}, "write a - b"),
        ({"equation": lambda u: u.t - u.mean()}, "depends on other points"),
        ({"equation": lambda u: 1j * u.t}, "real numbers"),
        (
            {"equation": lambda u, x: u.t - np.log(x - 0.5)},
            r"equation, .* NaN at x = 0\.[0-4].*, t =",
        ),
        ({"equation": lambda w, t, x: w.t}, r"should be \(u, x, t\)"),
        ({"conditions": [({"x": 0}, lambda u, x: u / x)]}, r"condition 1 \(x = 0\).* infinite"),
        ({"conditions": [({"x": 0}, lambda x: x)]}, "no field is used"),
        ({"conditions": [({"x": 0}, 0)]}, "Give a Python function"),
        ({"conditions": [({"x": 2}, lambda u: u)]}, "outside the domain"),
        ({"conditions": [({"y": 0}, lambda u: u)]}, "no variable"),
        ({"conditions": [("cut", lambda u: u)]}, "needs inside"),
        ({"conditions": ({"x": 0}, lambda u: u)}, "pairs"),
        ({"domain": {"x": (1, 0), "t": (0, 1)}}, "must rise"),
        ({"domain": {"x": (0, np.inf), "t": (0, 1)}}, "finite"),
        ({"domain": dict.fromkeys("xyzwt", (0, 1))}, "1 to 4"),
        ({"fields": ["u", "v"]}, "does not use the field v"),
        ({"unknowns": {"x": 1}}, "names two"),
        ({"periodic": ["y"]}, "no variable"),
        ({"inside": lambda x, t: x - 0.5}, "True or False"),
        ({"measured": {"x": [0.5], "u": [1]}}, "needs x, t and u"),
        ({"measured": {"x": [2], "t": [0], "u": [1]}}, "outside the domain"),
        (
            {"inside": lambda x, t: x < 0.5, "measured": {"x": [0.503, 0.7], "t": 0, "u": [1, 1]}},
            "at x = 0.7, t = 0 lies outside the domain",
        ),
        ({"measured": {"x": [0, 1], "t": [0, 1], "u": [1, 2, 3]}}, "equally long"),
        ({"measured": {"x": [0, 1], "t": [0, 1], "u": [[1], [2]]}}, "one u for each point"),
        ({"activation": "relu"}, "no curvature"),
        ({"hidden": 0}, "hidden"),
        ({"points": 10**9}, "points"),
    ],
)
def test_a_mistake_is_named(mistake, words):
    with pytest.raises(InputError, match=words):
        Equation(**SOUND | mistake)


@pytest.mark.parametrize(
    "equation",
    [
        lambda u: u.t - u.x.x,
        lambda t, u: u.t - u.x_x,
        lambda heat, x, _: [heat.t - heat.xx],
        lambda *arguments: np.column_stack([arguments[0].t - arguments[0].xx]),
    ],
)
def test_other_spellings_mean_the_same(equation):
    usual, other = Equation(**SOUND), Equation(**SOUND | {"equation": equation})
    w = np.linspace(-1, 1, usual.size)
    np.testing.assert_array_equal(other.residuals(w), usual.residuals(w))


def test_results_in_columns_are_read_alike_at_any_number_of_points():
    tupled, stacked = (
        Equation(**SOUND | {"equation": lambda u, join=join: join((u.t, u.xx)), "points": 2})
        for join in (tuple, np.column_stack)
    )
    w = np.linspace(-1, 1, tupled.size)
    np.testing.assert_array_equal(stacked.residuals(w), tupled.residuals(w))


def test_a_blank_row_of_measurements_is_a_gap():
    task = Equation(**SOUND, measured=dict.fromkeys("xtu", (0.5, np.nan)))
    assert task.points[-1].tolist() == [[0.5, 0.5, 0.5]]


def test_a_condition_may_cover_part_of_a_face_of_a_cut_region():
    conditions = [({"x": 0, "t": (0.2, 0.9)}, lambda u: u), ("cut", lambda u: u)]
    task = Equation(
        **SOUND | {"conditions": conditions}, inside=lambda x, t: (x > 0) & (x + t < 0.5)
    )
    inner, face, cut = task.points
    assert (inner.sum(axis=1) < 0.5).all()
    assert (face[:, 0] == 0).all() and (face[:, 1] >= 0.2).all() and (face[:, 1] < 0.5).all()
    np.testing.assert_allclose(cut.sum(axis=1), 0.5)
