"""`era_lab.fit_dynamics`: from logged inputs and outputs to a measured model that simulates."""

import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.options import validate
from era_lab.core.running.stops import Stop
from era_lab.data.notices import warn_of_losses
from era_lab.errors import InputError
from era_lab.execution.threads import one_blas_thread
from era_lab.fitting.dynamics.candidates import Bench, Candidate
from era_lab.fitting.dynamics.members import Member, blended
from era_lab.fitting.dynamics.model import DynamicModel
from era_lab.fitting.dynamics.options import DynamicsOptions
from era_lab.fitting.dynamics.problem import Problem, pose
from era_lab.fitting.dynamics.report import DynamicsReport, DynamicsScore
from era_lab.fitting.dynamics.search import Search, sampled
from era_lab.fitting.dynamics.selection import Judge, mixed, ranked, refitted, shares
from era_lab.fitting.dynamics.trials import Trial
from era_lab.fitting.report import Progress
from era_lab.fitting.trainer import NoModelError, Trainer
from era_lab.fitting.validation.figures import Metrics, regression_metrics

LATER, LEAST_CHOOSING = 0.3, 0.15  # of the rows: those that choose or test, and those that choose
FORECAST_HORIZON = 20
MEASURED_ROWS = 200_000
POOR = 0.5  # an R² below this is worth a notice


def fit_dynamics(
    u: Any,
    y: Any = None,
    *,
    groups: Any = None,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
    **options: Any,
) -> DynamicModel:
    """Fit a model that simulates y from u. Its `report` says how well it does on the last rows.

    Args:
        u: The inputs, a row for each sample, in any form that `fit` takes. None for a forecast.
        y: The outputs, in the same rows; or their column's name in u.
        groups: The record that each row belongs to, or that column's name.
        progress: Called in this thread, about ten times a second.
        cancel: Once this is set, or on Ctrl-C, the best model so far is returned.
        **options: Those of `DynamicsOptions`, such as `time`, `lags`, `delay`, `hidden`, `horizon`,
            `effort`, `holdout`, `seed` and `jobs`.
    """
    if isinstance(y, str) and u is not None and "target" not in options:
        y, options = None, options | {"target": y}
    options |= {} if groups is None else {"group": groups}
    model = fit_model(u, y, validate(DynamicsOptions, options, "A dynamic fit"), progress, cancel)
    warn_of_losses(model.report.notices, stacklevel=2)
    return model


def fit_model(
    u: Any,
    y: Any,
    options: DynamicsOptions,
    progress: Callable[[Progress], object] | None = None,
    cancel: threading.Event | None = None,
) -> DynamicModel:
    """Train on the first rows, choose on the next, and test on the last. Then learn from all."""
    trainer = Trainer(options.jobs, options.max_seconds, progress, cancel)
    problem = pose(u, y, options)
    records = problem.records
    rows = records.rows[~np.isnan(records.measured[records.rows]).all(axis=1)]
    end = int(rows[-1]) + 1
    later = max(LATER, options.holdout + LEAST_CHOOSING)
    choosing, held = (
        int(np.r_[rows, end][round((1 - share) * len(rows))]) for share in (later, options.holdout)
    )
    horizon = options.horizon or (end if records.inputs else FORECAST_HORIZON)

    with one_blas_thread(), trainer.catching_interrupts():
        bench = Bench(sampled(records.within([(0, choosing)])), options, trainer)
        found = Search(bench, Judge(records, (choosing, held), horizon), horizon).run()
        if not found and trainer.halt:
            raise NoModelError("The fit was stopped before any model had been trained.")
        if not found:
            raise InputError("The record is too short for so many signals, lags and dead time.")
        members = tested = mixed(found, options.networks)
        if options.refit and not trainer.halt:
            rescored = map(Judge(records, (choosing, end), horizon).scored, found)
            whole = Bench(records.within([(0, end)]), options, trainer)
            finalists = refitted(ranked(rescored), whole, horizon)
            members = tested if trainer.halt else mixed(finalists, options.networks)
        linear = min((c for c in found if c.recipe.is_linear), key=lambda c: c.score)
        shown = everywhere = Trial.of(
            records, (0, end if members is not tested else choosing), horizon, MEASURED_ROWS
        )
        actual, predicted, training = _measured(problem, everywhere, members)
        figures = [training]
        if len((test := Trial.of(records, (held, end), horizon, MEASURED_ROWS)).rows):
            shown, (actual, predicted, free) = test, _measured(problem, test, tested)
            others = (([linear], True), (tested, False), ([linear], False))
            figures += [free, *(_measured(problem, test, *other)[2] for other in others)]

    scores = [
        DynamicsScore(t.name, *row) for t, *row in zip(problem.targets, *figures, strict=True)
    ]
    model = _model(problem, members)
    model._report = DynamicsReport(
        kind="dynamic",
        rows=len(problem.timeline.rows),
        inputs=[part.name for part in problem.inputs],
        held_out_rows=problem.row_numbers[test.rows],
        refitted=members is not tested,
        interrupted=trainer.halt == Stop.CANCELLED,
        seed=options.seed,
        networks=list(map(str, model.members)),
        optimiser=str(options.optimiser or "lm"),
        strategy="",
        stops={},
        scores=list(scores),
        notices=[*problem.notices, *_verdicts(scores, trainer.halt)],
        actual=actual,
        predicted=predicted,
        linear=_measured(problem, shown, [linear])[1],
        shares=[member.share for member in model.members],
        tried=len(found),
        horizon=int((shown.stop - shown.free).max()),
    )
    model.training, model.findings = model.report.summary(), model.report.findings()
    return model


def _measured(
    problem: Problem, trial: Trial, members: list[Candidate], is_free: bool = True
) -> tuple[Matrix, Matrix, list[Metrics | None]]:
    """Return the measured outputs and the mix's, in the user's units, and each output's figures."""
    runs = np.stack([trial.run(m.simulator, m.weights, is_free) for m in members], axis=1)
    actual, predicted = (
        np.column_stack(
            [part.decode(column) for part, column in zip(problem.targets, scaled.T, strict=True)]
        )
        for scaled in (problem.records.measured[trial.rows], blended(shares(members), runs))
    )
    figures = [
        regression_metrics(a[known], p[known]) if (known := ~np.isnan(a)).any() else None
        for a, p in zip(actual.T, predicted.T, strict=True)
    ]
    return actual, predicted, figures


def _model(problem: Problem, candidates: list[Candidate]) -> DynamicModel:
    members = []
    for share, candidate in zip(shares(candidates), candidates, strict=True):
        simulator, w = candidate.simulator, candidate.weights.copy()
        C, _, V = simulator.structure.matrices(w)
        C *= simulator.pace
        V *= simulator.pace
        members.append(
            Member(
                share=share,
                taps=list(simulator.structure.taps),
                products=list(simulator.structure.products),
                hidden=simulator.structure.hidden,
                low=simulator.low.tolist(),
                high=simulator.high.tolist(),
                gains=simulator.gains.tolist(),
                weights=w.tolist(),
            )
        )
    calendar = problem.timeline.calendar
    return DynamicModel(
        columns=problem.table.names,
        has_names=problem.table.has_header,
        separator=problem.table.separator,
        inputs=problem.inputs,
        targets=problem.targets,
        group=problem.group,
        time=",".join(problem.timeline.time) or None,
        interval=calendar.interval if calendar else None,
        calendar=calendar,
        members=members,
    )


def _verdicts(scores: list[DynamicsScore], halt: Stop | None) -> Iterator[str]:
    if halt:
        cause = "Interrupted" if halt == Stop.CANCELLED else "Out of time"
        yield f"{cause}: this is the best model so far."
    for score in scores:
        if score.training and (score.training["r2"] or 0.0) < POOR:
            yield (
                f"Free runs explain less than half of the variance of '{score.target}'. An input "
                "may be missing, or the option 'horizon' may need to be shorter."
            )
