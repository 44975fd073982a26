"""How many threads to use, and keeping BLAS from adding its own."""

import os

from era_lab.core.blas import one_blas_thread as one_blas_thread
from era_lab.errors import InputError

MAX_JOBS = 1024


def worker_count(jobs: int | None) -> int:
    if jobs is None:
        usable = getattr(os, "sched_getaffinity", None)
        return len(usable(0)) if usable else os.cpu_count() or 1
    if not isinstance(jobs, int) or not 1 <= jobs <= MAX_JOBS:
        raise InputError(f"jobs must be a whole number from 1 to {MAX_JOBS}, not {jobs!r}.")
    return jobs
