"""Train a JAX pytree with era-lab's methods, or make it a task."""

import warnings
from typing import Any

try:
    import jax
except ImportError as error:
    raise ImportError("era_lab.jax needs JAX: install era-lab's extra 'jax'.") from error

import era_lab
from era_lab.frameworks import training
from era_lab.frameworks.adapter import check_arguments, checked_data
from era_lab.frameworks.losses import refuse_broadcasting
from era_lab.frameworks.tasks import ModelTask, task_of_data, task_of_loss
from era_lab.jax.adapter import TreeAdapter

__all__ = ["task", "train"]


def task(
    params: Any, f: Any = None, X: Any = None, y: Any = None, *, loss: Any = None
) -> ModelTask:
    """Make a pytree a task, whose run 0 starts from it. `task.load(result.best)` gives a pytree.

    Args:
        params: Any pytree. Its floating-point leaves are trained, and the others kept.
        f: `f(params, x)` gives the outputs for one row. JAX must be able to compile it.
        X: The inputs, a row for each pattern; or a tuple or dictionary of such arrays.
        y: The targets: one for each output, or each row's class as an integer.
        loss: "squared" or "cross-entropy", by default whichever suits y; or `loss(outputs, y)`;
            or, without f, X and y, `loss(params)`. A function gives a number, or else residuals.
    """
    check_arguments(X, y, loss, f)
    _point_out_whole_numbers(params)
    if X is None:
        return task_of_loss(TreeAdapter(params, None, lambda tree, _: loss(tree)))
    targets = checked_data(y, "y")
    inputs = jax.tree.map(
        lambda part: checked_data(part, "X", len(targets)),
        X,
        is_leaf=lambda part: isinstance(part, list),
    )

    def each_row(tree: Any, rows: Any) -> Any:
        return jax.vmap(lambda x: f(tree, x))(rows)

    if not callable(loss):
        return task_of_data(TreeAdapter(params, inputs, each_row, f), inputs, targets, loss)

    def whole_loss(tree: Any, data: Any) -> Any:
        rows, wanted = data
        outputs = each_row(tree, rows)
        refuse_broadcasting(outputs, wanted)
        return loss(outputs, wanted)

    return task_of_loss(TreeAdapter(params, (inputs, targets), whole_loss))


def train(
    params: Any,
    f: Any = None,
    X: Any = None,
    y: Any = None,
    optimiser: Any = None,
    *,
    loss: Any = None,
    **settings: Any,
) -> tuple[Any, "era_lab.Result"]:
    """Return the best pytree and the result. After Ctrl-C or an error, see its `best_params`.

    Args:
        params: As for `task`, like f, X, y and loss.
        optimiser: By default "lm", "ssbroyden" or "lbfgs", as the size of the problem suits.
        **settings: Those of `era_lab.run`, such as `goal` and `max_seconds`. There is one run.
    """
    made, best = task(params, f, X, y, loss=loss), [params]
    try:
        result = training.train(made, optimiser, lambda w: best.append(made.load(w)), settings)
    except BaseException as error:
        vars(error)["best_params"] = best[-1]
        raise
    return best[-1], result


def _point_out_whole_numbers(params: Any) -> None:
    """In a dict or a list, one may be a first guess. In a module's field it is a setting."""
    plain = jax.tree_util.DictKey | jax.tree_util.SequenceKey
    for path, leaf in jax.tree.leaves_with_path(params):
        if type(leaf) is int and all(isinstance(key, plain) for key in path):
            name = "params" + jax.tree_util.keystr(path)
            warnings.warn(f"{name} stays at {leaf}. To train it, write {leaf}.0.", stacklevel=3)
