"""A table as arrays that any task can train on."""

from typing import Any, NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.options import validate
from era_lab.data.notices import warn_of_losses
from era_lab.fitting.options import TableOptions
from era_lab.fitting.posing import pose
from era_lab.fitting.tables.examples import examples_of
from era_lab.fitting.tables.preparation import prepare
from era_lab.fitting.tables.validation.folds import HOLDOUT, Splitter
from era_lab.fitting.tables.validation.relations import relations


class EncodedTable(NamedTuple):
    """Each part is its inputs and its targets, or None if it has no rows."""

    training: tuple[Matrix, Matrix]
    validation: tuple[Matrix, Matrix] | None
    test: tuple[Matrix, Matrix] | None
    has_classes: bool


def encode_table(
    data: Any, *, validation: float = 0.0, seed: int = 0, **options: Any
) -> EncodedTable:
    """Read, split, scale and encode a table as `era_lab.fit` does.

    Args:
        data: The path of a file, a data frame or a dict of columns.
        validation: The share that is kept for validation, of the rows that the test leaves.
        seed: Decides which rows are kept out.
        **options: Those of `TableOptions`, such as `target`, `holdout`, `missing` and `skip`.
    """
    settings = validate(TableOptions, options, "A table")
    examples = examples_of(pose(data, None, settings), settings, is_joint=True)
    splitter = Splitter(relations(examples).grouping, examples.strata, seed)
    share = HOLDOUT if settings.holdout is None else settings.holdout
    rest, test = splitter.split(np.arange(len(examples.table)), share)
    training, checking = splitter.split(rest, validation)
    prepared = prepare(examples, training)
    warn_of_losses(examples.notices + prepared.notices, stacklevel=2)
    return EncodedTable(
        prepared.encoded(training),
        prepared.encoded(checking) if len(checking) else None,
        prepared.encoded(test) if len(test) else None,
        examples.classes is not None,
    )
