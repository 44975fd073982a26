"""The contract of tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from hypothesis import strategies as st

from era_lab.core.arrays import Vector
from era_lab.core.composition import Configured
from era_lab.core.engine import Engine
from era_lab.core.running.random import uniform_rows
from era_lab.core.task import Task
from era_lab.errors import ComponentError, InputError
from era_lab.scenarios.experiment import build_task, compose
from era_lab.testing.derivatives import DerivativeChecks, tolerances_for
from era_lab.testing.promises import Breach, brief, search
from era_lab.testing.state import kept_state, unrepeatable

STARTS = 10  # that are tried, since a sound task may be infinite at some
MOST_DRAWN = 12  # weights; a larger task repeats them, and has that many derivatives checked


def check_as_a_run_sees_it(task: Task, w: Vector, epochs: int, tolerance: float) -> None:
    """Train briefly, which compiles whatever is marked, and hold the error against the source's."""
    try:
        experiment = compose(task, starts=[w], max_epochs=epochs, goal=-1e300)
        engine = Engine(experiment.composition, experiment.settings)
        run = engine.run
        engine.train(experiment.batch(np.arange(1)))
    except ComponentError as error:
        raise Breach("compiles", str(error)) from None
    source = task.error(run.best)
    if not np.isclose(run.best_error, source, rtol=tolerance, atol=1e-12):
        raise Breach("compiles", f"A run sees {run.best_error:g} where NumPy gives {source:g}.")


class TaskContract:
    def __init__(self, source: Configured[Any]) -> None:
        self.source = source

    def verify(self, examples: int, seed: int) -> None:
        """Raise the first breach. Calls from Python run a compiled function's source."""
        with self._blaming():
            self.task, self.twin = build_task(self.source, {}), build_task(self.source, {})
        self.given = getattr(self.task, "given", ())  # the author's own functions
        starts = self.task.starts(uniform_rows(seed, 0, STARTS, self.task.size))
        with self._blaming(starts[0]):
            self.task.view_fields()  # which refuses shapes that do not add up
            finite = [w for w in starts if np.isfinite(self.task.error(w.copy()))]
            if not finite:
                raise Breach("values", f"The error was not finite at any of {STARTS} starts.")
            self.allowed = tolerances_for(self.task, finite)
        count = min(self.task.size, MOST_DRAWN)
        places = st.lists(st.integers(-9, 9), min_size=count, max_size=count)
        search(st.tuples(places, st.integers(0, self.task.size - 1)), self._at, examples, seed)
        with self._blaming(finite[0]):
            check_as_a_run_sees_it(self.task, finite[0], epochs=1, tolerance=self.allowed.sameness)

    def _at(self, drawn: tuple[list[int], int]) -> None:
        task, (places, first) = self.task, drawn
        # At round numbers many rectifiers have their kinks at once, and no derivative is right.
        nudges = uniform_rows(0, 0, 1, task.size)[0] - 0.5
        w = task.low + (task.high - task.low) * (0.5 + (np.resize(places, task.size) + nudges) / 20)
        with self._blaming(w):
            for function in self.given:
                lent = w.copy()
                function(lent)
                if not np.array_equal(lent, w):
                    raise Breach("inputs", f"{function.__name__} changed w. Work on a copy.")
            self._repeats(w)
            if not np.isfinite(task.error(w)):
                return
            weights = (first + np.arange(len(places))) % task.size
            if task.lower is not None and task.upper is not None:  # a fixed weight cannot be moved
                weights = weights[(task.lower < task.upper)[weights]]
            DerivativeChecks(task, w, weights, self.allowed).verify()

    def _repeats(self, w: Vector) -> None:
        before = kept_state(self.given)
        first = self.task.error(w), self.task.gradient(w).copy()
        self.task.error(0.5 * (w + self.task.high))
        for task, how in ((self.task, "Evaluated twice"), (self.twin, "Built twice")):
            again = task.error(w), task.gradient(w)
            if not np.array_equal(np.append(*first), np.append(*again), equal_nan=True):
                difference = f"{how}, it differed, with errors {first[0]!r} and {again[0]!r}."
                raise unrepeatable(before, kept_state(self.given), difference)

    @contextmanager
    def _blaming(self, w: Vector | None = None) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except (Exception, Breach) as error:
            if isinstance(error, InputError) and w is None:
                raise
            component = self.source.component
            breach = error if isinstance(error, Breach) else Breach.raised(error, component)
            breach.example = f"the task '{self.source}'" + ("" if w is None else f" at {brief(w)}")
            raise breach from None
