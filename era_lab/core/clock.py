"""The clocks that time a run: the CPU time of the thread that trains it, or the wall time."""

import threading
import time

from era_lab.native.compilation import Intrinsic, compiled, primitive
from era_lab.native.slot import Slot

WINDOWS_TICK = 1 / 64  # seconds

thread_time = Intrinsic("thread_time")


@primitive(time.thread_time)
def _thread_seconds() -> float:
    return thread_time()  # type: ignore[no-any-return]


@compiled
def _posix_clock(_: Slot) -> float:
    return _thread_seconds()


class TickingClock(threading.local):
    """Windows counts CPU time in ticks that outlast most runs. Wall time fills the gaps."""

    wall = cpu = seconds = 0.0

    def __call__(self, _: Slot) -> float:
        wall, cpu = time.perf_counter(), time.thread_time()
        self.seconds += min(wall - self.wall, cpu - self.cpu + WINDOWS_TICK)
        self.wall, self.cpu = wall, cpu
        return self.seconds


def wall_clock(_: Slot) -> float:
    return time.perf_counter()


cpu_clock = _posix_clock if hasattr(time, "CLOCK_THREAD_CPUTIME_ID") else TickingClock()
