"""How good predictions are, and how sure that figure is."""

from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix, Vector
from era_lab.models.encoding import Classes, root_mean_square
from era_lab.models.report import Catch, Metrics

LEAST_PROBABILITY = 1e-15  # so that a certain mistake has a finite log loss
RESAMPLES = 400  # which leave ten beyond each end of an interval
LARGEST_RATIO = 1e150  # whose square is still finite
MOST_GROUPS = 2000  # more are pooled, since they would only cost time
TAILS = (0.025, 0.975)  # of a 95% interval
THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)  # that a report shows


def regression_metrics(actual: Vector, predicted: Vector, weights: Vector | None = None) -> Metrics:
    """R² is None where the actual values do not vary."""
    rmse = root_mean_square(predicted - actual, weights)
    spread = root_mean_square(actual - np.average(actual, weights=weights), weights)
    varies = np.ptp(actual) > 0.0 and spread > 0.0
    r2 = 1.0 - min(rmse / spread, LARGEST_RATIO) ** 2 if varies else None
    return {
        "rmse": rmse,
        "mae": float(np.average(abs(predicted - actual), weights=weights)),
        "r2": r2,
    }


def classification_metrics(
    classes: Classes, actual: Indices, probabilities: Matrix, weights: Vector | None = None
) -> Metrics:
    """Balanced accuracy and AUC are means over the classes, each against the rest."""
    weights = np.ones(len(actual)) if weights is None else weights
    is_right, present = classes.chosen(probabilities) == actual, np.unique(actual)
    recalls = [np.average(is_right[actual == c], weights=weights[actual == c]) for c in present]
    areas = [_area(probabilities[:, c], actual == c, weights) for c in present if len(present) > 1]
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "balanced_accuracy": float(np.mean(recalls)),
        "auc": float(np.mean(areas)) if areas else None,
        "log_loss": float(np.average(log_losses(actual, probabilities), weights=weights)),
    }


def class_counts(classes: Classes, actual: Indices, probabilities: Matrix) -> dict[str, Any]:
    """Return the fields of a report that count the rows by actual and predicted class."""
    confusion = np.zeros((len(classes.classes),) * 2, np.int64)
    np.add.at(confusion, (actual, classes.chosen(probabilities)), 1)
    catches = _catches(classes, actual, probabilities[:, 1]) if classes.outputs == 1 else []
    return {"classes": classes.labels, "confusion": confusion, "catches": catches}


def _catches(classes: Classes, actual: Indices, second: Vector) -> list[Catch]:
    """Count the rows that the model's own threshold picks out, and some others would."""
    own, found = float(f"{classes.threshold:.12g}"), []
    for threshold in sorted({*THRESHOLDS, own}):
        false_alarms, caught = np.bincount(actual[second > threshold], minlength=2).tolist()
        found.append(Catch(threshold, caught, false_alarms, is_used=threshold == own))
    return found


def log_losses(actual: Indices, probabilities: Matrix) -> Vector:
    return -np.log(np.maximum(probabilities[np.arange(len(actual)), actual], LEAST_PROBABILITY))


def _area(scores: Vector, is_member: np.ndarray, weights: Vector) -> float:
    """The chance that a member scores above a row of another class. A tie counts half."""
    ranks = np.unique(scores, return_inverse=True)[1]
    members, others = (
        np.bincount(ranks, np.where(side, weights, 0.0)) for side in (is_member, ~is_member)
    )
    return float(members @ (others.cumsum() - others / 2) / (members.sum() * others.sum()))


def mean_interval(values: Vector, weights: Vector, groups: Indices) -> tuple[float, float]:
    """Return a 95% interval for a mean over rows, by resampling whole groups of them."""
    numbers = np.unique(groups, return_inverse=True)[1] % MOST_GROUPS
    sums, totals = np.bincount(numbers, weights * values), np.bincount(numbers, weights)
    drawn = np.random.default_rng(0).integers(len(sums), size=(RESAMPLES, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / totals[drawn].sum(axis=1), TAILS)
    return float(low), float(high)
