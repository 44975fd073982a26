"""A look at a run while another thread trains it. It is for display: nothing is locked."""

import math
import time
from typing import NamedTuple

import numpy as np

from era_lab.core.arrays import Matrix
from era_lab.core.running.run import Run


class LiveRun(NamedTuple):
    efes: float
    error: float  # the best so far
    spent: float  # the share of its tightest budget; it may stop sooner
    points: Matrix  # its curve so far, with the columns of `curve.POINT`

    @classmethod
    def of(cls, run: Run) -> "LiveRun":
        budget, curve = run._budget, run._curve
        efes, error = run.efes(), min(run.best_error, curve.error)
        shares = [
            run.epochs / budget.max_epochs,
            efes / budget.max_efes,
            run.functions / budget.max_functions,
        ]
        if budget.max_seconds < math.inf and efes > 0:
            left = budget.deadline + curve.unpaid_seconds - time.perf_counter()
            shares.append(1 - left / budget.max_seconds)
        seconds = curve.read_seconds + curve.seconds_per_efe * (efes - curve.read_efes)
        latest = [efes, seconds, error, math.nan]
        points = np.vstack([curve.points[curve.first : curve.count], latest])
        return cls(efes, error, min(max(shares), 1.0), points)

    def __str__(self) -> str:
        return f"{self.efes:,.0f} EFEs, error {self.error:.3g}"
