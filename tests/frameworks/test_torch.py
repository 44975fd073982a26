import copy
import os
import signal
import threading
from functools import partial

import numpy as np
import pytest

import era_lab
from era_lab.plugin import task as declare_task
from era_lab.testing import assert_contract

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional

from era_lab.torch import task, train  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore:There is a performance drop")


@pytest.fixture(autouse=True)
def seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


class Custom(nn.Module):
    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def stack(outputs=1, *middle):
    return nn.Sequential(nn.Linear(3, 6), *middle, nn.Tanh(), nn.Linear(6, outputs))


def custom(outputs=1, *middle):
    return Custom(lambda self, x: self.body(x), body=stack(outputs, *middle))


def table(rows=40):
    X = torch.randn(rows, 3)
    return X, torch.sin(X[:, 0]) + X[:, 1] / 2


def labelled():
    X, _ = table()
    return X, (X[:, 0] > 0).long() + (X[:, 1] > 0).long()


def pytorchs_loss(module, X, y):
    outputs = module(X)
    if y.dtype == torch.int64:
        return functional.cross_entropy(outputs, y).item()
    return functional.mse_loss(outputs.reshape(y.shape), y).item() / 2


def convolution():
    layers = nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.GELU(), nn.Flatten(), nn.Linear(8, 3)
    return nn.Sequential(*layers).eval(), torch.randn(20, 1, 4, 4), torch.arange(20) % 3


def embedding():
    tokens = torch.randint(0, 5, (20, 2))
    layers = nn.Embedding(5, 3, sparse=True), nn.Flatten(), nn.Tanh(), nn.Linear(6, 2)
    return nn.Sequential(*layers), tokens, tokens / 5


def recurrent():
    X = torch.randn(20, 4, 2)
    parts = dict(cell=nn.GRU(2, 3, batch_first=True), head=nn.Linear(3, 1))
    module = Custom(lambda self, x: self.head(self.cell(x)[0][:, -1]).squeeze(), **parts)
    return module, X, X.mean((1, 2))


def attention():
    X, encoder = torch.randn(20, 3, 4), nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)
    return nn.Sequential(encoder, nn.Flatten(), nn.Linear(12, 1)).eval(), X, X.mean((1, 2))


def shared_layer():
    twice = nn.Linear(3, 3)
    tied = nn.Linear(3, 3)
    tied.weight = twice.weight
    layers = twice, nn.Tanh(), twice, nn.Tanh(), tied, nn.Linear(3, 1)
    return nn.Sequential(*layers), *table(10)


def parameter_in_a_list():
    gain = nn.Parameter(torch.ones(1))
    parts = dict(body=stack(), gain=gain, gains=[gain])
    return Custom(lambda self, x: self.gains[0] * self.body(x), **parts), *table(20)


def classes():
    return custom(3), *labelled()


MODELS = convolution, embedding, recurrent, attention, shared_layer, parameter_in_a_list, classes


@pytest.mark.parametrize("build", MODELS)
def test_lm_trains_it_and_the_error_is_pytorchs_own(build):
    module, X, y = build()
    before = pytorchs_loss(module, X, y)
    result = train(module, X, y, "lm", goal=before / 30, max_epochs=50)
    assert result.start_errors[0] == pytest.approx(before, rel=1e-5)
    assert pytorchs_loss(module, X, y) == pytest.approx(result.errors[0], rel=1e-3)
    assert result.success == 1


@pytest.mark.parametrize("build", MODELS)
def test_every_derivative_agrees_with_differences(build):
    module, X, y = build()
    made = task(module.double(), X, y)
    w, v = made.first_start, np.random.default_rng(0).normal(size=made.size)
    slope = (made.error(w + 1e-6 * v) - made.error(w - 1e-6 * v)) / 2e-6
    r, J = map(np.concatenate, zip(*made.jacobian_blocks(w), strict=True))
    times, transposed_times = made.linearised(w)
    halves = [made.partial_gradient(w, np.arange(i, len(y), 2))[1] for i in (0, 1)]
    for g in made.gradient(w), made.error_scale * r @ J, sum(halves):
        assert g @ v == pytest.approx(slope, rel=1e-5)
    np.testing.assert_allclose(times(v), J @ v, atol=1e-10)
    np.testing.assert_allclose(transposed_times(r), r @ J, atol=1e-10)


def test_the_gauss_newton_matrix_of_a_linear_classifier_is_its_hessian():
    X, y = labelled()
    made = task(nn.Linear(3, 3, bias=False).double(), X, y)
    J = np.concatenate([J for _, J in made.jacobian_blocks(made.first_start)])
    hessian = torch.autograd.functional.hessian(
        lambda w: functional.cross_entropy(X.double() @ w.view(3, 3).T, y),
        torch.tensor(made.first_start),
    )
    np.testing.assert_allclose(made.error_scale * J.T @ J, hessian, atol=1e-12)


def test_the_kronecker_factors_of_a_linear_model_are_exact():
    X, _ = table()
    made = task(nn.Linear(3, 2, bias=False).double(), X, X[:, :2])
    J = np.concatenate([J for _, J in made.jacobian_blocks(made.first_start)])
    (factors,) = made.kronecker_factors(made.first_start, np.arange(len(X)))
    np.testing.assert_allclose(np.kron(*factors[1:]), made.error_scale * J.T @ J, atol=1e-12)


@pytest.mark.parametrize("optimiser", ["adam:batch=16", "soap", "muon", "kfac", "newton-cg"])
@pytest.mark.parametrize("build", [convolution, parameter_in_a_list])
def test_methods_that_need_layers_batches_or_products_train_it(build, optimiser):
    given = build()
    assert train(*given, optimiser, goal=pytorchs_loss(*given) / 2, max_epochs=500).success == 1


@pytest.mark.parametrize(("outputs", "data"), [(1, table), (3, labelled)])
def test_a_plain_stack_runs_on_the_kernels(outputs, data):
    module, (X, y) = stack(outputs), data()
    before = pytorchs_loss(module, X, y)
    result = train(module, X, y, goal=1e-3)
    assert isinstance(result.experiment.task, era_lab.Network)
    assert result.start_errors[0] == pytest.approx(before, rel=1e-5)
    assert pytorchs_loss(module, X, y) == pytest.approx(result.errors[0], rel=1e-2)
    assert result.success == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda module: module.__setitem__(1, nn.Softplus(beta=2)),
        lambda module: module.insert(1, nn.ReLU()),
        lambda module: module.insert(2, nn.Softmax(1)),
        lambda module: module[0].bias.requires_grad_(False),
        lambda module: module[0].weight.register_hook(torch.zeros_like),
        lambda module: module.register_forward_hook(lambda _, __, y: y.clamp(-9, 9)),
    ],
)
def test_a_stack_that_the_kernels_would_get_wrong_stays_in_pytorch(spoil):
    spoil(module := stack())
    assert not isinstance(task(module, *table()), era_lab.Network)


def test_frozen_and_unused_parameters_and_buffers_stay_as_they_are():
    module = custom(1, nn.BatchNorm1d(6)).eval()
    module.spare = nn.Linear(2, 2)
    module.body[0].weight.requires_grad_(False)
    before = copy.deepcopy(module.state_dict())
    train(module, *table(), max_epochs=5)
    changed = {name for name, value in module.state_dict().items() if not value.equal(before[name])}
    assert changed == {
        "body.0.bias",
        "body.1.weight",
        "body.1.bias",
        "body.3.weight",
        "body.3.bias",
    }
    assert {parameter.dtype for parameter in module.parameters()} == {torch.float32}


@pytest.mark.parametrize("layer", [nn.Dropout(1e-6), nn.BatchNorm1d(6)], ids=str)
def test_training_mode_is_refused_and_leaves_no_mark(layer):
    module, data = stack(1, layer).train(), table()
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(era_lab.InputError, match=r"module\.eval\(\)"):
        train(module, *data)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_a_task_keeps_the_mode_that_it_was_made_in():
    module = custom(1, nn.Dropout(0.5)).eval()
    made = task(module, *table())
    before = made.error(made.first_start)
    module.train()
    assert made.error(made.first_start) == before
    assert module.body[1].training


def test_rows_that_depend_on_each_other_are_never_taken_apart():
    made = task(stack(1, nn.BatchNorm1d(6, track_running_stats=False)).double(), *table())
    r, J = map(np.concatenate, zip(*made.jacobian_blocks(made.first_start), strict=True))
    np.testing.assert_allclose(r @ J / len(r), made.gradient(made.first_start), atol=1e-12)
    assert "patterns" not in made.offers


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X, y: task(stack().to("meta"), X, y), "device 'meta'"),
        (lambda X, y: task(stack(), X.to("meta"), y), "X is on the device"),
        (lambda X, y: task(stack().half(), X, y), "float16"),
        (lambda X, y: task(stack().requires_grad_(False), X, y), "no parameters"),
        (lambda X, y: task(nn.LazyLinear(1), X, y), "lazy"),
        (lambda X, y: task(stack(), X, y[1:]), "40 rows, but y has 39"),
        (lambda X, y: task(stack(), X, y / 0), "inf in row 1"),
        (lambda X, y: task(stack(2), X, y), r"\(40, 2\), but y has \(40,\)"),
        (lambda X, y: task(stack(2), X, torch.arange(40)), "the class 2"),
        (lambda X, y: task(stack(), X, y, loss="mse"), "squared or cross-entropy"),
        (lambda X, y: task(stack(), X, y, loss=lambda a, b: (a - b).abs().mean()), "broadcast"),
        (lambda X, y: task(stack(), loss=lambda m: m(X).sum().detach()), "does not depend"),
        (lambda X, y: task(stack(), X), "X and y"),
        (lambda X, y: task(nn.LSTM(3, 1), X, y), "gives a tuple"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(era_lab.InputError, match=message):
        call(*table())


def test_other_forms_of_classes():
    X, y = labelled()
    scores, odds = custom(3), custom(1)
    expected = functional.cross_entropy(scores(X), y).item()
    for made in (
        task(nn.Sequential(scores, nn.Softmax(1)), X, y),
        task(nn.Sequential(scores, nn.LogSoftmax(1)), X, y[:, None]),
        task(scores, X, functional.one_hot(y), loss="cross-entropy"),
        task(scores, X.numpy().astype(float), y.tolist(), loss=nn.CrossEntropyLoss()),
    ):
        assert made.error(made.first_start) == pytest.approx(expected, rel=1e-5)
    made = task(odds, X, y > 0, loss="cross-entropy")
    expected = functional.binary_cross_entropy_with_logits(odds(X)[:, 0], (y > 0).float())
    assert made.error(made.first_start) == pytest.approx(expected.item(), rel=1e-5)


def test_pytorchs_own_loss_is_not_left_to_broadcast():
    module, (X, y) = stack(), table()
    made = task(module, X, y, loss=nn.MSELoss())
    assert made.error(made.first_start) == pytest.approx(2 * pytorchs_loss(module, X, y))


@pytest.mark.parametrize(
    "loss", [nn.MSELoss(reduction="none"), partial(functional.mse_loss, reduction="none")]
)
def test_an_unreduced_loss_is_not_taken_for_residuals(loss):
    module, (X, y) = custom(), table()
    result = train(module, X, y[:, None], loss=loss, max_epochs=5)
    assert result.errors[0] == pytest.approx(((module(X).ravel() - y.ravel()) ** 2).mean().item())


def test_a_loss_keeps_its_default_arguments():
    module, (X, y) = custom(), table()
    result = train(module, loss=lambda X=X: module(X).ravel() - y.ravel(), max_epochs=5)
    assert result.errors[0] < result.start_errors[0]


@pytest.mark.parametrize("optimiser", ["lm", "ssbroyden"])
@pytest.mark.parametrize("last", [nn.Sigmoid, nn.Identity])
def test_one_output_is_a_probability_only_if_it_cannot_be_anything_else(last, optimiser):
    module = nn.Sequential(nn.Linear(2, 1), last())
    nn.init.zeros_(module[0].weight)
    nn.init.constant_(module[0].bias, 0.5)  # so this log-odds starts between 0 and 1
    X = torch.randn(60, 2)
    y = X[:, 0] + torch.randn(60) > 0
    result = train(module, X, y, optimiser, loss="cross-entropy", max_epochs=20)
    entropy = nn.functional.binary_cross_entropy_with_logits(module[0](X)[:, 0], y.float())
    assert result.errors[0] == pytest.approx(entropy.item(), rel=1e-5)
    assert result.errors[0] < 0.9 * result.start_errors[0]


def test_a_tuple_is_several_arguments():
    X, y = table()
    module = Custom(lambda self, a, b: self.body(a)[:, 0] + b, body=stack())
    assert train(module, (X, y), y, goal=1e-8).success == 1


@pytest.mark.parametrize(("reduce", "optimiser"), [(lambda r: r, "lm"), (lambda r: r @ r, None)])
def test_a_physics_informed_loss_solves_its_equation(reduce, optimiser):
    module = nn.Sequential(nn.Linear(1, 6), nn.Tanh(), nn.Linear(6, 1)).double()
    t = torch.linspace(0, 1, 20, dtype=torch.float64)[:, None].requires_grad_()

    def decay(u):
        (slope,) = torch.autograd.grad(u(t).sum(), t, create_graph=True)
        return reduce(torch.cat([slope + u(t), u(t[:1]) - 1])[:, 0])

    train(module, optimiser=optimiser, loss=decay, goal=1e-9)
    assert (module(t) - torch.exp(-t)).abs().max() < 1e-4


def test_a_value_and_its_gradient_take_one_forward_pass():
    module, calls = custom(), []
    made = task(module, *table())
    module.register_forward_hook(lambda *_: calls.append(1))
    result = era_lab.run(made, "ssbroyden", runs=1, max_epochs=20)
    assert len(calls) == result.efes[0]


def test_an_exception_leaves_the_best_weights():
    module, (X, y), seen = custom(), table(), []

    def loss():
        if len(seen) == 30:
            raise OSError("the disk is full")
        seen.append(functional.mse_loss(module(X)[:, 0], y) / 2)
        return seen[-1]

    with pytest.raises(OSError, match="disk"):
        train(module, loss=loss)
    assert pytorchs_loss(module, X, y) == min(seen).item() < seen[0].item()


@pytest.mark.parametrize("build", [stack, custom])
def test_ctrl_c_leaves_the_best_weights(build):
    module, (X, y) = build(), table()
    train(module, X, y, "adam", max_epochs=1)  # which compiles
    before = pytorchs_loss(module, X, y)
    threading.Timer(1.0, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        train(module, X, y, "adam", max_epochs=10**12)
    assert pytorchs_loss(module, X, y) < before


@pytest.mark.parametrize("build", [stack, custom])
def test_a_study_is_stored_and_replayed_and_leaves_the_module_alone(build, tmp_path):
    module, (X, y) = build(), table()
    before = pytorchs_loss(module, X, y)

    def study(module):
        return era_lab.run(task(module, X, y), "lm", runs=3, max_epochs=5, store=tmp_path / "s.db")

    first = study(module)
    assert pytorchs_loss(module, X, y) == before == pytest.approx(first.start_errors[0], rel=1e-5)
    assert len(set(first.start_errors)) == 3
    assert era_lab.replay(first, 2).errors[-1] == first.errors[2]
    assert np.array_equal(study(copy.deepcopy(module)).seconds, first.seconds)  # not trained again
    first.experiment.task.load(first.best)
    assert study(module).start_errors[0] == pytest.approx(first.errors.min(), rel=1e-3)


def rectifiers():
    return nn.Sequential(nn.Linear(3, 6), nn.ReLU(), nn.Linear(6, 3)), *labelled()


@pytest.mark.parametrize("build", [convolution, recurrent, classes, rectifiers])
def test_a_float32_model_keeps_the_contract(build):
    @declare_task("mine")
    def mine(options):
        """A model of the user's."""
        torch.manual_seed(0)
        return task(*build())

    assert_contract(mine, examples=3)


@pytest.mark.parametrize("kind", [nn.Parameter, torch.Tensor.requires_grad_])
def test_a_coefficient_outside_the_module_is_refused_by_name_and_trained_inside_it(kind):
    module, rate = nn.Linear(1, 1).double(), kind(torch.tensor(1.0, dtype=torch.float64))
    t = torch.linspace(0, 1, 9, dtype=torch.float64)[:, None].requires_grad_()

    def loss():
        u = module(t)
        [slope] = torch.autograd.grad(u.sum(), t, create_graph=True)
        return torch.cat([slope - rate, u - 3 * t])

    with pytest.raises(era_lab.InputError, match="uses 'rate', which requires a gradient"):
        era_lab.torch.train(module, loss=loss)
    module.rate = rate = nn.Parameter(rate.detach())
    era_lab.torch.train(module, loss=loss)
    assert rate.item() == pytest.approx(3)


def test_a_layer_in_a_plain_list_is_refused_until_it_is_frozen():
    class Listed(nn.Module):
        def __init__(self):
            super().__init__()
            self.hidden, self.last = [nn.Linear(1, 3, bias=False)], nn.Linear(3, 1)

        def forward(self, x):
            return self.last(self.hidden[0](x))

    module, x = Listed(), torch.linspace(0, 1, 9)[:, None]
    with pytest.raises(era_lab.InputError, match=r"'module\.hidden\[0\]\.weight'"):
        era_lab.torch.train(module, x, 2 * x)
    module.hidden[0].requires_grad_(False)
    assert era_lab.torch.train(module, x, 2 * x).errors[0] < 1e-9


def test_points_that_the_loss_makes_are_no_parameters():
    module = nn.Linear(1, 1)

    def loss():
        t = torch.ones(3, 1, requires_grad=True)
        return torch.autograd.grad((t * module.weight).sum(), t, create_graph=True)[0] - 2

    era_lab.torch.train(module, loss=loss)
    assert module.weight.item() == pytest.approx(2, abs=1e-4)


def test_points_are_known_by_their_gradient_though_no_layer_is_called():
    module, t = nn.Linear(1, 1), torch.ones(3, 1, requires_grad=True)

    def loss():
        return torch.autograd.grad((t * module.weight).sum(), t, create_graph=True)[0] - 2

    era_lab.torch.train(module, loss=loss)
    assert module.weight.item() == pytest.approx(2, abs=1e-4)


def test_a_buffer_that_moves_only_with_the_weights_is_refused():
    module, (X, y) = stack(), table()
    nn.utils.parametrizations.spectral_norm(module[-1])  # of one row, so it has settled exactly
    before = copy.deepcopy(module.state_dict())
    with pytest.raises(era_lab.InputError, match="changes the buffer"):
        train(module, X, y, max_epochs=2)
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)


def test_one_output_takes_a_probability_for_each_row():
    module, (X, y) = stack(), table()
    result = train(module, X, y.sigmoid(), loss="cross-entropy", max_epochs=5)
    expected = functional.binary_cross_entropy_with_logits(module(X).ravel(), y.sigmoid())
    assert result.errors[0] == pytest.approx(expected.item(), rel=1e-5)
    assert result.errors[0] < result.start_errors[0]


def test_a_class_in_place_of_a_loss_is_refused():
    with pytest.raises(era_lab.InputError, match=r"MSELoss\(\)"):
        task(stack(), *table(), loss=nn.MSELoss)
