"""What an optimiser's loop calls: its epochs, its steps and its notes."""

from __future__ import annotations

import math

from era_lab.core.arrays import Vector
from era_lab.core.linalg import dot
from era_lab.core.running.budget import UNLIMITED
from era_lab.core.running.evaluating import Evaluating
from era_lab.core.running.log import LONGEST_NAME, spell
from era_lab.core.running.stops import Stop


class Iterating(Evaluating):
    """The part of a `Run` that is for optimisers."""

    def next_epoch(self) -> bool:
        """Begin another epoch, unless the stage is over. A method's main loop asks this."""
        if self._observer.filled:
            self._observer.call(self)
        if not self.active:
            return False
        size = abs(self.stage_error)
        if self.goal == -math.inf:  # the error has no natural zero, so an offset must not count
            size = min(size, abs(self._best.start_error - self.stage_error))
        ending = self._stage.review(self.epochs, self._latest.error, self.min_progress * size)
        if self._budget.cancelled:
            self._halt(Stop.CANCELLED)
        elif self.epochs >= self.max_epochs:
            self._halt(Stop.EPOCHS)
        elif self.max_epochs == UNLIMITED and self._budget.is_idle():
            self._halt(Stop.STALLED)
        elif ending != 0:
            self.end_stage(ending)
        elif self.watching and self._strategy._watch.call(self, self.stage_best) != 0.0:
            self.end_stage(Stop.FINISHED)
        if self.active:
            self.epochs += 1
        return self.active

    def line_search(
        self, w: Vector, g: Vector, s: Vector, error: float, first: float = 1.0
    ) -> float:
        """Move w downhill along s with the run's step, update g, and return the new error."""
        if self.method.trust_region or not self.method._step.filled:
            raise ValueError("line_search is for optimisers whose step is a line search")
        if w.size != self.task.size or g.size != w.size or s.size != w.size:
            raise ValueError("line_search was given an array of the wrong size")
        return self._line._search(w, g, s, error, first) if self.active else error

    def trust_step(self, w: Vector, error: float) -> float:
        """Move w by one accepted step on `model`, and return the new error."""
        if not self.method.trust_region:
            raise ValueError("trust_step is for optimisers whose step is a trust region")
        return self._region._search(w, error) if self.active else error

    def first_bend(self, w: Vector, g: Vector, s: Vector) -> int:
        """Return the weight whose bound the step s = -Bg meets first, or -1 if it meets none."""
        return int(self._path.begin_slot.call(self, w, g, s)) if self.task.bounded else -1

    def next_bend(self, s: Vector, column: Vector) -> int:
        """Bend s along that bound, given that weight's column of B. Return the next, or -1."""
        return int(self._path.turn_slot.call(self, s, column)) if self.task.bounded else -1

    def is_downhill(self, g: Vector, s: Vector) -> bool:
        """Judge a method's own direction s, before it falls back on another. The audit sees it."""
        return -math.inf < dot(g, s) < 0.0

    def count_reset(self, periodic: bool) -> None:
        """Note a return to steepest descent: on schedule, or forced by a bad direction."""
        setbacks = self._setbacks
        if not periodic:
            setbacks.bad_directions += 1
        if self.active and self.best_error > setbacks.resets_above:
            if periodic:
                setbacks.periodic_resets += 1
            else:
                setbacks.forced_resets += 1

    def log(self, name: str, value: float) -> None:
        """Note a figure of the method's own for this epoch. Only a replay keeps it."""
        log = self._log
        if len(name) > LONGEST_NAME:
            raise ValueError("the name of a logged figure is too long")
        if log.reader.filled:
            spell(log.letters, name)
            log.length, log.value = len(name), value
            log.reader.call(log)
