"""Adam, SOAP, Muon, K-FAC and Newton-CG, against other implementations and against theory."""

import numpy as np
import pytest

import era_lab
from era_lab.plugin import Network, Task
from era_lab.scenarios.bundled import find_scenarios
from era_lab.scenarios.scenario import load_scenario

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(24, 5)), RANDOM.normal(size=(24, 3))
NETWORK = Network(X, Y, hidden=4)
START = RANDOM.uniform(-0.5, 0.5, NETWORK.size)
EPOCHS = 12


class Watched(Task):
    """A network as a task of one's own, which notes each point and batch that it is asked for."""

    def __init__(self, network=NETWORK):
        super().__init__(network.size)
        self.network, self.patterns, self.visits = network, network.patterns, []

    def error(self, w):
        return self.network.error(w)

    def error_and_gradient(self, w):
        return self.partial_gradient(w, np.arange(self.patterns))

    def partial_gradient(self, w, patterns):
        self.visits.append((w, patterns))
        return self.network.partial_gradient(w, patterns)

    def layer_shapes(self):
        return self.network.layer_shapes()

    def mean_gradient(self, w, patterns):
        return self.network.partial_gradient(w, patterns)[1] * self.patterns / len(patterns)


def visits(optimiser, task, start=START, **limits):
    era_lab.run(task, optimiser, starts=[start], **(limits or {"max_epochs": EPOCHS}))
    return task.visits


def arrays(task, w):
    shapes = task.layer_shapes()
    parts = np.split(np.array(w), np.cumsum([np.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def assert_torch_follows(optimiser, make, tolerance, task=None, start=START):
    """`make(tensors)` returns PyTorch's optimisers, which are given the same batches."""
    torch = pytest.importorskip("torch")
    task = task or Watched()
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays(task, start)]
    steppers = make(tensors)
    for ours, patterns in visits(optimiser, task, start):
        theirs = np.concatenate([tensor.detach().numpy().ravel() for tensor in tensors])
        np.testing.assert_allclose(ours, theirs, atol=tolerance)
        gradients = arrays(task, task.mean_gradient(theirs, patterns))
        for tensor, gradient in zip(tensors, gradients, strict=True):
            tensor.grad = torch.tensor(gradient)
        for stepper in steppers:
            stepper.step()
    assert abs(ours - start).max() > 20 * tolerance


@pytest.mark.parametrize("batch", ["none", 10])
def test_adam_is_pytorch_s_adamw(batch):
    torch = pytest.importorskip("torch")
    assert_torch_follows(
        f"adam:batch={batch},decay=0.3",
        lambda tensors: [torch.optim.AdamW(tensors, lr=0.01, weight_decay=0.3)],
        1e-12,
    )


@pytest.mark.parametrize("schedule", ["linear", "cosine"])
def test_adam_s_schedules_are_optax_s(schedule):
    jax, optax = pytest.importorskip("jax"), pytest.importorskip("optax")
    rates = {
        "linear": optax.linear_schedule(0.01, 0.0, EPOCHS),
        "cosine": optax.cosine_decay_schedule(0.01, EPOCHS),
    }
    adamw, theirs = optax.adamw(rates[schedule], weight_decay=0.3), jax.numpy.asarray(START)
    state = adamw.init(theirs)
    for ours, _ in visits(f"adam:schedule={schedule},decay=0.3", Watched()):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
        update, state = adamw.update(NETWORK.gradient(np.array(theirs, float)), state, theirs)
        theirs = optax.apply_updates(theirs, update)


def rates_on_a_slope(optimiser, strategy=None, **limits):
    """Where the gradient never changes, each of Adam's moves is its rate."""
    points = []
    slope = era_lab.Function(lambda w: points.append(w[0]) or w[0], np.ones_like, size=1)
    era_lab.run(slope, optimiser, strategy=strategy, starts=[[0.0]], **limits)
    return -np.diff(points)


def test_a_schedule_warms_up_and_spans_a_budget_of_efes():
    rates = rates_on_a_slope("adam:rate=1,schedule=linear,warmup=2", max_efes=5)
    np.testing.assert_allclose(rates, [0.5 * 0.8, 0.6, 0.4, 0.2], atol=1e-6)


def test_each_epoch_visits_every_pattern_once_in_a_new_order():
    batches = [patterns for _, patterns in visits("adam:batch=10", Watched(), max_epochs=2)]
    assert [len(batch) for batch in batches] == [10, 10, 4] * 2
    first, second = np.concatenate(batches).reshape(2, -1)
    assert sorted(first) == sorted(second) == list(range(24))
    assert list(first) != list(second)


def test_muon_is_pytorch_s():
    torch = pytest.importorskip("torch")
    if not hasattr(torch.optim, "Muon"):
        pytest.skip("this PyTorch has no Muon")

    def make(tensors):
        both = {"lr": 0.01, "weight_decay": 0.3}
        muon = torch.optim.Muon(tensors[::2], adjust_lr_fn="match_rms_adamw", **both)
        return [muon, torch.optim.AdamW(tensors[1::2], **both)]

    assert_torch_follows("muon:batch=10,decay=0.3", make, 3e-3)  # theirs iterates in bfloat16


def test_muon_s_first_step_has_about_equal_singular_values():
    task = Watched()
    (before, _), (after, _) = visits("muon:rate=1", task, max_epochs=1)
    left, _, right = np.linalg.svd(arrays(task, NETWORK.gradient(START))[0], full_matrices=False)
    step = left.T @ arrays(task, before - after)[0] @ right.T / (0.2 * 5**0.5)
    np.testing.assert_allclose(step, np.diag(step.diagonal()), atol=1e-10)
    np.testing.assert_allclose(step.diagonal(), 1.0, atol=0.35)


class Square(Watched):
    """One square matrix, whose gradient has full rank and so leaves no eigenvector to chance."""

    def __init__(self):
        super().__init__(Network(X[:, :2], Y, hidden=()))

    def layer_shapes(self):
        return [(3, 3)]


def test_soap_is_that_of_pytorch_optimizer():
    peer = pytest.importorskip("pytorch_optimizer")
    assert_torch_follows(
        "soap:batch=10,decay=0.3,interval=3",
        lambda tensors: [peer.SOAP(tensors, lr=0.01, weight_decay=0.3, precondition_frequency=3)],
        1e-5,  # its QR is in single precision
        Square(),
        START[:9],
    )


def test_soap_without_rotations_is_adam_after_its_first_gradient():
    soap = visits("soap:longest_side=1,beta1=0.9,beta2=0.999,epsilon=1e-15", Watched())
    adam = visits("adam:epsilon=1e-15", Watched())
    np.testing.assert_allclose([w for w, _ in soap], [w for w, _ in adam[:-1]], atol=1e-10)


def test_soap_does_not_depend_on_the_axes_of_its_inputs():
    turn = np.linalg.qr(RANDOM.normal(size=(2, 2)))[0]
    plain, turned = Square(), Square()
    turned.network = Network(X[:, :2] @ turn, Y, hidden=())
    errors = [
        era_lab.run(task, "soap:batch=10", starts=[np.zeros(9)], max_epochs=EPOCHS).errors
        for task in (plain, turned)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=1e-7)
    assert errors[0] < 0.95 * plain.error(np.zeros(9))


@pytest.mark.parametrize(
    "optimiser", ["kfac:damping=1e-20", "newton-cg:damping=1e-20,tolerance=0"], ids=str
)
def test_one_epoch_solves_a_linear_layer(optimiser):
    """There the Kronecker product is the exact Hessian."""
    network = Network(X, Y, hidden=())
    result = era_lab.run(network, optimiser, runs=1, max_epochs=1)
    exact = np.linalg.lstsq(np.c_[X, np.ones(len(X))], Y, rcond=None)[0]
    np.testing.assert_allclose(result.best, exact.ravel(), atol=1e-7)


def test_the_kronecker_factors_are_those_of_curvlinops():
    torch, peer = pytest.importorskip("torch"), pytest.importorskip("curvlinops")
    layers = torch.nn.Linear(5, 4), torch.nn.Tanh(), torch.nn.Linear(4, 3)
    module, factors = (
        torch.nn.Sequential(*layers).double(),
        NETWORK.kronecker_factors(START, range(24)),
    )

    def transposed(w):
        return [torch.tensor(array.T.copy()) for array in arrays(NETWORK, w)]

    for parameter, values in zip(module.parameters(), transposed(START), strict=True):
        parameter.data = values
    data, loss = [(torch.tensor(X), torch.tensor(Y))], torch.nn.MSELoss()
    theirs = peer.KFACLinearOperator(
        module,
        loss,
        list(module.parameters()),
        data,
        fisher_type="type-2",
        separate_weight_and_bias=False,
    )
    v, ours = RANDOM.normal(size=NETWORK.size), np.empty(NETWORK.size)
    for places, inputs, deltas in factors:
        ours[places] = 2 * inputs @ v[places] @ deltas  # their loss is the whole square
    for one, other in zip(transposed(ours), theirs @ transposed(v), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10)


def test_newton_cg_s_step_is_levenberg_marquardt_s():
    settings = {"starts": [START], "max_epochs": 1}
    matrix_free = era_lab.run(NETWORK, "newton-cg:damping=0.1,tolerance=0", **settings)
    lm = era_lab.run(NETWORK, "lm", "simple-trust:u0=0.1", **settings)
    np.testing.assert_allclose(matrix_free.best, lm.best, atol=1e-8)


@pytest.mark.parametrize("task", ["rosenbrock:size=6", "xor:hidden=4"])
@pytest.mark.parametrize("curvature", ["gauss-newton", "hessian"])
def test_newton_cg_serves_with_or_without_products(task, curvature):
    assert era_lab.run(task, f"newton-cg:curvature={curvature}", runs=5).success >= 0.6


def test_newton_cg_trains_a_network_too_large_for_a_matrix():
    task = "friedman:noise=0,hidden=160-160,patterns=100"
    with pytest.raises(era_lab.EraLabError, match="GB for its matrices"):
        era_lab.run(task, "bfgs")
    assert era_lab.run(task, "newton-cg", runs=1, goal=1e-5, max_efes=2000).success == 1


@pytest.mark.parametrize("optimiser", ["kfac", "newton-cg"])
@pytest.mark.parametrize("strategy", ["era:steps=5", "decay:alpha=0.01"])
def test_the_curvature_follows_what_a_strategy_sets(optimiser, strategy):
    network = Network(X, Y > 0, hidden=(), output="sigmoid", loss="cross-entropy")
    errors = [era_lab.run(network, o, None, strategy, runs=1).errors for o in (optimiser, "lm")]
    assert errors[0] == pytest.approx(errors[1], rel=1e-3)


def test_the_bundled_race_gives_every_method_the_same_tasks_and_time():
    scenario = load_scenario(*find_scenarios("baselines"))
    titles = [experiment.title for experiment in scenario.experiments]
    assert {"adam", "soap", "muon", "kfac", "newton-cg", "lm", "bfgs"} <= set(titles)
    assert {titles.count(title) for title in titles} == {2}
    assert {experiment.settings.max_seconds for experiment in scenario.experiments} == {0.3}
