"""Settings that can be made: mixtures, designs, whole numbers, constraints and several goals."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
from known_models import quadratic, uniform
from scipy.optimize import minimize
from scipy.spatial import KDTree

import era_lab
from era_lab import InputError
from era_lab.fitting.tables.summarising.frontier import add_frontier
from era_lab.fitting.tables.summarising.region import find_region
from era_lab.models.insight.constraints import read_constraint
from era_lab.models.profile import Profile


def composite(radius, centres=6):
    axial = [sign * radius * axis for axis in np.eye(3) for sign in (-1, 1)]
    rows = np.array([*product((-1, 1), repeat=3), *axial, *np.zeros((centres, 3))])
    return dict(zip("abc", rows.T, strict=True))


@pytest.fixture(scope="module")
def mixture():
    fractions = np.random.default_rng(0).dirichlet(np.ones(3), 200).round(3)
    columns = dict(zip("abc", fractions.T, strict=True))
    return era_lab.fit(columns, 1 + columns["a"] + 4 * columns["b"] * columns["c"], effort=0.3)


@pytest.fixture(scope="module")
def plane():
    """y rises with both inputs, and z is least at the centre."""
    return quadratic(uniform("ab"), lambda a, b: [2 * a + b, a**2 + b**2], noise=0.01)


def test_fractions_keep_their_sum_in_optima_curves_and_the_profiler(mixture):
    for goal in ("max", "min"):
        best = mixture.optimise(goal)
        for one in (best, *best.alternatives):
            assert sum(one.inputs.values()) == pytest.approx(1, abs=1e-9)
    assert sum(mixture.optimise("max", fixed={"a": 0.2}).inputs.values()) == pytest.approx(1)
    assert mixture.curves()["a"].is_familiar.mean() > 0.8
    profile = Profile(mixture)
    profile.move(10)
    assert profile.point.sum() == pytest.approx(1) and profile.point.min() >= 0


@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize(("total", "decimals"), [(1, 2), (100, 0)])
def test_a_sum_is_learnt_through_its_rounding(rows, total, decimals):
    shares = (total * np.random.default_rng(0).dirichlet([6, 5, 2], rows)).round(decimals)
    columns = dict(zip("abc", shares.T, strict=True)) | uniform("d", rows)
    model = quadratic(columns, lambda a, b, c, d: a + 2 * b + 3 * c + d)
    [relation] = model.summaries.relations
    assert relation.words("abcd") == f"a + b + c = {total}"
    best = model.optimise("max").inputs
    assert best["a"] + best["b"] + best["c"] == pytest.approx(total)


def test_columns_of_which_just_one_is_1_stay_so_in_curves_and_the_profiler():
    columns = dict(zip("abc", np.eye(3)[np.arange(60) % 3].T, strict=True)) | uniform("d", 60)
    model = quadratic(columns, lambda a, b, c, d: a + 3 * b + 2 * c + d)
    assert model.curves()["b"].is_familiar.all()
    profile = Profile(model)
    assert sorted(profile.point[:3]) == [0, 0, 1]
    profile.assign({"a": 1})
    assert list(profile.point[:3]) == [1, 0, 0]


def test_a_small_additive_is_part_of_the_sum():
    generator = np.random.default_rng(0)
    d = generator.uniform(0.1, 0.5, 30)
    a, b, c = generator.dirichlet(np.ones(3), 30).T * (100 - d)
    model = quadratic({"a": a, "b": b, "c": c, "d": d}, lambda a, b, c, d: a + d)
    assert [one.words("abcd") for one in model.summaries.relations] == ["a + b + c + d = 100"]


def test_a_few_rows_of_small_whole_numbers_show_no_relation():
    for seed in range(20):
        levels = np.random.default_rng(seed).integers(0, 10, (6, 9)).astype(float)
        model = quadratic(dict(zip("abcdef", levels, strict=True)), lambda a, **_: a)
        assert not model.summaries.relations


def test_a_row_that_breaks_the_sum_is_noted(mixture):
    fine, broken = mixture.doubts({"a": [0.333, 0.1], "b": [0.333, 0.1], "c": [0.333, 0.1]})
    assert (fine, broken) == ([], ["it breaks a + b + c = 1, which every training row kept"])
    assert mixture.doubts([[0, 0, 0]])[0]
    with pytest.raises(InputError, match=r"'a \+ b \+ c = 1'"):
        mixture.optimise("max", fixed={"a": 0.7, "b": 0.7})


def test_a_design_is_not_left_for_its_empty_corners():
    best = quadratic(composite(3**0.5), lambda a, b, c: a + b + c).optimise("max")
    assert 1.6 < np.linalg.norm(list(best.inputs.values())) < 1.8
    cube = quadratic(composite(1.0), lambda a, b, c: a + b + c).optimise("max")
    assert cube.inputs == pytest.approx({"a": 1, "b": 1, "c": 1}, abs=0.02)


def test_an_optimum_of_skewed_rows_lies_as_near_a_row_as_rows_do_to_each_other():
    x = np.random.default_rng(0).gamma(1.5, size=(500, 4))
    best = quadratic(
        dict(zip("abcd", x.T, strict=True)), lambda a, b, c, d: a * b + c * d
    ).optimise("max")
    tree = KDTree(x / x.std(axis=0))
    distance = tree.query(list(best.inputs.values()) / x.std(axis=0))[0]
    assert distance <= tree.query(tree.data, 2)[0][:, 1].max()


@pytest.mark.parametrize("seed", range(6))
def test_a_search_among_few_rows_on_an_arc_keeps_out_of_its_hollow(seed):
    random = np.random.default_rng(seed)
    angles, ones = random.uniform(0, 4, 35), np.ones(35)
    x = np.column_stack([np.sin(angles), np.cos(angles)]) + random.normal(0, 0.1, (35, 2))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    region = find_region(x, ones, np.arange(len(x)), np.arange(2))
    add_frontier(region, x, ones)
    points, tree = random.uniform(x.min(axis=0), x.max(axis=0), (20_000, 2)), KDTree(x)
    allowed = points[region.strict_remoteness(points) <= 1]
    assert tree.query(allowed)[0].max() <= tree.query(x, 2)[0][:, 1].max()
    assert np.mean(region.strict_remoteness(x) <= 1) > 0.6


def test_whole_numbers_stay_whole_unless_freed():
    columns = uniform("a") | {"panels": np.resize([1.0, 2, 3, 4], 1000)}
    model = quadratic(columns, lambda a, panels: -((panels - 1.541) ** 2) - (a - panels / 5) ** 2)
    assert model.optimise("max").inputs == pytest.approx({"a": 0.4, "panels": 2}, abs=1e-3)
    assert model.optimise("max", constraints="panels < 2").inputs["panels"] == 1
    profile = Profile(model)
    profile.rank = profile.order.index(1)
    start = profile.point[1]
    profile.move(1)
    assert start in (2, 3) and profile.point[1] == start + 1
    freed = model.optimise("max", continuous="panels")
    assert freed.inputs["panels"] == pytest.approx(1.541, abs=0.03)
    with pytest.raises(InputError, match="its bounds hold none"):
        model.optimise("max", bounds={"panels": (1.2, 1.8)})


def test_coded_levels_stand_for_amounts():
    best = quadratic(composite(1.0), lambda a, b, c: -((a - 0.4) ** 2) - b**2 - c**2).optimise(
        "max"
    )
    assert best.inputs["a"] == pytest.approx(0.4, abs=1e-2)


def test_limits_and_constraints_give_scipys_optimum(plane):
    best = plane.optimise(
        "max", target="y", bounds={"z": (None, 0.5)}, constraints=["a - b <= 0.1"]
    )
    limits = [{"type": "ineq", "fun": lambda x: [0.5 - x @ x, 0.1 - x[0] + x[1]]}]
    exact = minimize(lambda x: -2 * x[0] - x[1], [0, 0], constraints=limits)
    assert list(best.inputs.values()) == pytest.approx(exact.x, abs=3e-3)
    assert best.predictions["z"] <= 0.5 and best.inputs["a"] - best.inputs["b"] <= 0.1 + 1e-8


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (
            {"constraints": ["a >= -5", "a + b <= 0", "a + b >= 1"]},
            "meets 'a . b <= 0' and 'a . b >= 1' t",
        ),
        ({"constraints": "a + b >= 3"}, "meets 'a . b >= 3'"),
        ({"bounds": {"z": (None, -1)}}, "meets 'z <= -1'. The nearest that was found has z ="),
        ({"constraints": ["a >= -0.9", "z <= -1"]}, "meets 'z <= -1'. The nearest"),
        ({"fixed": {"z": 1}}, "'z' is no input to fix"),
        ({"constraints": ["a * b <= 1"]}, "not linear"),
        ({"constraints": ["1 / a <= 1"]}, "not linear"),
        ({"constraints": ["a / 0 <= 1"]}, "not finite"),
        ({"constraints": ["a + b"]}, "needs one of"),
        ({"constraints": ["a + <= 1"]}, "is missing"),
        ({"constraints": ["a ** 2 <= 1"]}, "not a sum"),
        ({"constraints": ["__import__('os').getcwd() <= 1"]}, "no column of numbers '__import__'"),
    ],
)
def test_a_bad_or_impossible_constraint_is_named(plane, request_, message):
    with pytest.raises(InputError, match=message):
        plane.optimise("max", target="y", **request_)


def test_a_constraint_may_have_any_linear_form():
    names = ["fly ash", "fly", "a-b"]
    low, high = read_constraint("-1 <= 2 fly ash - fly/4 + -3*a-b <= 1e1 + fly", names)
    assert (list(low.weights), low.limit) == ([-2, 0.25, 3], 1)
    assert (list(high.weights), high.limit) == ([2, -1.25, -3], 10)


def test_a_number_is_not_taken_for_the_class_of_that_name():
    [plain] = read_constraint("a <= 1", ["a", "0", "1"])
    assert (list(plain.weights), plain.limit) == ([1, 0, 0], 1)
    [quoted] = read_constraint("`1` <= 0.5", ["a", "0", "1"])
    assert (list(quoted.weights), quoted.limit) == ([0, 0, 1], 0.5)


def test_the_front_of_two_goals_is_the_known_one(plane):
    best = plane.optimise({"y": "max", "z": "min"}, bounds={"z": (None, 1)})
    y, z = np.transpose([list(one.predictions.values()) for one in (best, *best.front)])
    assert len(best.front) >= 8 and y.min() < 0.05 and y.max() > 2.2
    assert y == pytest.approx(np.sqrt(5 * z.clip(0)), abs=0.02)  # the most y for each z
    assert 0.3 < y[0] / y.max() < 0.8


def test_the_tyre_tread_has_derringer_and_suichs_compromise():
    """Their four fitted surfaces, on their design. They found (-0.050, 0.145, -0.868)."""
    a, b, c = composite(1.633).values()
    terms = np.column_stack([a**0, a, b, c, a * a, b * b, c * c, a * b, a * c, b * c])
    surfaces = {
        "abrasion": [139.12, 16.49, 17.88, 10.91, -4.01, -3.45, -1.57, 5.13, 7.13, 7.88],
        "modulus": [1261.11, 268.15, 246.50, 139.48, -83.55, -124.79, 199.17, 69.38, 94.13, 104.38],
        "elongation": [400.38, -99.67, -31.40, -73.92, 7.93, 17.31, 0.43, 8.75, 6.25, 1.25],
        "hardness": [68.91, -1.41, 4.32, 1.63, 1.56, 0.06, -0.32, -1.63, 0.13, -0.25],
    }
    table = {"a": a, "b": b, "c": c} | {name: terms @ own for name, own in surfaces.items()}
    model = era_lab.fit(table, target=list(surfaces), recipes="quadratic")
    goals = {"abrasion": "max", "modulus": "max", "elongation": 500, "hardness": 67.5}
    ends = [(120, 170), (1000, 1300), (400, 600), (60, 75)]
    best = model.optimise(goals, bounds=dict(zip(goals, ends, strict=True)))
    assert list(best.inputs.values()) == pytest.approx([-0.05, 0.145, -0.868], abs=0.06)


def test_equally_good_settings_are_shown_and_a_weak_model_says_so():
    twin = quadratic(uniform("ab"), lambda a, b: a**2 - b**2).optimise("max")
    assert {round(one.inputs["a"]) for one in (twin, *twin.alternatives)} == {-1, 1}
    columns = uniform("abc", 200)
    noise = np.random.default_rng(1).normal(size=200)
    weak = era_lab.fit(columns, 0.2 * columns["a"] + noise, effort=0.2).optimise("max")
    assert any("too weak to tell settings apart" in doubt for doubt in weak.doubts)


@pytest.mark.usefixtures("in_an_empty_folder")
def test_the_command_takes_goals_and_constraints_and_draws_the_front(plane, cli):
    plane.save("m.json")
    asked = "--goal y=max --goal z=min --set z=..1 --constraints a<=0.5"
    status, output, _ = cli(f"optimise m.json {asked} --report best.html")
    assert status == 0 and "The front," in output and "z against y" in output
    page = Path("best.html").read_text()
    assert "The trade-off" in page
    assert "the highest y and the lowest z, with z=..1; a&lt;=0.5" in page


def test_inputs_that_the_ellipsoids_leave_out_do_not_all_go_to_their_extremes():
    x = np.random.default_rng(0).exponential(size=(600, 45))
    model = era_lab.fit(x, x @ np.linspace(2, 1, 45), recipes=["linear"], log=False)
    minor = np.delete(np.arange(45), model.summaries.region.features)
    best = np.array(list(model.optimise("max").inputs.values()))
    assert np.median(x[:, minor].sum(axis=1)) < best[minor].sum() < 1.2 * x[:, minor].sum(1).max()
