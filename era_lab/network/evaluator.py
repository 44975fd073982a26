"""Chooses how each of a network's operations is carried out, from the sizes alone."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from era_lab.core.arrays import Vector
from era_lab.core.components import Activation
from era_lab.core.gram import is_small
from era_lab.core.task import Operation
from era_lab.core.task_view import LEAST_BATCH, OPERATION, TaskView
from era_lab.native.compilation import compiling, jit_enabled
from era_lab.native.slot import Native, Slot
from era_lab.network.architecture import Architecture
from era_lab.network.blocks import GIVE_A_VECTOR, GIVE_A_WINDOW_OF_J, InBlocks, LatestPass
from era_lab.network.held_out import HeldOutPatterns
from era_lab.network.parts import LEAST_WORK_IN_A_PART, InParts, NormalEquations, Windowed
from era_lab.network.propagation import Perceptron
from era_lab.network.units import activate

# A kernel takes about a millisecond a unit to compile, and beyond this size BLAS is as fast.
KERNEL_UNITS = 400
KERNEL_WEIGHTS = 6000


@dataclass(frozen=True)
class Evaluator:
    fit: Perceptron
    patterns: int
    kernels: bool

    @property
    def architecture(self) -> Architecture:
        return self.fit.architecture

    @property
    def is_one_kernel(self) -> bool:
        """Tell whether compiled methods get the error and the gradient with no Python between."""
        return self._has_kernel("gradient") and not self._is_split

    def operations(self, needs: Collection[str]) -> dict[str, Operation]:
        operations = {name: self._whole(name) for name in ("error", "gradient")}
        if "residuals" in needs:
            operations["residuals"] = self._whole("residuals")
        if "patterns" in needs:
            operations["partial_gradient"] = self._windowed("partial_gradient")
            if self.patterns > LEAST_BATCH and self._has_kernel("batch_gradient"):
                operations["batch_gradient"] = self._windowed("batch_gradient")
        if "activations" in needs:
            units, outputs = self.architecture.units, self.architecture.layers[-1]
            operations["activate_hidden"] = self._activation(units[0], 1)
            operations["activate_outputs"] = self._activation(units[-1], outputs)
        if "gauss-newton" not in needs:
            return operations
        size, residuals = self.architecture.size, self.patterns * self.architecture.layers[-1]
        if is_small(residuals, size) or (residuals < size and "decays" not in needs):
            return operations | {"jacobian": self._whole("jacobian")}
        if "residuals" in needs:
            operations["pullback"] = self._whole("pullback")
        jacobians = {kind: self._for_python(name) for name, kind in GIVE_A_WINDOW_OF_J.items()}
        equations = NormalEquations(self._for_python("gradient"), jacobians)
        return operations | {"normal_equations": equations}

    def test_operations(self, test: HeldOutPatterns | None) -> dict[str, Operation]:
        """Without a kernel, each point of a test curve calls the task's `test_error`."""
        if test is None or not self._has_kernel("misses"):
            return {}
        with compiling:
            from era_lab.network.codegen.kernels import misses_kernel

            return {"test_misses": misses_kernel(self.fit, has_classes=test.has_classes)}

    def in_numpy(self, name: str) -> Windowed:
        return InBlocks(self.fit, name, self._passes)

    @cached_property
    def _passes(self) -> LatestPass:
        return LatestPass(self.architecture, self.patterns, is_split=self._is_split)

    @property
    def _is_split(self) -> bool:
        return self.architecture.size * self.patterns >= 2 * LEAST_WORK_IN_A_PART

    def _has_kernel(self, name: str) -> bool:
        layers = self.architecture.layers
        backward_passes = layers[-1] if "jacobian" in name else 1
        units = layers[0] + sum(layers[1:]) * backward_passes
        fits = units <= KERNEL_UNITS and self.architecture.size <= KERNEL_WEIGHTS
        return self.kernels and fits and jit_enabled()

    def _whole(self, name: str) -> Operation:
        if self._is_split:
            return InParts(self._for_python(name), name in GIVE_A_VECTOR)
        return self._windowed(name)

    def _for_python(self, name: str) -> Windowed:
        operation = self._windowed(name)
        if isinstance(operation, Native):
            return Slot().fill("a kernel", operation, OPERATION).function
        return operation

    def _windowed(self, name: str) -> Operation:
        if not self._has_kernel(name):
            return self.in_numpy(name)
        with compiling:
            from era_lab.network.codegen.kernels import operation_kernel

            return operation_kernel(self.fit, name, self.patterns, is_split=self._is_split)

    def _activation(self, unit: Activation, rows: int) -> Operation:
        rows = rows if unit.softmax else 1

        def in_numpy(_: TaskView, sums: Vector, out: Vector) -> float:
            out[:] = activate(unit, sums.reshape(rows, -1)).ravel()
            return 0.0

        if not self._has_kernel("error"):
            return in_numpy
        with compiling:
            from era_lab.network.codegen.kernels import activation_kernel

            return activation_kernel(unit, rows)
