"""A task as one run sees it: slots that evaluate it, and the buffers that they fill."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.native.shared import Shared, shared
from era_lab.native.slot import Signature, Slot

if TYPE_CHECKING:
    from era_lab.core.functions.differences import Differences

# An operation takes (view, w, out) and returns the error at w, unless `error_known` is set.
OPERATION = Signature(("TaskView", "Vector", "Vector"), "float")
LEAST_BATCH = 8  # patterns, from which one pass over them all beats a pass over each
OPERATIONS = (
    "error",
    "gradient",  # out = g
    "residuals",  # out = r
    "jacobian",  # fills residual_values and jacobian_rows
    "normal_equations",  # out = g, and fills gram with J'J; for a Jacobian too large to hold
    "sum_gram",  # fills gram from jacobian_rows, where those are many
    "pullback",  # out = scale J' residual_values
    "partial_gradient",  # out and the error are the share of chosen[:chosen_count] in the whole
    "batch_gradient",  # the same, if it is quicker from LEAST_BATCH patterns on
    "linearise",  # prepares for the next two, which take a vector in place of w
    "jacobian_times",
    "jacobian_transposed_times",
    "kronecker_factors",  # sets `factors`, which only Python sees, from the chosen patterns
    "resample",  # these two add to `revisions`, which only Python sees; out holds a seed
    "balance",
    "validation",  # the error on patterns that take no part in training
    "test_misses",  # given `held_out` as its view, the test error times that view's observations
    "start",  # turns w, uniform on [0, 1), into a start
    "activate_hidden",  # out = the outputs of hidden units whose sums are w
    "activate_outputs",  # the same for a network's outputs, one after another
)


class KroneckerFactors(NamedTuple):
    """Among w[places].ravel(), the Gauss-Newton matrix is about kron(inputs, deltas)."""

    places: Indices  # a row for each of a layer's inputs and for its bias, a column for each unit
    inputs: Matrix  # the mean of a a' over the patterns, where a is the inputs and a 1 for the bias
    deltas: Matrix  # the Gauss-Newton matrix by a shift of the units' sums, as if by their biases


@shared
class TaskView(Shared):
    """Methods read the first group of fields as `run.task`, and evaluate through the run."""

    size: int  # weights
    patterns: int
    residual_count: int
    has_products: bool  # whether the run may ask for products with J
    scale: float  # E = scale r'r / 2
    low: Vector  # the box that starts are drawn from
    high: Vector
    bounded: bool
    lower: Vector  # the box that no evaluation leaves
    upper: Vector
    array_rows: Indices  # the matrices that lie in w one after another; a vector has one column
    array_columns: Indices
    layers: Indices  # a network's units, inputs first
    direct: bool  # whether weights from the inputs to the outputs follow the layers'
    steepness: float  # of its hidden units, beside tanh
    output_saturates: bool
    is_likelihood: bool  # whether the error is a log-likelihood with no noise level to estimate
    observations: float  # the residuals' count, with each row counted by its weight
    row_weights: Vector  # empty unless rows have weights
    inputs: Matrix  # one row an input, one column a pattern
    targets: Matrix
    target_means: Vector
    flat_error: float  # the squared error of always answering with them

    range: float  # ERA's lambda
    has_range: bool  # whether the task follows it
    revision: int  # how often the task has been resampled or balanced
    true_error: float  # the real task's, which operations set unless `is_real`
    error_known: bool
    damping: float  # that the next J'J will be used with, which may then be less precise
    sample_share: float  # of the patterns, from which the next J'J may be estimated
    sample_seed: int
    threads: int  # that one evaluation may use
    borrowed_seconds: float  # the CPU time that those other threads have taken
    held_out: TaskView  # the test patterns, for a task that has `test_misses`
    differences: Differences  # only a task without a derivative has them
    is_new_run: bool  # until they have forgotten the last one
    functions_per_derivative: float  # they are charged this much in advance
    spare_functions: float  # they may take this many more,
    extra_functions: float  # and say here how many they took
    gradients_per_derivative: float
    gradients_per_jacobian: float
    residual_values: Vector
    jacobian_rows: Matrix  # J', one row a weight
    gram: Matrix
    chosen: Indices
    chosen_count: int
    window_start: int  # the patterns that an operation covers: all, unless threads share them
    window_size: int

    error: Slot
    gradient: Slot
    residuals: Slot
    jacobian: Slot
    normal_equations: Slot
    sum_gram: Slot
    pullback: Slot
    partial_gradient: Slot
    batch_gradient: Slot
    linearise: Slot
    jacobian_times: Slot
    jacobian_transposed_times: Slot
    kronecker_factors: Slot
    resample: Slot
    balance: Slot
    validation: Slot
    test_misses: Slot
    start: Slot
    activate_hidden: Slot
    activate_outputs: Slot

    def is_real(self) -> bool:
        """Tell whether methods see the task as it was given."""
        return self.range == 1.0 and self.revision == 0

    def holds(self, w: Vector, g: Vector, i: int) -> bool:
        """Tell whether a bound holds weight i at w, where the run gave the gradient g."""
        return bool(g[i] == 0.0 and (w[i] <= self.lower[i] or w[i] >= self.upper[i]))
