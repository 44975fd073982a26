"""Refuses a tensor that looks as if it were to be trained, but is no parameter of the module."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import torch
from torch import nn
from torch.autograd.graph import get_gradient_edge

from era_lab.plugin import InputError

DEEPEST_NAME = 8  # attributes and items
LONE_NUMBER = ((), (1,))  # shapes


def refuse_strays(module: Any, evaluate: Callable[[], Any], loss: Any) -> None:
    """Points by which a loss differentiates require a gradient too, and are no strays.

    They are no `nn.Parameter`. They get a gradient within the loss, or go into the module, or are
    made anew at each call.
    """
    arguments: list[Any] = []
    differentiated: set[Any] = set()

    def note(_: Any, args: Any, kwargs: Any) -> None:
        arguments.extend(torch.func.debug_unwrap(x) for _, x in _tensors("", [args, kwargs]))

    watched = [layer for layer in module.modules() if not isinstance(layer, torch.jit.ScriptModule)]
    with ExitStack() as hooks:
        for layer in watched:
            hooks.enter_context(layer.register_forward_pre_hook(note, with_kwargs=True))
        first = _leaves([evaluate()])
        for leaf in first:
            hooks.enter_context(leaf.register_hook(lambda _, x=leaf: differentiated.add(x)))
        again = set(_leaves([evaluate()]))
    # A scripted module takes no hooks. A lone number that only enters its points is a shift.
    sources = _leaves(arguments) if watched else first
    points = {leaf for leaf in sources if leaf.shape not in LONE_NUMBER}
    points.update(arguments, differentiated)
    own = set(module.parameters())
    for leaf in first:
        is_point = leaf in points and not isinstance(leaf, nn.Parameter)
        if leaf in again and leaf not in own and not is_point:
            raise InputError(
                f"The loss uses {_name(leaf, module, loss)}, which requires a gradient but is no "
                "parameter of the module, and so would not be trained. Make it an nn.Parameter "
                "there, or hold it fixed with detach() or requires_grad_(False)."
            )


def _leaves(results: Iterable[Any]) -> list[Any]:
    """Return the tensors that a backward pass from the results would give a gradient."""
    nodes = [get_gradient_edge(result).node for result in results if result.requires_grad]
    seen = set(nodes)
    for node in nodes:  # it grows meanwhile
        for earlier, _ in node.next_functions:
            if earlier is not None and earlier not in seen:
                seen.add(earlier)
                nodes.append(earlier)
    return [node.variable for node in nodes if hasattr(node, "variable")]


def _name(tensor: Any, module: Any, loss: Any) -> str:
    """Return the variable by which the user's code reaches a tensor, or else its shape."""
    scope = {"module": module, "loss": loss}
    for function in (inspect.getattr_static(module, "forward"), loss):
        if inspect.isfunction(function):
            variables = inspect.getclosurevars(function)
            scope |= {**variables.globals, **variables.nonlocals}
    found = (pair for name, value in scope.items() for pair in _tensors(name, value))
    names = (f"'{name}'" for name, other in found if other is tensor)
    return next(names, f"a tensor of shape {tuple(tensor.shape)}")


def _tensors(name: str, value: Any, depth: int = DEEPEST_NAME) -> Iterator[tuple[str, Any]]:
    """Yield each tensor within a value, with the expression that gives it."""
    parts: dict[str, Any] = {}
    if torch.is_tensor(value):
        yield name, value
    elif isinstance(value, nn.Module):
        public = {key: part for key, part in vars(value).items() if not key.startswith("_")}
        members = public | dict(value.named_parameters()) | dict(value.named_children())
        parts = {f".{key}": part for key, part in members.items()}
    elif isinstance(value, dict):
        parts = {f"[{key!r}]": part for key, part in value.items()}
    elif isinstance(value, list | tuple):
        parts = {f"[{place}]": part for place, part in enumerate(value)}
    if depth:
        for suffix, part in parts.items():
            yield from _tensors(name + suffix, part, depth - 1)
