"""Train a PyTorch module with era-lab's methods, or make it a task."""

from functools import partial
from inspect import signature
from typing import Any

try:
    import torch
except ImportError as error:
    raise ImportError("era_lab.torch needs PyTorch: install era-lab's extra 'torch'.") from error

import era_lab
from era_lab.frameworks import training
from era_lab.frameworks.adapter import check_arguments
from era_lab.frameworks.losses import have_one_shape, refuse_broadcasting
from era_lab.frameworks.tasks import ModelTask, task_of_data, task_of_loss
from era_lab.plugin import InputError
from era_lab.torch.adapter import ModuleAdapter
from era_lab.torch.optimizer import Optimizer
from era_lab.torch.tensors import as_array

__all__ = ["Optimizer", "task", "train"]


def task(module: Any, X: Any = None, y: Any = None, *, loss: Any = None) -> ModelTask:
    """Make a module a task, whose run 0 starts from the module's own weights.

    Runs leave the module as it is. `task.load(result.best)` puts weights into it.

    Args:
        module: A `torch.nn.Module` on the CPU. The parameters that require a gradient are trained.
        X: The inputs, a row for each pattern. A tuple is several arguments of the module.
        y: The targets: one for each output, or each row's class as an integer.
        loss: "squared" or "cross-entropy", by default whichever suits y; or `loss(outputs, y)`;
            or, without X and y, `loss(module)` or `loss()`. A function gives a number or residuals.
    """
    if not isinstance(module, torch.nn.Module):
        raise InputError(f"The model must be a torch.nn.Module, not {type(module).__name__}.")
    check_arguments(X, y, loss)
    if X is None:
        # Default values often bind data, as in `lambda x=x: ...`, and must not be displaced.
        wants_module = any(p.default is p.empty for p in signature(loss).parameters.values())
        closure = partial(loss, module) if wants_module else loss
        return task_of_loss(ModuleAdapter(module, [], closure, loss))
    targets = as_array(y, "y")
    parts = X if isinstance(X, tuple) else (X,)
    inputs = [as_array(part, "X", len(targets)) for part in parts]
    if not callable(loss):
        return task_of_data(ModuleAdapter(module, inputs, module, loss), inputs[0], targets, loss)
    function = loss.func if isinstance(loss, partial) else loss
    is_pytorchs_own = function.__module__.startswith("torch.nn.")

    def whole_loss(*tensors: Any) -> Any:
        *arguments, wanted = tensors
        outputs = module(*arguments)
        if is_pytorchs_own and have_one_shape(outputs, wanted):
            wanted = wanted.reshape(outputs.shape)
        refuse_broadcasting(outputs, wanted)
        if is_pytorchs_own:  # with reduction="none" it gives each row's loss, not residuals
            return loss(outputs, wanted).mean()
        return loss(outputs, wanted)

    return task_of_loss(ModuleAdapter(module, [*inputs, targets], whole_loss, loss))


def train(
    module: Any,
    X: Any = None,
    y: Any = None,
    optimiser: Any = None,
    *,
    loss: Any = None,
    **settings: Any,
) -> "era_lab.Result":
    """Train a module, and leave the best weights in it, even after an exception or Ctrl-C.

    Args:
        module: As for `task`, like X, y and loss.
        optimiser: By default "lm", "ssbroyden" or "lbfgs", as the size of the problem suits.
        **settings: Those of `era_lab.run`, such as `goal` and `max_seconds`. There is one run.
    """
    made = task(module, X, y, loss=loss)
    return training.train(made, optimiser, made.load, settings)
