"""What a fit knows of its own errors. Summaries in the model are made from it; it is not saved."""

from dataclasses import dataclass

from era_lab.core.arrays import Indices, Matrix, Vector


@dataclass(frozen=True, eq=False)
class Evidence:
    """All in the networks' units: encoded features, and scaled targets or probabilities."""

    features: Matrix  # of the rows that the model learnt from
    targets: Matrix
    weights: Vector  # of those rows; ones, unless the user gave any
    groups: Indices  # rows with one number were never on both sides of a fold
    checked: Indices  # places among those rows, with repeats if the folds were dealt repeatedly
    outputs: Matrix  # for `checked`: the mix of networks that did not learn from that row
    scatter: Matrix  # the deviation of those networks' outputs about their mix
