"""`solve` against known solutions, and its verdict where there is none."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy import exp, pi, sin
from scipy.optimize import curve_fit

import era_lab
from era_lab import Equation, InputError

QUICK = 0.02


def cooling(**more):
    return Equation(
        lambda u: u.t + 3e-4 * (u - 293), {"t": (0, 1e4)}, [({"t": 0}, lambda u: u - 360)], **more
    )


@pytest.fixture(scope="module")
def plate():
    """A heated disc, a millimetre in radius."""
    return Equation(
        lambda u: u.xx + u.yy + 4e7,
        {"x": (-1e-3, 1e-3), "y": (-1e-3, 1e-3)},
        [("cut", lambda u: u - 300)],
        inside=lambda x, y: x * x + y * y < 1e-6,
        exact=lambda x, y: 310 - 1e7 * (x * x + y * y),
        hidden=(8, 8),
        points=200,
    ).solve(effort=QUICK)


def test_a_cut_region_in_physical_units(plate):
    assert plate.is_converged and plate.test_error < 1e-5
    assert plate(x=0, y=0) == pytest.approx(310, abs=1e-3)
    np.testing.assert_allclose(plate.derivative("xx", x=[0, 5e-4], y=0), -2e7, rtol=1e-2)


def test_a_small_hole_gets_as_many_points_as_the_rim():
    task = Equation(
        lambda u: u.xx + u.yy,
        {"x": (-1, 1), "y": (-1, 1)},
        [("cut", lambda u: u)],
        inside=lambda x, y: (np.hypot(x - 0.3, y) > 0.01) & (np.hypot(x, y) < 1),
    )
    rim, hole = (points[:, 0] + 1j * points[:, 1] for points in task.points[1:])
    assert len(rim) == len(hole)
    for offsets, radius in ((rim, 1), (hole - 0.3, 0.01)):
        np.testing.assert_allclose(abs(offsets), radius, rtol=1e-9)
        assert np.diff(np.sort(np.angle(offsets))).max() < 0.7


def test_each_piece_of_a_cut_may_have_a_condition_in_its_own_units():
    def flux_or_temperature(u, x, y):
        return np.where(np.hypot(x, y) < 0.7, 1e6 * (x * u.x + y * u.y + 5), u - 20)

    solution = Equation(
        lambda u: u.xx + u.yy,
        {"x": (-1, 1), "y": (-1, 1)},
        [("cut", flux_or_temperature)],
        inside=lambda x, y: abs(np.hypot(x, y) - 0.7) < 0.3,
        exact=lambda x, y: 20 - 5 * np.log(np.hypot(x, y)),
    ).solve(effort=0.1)
    assert solution.is_converged and solution.test_error < 1e-4


def test_a_cantilever_has_a_fourth_derivative():
    conditions = [({"x": 0}, lambda u: (u, u.x)), ({"x": 3}, lambda u: (u.xx, u.xxx))]
    solution = Equation(lambda u: 2e6 * u.xxxx - 1e3, {"x": (0, 3)}, conditions).solve(effort=QUICK)
    assert solution.is_converged
    assert solution(x=3) == pytest.approx(1e3 * 3**4 / 8 / 2e6, rel=1e-4)


def test_a_faint_and_narrow_source_sets_the_scale():
    def source(x):
        return 1e-9 * exp(-(((x - 0.44) / 0.004) ** 2))

    ends = [({"x": end}, lambda u: u) for end in (0, 1)]
    solution = Equation(lambda u, x: u.xx + source(x), {"x": (0, 1)}, ends).solve(effort=0.05)
    strength = 1e-9 * 0.004 * pi**0.5
    assert solution.is_converged
    assert solution(x=0.2) / strength == pytest.approx(0.2 * (1 - 0.44), rel=1e-3)


def test_a_layer_a_thousandth_thick_is_found():
    ends = [({"x": 0}, lambda u: u), ({"x": 1}, lambda u: u - 1)]
    solution = Equation(lambda u: 1e-3 * u.xx - u.x, {"x": (0, 1)}, ends).solve(effort=0.1)
    x = np.array([0.5, 0.99, 0.998, 0.9995])
    assert solution.is_converged
    np.testing.assert_allclose(solution(x=x), exp(1e3 * (x - 1)), atol=1e-3)


def test_a_periodic_variable_needs_no_conditions():
    solution = Equation(
        lambda u: u.t + 1e-7 * u.x,
        {"x": (0, 1e-3), "t": (0, 5e3)},
        [({"t": 0}, lambda u, x: u - sin(2e3 * pi * x))],
        periodic=["x"],
        exact=lambda x, t: sin(2e3 * pi * (x - 1e-7 * t)),
        hidden=(8, 8),
        points=200,
    ).solve(effort=QUICK)
    assert solution.is_converged and solution.test_error < 1e-3


def test_growth_from_a_small_start_is_followed_through_time():
    task = Equation(
        lambda a, b: (a.t - a * b, b.t + a * b),
        {"t": (0, 15)},
        [({"t": 0}, lambda a, b: (a - 0.001, b - 0.999))],
        fields=["a", "b"],
    )
    t = np.linspace(0, 15, 7)
    a, b = task.solve(effort=0.2)(t=t).T
    np.testing.assert_allclose([a, 1 - b], [1 / (1 + 999 * exp(-t))] * 2, atol=1e-3)


def test_a_coefficient_and_its_error_agree_with_a_fit_of_the_formula():
    def formula(t, k):
        return 293 + 67 * exp(-k * t)

    t = np.linspace(100, 1e4, 40)
    u = formula(t, 3e-4) + np.random.default_rng(0).normal(0, 0.5, 40)
    solution = Equation(
        lambda u, t, k: u.t + k * (u - 293),
        {"t": (0, 1e4)},
        [({"t": 0}, lambda u, t, k: u - 360)],
        unknowns={"k": 1.0},
        measured={"t": t, "u": u},
    ).solve(effort=0.1)
    (k,), ((variance,),) = curve_fit(formula, t, u, [3e-4])
    assert solution.is_converged
    assert solution.unknowns["k"] == pytest.approx(k, abs=0.1 * variance**0.5)
    assert solution.standard_errors["k"] == pytest.approx(variance**0.5, rel=0.05)
    assert solution.misfit["u"] == pytest.approx(np.std(u - formula(t, k)), rel=0.05)


def test_an_unknown_may_be_zero_but_not_undetermined():
    measured = {"t": (t := np.linspace(0, 1, 9)), "u": exp(-2 * t)}
    problem = {"domain": {"t": (0, 1)}, "unknowns": {"k": 1, "c": 1}, "measured": measured}
    solution = Equation(lambda u, k, c: u.t + k * u + c, **problem).solve(effort=QUICK)
    assert solution.is_converged and solution.unknowns == pytest.approx({"k": 2, "c": 0}, abs=1e-4)
    with pytest.warns(RuntimeWarning, match="[kc] could be quite different"):
        solution = Equation(lambda u, k, c: u.t + k * c * u, **problem).solve(effort=QUICK)
    assert not solution.standard_errors


def test_a_guess_beside_a_local_minimum_still_leads_to_the_frequency():
    t = np.linspace(0, 2, 120)
    u = 0.05 * t + 0.005 * np.cos(20 * t) + np.random.default_rng(0).normal(0, 2e-4, len(t))
    solution = Equation(
        lambda u, t, w: u.tt + w * w * (u - 0.05 * t),
        {"t": (0, 2)},
        [({"t": 0}, lambda u: (u - 0.005, u.t - 0.05))],
        unknowns={"w": 8},
        measured={"t": t, "u": u},
    ).solve()
    assert solution.is_converged and abs(solution.unknowns["w"]) == pytest.approx(20, abs=0.05)


def test_a_function_that_raises_in_training_is_named():
    def cooling_law(u, k):
        if k > 1.5:
            raise ValueError("k is off the table")
        return u.t + k * u

    measured = {"t": [0, 1, 2], "u": exp([0, -2, -4])}
    with pytest.raises(InputError, match=r"^In the equation, ValueError: k is off the table"):
        Equation(cooling_law, {"t": (0, 2)}, unknowns={"k": 1}, measured=measured).solve()


def test_noise_larger_than_the_signal_is_no_poor_fit():
    t = np.linspace(0, 1e4, 200)
    u = 293 + 67 * exp(-3e-4 * t) + np.random.default_rng(0).normal(0, 30, len(t))
    assert cooling(measured={"t": t, "u": u}).solve(effort=0.1).is_converged


START = ({"t": 0}, lambda u: u - 1)
TIMES = np.linspace(0, 2, 80)
HOPELESS = {
    "blows up": (lambda u: u.t - u * u, [START], {}),
    "contradicts": (lambda u: u.t + u, [START, ({"t": 2}, lambda u: u - 0.2)], {}),
    "lacks a condition": (lambda u: u.tt + u, [START], {}),
    "has too few points": (lambda u, t: u.t - np.cos(20 * t), [START], {"points": 4}),
    "has a narrow pulse": (lambda u, t: u.t + u - 5e3 * (abs(t - 0.77) < 1e-4), [START], {}),
    "misses a few readings": (
        lambda u: u.t + u,
        [START],
        {"measured": {"t": [0.5, 1, 1.5], "u": [1.2, 0.9, 1.1]}},
    ),
    "misses a ripple in the readings": (
        lambda u: u.t + u,
        [START],
        {"measured": {"t": TIMES, "u": exp(-TIMES) + 0.03 * sin(9 * TIMES)}},
    ),
    "is not what was measured": (
        lambda u: u.t + u,
        [START],
        {"measured": {"t": np.linspace(0, 2, 40), "u": np.cos(np.linspace(0, 6, 40))}},
    ),
}


@pytest.mark.parametrize("name", HOPELESS)
def test_it_says_when_it_has_not_converged(name):
    equation, conditions, more = HOPELESS[name]
    with pytest.warns(RuntimeWarning, match="has not converged"):
        solution = Equation(equation, {"t": (0, 2)}, conditions, **more).solve(effort=QUICK)
    assert not solution.is_converged


def test_the_same_call_gives_the_same_answer():
    task = cooling()
    first, again, other = (task.solve(seed, effort=1e-3).weights for seed in (0, 0, 1))
    assert first == again != other


def test_an_interruption_keeps_the_best_so_far():
    reports = []

    def interrupt(report):
        reports.append(report)
        if len(reports) == 3:
            raise KeyboardInterrupt

    solution = cooling().solve(effort=1e6, progress=interrupt)
    assert "interrupted" in solution.message and len(reports) == 3
    assert solution(t=1e4) == pytest.approx(293 + 67 * exp(-3), abs=0.01)


def test_a_saved_solution_answers_alike_without_a_compiler(plate, tmp_path):
    plate.save(path := tmp_path / "plate.json")
    assert era_lab.load(path) == plate
    code = (
        "import sys, era_lab; print(era_lab.load(sys.argv[1]).derivative('xy', x=1e-4, y=0));"
        "assert 'numba' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    assert float(printed) == plate.derivative("xy", x=1e-4, y=0)


@pytest.mark.parametrize(
    "damage",
    [
        {"weights": [1.0]},
        {"periodic": ["z"]},
        {"region": "01"},
        {"offsets": []},
        {"kind": "Solution"},
        {"activations": ["os.system", "tanh"]},
        {"activations": ["tanh"]},
        {"message": "\x1b[2J"},
        {"domain": {"x": [-1e308, 1e308], "y": [0, 1]}},
    ],
)
def test_a_damaged_file_is_refused(plate, tmp_path, damage):
    (path := tmp_path / "plate.json").write_text(json.dumps(plate.model_dump() | damage))
    with pytest.raises(InputError, match="damaged"):
        era_lab.load(path)


def test_a_plot_leaves_out_what_was_cut_away(plate, tmp_path, capsys):
    shading = plate.chart().panels[0].shading
    assert np.isnan(shading).mean() == pytest.approx(1 - pi / 4, abs=0.01)
    plate.plot(tmp_path / "plate.svg")
    ends = re.search(r"from (\S+) \(pale\) to (\S+)", (tmp_path / "plate.svg").read_text("utf-8"))
    assert list(map(float, ends.groups())) == pytest.approx([300, 310], abs=0.3)
    plate.plot(y=0)
    assert "u (y = 0)" in capsys.readouterr().out


def test_a_point_beyond_the_domain_has_no_value(plate):
    with pytest.warns(RuntimeWarning, match="only for x from"):
        assert np.isnan(plate(x=[0, 1], y=0)).tolist() == [False, True]


def test_a_point_that_was_cut_away_has_no_value_but_one_on_the_cut_has(plate):
    angles = np.linspace(0, 2 * pi, 100)
    np.testing.assert_allclose(plate(1e-3 * np.cos(angles), 1e-3 * sin(angles)), 300, atol=1e-2)
    with pytest.warns(RuntimeWarning, match="cut away"):
        assert np.isnan(plate(x=9e-4, y=9e-4))
