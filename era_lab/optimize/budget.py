"""The limits that hold for every call of the user's function, wherever it is made."""

import math
import time

from era_lab.core.running.stops import Stop
from era_lab.optimize.arguments import CallSettings

OVERTIME = 0.1  # of max_seconds, in which the last point may still be examined


class OutOfBudget(BaseException):
    """Unwinds whatever asked for one call too many. No handler of errors is to catch it."""

    def __init__(self, stop: Stop) -> None:
        self.stop = stop


class CallBudget:
    """A trial is a call that is no part of a finite difference. SciPy's max_nfev counts those."""

    def __init__(self, settings: CallSettings, reserve: int) -> None:
        self.max_calls = settings.max_evaluations or math.inf
        self.max_trials = settings.max_nfev or math.inf
        self.max_seconds = settings.max_seconds or math.inf
        self.is_limited = min(self.max_calls, self.max_trials, self.max_seconds) < math.inf
        self.reserve = reserve  # calls that are kept for the derivative at the last point
        self.trials = 1
        self._began = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._began

    def charge(self, calls: int, *, is_trial: bool) -> None:
        """Allow one more call after so many, or raise."""
        if self.seconds > (1 + OVERTIME) * self.max_seconds:
            raise OutOfBudget(Stop.TIME)
        if calls >= self.max_calls:
            raise OutOfBudget(Stop.EVALUATIONS)
        if is_trial:
            if self.trials >= self.max_trials or calls >= self.max_calls - self.reserve:
                raise OutOfBudget(Stop.EVALUATIONS)
            self.trials += 1
