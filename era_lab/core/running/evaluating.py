"""What a method may ask of the task. Each answer is paid for, and entered in the books."""

from __future__ import annotations

import math

import numpy as np

from era_lab.core.arrays import ErrorAndVector, Indices, Vector
from era_lab.core.linalg import clip, copy, fill, multiply
from era_lab.core.running.books import Books
from era_lab.core.task_view import LEAST_BATCH, KroneckerFactors


class Evaluating(Books):
    """The part of a `Run` that evaluates."""

    def error(self, w: Vector) -> float:
        """Return the error at w: infinity where it is not finite. The latest point is free."""
        if self._is_latest(w):
            return self._latest.error
        if not self._charge(1.0, 0.0):
            return math.inf
        self.task.error_known = False
        return self._record(w, self.task.error.call(self.task, w, w))

    def gradient(self, w: Vector, g: Vector) -> float:
        """Fill g with the gradient at w, and return the error."""
        task = self.task
        if g.size != task.size:
            raise ValueError("the gradient must have one element for each weight")
        task.error_known = self._is_latest(w)
        if task.error_known and self._latest.has_gradient:
            copy(g, self._latest.gradient)
            return self._latest.error
        if not self._charge_derivative(task.gradients_per_derivative):
            fill(g, 0.0)
            return math.inf
        return self._record_gradient(w, task.gradient.call(task, w, g), g)

    def error_and_gradient(self, w: Vector) -> ErrorAndVector:
        """Return the error at w and a new array that holds the gradient."""
        g = np.empty(w.size)
        return self.gradient(w, g), g

    def validation_error(self, w: Vector) -> float:
        """Return the error on the validation patterns, which is free and changes no record."""
        if not self.task.validation.filled:
            raise ValueError("validation_error is for components that need 'validation'")
        return self.task.validation.call(self.task, w, w)

    def gauss_newton(self, w: Vector, share: float = 1.0) -> float:
        """Make `model` the Gauss-Newton model at w (Eq. 3.23), and return the error.

        A large network estimates J'J from a random `share` of its patterns.
        """
        task, model = self.task, self.model
        is_offered = model._multiply_out.filled or task.normal_equations.filled
        if model.matrix.size == 0 or not is_offered:
            raise ValueError("gauss_newton is for optimisers that declare needs=['gauss-newton']")
        task.error_known = self._is_latest(w)
        passes = task.gradients_per_jacobian
        if task.error_known and self._latest.has_gradient:
            passes -= task.gradients_per_derivative
        if not self._charge_derivative(passes):
            return math.inf
        task.damping, task.sample_share = 0.0, share
        if share < 1.0:
            task.sample_seed = self.random.below(2**53)
        if self._stage.is_open and self.method._may_round:  # a stage's first step is a rough one
            task.damping = math.inf if self._region.fresh else self._region.damping + self.decay
        error = model._linearise(w, self.decay, self.decays)
        error = self._record_gradient(w, error, model.gradient)
        if task.bounded:
            model._leave_out_held.call(model, w)
        return error

    def residuals(self, w: Vector) -> float:
        """Fill `task.residual_values` with the residuals at w, and return the error."""
        task = self.task
        if not task.residuals.filled:
            raise ValueError("residuals is for components that declare needs=['residuals']")
        task.error_known = self._is_latest(w)
        if not self._charge(0.0 if task.error_known else 1.0, 0.0):
            return math.inf
        return self._record(w, task.residuals.call(task, w, task.residual_values))

    def pullback(self, w: Vector, out: Vector) -> None:
        """out = scale J(w)' `task.residual_values`, where w is the point of the latest model."""
        task = self.task
        if not (task.pullback.filled or task.jacobian.filled):
            raise ValueError("pullback is for components that need 'residuals' and 'gauss-newton'")
        if task.jacobian.filled:
            multiply(out, task.scale, task.jacobian_rows, task.residual_values)
        elif self._charge(1.0, 1.0):
            task.pullback.call(task, w, out)

    def partial_gradient(self, w: Vector, patterns: Indices, g: Vector) -> float:
        """Fill g with some patterns' share of the gradient, and return their share of the error."""
        task = self.task
        if not task.partial_gradient.filled:
            raise ValueError("partial_gradient is for components that declare needs=['patterns']")
        if w.size != task.size or g.size != task.size:
            raise ValueError("partial_gradient was given an array of the wrong size")
        share = self._choose_patterns(patterns)
        if not self._charge(share, share):
            fill(g, 0.0)
            return math.inf
        if task.bounded:
            clip(w, task.lower, task.upper)
        self._stage.has_unjudged_work = True
        self._curve.sample(w, self.efes())
        if patterns.size >= LEAST_BATCH and task.batch_gradient.filled:
            error = task.batch_gradient.call(task, w, g)
        else:
            error = task.partial_gradient.call(task, w, g)
        self._objective.add_slope(g, share, w)
        if task.bounded:
            self._project.call(self, w, g)
        return error + share * self._objective.penalty(w)

    def linearise(self, w: Vector) -> None:
        """Prepare for products with the Jacobian at w, at the cost of a forward pass."""
        task = self.task
        if not task.linearise.filled:
            raise ValueError("linearise is for components that declare needs=['products']")
        self._is_latest(w)
        if self._charge(1.0, 0.0):
            task.linearise.call(task, w, w)
            self._is_linearised = True

    def jacobian_times(self, v: Vector, out: Vector) -> None:
        """out = J v, at the point of the latest `linearise`."""
        if self._charge_product(v, out):
            self.task.jacobian_times.call(self.task, v, out)
        else:
            fill(out, 0.0)

    def jacobian_transposed_times(self, u: Vector, out: Vector) -> None:
        """out = J'u, at the point of the latest `linearise`."""
        if self._charge_product(out, u):
            self.task.jacobian_transposed_times.call(self.task, u, out)
        else:
            fill(out, 0.0)

    def kronecker_factors(self, w: Vector, patterns: Indices) -> list[KroneckerFactors]:
        """Return each layer's factors, or none once the run has stopped. For plain Python only."""
        task = self.task
        if not task.kronecker_factors.filled:
            raise ValueError("kronecker_factors is for components that declare needs=['kronecker']")
        self._is_latest(w)
        share = self._choose_patterns(patterns)
        if not self._charge(share, share * task.gradients_per_jacobian):
            return []
        task.kronecker_factors.call(task, w, w)
        return list(vars(task).pop("factors"))

    def activate(self, sums: Vector, is_output: bool) -> None:
        """Turn the sums of hidden units, or of all the outputs one after another, into outputs."""
        task = self.task
        if not task.activate_hidden.filled:
            raise ValueError("activate is for components that need or use 'activations'")
        if is_output:
            task.activate_outputs.call(task, sums, sums)
        else:
            task.activate_hidden.call(task, sums, sums)

    def draw_start(self, w: Vector) -> None:
        """Fill w with a new start, drawn as the task draws them."""
        task = self.task
        for i in range(task.size):
            w[i] = self.random.uniform()
            if not task.start.filled:
                w[i] = task.low[i] + w[i] * (task.high[i] - task.low[i])
        if task.start.filled:
            task.start.call(task, w, w)

    def _charge_product(self, by_weight: Vector, by_residual: Vector) -> bool:
        if self.active and not self._is_linearised:
            raise ValueError("a product with the Jacobian must follow run.linearise(w)")
        if by_weight.size != self.task.size or by_residual.size != self.task.residual_count:
            raise ValueError("a product with the Jacobian was given an array of the wrong size")
        return self._charge(0.0, 1.0)

    def _choose_patterns(self, patterns: Indices) -> float:
        """Name the patterns for the task's next operation, and return their share of all."""
        task = self.task
        if not 0 < patterns.size <= task.patterns:
            raise ValueError("the array of patterns has the wrong size")
        for i in range(patterns.size):
            if not 0 <= patterns[i] < task.patterns:
                raise ValueError("it named a pattern that the task does not have")
            task.chosen[i] = patterns[i]
        task.chosen_count = patterns.size
        return patterns.size / task.patterns
