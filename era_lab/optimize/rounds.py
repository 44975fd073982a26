"""Descents, each followed by the tests that the package's docstring sets out, and their result."""

import math
from contextlib import suppress
from typing import Any, Generic

import numpy as np
from scipy.optimize import OptimizeResult

from era_lab.core.arrays import Vector
from era_lab.core.running.stops import Stop
from era_lab.optimize.balance import balance_slopes
from era_lab.optimize.budget import OutOfBudget
from era_lab.optimize.judge import BY_FALL, Judge, P, PassedTest
from era_lab.optimize.noise import differences_are_in_doubt, measure_noise
from era_lab.optimize.probes import principal_axes, probe
from era_lab.optimize.thresholds import MAX_ROUNDS, NOTABLE_FALL

OWN_ENDINGS = (Stop.STATIONARY, Stop.STALLED, Stop.FINISHED)
BALANCED = PassedTest(BY_FALL, "the slopes close around this point balance, so no way leads down")
BOTTOMLESS = -1e300  # a function that gets here has no minimum
NAMED_BOUNDS = 6


class Rounds(Generic[P]):
    """Leaves the last point in `here`, and in `evidence` why it is a minimum, if it is."""

    here: P
    evidence: PassedTest | None = None
    stop: Stop  # how the last descent ended

    def __init__(self, judge: Judge[P]) -> None:
        self.judge, self.call = judge, judge.call
        self._value_before = math.inf

    def run(self) -> None:
        call, judge = self.call, self.judge
        try:
            z, self.stop = call.explore(judge.begin(), judge.run_tolerance)
            for left in reversed(range(MAX_ROUNDS)):
                if self.stop in OWN_ENDINGS:
                    z, self.stop = call.descend(z, judge.run_tolerance)
                next_start = self._weigh(z, is_last=not left)
                if next_start is None and left and call.objective.has_aside_changed:
                    call.set_aside(None)
                    next_start = self.here.z
                if next_start is None:
                    if self.here.z is not z:
                        self._count_last_move()
                    break
                z, self.evidence = next_start, None
        except OutOfBudget as shortage:
            self.stop, self.evidence = shortage.stop, None
            self.here = self._describe_lowest()

    def _weigh(self, z: Vector, is_last: bool) -> Vector | None:
        """Gather the evidence at the end of a descent. Return where to descend from next, if so."""
        call, judge, has_ended = self.call, self.judge, self.stop in OWN_ENDINGS
        here = self.here = judge.examine(z, has_ended)
        if not (math.isfinite(here.value + here.gradient.sum()) or self._is_held_infinite(here)):
            return None
        if judge.restates(here):
            return here.z

        # 1. The slope, once the noise is known well enough to trust it.
        self.evidence = judge.passed(here, has_ended)
        if not (has_ended or self.evidence):
            return None
        if self.evidence is None or differences_are_in_doubt(call, here.gradient):
            if measure_noise(call, here.z, judge.magnitude(here)):
                return here.z
            self.evidence = judge.passed(here, has_ended)

        # 2. The slopes around, once the method itself gains no more.
        if self.evidence is None and has_ended:
            has_fallen = self._value_before - here.value > NOTABLE_FALL * abs(here.value)
            self._value_before = here.value
            if has_fallen and not is_last:
                return judge.rescale(here)
            if not judge.is_literal:
                found = balance_slopes(judge, here)
                if found.is_lower:
                    here = self.here = judge.examine(found.z, has_ended=False)
                if found.rises_around:
                    self.evidence = BALANCED
                elif found.is_lower:
                    return here.z

        # 3. The values, where slopes say nothing.
        is_blurred = self.evidence in (None, BALANCED) and judge.is_blurred(here)
        found = probe(judge, here, principal_axes(call, here.z) if is_blurred else [])
        if (is_blurred or judge.is_flat(here)) and not found.rises_around:
            self.evidence = None
        if found.is_lower:
            return found.z
        if not has_ended:
            return None
        for retreat in judge.retreats(here):
            z, stop = call.descend(retreat, judge.run_tolerance)
            if stop == Stop.CANCELLED or call.height(z) < here.value - NOTABLE_FALL * here.value:
                self.stop = stop
                return z
        return None

    def _count_last_move(self) -> None:
        """The tests have moved the point. That counts as an epoch, so that a callback sees it."""
        call = self.call
        call.epochs += 1
        if call.callback:
            with suppress(StopIteration):
                call.report(self.here.z, self.here.value, call.epochs)

    def _is_held_infinite(self, here: P) -> bool:
        """Tell whether only slopes that a bound holds are infinite, as that of sqrt(x) is at 0."""
        is_held = self.call.held(here.z, here.value, here.gradient)
        return math.isfinite(here.value + here.gradient[~is_held].sum())

    def _describe_lowest(self) -> P:
        """Describe the lowest trial, with NaN for its derivative if that is not affordable."""
        call = self.call
        z = call.return_to_lowest()
        value = call.objective.value(z)
        try:
            derivative = call.examine(z)[1]
        except OutOfBudget:
            derivative = np.full((z.size, *call.objective.shape), math.nan)
        call.return_to_lowest()
        return self.judge.describe(z, value, derivative)

    def result(self, note: str = "", **fields: Any) -> OptimizeResult:
        """Return SciPy's result, with the given fields and a note for its message."""
        call, z, goal = self.call, self.here.z, self.call.settings.goal
        value = fields.get("cost", fields["fun"])
        stop, why = self._verdict(value, fields["optimality"])
        if goal is not None and stop != Stop.GOAL:
            why += f". The goal of {goal:g} was missed, at {value:.6g}"
        active = np.zeros(z.size, int)
        if call.is_bounded:
            active[z >= call.upper], active[z <= call.lower] = 1, -1
            why += self._active_bounds(active)
        if call.strategy_stop is not None:
            note = f" Before that, the strategy ended because {call.strategy_stop.meaning}.{note}"
        message = f"{stop.label.capitalize()}: {why}.{note}"
        if call.is_verbose:
            print(message)
        return OptimizeResult(
            x=z * call.objective.units,
            success=stop == (Stop.STATIONARY if goal is None else Stop.GOAL),
            reason=stop.label,
            message=message,
            active_mask=active,
            nit=call.epochs,
            nfev=call.budget.trials if call.settings.max_nfev else call.objective.calls,
            njev=call.derivatives,
            **fields,
        )

    def _verdict(self, value: float, optimality: float) -> tuple[Stop, str]:
        stop, goal = self.stop, self.call.settings.goal
        was_cut_off = stop in (Stop.EVALUATIONS, Stop.TIME)
        if not (BOTTOMLESS < value < math.inf and (was_cut_off or math.isfinite(optimality))):
            return Stop.DIVERGED, "the function or its derivative is not finite, or unbounded"
        if stop == Stop.CANCELLED:
            return stop, stop.meaning
        if goal is not None and (value < goal or stop == Stop.GOAL):
            return Stop.GOAL, Stop.GOAL.meaning
        if self.evidence is not None:
            return Stop.STATIONARY, self.evidence.words
        if stop not in OWN_ENDINGS:
            return stop, stop.meaning
        if self.judge.is_flat(self.here):
            return Stop.STALLED, "the function is flat here, as far as rounding shows"
        return Stop.STALLED, (
            f"the method can go no further, yet the optimality is {optimality:.2g} and nothing "
            "shows a minimum. Rounding, noise, a jump or a wrong derivative can cause this"
        )

    def _active_bounds(self, active: np.ndarray) -> str:
        places = np.flatnonzero(active)
        phrases = [
            f"x[{i}] is fixed"
            if self.call.lower[i] == self.call.upper[i]
            else f"x[{i}] is at its {'upper' if active[i] > 0 else 'lower'} bound"
            for i in places[:NAMED_BOUNDS]
        ]
        if places.size > NAMED_BOUNDS:
            phrases.append(f"and {places.size - NAMED_BOUNDS} more are at a bound")
        return "; " + ", ".join(phrases) if phrases else ""
