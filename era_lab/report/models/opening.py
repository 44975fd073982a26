"""The plain sentences with which a fitted model's page opens."""

from collections.abc import Iterator

from era_lab.models.report import FitReport, Score
from era_lab.models.table import FittedModel
from era_lab.models.wording import what_matters
from era_lab.text import in_words

MOST_TARGETS = 4
WEAK = 0.3  # a low R²
FEW_ROWS = 100
RIVALLED = 0.97  # times the baseline's error: a model above this gains nothing on it


def opening(model: FittedModel) -> dict[str, str]:
    report = model.report
    matters = what_matters(model)
    if 1 < len(model.targets) <= MOST_TARGETS:
        matters = " ".join(what_matters(model, target.name) for target in model.targets)
    return {
        "How good": report.verdict,
        "What it is": report.description,
        "How that was tested": report.explanation,
        "What matters": matters,
        "What to distrust": " ".join(_distrust(model, report)),
    }


def _distrust(model: FittedModel, report: FitReport) -> Iterator[str]:
    tested = [(score.target, score.held_out, score) for score in report.scores if score.held_out]
    if report.interrupted:
        yield "The fit was stopped before it had finished."
    if not tested:
        yield "The model was not tested, so its errors on new rows may be far larger."
    if weak := [n for n, own, _ in tested if (r2 := own.get("r2")) is not None and r2 < WEAK]:
        yield f"Most of the variation in {in_words(weak[:MOST_TARGETS])} is unexplained."
    if rivalled := [name for name, _, score in tested if _is_rivalled(score)]:
        yield f"A linear model does about as well or better on {in_words(rivalled[:MOST_TARGETS])}."
    if any(score.if_unrelated for score in report.scores):
        yield (
            "The rows seem to be related, so the figures above are the cautious ones. Intervals "
            "and probabilities may be too sure of a row that is related to none of them."
        )
    if report.rows < FEW_ROWS:
        yield f"With only {report.rows} rows, every figure here is rough."
    if count := len(report.suspects):
        yield f"Check the {'row' if count == 1 else f'{count:,} rows'} under Suspect rows."
    if model.summaries is None:
        yield (
            "This model's file is from an earlier release, so the effects assume that the inputs "
            "are spread evenly over their ranges. Fit it again for intervals and error plots."
        )
    yield (
        "The model holds only for rows like those that it learnt from. It shows what goes with "
        "what, which need not be cause and effect."
    )
    if report.notices:
        yield "Read the notes on the fit, below."


def _is_rivalled(score: Score) -> bool:
    loss = "rmse" if "rmse" in score.training else "log_loss"
    own, linear = ((figures or {}).get(loss) for figures in (score.held_out, score.baseline))
    return own is not None and linear is not None and own > RIVALLED * linear
