"""The page of a model that was fitted to a table."""

from collections.abc import Iterator

import numpy as np

from era_lab.charts.description import COLOURS
from era_lab.models.encoding import Category, Number
from era_lab.models.gathering import gathered
from era_lab.models.insight.answers import answers_at
from era_lab.models.insight.curves import typical_point
from era_lab.models.polynomial import equations
from era_lab.models.report import FitReport
from era_lab.models.table import FittedModel
from era_lab.models.wording import setting
from era_lab.report.frame import Document, Part, Section, text_table
from era_lab.report.models.checks import agreement_chart, calibration_chart
from era_lab.report.models.opening import opening
from era_lab.report.models.responses import curves_chart, importance_chart, pair_chart
from era_lab.text import amount, in_words

# How many of each are shown.
MOST_TARGETS = 6
LEADING_CURVES = 8  # the others are folded away
MOST_CURVES = 120
MOST_PAIRS = 4
MOST_TERMS = 100  # of an equation
MOST_LISTED = 10  # categories

NOTABLE_PAIR = 0.03
MAKING = (
    "A network is a formula whose coefficients are adjusted to fit the rows, and an epoch is one "
    "such adjustment. The brackets name the kinds of network, or the sizes of their layers. The "
    "method, such as lm (Levenberg-Marquardt), makes the adjustments, and the strategy, such as "
    "bayes, keeps them from following the noise. The seed fixes every random choice."
)
TERMS = {
    "rmse": "RMSE, the typical error, is the root of the mean squared error.",
    "mae": "MAE is the mean size of an error, which a few large ones sway less.",
    "r2": "R² is the share of the variation that is explained: 1 is perfect, and 0 is no use.",
    "accuracy": "Accuracy is the share of rows that were given the right class.",
    "balanced_accuracy": "Balanced is the mean of that share over the classes.",
    "auc": "AUC is the chance that a row of a class is ranked above one that is not: 0.5 is luck.",
    "log_loss": "Log loss punishes confident mistakes, and lower is better.",
}


def document(model: FittedModel) -> Document:
    report, names = model.report, [target.name for target in model.targets]
    sections = [
        Section("Equation", equations(model, MOST_TERMS)),
        Section("Accuracy", list(_accuracy(model))),
        Section("Suspect rows", _suspects(report)),
    ]
    for place in range(min(len(names), MOST_TARGETS)):
        sections += _effects(model, place)
    notes = gathered(report.notices)
    sections += [
        Section("Notes on the fit", notes),
        Section(
            "Each column's notes", [n for n in report.notices if n not in notes], is_folded=True
        ),
        Section("Inputs", _inputs(model)),
        Section("How the model was made", [report.making, MAKING], is_folded=True),
    ]
    subject = in_words(names) if len(names) <= MOST_TARGETS else f"{len(names)} targets"
    return Document(f"A model of {subject}", opening(model), sections)


def _accuracy(model: FittedModel) -> Iterator[Part]:
    report, known = model.report, model.summaries
    if len(report.scores) == 1:  # its name would only take a phone's room
        yield text_table([line[1:] for line in report.table()], words=1)
    else:
        yield text_table(report.table(), words=2)
    yield " ".join(
        [*_lines_explained(report), *(TERMS[name] for name in report.scores[0].training)]
    )
    if known is not None:
        yield from map(agreement_chart, model.amounts[:MOST_TARGETS], known.agreement)
    if len(model.targets) > MOST_TARGETS:
        yield f"Only the first {MOST_TARGETS} targets are drawn."
    if report.confusion is not None:
        rows = "held-out" if len(report.held_out_rows) else "training"
        yield f"The confusion matrix counts the {rows} rows of each class by what was predicted."
        lines = [["actual", *report.classes, "right"]]
        for k, (name, counts) in enumerate(zip(report.classes, report.confusion, strict=True)):
            right = f"{counts[k] / counts.sum():.0%}" if counts.sum() else "-"
            lines.append([name, *(f"{count:,}" for count in counts), right])
        yield text_table(lines)
    if thresholds := report.threshold_table():
        yield (
            f"An alarm is a row whose probability of {report.classes[1]} is above the threshold. "
            "A lower one catches more, for more false alarms. Precision is the share of alarms "
            "that are right. The option 'threshold' chooses."
        )
        yield text_table(thresholds)
    if model.classes and known and known.calibration:
        yield calibration_chart(model.classes, known.calibration)


def _lines_explained(report: FitReport) -> Iterator[str]:
    score = report.scores[0]
    if score.held_out:
        yield "The held-out line is what to expect on new rows."
    if any(one.without_suspects for one in report.scores):
        yield "It counts every row. The line “without suspects” leaves out the suspect rows."
    if score.if_unrelated:
        yield "It keeps related rows together. The plots and “if rows are unrelated” do not."
    if score.baseline:
        yield "The linear baseline is a straight-line model that was tested in the same way."
    yield "The training line is for rows that the model learnt from, so it flatters."


def _suspects(report: FitReport) -> list[Part]:
    lines = [[str(s.row), s.target, amount(s.expected, 3)] for s in report.suspects]
    if not lines:
        return []
    return [
        "These cells lie so far from what the other rows suggest that they may be slips. "
        "The model did not learn from their rows, but its held-out figures count them.",
        text_table([["row", "column", "expected"], *lines], words=2),
    ]


def _effects(model: FittedModel, place: int) -> Iterator[Section]:
    name = model.targets[place].name
    target, shown = (None, _drawn_classes(model)) if model.classes else (name, [place])
    shares = model.importance(target)
    leading, rest = np.split(np.array(list(shares)[:MOST_CURVES], object), [LEADING_CURVES])
    curves, scale = curves_chart(model, leading.tolist(), shown)
    parts: list[Part] = [importance_chart(shares), curves] if len(shares) > 1 else [curves]
    pairs = list(model.interactions(target).items())[:MOST_PAIRS]
    if strong := {pair: share for pair, share in pairs if share >= NOTABLE_PAIR}:
        listed = in_words([f"{a} with {b} ({share:.0%})" for (a, b), share in strong.items()])
        parts.append(f"Some of the effect belongs to pairs of inputs: {listed}.")
        typical = answers_at(model, typical_point(model)[None]).values[0]
        parts.append(pair_chart(model, list(strong), max(shown, key=typical.item)))
    elif pairs:
        parts.append(
            f"No pair of the leading inputs has {NOTABLE_PAIR:.0%} of the effect together."
        )
    yield Section(f"What {name} depends on", parts)
    if len(rest):
        chart = curves_chart(model, rest.tolist(), shown, scale)[0]
        yield Section(f"Curves for the next {len(rest)} of the inputs", [chart], is_folded=True)


def _drawn_classes(model: FittedModel) -> list[int]:
    """Of two classes the second, and of more the commonest that colours can tell apart."""
    assert model.classes is not None
    if (count := len(model.classes.classes)) == 2:
        return [1]
    confusion = model.report.confusion
    sizes = confusion.sum(axis=1) if confusion is not None else np.ones(count)
    return sorted(np.argsort(-sizes[:count], kind="stable")[: len(COLOURS)].tolist())


def _inputs(model: FittedModel) -> list[Part]:
    shares = model.importance()
    typical = zip(model.inputs, typical_point(model).tolist(), strict=True)
    by_name = {part.name: [_values(part), setting(part, value)] for part, value in typical}
    lines = [[name, *by_name[name], f"{share:.1%}"] for name, share in shares.items()]
    return [text_table([["input", "in training", "typical", "importance"], *lines], words=2)]


def _values(part: Number | Category) -> str:
    if isinstance(part, Number):
        return f"{setting(part, part.low)} to {setting(part, part.high)}"
    labels = [label or "(missing)" for label in part.categories]
    if len(labels) > MOST_LISTED:
        labels[MOST_LISTED:] = [f"{len(labels) - MOST_LISTED} more"]
    return in_words(labels)
