"""Finds the winner of each race in a scenario.

The starts double from round to round, and a setting leaves once a paired test puts it behind the
leader. Hopeless settings therefore cost little, and close ones get every start.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from era_lab.analysis.figures import FIGURES
from era_lab.analysis.names import setting_names
from era_lab.analysis.result import Result
from era_lab.execution.provenance import parts
from era_lab.scenarios.experiment import Experiment
from era_lab.scenarios.races import GridRace, Standing, Tuning, Winner, fields_of
from era_lab.scenarios.scenario import Scenario

# Trains experiments. Each comes with its last round's result, if any, whose runs need no repeating.
Train = Callable[[Sequence[tuple[Experiment, Result | None]]], list[Result]]

FIRST_RUNS = 8
TO_DROP = 0.025  # one-sided
SEED_OFFSET = 1_000_000  # so that a race shares no start with the measurement


def with_winners(scenario: Scenario, train: Train) -> Scenario:
    """Return the scenario with a winner in the place of each race."""
    if not any(isinstance(experiment, GridRace) for experiment in scenario.experiments):
        return scenario
    failures = list(scenario.failures)
    placed = {
        e: _winner(e, train, failures) if isinstance(e, GridRace) else replace(e, rivals={})
        for e in scenario.experiments
    }
    for before, after in placed.items():
        after.rivals.update({name: placed[rival] for name, rival in before.rivals.items()})
    return replace(scenario, experiments=list(placed.values()), failures=[*dict.fromkeys(failures)])


def _winner(race: GridRace, train: Train, failures: list[str]) -> Experiment:
    figure, seed = FIGURES[race.best.by], race.settings.seed + SEED_OFFSET
    latest: dict[Experiment, Result] = {}

    def rank(candidate: Experiment) -> tuple[float, ...]:
        """The error decides between settings that never succeed."""
        result = latest[candidate]
        values = figure.value(result), FIGURES["error"].value(result)
        known = (math.inf if math.isnan(value) else value for value in values)
        return not result.is_complete, -result.runs, *known

    def is_behind(result: Result, leader: Result) -> bool:
        """A few runs can hide the leader's rare failures, for which only its interval allows."""
        return not result.is_complete or (
            figure.value(result) > figure.interval(leader, 1 - 2 * TO_DROP)[1]
            and figure.p_above(result, leader) < TO_DROP
        )

    running, runs = list(race.candidates), min(FIRST_RUNS, race.best.runs)
    while True:
        trials = [(_trial(c, seed, runs), latest.get(c)) for c in running]
        latest |= zip(running, train(trials), strict=True)
        leader, *others = sorted(running, key=rank)
        running = [leader, *(c for c in others if not is_behind(latest[c], latest[leader]))]
        if len(running) == 1 or runs == race.best.runs:
            break
        runs = min(2 * runs, race.best.runs)

    names = dict(zip(race.candidates, setting_names(race.candidates), strict=True))
    failures += [f"In tuning, {names[c]}: {r.failure}" for c, r in latest.items() if r.failure]
    measured = {candidate: figure.value(result) for candidate, result in latest.items()}
    values = {c: value if math.isfinite(value) else None for c, value in measured.items()}
    tuning = Tuning(
        by=race.best.by,
        seed=seed,
        runs=sum(result.runs for result in latest.values()),
        efes=sum(result.efes.sum() for result in latest.values()),
        seconds=sum(result.seconds.sum() for result in latest.values()),
        standings=[
            Standing(setting=names[c], runs=latest[c].runs, value=values[c])
            for c in sorted(latest, key=rank)
        ],
        edges=edges(leader, race.candidates),
    )
    return Winner(**fields_of(replace(leader, rivals={})), tuning=tuning)


def edges(winner: Experiment, grid: Sequence[Experiment]) -> list[str]:
    """Name the winner's numbers beyond which the grid stops, though their options would go on."""
    tried = defaultdict(set)
    for candidate in grid:
        for axis in _numeric_options(candidate):
            tried[axis.owner, axis.name].add(axis.value)
    found = []
    for axis in _numeric_options(winner):
        values = tried[axis.owner, axis.name]
        if len(values) > 1 and axis.value in (min(values), max(values)) and not axis.is_extreme:
            side = "lowest" if axis.value == min(values) else "highest"
            found.append(f"{axis.name}={axis.value:g} is the {side} tried")
    return found


class NumericOption(NamedTuple):
    owner: str
    name: str
    value: float
    is_extreme: bool  # whether the option allows nothing beyond it


def _numeric_options(experiment: Experiment) -> Iterator[NumericOption]:
    owners = [(str(part.component), part.options) for part in parts(experiment)]
    for owner, options in [*owners, ("settings", experiment.settings)]:
        for name, given in options.model_dump(mode="json").items():
            if isinstance(given, bool):
                continue
            try:
                value = float(given)  # the width of a single hidden layer is text
            except (TypeError, ValueError):
                continue
            bounds = type(options).model_fields[name].metadata
            extremes = [getattr(bound, side, None) for bound in bounds for side in ("ge", "le")]
            yield NumericOption(owner, name, value, value in extremes)


def _trial(candidate: Experiment, seed: int, runs: int) -> Experiment:
    settings = candidate.settings.model_copy(update={"seed": seed, "runs": runs})
    return replace(candidate, settings=settings)
