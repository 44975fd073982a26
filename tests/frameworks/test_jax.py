import numpy as np
import pytest

import era_lab
from era_lab.plugin import task as declare_task
from era_lab.testing import assert_contract

jax = pytest.importorskip("jax")
jnp = jax.numpy

from era_lab.jax import task, train  # noqa: E402

X = np.random.default_rng(0).normal(size=(40, 3))
Y = np.sin(X[:, 0]) + X[:, 1] / 2
LABELS = np.digitize(X[:, 0], [-0.5, 0.5])

pytestmark = pytest.mark.filterwarnings("ignore:.*'power'. stays at 1")


def tree(outputs=1):
    random = np.random.default_rng(1)
    shapes = (3, 6), (6, outputs)
    layers = [dict(W=random.normal(size=s) / 2, b=random.normal(size=s[1]) / 9) for s in shapes]
    return {"layers": layers, "steps": jnp.array(7), "power": 1, "name": "net", "unit": jnp.tanh}


def plain(params, x):
    first, last = params["layers"]
    return params["unit"](x @ first["W"] + first["b"]) @ last["W"] + last["b"]


def other(params, x):
    return plain(params, x) ** params["power"] + x[0] / params["steps"]


def own_loss(params, f, y):
    outputs = jax.vmap(lambda x: f(params, x))(X)
    if y is LABELS:
        return float(-jax.nn.log_softmax(outputs)[np.arange(len(y)), y].mean())
    return float(np.mean((outputs.reshape(y.shape) - y) ** 2) / 2)


@pytest.mark.parametrize("f", [plain, other])
@pytest.mark.parametrize(("outputs", "y"), [(1, Y), (3, LABELS)], ids=["numbers", "classes"])
def test_a_nested_pytree_is_trained_with_x64_off(f, outputs, y):
    given = tree(outputs)
    params, result = train(given, f, X, y, goal=1e-3)
    assert isinstance(result.experiment.task, era_lab.Network) == (f is plain)
    assert result.start_errors[0] == pytest.approx(own_loss(given, f, y), rel=1e-5)
    assert own_loss(params, f, y) == pytest.approx(result.errors[0], rel=1e-2)
    assert result.success == 1
    assert jax.tree.structure(params) == jax.tree.structure(given)
    assert all(params[key] is given[key] for key in ("steps", "power", "name", "unit"))
    assert params["layers"][0]["W"].dtype == np.float32


@pytest.mark.parametrize(
    "build",
    [
        lambda: task(tree(2), other, X, X[:, :2]),
        lambda: task(tree(), loss=lambda p: jax.vmap(lambda x: other(p, x))(X)[:, 0] - Y),
        lambda: task(tree(), loss=lambda p: jax.vmap(lambda x: other(p, x))(X[:5])[:, 0] - Y[:5]),
    ],
)
def test_the_jacobian_agrees_with_differences(build):
    with jax.enable_x64(True):
        made = build()
    w, v = made.first_start, np.random.default_rng(0).normal(size=made.size)
    slopes = (made.residuals(w + 1e-6 * v) - made.residuals(w - 1e-6 * v)) / 2e-6
    r, J = map(np.concatenate, zip(*made.jacobian_blocks(w), strict=True))
    times, transposed_times = made.linearised(w)
    np.testing.assert_allclose([J @ v, times(v)], [slopes, slopes], atol=1e-7)
    np.testing.assert_allclose([r @ J, transposed_times(r)], [len(r) * made.gradient(w)] * 2)


@pytest.mark.parametrize("optimiser", ["adam:batch=16", "soap", "muon", "kfac", "newton-cg"])
def test_methods_that_need_layers_batches_or_products_train_it(optimiser):
    _, result = train(tree(), other, X, Y, optimiser, max_epochs=60)
    assert result.errors[0] < result.start_errors[0] / 2


def transposed(params, x):
    first, last = params["layers"]
    return (last["W"] @ jax.nn.relu(first["W"] @ x + first["b"]) + last["b"])[0]


def test_stacks_are_recognised_as_they_are_written():
    turned = {"layers": [dict(W=layer["W"].T, b=layer["b"]) for layer in tree()["layers"]]}
    assert isinstance(task(turned, jax.jit(transposed), X, Y), era_lab.Network)
    clipped = task(tree(), lambda p, x: jnp.clip(plain(p, x), -99, 99), X, Y)
    assert not isinstance(clipped, era_lab.Network)


def test_a_variable_that_the_loss_reads_may_change_between_calls():
    def loss(params):
        return jnp.sum((params["w"] - wanted) ** 2) + (params["k"] - 2) ** 2

    for wanted in np.zeros(3000), np.arange(3000) == 1500:
        params, _ = train({"w": np.ones(3000), "k": 1.0}, optimiser="lbfgs", loss=loss, goal=1e-8)
        np.testing.assert_allclose(params["w"], wanted, atol=1e-3)
        assert params["k"] == pytest.approx(2, abs=1e-3)


def test_inputs_may_be_a_dictionary_with_integers_and_the_loss_the_users():
    inputs = {"x": X, "group": LABELS}
    y = X[:, 0] * np.array([1.0, 2.0, 3.0])[LABELS]
    slopes, _ = train(
        np.zeros(3),
        lambda w, row: w[row["group"]] * row["x"][0],
        inputs,
        y,
        loss=lambda outputs, y: jnp.log(jnp.cosh(outputs - y)).mean(),
    )
    np.testing.assert_allclose(slopes, [1, 2, 3], atol=1e-2)


def test_an_interruption_carries_the_best_pytree():
    @era_lab.plugin.strategy("interrupted")
    def interrupted(run, w, options):
        """Stops as Ctrl-C does."""
        run.minimise(w, max_epochs=5)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        train(tree(), other, X, Y, strategy=interrupted)
    assert own_loss(caught.value.best_params, other, Y) < own_loss(tree(), other, Y) / 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: task({"n": 3}, plain, X, Y), "no parameters"),
        (lambda: task(jnp.ones(3, jnp.bfloat16), jnp.dot, X, Y), "bfloat16"),
        (lambda: task(tree(), X, Y), "X and y"),
        (lambda: task(tree(), plain, X, Y, loss=lambda a, b: abs(a - b).mean()), "broadcast"),
        (lambda: task(np.zeros(2), loss=lambda w: (w @ w, "more")), "gives a tuple"),
        (lambda: task(np.zeros(2), loss=jnp.log), "no finite number"),
        (lambda: task(tree(), other, LABELS[:, None] * [1, 1, 10**12], Y), "int32 cannot"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(era_lab.InputError, match=message):
        call()


def test_a_study_is_stored_and_replayed(tmp_path):
    def study(y):
        made = task(tree(), other, X, y)
        return era_lab.run(made, "lm", runs=2, max_epochs=5, store=tmp_path / "study.db")

    first = study(Y)
    assert era_lab.replay(first, 1).errors[-1] == first.errors[1]
    assert np.array_equal(study(Y).seconds, first.seconds)  # not trained again
    assert study(-Y).errors[0] != first.errors[0]


def test_a_float32_model_keeps_the_contract():
    @declare_task("mine")
    def mine(options):
        """A model of the user's."""
        return task(tree(3), other, X, LABELS)

    assert_contract(mine, examples=3)


def test_a_first_guess_that_is_a_whole_number_is_pointed_out():
    with pytest.warns(UserWarning, match=r"params\['gain'\] stays at 2\. .* write 2\.0"):
        task({"gain": 2, "offset": 0.0}, lambda p, x: p["gain"] * x[0] + p["offset"], X, Y)
