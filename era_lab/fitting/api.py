"""`era_lab.fit`: from a table to a measured model."""

import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.core.options import validate
from era_lab.core.running.stops import Stop
from era_lab.data.notices import Loss, warn_of_losses
from era_lab.errors import ComponentError
from era_lab.execution.threads import one_blas_thread
from era_lab.fitting.evidence import Evidence
from era_lab.fitting.examination import Examination
from era_lab.fitting.insight.summaries import summarise
from era_lab.fitting.model import FittedModel
from era_lab.fitting.options import HOLDOUT, FitOptions
from era_lab.fitting.preparation import Prepared, prepare
from era_lab.fitting.problem import pose
from era_lab.fitting.report import Progress, Report, Score
from era_lab.fitting.search.learning import SMALL_TABLE, Learner
from era_lab.fitting.search.race import Mix
from era_lab.fitting.search.training import Bench
from era_lab.fitting.trainer import NoModelError, Trainer
from era_lab.fitting.validation.folds import Splitter
from era_lab.fitting.validation.relations import Relations, doubtful_inputs, relations
from era_lab.fitting.validation.scores import Judged

BEATEN = 1.1  # times the baseline's held-out error
FLAT = 0.99  # a model that leaves this share of the variance has learnt nothing


def fit(
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    weights: Any = None,
    time: Any = None,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> FittedModel:
    """Fit networks to a table. The returned model's `report` says how well they did.

    Rows, columns and values that are left out raise a `DataWarning` each.

    Args:
        X: An array, a data frame, a dict of columns, a `Table` or the path of a file.
        y: The targets, one row or one value for each row of X; or their column's name in X.
        groups: Equal values mark related rows, which are tested together. Like the next two, it
            is one value for each row, or a column's name in X.
        weights: How much each row counts.
        time: When each row was measured. The rows are then tested in blocks.
        progress: Called in this thread, about ten times a second.
        cancel: Once this is set, or on Ctrl-C, the best model so far is returned, and
            `report.interrupted` is true.
        **options: Those of `FitOptions`, such as `target`, `kind`, `effort`, `hidden`, `networks`,
            `optimiser`, `strategy`, `holdout`, `refit`, `seed` and `jobs`.
    """
    if isinstance(y, str) and "target" not in options:
        y, options = None, options | {"target": y}
    roles = {"group": groups, "weight": weights, "time": time}
    options |= {role: key for role, key in roles.items() if isinstance(key, str | int)}
    model = fit_model(X, y, validate(FitOptions, options, "A fit"), progress, cancel, roles)
    warn_of_losses(model.report.notices, stacklevel=2)
    return model


def fit_model(
    X: Any,
    y: Any,
    settings: FitOptions,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
    roles: Mapping[str, Any] | None = None,
) -> FittedModel:
    """`fit` without its warnings, for those that show the report's notices themselves."""
    trainer = Trainer(settings.jobs, settings.max_seconds, progress, cancel)
    with one_blas_thread():
        problem = pose(X, y, settings, roles)
        related, every_row = relations(problem), np.arange(len(problem.table))
        splitter = Splitter(related.certain, problem.strata, settings.seed)
        training, held = splitter.split(every_row, _holdout(settings, related, every_row))
        prepared = prepare(problem, every_row if settings.refit else training).for_a_model()
        learner = Learner(prepared, splitter, settings, trainer)
        with trainer.catching_interrupts():
            mix = learner.learn(training, every_row=settings.holdout is None and not len(held))
            if mix is None and trainer.halt:
                raise NoModelError("The fit was stopped before any network had been trained.")
            if mix is None:
                raise ComponentError("With that optimiser and strategy, no error was finite.")
            if not settings.refit:
                mix = _finished(learner, mix, training, "training on all but the test's rows")
            exam = Examination(learner, mix, held, related)
            if settings.refit:
                mix = _finished(learner, mix, every_row, "refitting on all rows")
            learnt = learner.sound(every_row if settings.refit and not trainer.halt else training)
            model = _model(learner.prepared, mix)
            fitted = Judged(learner.prepared, learnt, model.outputs(learner.features[learnt]))
            model.summaries = summarise(model, _evidence(learner, learnt))
            model._report = _report(learner, mix, exam, fitted)
            model.training = model._report.stored()
    return model


def _holdout(settings: FitOptions, related: Relations, rows: Indices) -> float:
    """One split would be a rough test of few rows, or of few groups: they are cross-validated."""
    if settings.holdout is not None:
        return settings.holdout
    return HOLDOUT if related.certain.count(rows) > SMALL_TABLE or not settings.refit else 0.0


def _finished(learner: Learner, mix: Mix, rows: Indices, stage: str) -> Mix:
    return mix if learner.race is None else learner.race.finish(mix, learner.sound(rows), stage)


def _model(prepared: Prepared, mix: Mix) -> FittedModel:
    problem = prepared.problem
    return FittedModel(
        columns=list(problem.others),
        target_places=problem.target_places,
        has_names=problem.table.has_header,
        separator=problem.table.separator,
        inputs=prepared.inputs,
        targets=prepared.targets,
        members=mix.members,
    )


def _evidence(learner: Learner, rows: Indices) -> Evidence:
    data, race = learner.data(), learner.race
    checked, outputs, scatter = rows[:0], data.targets[:0], data.targets[:0]
    if race is not None:
        checked, (outputs, scatter) = race.checked(), race.out_of_fold()
    kept = np.isin(checked, rows)
    return Evidence(
        features=data.features[rows],
        targets=data.targets[rows],
        weights=np.ones(len(rows)) if data.weights is None else data.weights[rows],
        groups=learner.splitter.grouping.numbers[rows],
        checked=np.searchsorted(rows, checked[kept]),
        outputs=outputs[kept],
        scatter=scatter[kept],
    )


def _report(learner: Learner, mix: Mix, exam: Examination, fitted: Judged) -> Report:
    prepared, settings, halt = learner.prepared, learner.options, learner.trainer.halt
    problem, scores = prepared.problem, exam.scores(fitted)
    bench = Bench(learner.data(), settings, learner.trainer)
    optimisers, strategies = zip(*map(bench.method, mix.nets), strict=True)
    recipes: defaultdict[str, float] = defaultdict(float)
    for net, share in zip(mix.nets, mix.shares.tolist(), strict=True):
        recipes[net.recipe.name] += share
    notices = [*problem.notices, *prepared.notices, *doubtful_inputs(problem), *exam.notices]
    notices += [*_treatments(learner), *_verdicts(scores, fitted, halt)]
    shown = (exam.judged or fitted).first_deal()
    return Report(
        kind="classification" if problem.classes else "regression",
        rows=len(problem.table),
        inputs=[part.name for part in prepared.inputs],
        held_out_rows=problem.table.rows[shown.rows if exam.judged else []],
        refitted=exam.judged is not None and settings.refit and not halt,
        interrupted=halt == Stop.CANCELLED,
        seed=settings.seed,
        networks=[str(member.architecture) for member in mix.members],
        optimiser=" and ".join(dict.fromkeys(optimisers)),
        strategy=" and ".join(dict.fromkeys(strategies)),
        stops=dict(Counter(net.stop.label for net in mix.nets)),
        scores=scores,
        notices=notices,
        testing=exam.account,
        recipes=dict(sorted(recipes.items(), key=lambda pair: -pair[1])),
        suspects=list(learner.suspects.values()),
        **shown.pictures(),
    )


def _treatments(learner: Learner) -> Iterator[str]:
    for target in learner.prepared.targets:
        if target.kind == "number" and target.log:
            yield f"Fitted the logarithm of '{target.name}', since its errors grow with its size."
    for slip in learner.suspects.values():
        yield Loss(
            f"Left out row {slip.row} as a slip: its '{slip.target}' is far from what the other "
            f"rows suggest, which is about {slip.expected:.3g}."
        )


def _verdicts(scores: list[Score], fitted: Judged, halt: Stop | None) -> Iterator[str]:
    if halt:
        cause = "Interrupted" if halt == Stop.CANCELLED else "Out of time"
        yield f"{cause}: this is the best model so far."
    targets = fitted.prepared.encoded_targets(fitted.rows)
    if np.mean((fitted.outputs - targets) ** 2) > FLAT * targets.var(axis=0).mean() > 0.0:
        yield "The model does no better than one answer for every row: it found no pattern."
    for score in scores:
        if score.held_out and score.baseline and score.held_out.get("r2", 0.0) is not None:
            loss = "rmse" if "rmse" in score.held_out else "log_loss"
            if (score.held_out[loss] or 0.0) > BEATEN * (score.baseline[loss] or 0.0):
                yield f"The linear baseline did better on '{score.target}'."
