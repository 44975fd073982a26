"""Points out inputs that flatter a model: a run order, or a copy of a target."""

from collections.abc import Iterator

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.fitting.tables.examples import Examples
from era_lab.models.encoding import codes

LEAST_ROWS = 24  # among fewer, either may be chance
COPY = 0.998  # the correlation with a target, which rounding a converted value still leaves
MOST_NAMED = 3  # of each kind


def doubtful_inputs(examples: Examples) -> Iterator[str]:
    numeric = [name for name in examples.inputs if name not in examples.categorical]
    if len(examples.inputs) < 2 or len(examples.table) < LEAST_ROWS or not numeric:
        return
    x = np.column_stack([examples.others[name].numbers for name in numeric])
    is_count = (np.diff(np.sort(x, axis=0), axis=0) == 1).all(axis=0)
    for place in np.flatnonzero(is_count)[:MOST_NAMED]:
        yield (
            f"The input '{numeric[place]}' looks like a run order: it counts the rows. "
            "If new rows will not go on from it, leave it out with the option 'ignore'."
        )
    x = standardised(x)
    for target in examples.targets:
        y = codes(target, examples.classes.labels) if examples.classes else target.numbers
        correlations = abs(standardised(y[:, None])[:, 0] @ x) / len(x)
        for place in np.flatnonzero(correlations > COPY)[:MOST_NAMED]:
            yield (
                f"The input '{numeric[place]}' looks like a copy of '{target.name}'. "
                "If it will not be known beforehand, leave it out with the option 'ignore'."
            )


def standardised(columns: np.ndarray) -> Matrix:
    """A missing value becomes the mean. The columns are shrunk first, lest squares overflow."""
    is_known = ~np.isnan(columns)
    columns = np.where(is_known, columns, 0.0)
    columns = columns / (abs(columns).max(axis=0) + 1e-300)
    means = columns.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    centred = np.where(is_known, columns - means, 0.0)
    return np.asarray(centred / (centred.std(axis=0) + 1e-300))
