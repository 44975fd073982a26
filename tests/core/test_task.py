"""A task of one's own, as a subclass."""

import numpy as np
import pytest

import era_lab
from era_lab.core.engine import Engine
from era_lab.execution.threads import one_blas_thread
from era_lab.plugin import Task
from era_lab.scenarios.experiment import compose
from era_lab.testing import check


class Line(Task):
    def __init__(self, rows, columns):
        super().__init__(columns, residual_count=rows)
        random = np.random.default_rng(0)
        self.a, self.b = random.normal(size=(rows, columns)), random.normal(size=rows)

    def residuals(self, w):
        return self.a @ w - self.b

    def jacobian_blocks(self, w):
        for rows in np.array_split(np.arange(len(self.b)), 3):
            yield self.a[rows] @ w - self.b[rows], self.a[rows]

    def starts(self, uniform):
        return 100 + uniform

    def test_error(self, w):
        return w.sum()


@pytest.mark.parametrize("method", [("lm",), ("lm", "geodesic"), ("bfgs",)], ids=str)
@pytest.mark.parametrize("shape", [(20, 4), (4, 6)])
def test_blocks_of_a_jacobian_give_the_least_squares_fit(shape, method):
    task = Line(*shape)
    result = era_lab.run(task, *method, runs=2)
    exact = np.linalg.lstsq(task.a, task.b)[0]
    np.testing.assert_allclose(task.residuals(result.best), task.residuals(exact), atol=1e-5)
    np.testing.assert_array_equal(result.measures["test_error"], result.weights.sum(1))


def test_restarts_draw_the_task_s_own_starts():
    @era_lab.plugin.strategy("draw", uses_optimiser=False)
    def draw(run, w, options):
        run.draw_start(w)
        run.error(w)

    assert era_lab.run(Line(5, 2), strategy=draw, runs=3).weights.min() >= 100


def test_a_block_of_the_wrong_shape_is_named():
    task = Line(9, 2)
    task.jacobian_blocks = lambda w: [(task.residuals(w), task.a.T)]
    with pytest.raises(era_lab.EraLabError, match=r"9 residuals has a Jacobian of \(2, 9\)"):
        era_lab.run(task, runs=1)


def test_its_checksum_follows_its_data():
    task, same = Line(5, 2), Line(5, 2)
    assert task.checksum() == same.checksum()
    task.b[0] += 1
    assert task.checksum() != same.checksum()


class Classes(Task):
    """Softmax regression under the mean cross-entropy, in the given precision."""

    def __init__(self, rows=40, inputs=3, classes=3, precision=np.float64):
        super().__init__(inputs * classes, residual_count=rows * classes)
        random = np.random.default_rng(0)
        self.x = random.normal(size=(rows, inputs)).astype(precision)
        self.t = np.eye(classes, dtype=precision)[random.integers(classes, size=rows)]
        self.patterns, self.error_scale, self.gradients_per_jacobian = rows, 1 / rows, classes
        self.passes = []

    def layer_shapes(self):
        return [(self.x.shape[1], self.t.shape[1])]

    def probabilities(self, w, x):
        odds = np.exp(x @ w.astype(x.dtype).reshape(self.layer_shapes()[0]))
        return odds / odds.sum(1, keepdims=True)

    def partial_gradient(self, w, patterns):
        x, t = self.x[patterns], self.t[patterns]
        p = self.probabilities(w, x)
        return -np.sum(t * np.log(p)) / self.patterns, (x.T @ (p - t)).ravel() / self.patterns

    def error_and_gradient(self, w):
        self.passes.append("gradient")
        return self.partial_gradient(w, np.arange(self.patterns))

    def jacobian_blocks(self, w):
        self.passes.append("exact")
        yield self.linear_model(w)

    def rough_jacobian_blocks(self, w):
        self.passes.append("rough")
        yield from np.array_split(self.linear_model(w)[1].astype(np.float32), 7)

    def linear_model(self, w):
        p = self.probabilities(w, self.x)
        by_sums = np.sqrt(p)[:, :, None] * (np.eye(p.shape[1], dtype=p.dtype) - p[:, None, :])
        J = np.einsum("pi,pck->pcik", self.x, by_sums).reshape(-1, self.size)
        return ((p - self.t) / np.sqrt(p)).ravel(), J

    def linearised(self, w):
        J = self.linear_model(w)[1]
        return (lambda v: J @ v.astype(J.dtype)), (lambda u: u.astype(J.dtype) @ J)


def test_offers_follow_the_methods_that_are_overridden():
    assert Line(5, 2).offers == {"gradient", "gauss-newton", "residuals"}
    assert Classes().offers == {"gradient", "gauss-newton", "patterns", "shapes", "products"}


def test_an_evaluation_is_one_pass():
    task = Classes()
    result = era_lab.run(task, "adam", runs=1, max_epochs=9)
    assert len(task.passes) == result.efes[0] == 10


@pytest.mark.parametrize("rows", [40, 3000])
def test_lm_finds_the_minimum_of_a_loss_that_is_no_sum_of_squares(rows):
    task = Classes(rows, inputs=12)
    result = era_lab.run(task, "lm", runs=1, max_epochs=200)
    assert ("rough" in task.passes) == (rows == 3000)
    assert result.errors[0] == pytest.approx(task.error(result.best))
    assert np.abs(task.gradient(result.best)).max() < 1e-6


def test_compiled_methods_read_the_offers_and_pay_for_them():
    @era_lab.plugin.optimiser("probe", needs=["products", "shapes", "patterns"])
    @era_lab.plugin.compiled
    def probe(run, w, options):
        u, g = np.empty(run.task.residual_count), np.empty(w.size)
        run.partial_gradient(w, np.arange(10), g)
        run.linearise(w)
        run.jacobian_times(w, u)
        run.jacobian_transposed_times(u, g)
        run.log("curvature ∇²", era_lab.plugin.dot(w, g))
        run.log("rows", run.task.array_rows[0])
        run.error(w)

    task, logged = Classes(inputs=4), {}
    experiment = compose(task, probe, runs=1)
    engine = Engine(experiment.composition, experiment.settings)
    engine.read_log(logged.__setitem__)
    engine.train(experiment.batch(np.arange(1)))
    w = engine.run.best
    curvature = np.sum((task.linear_model(w)[1] @ w) ** 2)
    assert logged == {"curvature ∇²": pytest.approx(curvature), "rows": 4}
    assert (engine.run.functions, engine.run.gradients) == (2.25, 2.25)


def model_at_start(task, damping, threads=1):
    experiment = compose(task, "lm", runs=1)
    engine = Engine(experiment.composition, experiment.settings, threads=threads)
    view = engine.run.task
    view.damping = damping
    with one_blas_thread(), np.errstate(all="ignore"):  # as the runner holds them
        engine.operate(view.normal_equations, np.zeros(task.size))
    return view.gram


@pytest.mark.parametrize(("damping", "tolerance"), [(0.0, 1e-13), (1.0, 1e-3)])
def test_a_large_j_j_is_right_and_the_same_for_any_threads(damping, tolerance):
    task = Line(7001, 400)
    gram = model_at_start(task, damping)
    np.testing.assert_allclose(gram, task.a.T @ task.a, atol=tolerance * 7001)
    np.testing.assert_array_equal(gram, model_at_start(task, damping, threads=2))


def test_a_large_run_of_lm_is_the_same_for_any_threads():
    experiment = compose(Line(1700, 810), "lm", runs=1, max_epochs=2)
    batches = [experiment.batch(np.arange(1)) for _ in range(2)]
    for threads, batch in enumerate(batches, 1):
        with one_blas_thread():
            Engine(experiment.composition, experiment.settings, threads=threads).train(batch)
    np.testing.assert_array_equal(batches[0].weights, batches[1].weights)
    assert experiment.task.error(batches[1].weights[0]) < 1


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_jacobian_beyond_single_precision_s_range_is_summed_in_double(size):
    task = Line(9000, 40)
    task.a *= size
    np.testing.assert_allclose(model_at_start(task, 1.0), task.a.T @ task.a, rtol=1e-9)


def test_a_first_j_j_whose_rounding_exceeds_a_usual_damping_is_summed_in_double():
    task = Line(9000, 40)
    task.a += 1e4
    np.testing.assert_allclose(model_at_start(task, np.inf), task.a.T @ task.a, rtol=1e-12)


def test_a_run_does_not_depend_on_one_before_it_that_overflowed():
    class Steep(Line):
        def jacobian_blocks(self, w):
            yield self.residuals(w), self.a * np.exp(w[0] ** 2)

    starts, task = np.outer([1e3, 0.0], np.ones(40)), Steep(9000, 40)
    after = era_lab.run(task, "lm", starts=starts, max_epochs=1, jobs=1)
    alone = era_lab.run(task, "lm", starts=starts[1:], max_epochs=1, jobs=1)
    np.testing.assert_array_equal(after.weights[1], alone.weights[0])


def spoilt(method, change, precision):
    """Return a task component whose method's answer is changed."""

    def faulty(self, *arguments):
        return change(getattr(Classes, method)(self, *arguments))

    class Faulty(Classes):
        def error_and_gradient(self, w):
            return Classes.partial_gradient(self, w, np.arange(self.patterns))

    setattr(Faulty, method, faulty)
    return era_lab.plugin.task("classes")(lambda options: Faulty(precision=precision))


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_correct_task_passes_the_check_in_either_precision(precision):
    report = check(spoilt("layer_shapes", list, precision))
    assert report.passed, report.breach


@pytest.mark.parametrize("precision", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("method", "change"),
    [
        ("error_and_gradient", lambda pair: (1.2 * pair[0], pair[1])),
        ("partial_gradient", lambda pair: (pair[0], 1.01 * pair[1])),
        ("jacobian_blocks", lambda blocks: ((r, 1.01 * J) for r, J in blocks)),
        ("rough_jacobian_blocks", lambda blocks: list(blocks)[1:]),
        ("linearised", lambda pair: (lambda v: -pair[0](v), lambda u: -pair[1](u))),
        ("linearised", lambda pair: (pair[0], lambda u: 1.1 * pair[1](u))),
        ("layer_shapes", lambda shapes: [*shapes, (1,)]),
    ],
)
def test_the_check_finds_a_wrong_offer(method, change, precision):
    assert not check(spoilt(method, change, precision), examples=3).passed
