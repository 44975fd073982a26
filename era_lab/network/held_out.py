"""The test error of a network, on patterns that take no part in its training."""

from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.task_view import TaskView
from era_lab.network.formulas import elementwise


class HeldOutPatterns(NamedTuple):
    """A column is a pattern."""

    inputs: Matrix
    targets: Matrix
    has_classes: bool

    def error(self, outputs: Matrix) -> float:
        """Return the share misclassified, or else the mean squared error."""
        return float(np.mean(misses(outputs, self.targets, has_classes=self.has_classes)))

    def view(self) -> TaskView:
        """Return what a kernel needs to add up the misses."""
        patterns = self.inputs.shape[1]
        return TaskView(
            inputs=self.inputs,
            targets=self.targets,
            patterns=patterns,
            window_size=patterns,
            scale=1.0,
            observations=patterns if self.has_classes else self.targets.size,
        )


def misses(outputs: Matrix, targets: Matrix, *, has_classes: bool) -> Any:
    """Return 1 for each pattern in the wrong class and 0 for the rest, or each squared error."""
    if not has_classes:
        return elementwise(lambda y, t: np.square(y - t), outputs, targets)
    # Written so that an output which is no number is a miss.
    return elementwise(lambda a, b: 1.0 - (abs(a - b) < 0.5), _classes(outputs), _classes(targets))


def _classes(outputs: Matrix) -> Any:
    """The first of the largest outputs names the class. A lone output is true above one half."""
    if len(outputs) == 1:
        return elementwise(lambda y: np.sign(np.maximum(y - 0.5, 0.0)), outputs[0])
    if outputs.dtype != object:
        return outputs.argmax(axis=0)
    largest, classes = outputs[0], np.full_like(outputs[0], 0.0)
    for number, output in enumerate(outputs[1:], 1):  # a kernel's symbols have no argmax
        is_larger = elementwise(np.greater, output, largest)
        classes = elementwise(np.maximum, classes, number * is_larger)
        largest = elementwise(np.maximum, largest, output)
    return classes
