"""A module's outputs and derivatives, by PyTorch's own differentiation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from era_lab.frameworks.adapter import Adapter, Linear, Product
from era_lab.frameworks.losses import ArrayFunctions, ModelLoss
from era_lab.plugin import Indices, InputError, Matrix, Vector
from era_lab.torch.strays import refuse_strays
from era_lab.torch.tensors import assign, check_repeats, holding, joined, tensors_like, trainable

FUNCTIONS = ArrayFunctions(torch.log, torch.log_softmax, torch.cat)
ACTIVATIONS = {nn.Tanh: "tanh", nn.Sigmoid: "sigmoid", nn.ReLU: "relu", nn.Softplus: "softplus"}
# These leave a stack plain if the numeric check finds them harmless, as dropout is in eval mode.
PASSED_OVER = (nn.Sequential, nn.Identity, nn.Flatten, nn.Dropout, nn.Softmax, nn.LogSoftmax)
ROWS_IN_A_PASS = 16  # without vmap they share a forward pass, but each backward pass covers all


class ModuleAdapter(Adapter):
    """`function(*inputs)` gives the outputs, with the user's `loss` if that is a function.

    The module is as it was between evaluations.
    """

    def __init__(
        self, module: Any, inputs: Sequence[np.ndarray], function: Callable[..., Any], loss: Any
    ) -> None:
        self.module, self.function = module, function
        self.parameters = trainable(list(module.parameters()))
        super().__init__([parameter.numpy(force=True) for parameter in self.parameters])
        self.modes = [(part, part.training) for part in module.modules()]
        self.inputs = [self._tensor(array) for array in inputs]
        self.loss, self.targets = ModelLoss(), None
        self._vmap_works = cache(self._try_vmap)  # asked late, since few methods need it
        self._check(loss)

    def use(self, loss: ModelLoss, targets: Matrix) -> None:
        self.loss, self.targets = loss, self._tensor(targets)

    def outputs(self, w: Vector, rows: Indices | None = None) -> Matrix:
        with self._at(self._values(w)):
            return np.array(self._forward(rows).numpy(force=True), np.float64)

    def error_and_gradient(self, w: Vector, rows: Indices | None = None) -> tuple[float, Vector]:
        with self._at(self._values(w)):
            error = self.loss.error(self._forward(rows), _pick(self.targets, rows))
            gradients = torch.autograd.grad(error, self.parameters, allow_unused=True)
        return error.item(), joined(gradients, self.parameters)

    def jacobian(self, w: Vector, rows: Indices | None) -> Matrix:
        if rows is None:
            return self._by_backward_passes(w, None)
        if self._vmap_works():
            return self._by_vmap(w, rows)
        firsts = range(ROWS_IN_A_PASS, len(rows), ROWS_IN_A_PASS)
        return np.concatenate([self._by_backward_passes(w, few) for few in np.split(rows, firsts)])

    def linearised(self, w: Vector) -> tuple[Matrix, Product, Product]:
        values = self._values(w)
        with self._at(values), sdpa_kernel(SDPBackend.MATH):  # the others have no second derivative
            y = self._forward(None)
            free = torch.zeros_like(y, requires_grad=True)
        backward = partial(torch.autograd.grad, y, self.parameters, allow_unused=True)
        pulled: list[Any] = []

        def times(v: Vector) -> Matrix:
            """J'u is linear in u, so its own backward pass gives J v."""
            with self._at(values):
                pulled[:] = pulled or backward(free, create_graph=True)
                pairs = zip(pulled, self._values(v), strict=True)
                total = sum((g.to_dense() * part).sum() for g, part in pairs if g is not None)
                return np.asarray(torch.autograd.grad(total, free, retain_graph=True)[0].numpy())

        def transposed_times(u: Matrix) -> Vector:
            with self._at(values):
                return joined(backward(self._tensor(u), retain_graph=True), self.parameters)

        return np.array(y.numpy(force=True), np.float64), times, transposed_times

    def has_independent_rows(self) -> bool:
        y = self.outputs(self.probe)
        last = len(y) - 1
        try:
            picks = np.array([last]), np.arange(last, -1, -2)
            return all(self.agree(y[rows], self.outputs(self.probe, rows)) for rows in picks)
        except (RuntimeError, ValueError, IndexError):  # it takes all of its rows or none
            return False

    def layers(self) -> list[Linear | str]:
        places = dict(zip(self.parameters, self.split(np.arange(self.start.size)), strict=True))
        layers: list[Linear | str] = []
        for _, part in self.module.named_modules(remove_duplicate=False):
            if _is_customised(part):
                return []
            if type(part) is nn.Linear and part.weight in places and part.bias in places:
                layers.append(Linear(places[part.weight].T, places[part.bias]))
            elif type(part) in ACTIVATIONS:
                layers.append(ACTIVATIONS[type(part)])
            elif type(part) not in PASSED_OVER:
                return []
        return layers

    def load(self, w: Vector) -> Any:
        assign(self.parameters, self.split(w))
        return self.module

    def _check(self, loss: Any) -> None:
        """Refuse a module that gives no one function of its weights, and leave it as it was."""
        buffers = [
            (name, b, b.clone()) for name, b in self.module.named_buffers() if not b.is_sparse
        ]
        try:
            with self._at(self._values(self.start)):
                check_repeats(self._checked_outputs, self.agree)
                refuse_strays(self.module, partial(self.function, *self.inputs), loss)
            self.outputs(self.probe)  # spectral normalisation's buffers move only with the weights
        finally:
            changed = [entry for entry in buffers if not _are_equal(*entry[1:])]
            for _, buffer, before in changed:
                buffer.copy_(before)
        if changed:
            raise InputError(
                f"A forward pass changes the buffer '{changed[0][0]}', as batch normalisation does "
                "in training mode. Call module.eval() first, which holds it fixed."
            )

    def _checked_outputs(self) -> Matrix:
        outputs = self.function(*self.inputs)
        if not torch.is_tensor(outputs):
            raise InputError(f"The model or its loss gives a {type(outputs).__name__}, no tensor.")
        if not outputs.requires_grad:
            raise InputError("The model's result does not depend on its trainable parameters.")
        return np.array(outputs.numpy(force=True))

    def _tensor(self, array: np.ndarray) -> Any:
        tensor = torch.from_numpy(array)
        return tensor.to(self.parameters[0].dtype) if tensor.is_floating_point() else tensor

    def _values(self, w: Vector) -> list[Any]:
        return tensors_like(self.parameters, self.split(np.asarray(w)))

    @contextmanager
    def _at(self, values: list[Any]) -> Iterator[None]:
        """Give the module these weights, and the mode that it had when it was checked."""
        switched = [(part, mode) for part, mode in self.modes if part.training != mode]
        try:
            for part, mode in switched:
                part.training = mode
            with holding(self.parameters, values):
                yield
        finally:
            for part, mode in switched:
                part.training = not mode

    def _forward(self, rows: Indices | None) -> Any:
        outputs = self.function(*(_pick(tensor, rows) for tensor in self.inputs))
        if self.targets is None:
            return outputs
        height = len(self.targets if rows is None else rows)
        return self.loss.link(outputs.reshape(height, -1), FUNCTIONS)

    def _try_vmap(self) -> bool:
        """It cannot follow a branch on the data, nor see a parameter through a plain list."""
        rows = np.array([0, len(self.targets) - 1])
        expected = self._by_backward_passes(self.probe, rows)
        try:
            return self.agree(expected, self._by_vmap(self.probe, rows))
        except RuntimeError:
            return False

    def _by_vmap(self, w: Vector, rows: Indices) -> Matrix:
        # PyTorch's own tying of weights fails to restore a layer that is used twice.
        uses = [
            use
            for prefix, layer in self.module.named_modules()
            for use in layer.named_parameters(prefix, recurse=False, remove_duplicate=False)
        ]

        def one_row(values: list[Any], *row: Any) -> Any:
            value_of = dict(zip(self.parameters, values, strict=True))
            named = {name: value_of.get(parameter, parameter) for name, parameter in uses}
            batch = tuple(part[None] for part in row)
            outputs = torch.func.functional_call(self.module, named, batch, tie_weights=False)
            return self.loss.link(outputs.reshape(1, -1), FUNCTIONS)

        values, inputs = self._values(w), [_pick(tensor, rows) for tensor in self.inputs]
        each_row = torch.func.vmap(partial(torch.func.jacrev(one_row), values))
        with self._at(values), sdpa_kernel(SDPBackend.MATH):
            return joined(each_row(*inputs), self.parameters, len(rows) * self.targets.shape[1])

    def _by_backward_passes(self, w: Vector, rows: Indices | None) -> Matrix:
        backward = partial(torch.autograd.grad, retain_graph=True, allow_unused=True)
        with self._at(self._values(w)):
            gradients = (backward(y, self.parameters) for y in self._forward(rows).ravel())
            return np.array([joined(each, self.parameters) for each in gradients])


def _is_customised(layer: Any) -> bool:
    hooks = [layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks]
    hooks += [parameter._backward_hooks for parameter in layer.parameters(recurse=False)]
    is_cut_short = isinstance(layer, nn.Softplus) and layer.threshold < nn.Softplus().threshold
    return any(hooks) or is_cut_short or "forward" in vars(layer)


def _pick(tensor: Any, rows: Indices | None) -> Any:
    return tensor if rows is None else tensor[torch.from_numpy(rows)]


def _are_equal(a: Any, b: Any) -> bool:
    return bool(torch.allclose(a, b, rtol=0.0, atol=0.0, equal_nan=True))
