import numpy as np
import pytest
from local_problems import HESSIAN, MINIMUM, START, error, gradient, visit
from scipy import optimize

import era_lab
from era_lab.plugin import optimiser


def search_downhill(task, step, first=1.0, **settings):
    """Search once from each start. Return the rows of alpha, E(0), E'(0), E(alpha), E'(alpha)."""
    log = []

    @optimiser("one-search", steps=["line-search"])
    def one_search(run, w, _):
        g = np.empty(w.size)
        before = run.gradient(w, g)
        s = -g
        after = run.line_search(w, g, s, before, first)
        log.append((run.step_length, before, -s @ s, after, g @ s))

    era_lab.run(task, one_search, step, goal=-1e9, jobs=1, **settings)
    return np.array(log).T


@pytest.mark.parametrize("first", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "step", ["wolfe", "backtracking", "backtracking:derivatives=false", "hybrid", "brent"]
)
def test_an_accepted_step_meets_its_conditions_on_a_network(step, first):
    alpha, error0, slope0, reached, slope = search_downhill("sine", step, first, runs=20)
    u = {"brent": 0, "hybrid": 1e-3}.get(step, 1e-4)  # a bracketed minimum may fail Eq. 3.29
    assert (reached < error0 + u * alpha * slope0).all()
    if step in ("wolfe", "brent"):
        assert (abs(slope) <= -(0.9 if step == "wolfe" else 0.5) * slope0).all()
    else:
        tested = (reached - error0) / alpha if "false" in step else slope
        assert (tested >= 0.9 * slope0).all()


@pytest.mark.parametrize("step", ["golden:tolerance=1e-6", "brent:q=0", "brent:q=0,derivatives=no"])
def test_an_exact_search_agrees_with_scipy(step):
    def curve(x):
        return np.exp(x[0]) - 5 * x[0]

    task = era_lab.Function(curve, lambda x: np.exp(x) - 5, size=1)
    [alpha], *_ = search_downhill(task, step, starts=[[0.0]])
    assert alpha == pytest.approx(optimize.minimize_scalar(lambda a: curve([4 * a])).x, rel=1e-5)


def test_brent_needs_far_fewer_trials_than_golden_sections():
    golden, brent = (
        visit("sd", step, epochs=5)[1].efes[0]
        for step in ("golden:tolerance=1e-6", "brent:q=0,derivatives=false")
    )
    assert brent < golden / 3


def test_backtracking_finds_the_minimum_of_a_cubic_at_its_third_trial():
    task = era_lab.Function(lambda x: 300 * x[0] ** 3 - x[0], lambda x: 900 * x**2 - 1, size=1)
    [alpha], *_ = search_downhill(task, "backtracking", starts=[[0.0]], max_evaluations=4)
    assert alpha == pytest.approx(1 / 30)


def test_a_move_can_be_limited():
    points, _ = visit("sd:guess=false", "backtracking:max_move=0.01", epochs=4)
    np.testing.assert_allclose(np.linalg.norm(np.diff(points, axis=0), axis=1), [0.01] * 4)
    points, _ = visit("sd:guess=false", "wolfe:reach=0.1", epochs=1)
    assert np.linalg.norm(points[1] - START) == pytest.approx(0.1 * np.linalg.norm(START))


def test_the_hybrid_hands_three_epochs_to_brent_after_a_costly_search():
    w = START
    for step, epochs in [("backtracking:u=0.001", 1), ("brent", 3), ("backtracking:u=0.001", 1)]:
        w = visit("sd:guess=false", step, epochs=epochs, start=w)[1].best
    hybrid = visit("sd:guess=false", "hybrid:switch_efes=0.5", epochs=5)[1]
    np.testing.assert_allclose(hybrid.best, w)


def dampings(points):
    """Recover u from each step on the quadratic, where every trial is accepted."""
    steps = np.diff(points, axis=0)
    return [-(gradient(w) + HESSIAN @ s) @ s / (s @ s) for w, s in zip(points, steps, strict=False)]


@pytest.mark.parametrize(
    ("step", "first", "shrink"),
    [
        ("simple-trust:u0=8,shrink=4", 8, 4),
        ("fletcher-trust:u0=8", 8, 2),
        ("nielsen-trust:tau=1", HESSIAN.diagonal().max(), 3),
    ],
)
def test_damping_falls_while_the_model_is_right(step, first, shrink):
    points, _ = visit("lm", step, epochs=4)
    np.testing.assert_allclose(dampings(points), first / shrink ** np.arange(4))


@pytest.mark.parametrize(
    ("step", "factors"), [("simple-trust", [4, 4, 4]), ("nielsen-trust", [2, 4, 8])]
)
def test_damping_rises_while_trials_fail(step, factors):
    task = {"residuals": np.arctan, "jacobian": lambda w: 1 / (1 + w[None] ** 2)}
    options = ":u0=1e-9" if step == "simple-trust" else ":tau=1e-6"
    points, _ = visit("lm", step + options, epochs=1, start=[3.0], **task)
    u = -0.1 * np.arctan(3) / (points[1:5, 0] - 3) - 0.01
    np.testing.assert_allclose(u[1:] / u[:-1], factors, rtol=1e-5)


def test_an_indefinite_model_is_tried_only_on_request():
    def first_trial(step):
        points = []

        def saddle(w):
            points.append(w)
            return w[0] ** 2 + w[0] * w[1] - w[1] ** 2

        task = era_lab.Function(saddle, lambda w: np.array([[2, 1], [1, -2]]) @ w, size=2)
        era_lab.run(task, "newton", step, starts=[[1.0, 1.0]], max_epochs=1, goal=-9)
        return points[3]

    np.testing.assert_allclose(first_trial("simple-trust:u0=1e-9,indefinite=true"), 0, atol=1e-6)
    assert first_trial("simple-trust:u0=1e-9")[1] > 1


@pytest.mark.parametrize("radius", [0.05, 1, 2.5])
def test_the_hook_step_is_the_lowest_point_within_its_length(radius):
    points, _ = visit("lm", f"hook:radius={radius}", epochs=1)
    length = np.linalg.norm(points[1] - START)
    assert 0.9 * radius <= length <= radius * (1 + 1e-12)
    inside = {"type": "ineq", "fun": lambda w: length**2 - (w - START) @ (w - START)}
    lowest = optimize.minimize(error, START, constraints=inside, tol=1e-12).fun
    assert error(START) - error(points[1]) > 0.98 * (error(START) - lowest)


@pytest.mark.parametrize("share", [0.1, 0.6, 0.99, 2])
def test_the_dogleg_step_lies_on_its_path(share):
    g, newton = gradient(START), MINIMUM - START
    cauchy = -(g @ g) / (g @ HESSIAN @ g) * g
    eta = 0.2 + 0.8 * (g @ g) ** 2 / ((g @ HESSIAN @ g) * (g @ np.linalg.solve(HESSIAN, g)))
    corners = [0 * g, cauchy, eta * newton, newton]
    path = np.vstack([np.linspace(*corners[i : i + 2], 10_000) for i in range(3)])
    radius = share * np.linalg.norm(newton)
    expected = path[np.argmin(abs(np.linalg.norm(path, axis=1) - radius))]
    points, _ = visit("lm", {"name": "dogleg", "radius": radius}, epochs=1)
    np.testing.assert_allclose(points[1] - START, expected, atol=1e-3)


@pytest.mark.parametrize("step", ["hook", "dogleg"])
def test_the_radius_doubles_while_the_model_is_right(step):
    points, _ = visit("lm", f"{step}:radius=0.01", epochs=4)
    lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
    np.testing.assert_allclose(lengths[1:] / lengths[:-1], 2, rtol=0.1)


@pytest.mark.parametrize("count", [2, 1], ids=["square", "fewer residuals than weights"])
def test_geodesic_acceleration_is_exact_for_quadratic_residuals(count):
    def residuals(w):
        return np.array([10 * (w[1] - w[0] ** 2), 1 - w[0]])[:count]

    def jacobian(w):
        return np.array([[-20 * w[0], 10], [-1, 0]])[:count]

    w = np.array([0.8, 0.5])
    task = {"residuals": residuals, "jacobian": jacobian, "start": w}
    (_, probe, trial, *_), _ = visit("lm", "geodesic", epochs=1, **task)
    j, v = jacobian(w), (probe - w) / 0.1
    u = -(j.T @ (residuals(w) + j @ v)) @ v / (v @ v)
    bend = np.array([-20 * v[0] ** 2, 0])[:count]
    a = np.linalg.solve(j.T @ j + u * np.eye(2), -j.T @ bend)
    np.testing.assert_allclose(trial, w + v + a / 2, rtol=1e-7)


@pytest.mark.parametrize("count", [2, 1], ids=["square", "fewer residuals than weights"])
def test_anderson_corrects_its_step_with_the_first_jacobian(count):
    def residuals(w):
        return np.array([10 * (w[1] - w[0] ** 2), 1 - w[0] + np.sin(w[1]) / 3])[:count]

    def jacobian(w):
        return np.array([[-20 * w[0], 10], [-1, np.cos(w[1]) / 3]])[:count]

    w = np.array([1.1, 1.4])
    task = {"residuals": residuals, "jacobian": jacobian, "start": w}
    (_, *trials), _ = visit("lm", "anderson:enough=9,tau=1e-9", epochs=1, **task)
    j, (plain, corrected) = jacobian(w), trials[:2]
    np.testing.assert_allclose(plain, w - np.linalg.pinv(j) @ residuals(w), rtol=1e-4)
    np.testing.assert_allclose(corrected, plain - np.linalg.pinv(j) @ residuals(plain), rtol=1e-4)
    sizes = [np.linalg.norm(residuals(trial)) for trial in trials]
    assert min(sizes) < sizes[0] / 100
