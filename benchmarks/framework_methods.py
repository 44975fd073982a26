"""Time the methods among which `era_lab.torch.train` chooses, on modules of several sizes.

    python benchmarks/framework_methods.py [SECONDS]

Each figure is the CPU time in which a float64 module with GELU units fits a smooth function of four
inputs, to half a mean square of 1e-4; the median of three starts. A dash means over SECONDS.
"""

import math
import statistics
import sys
import time

import torch
from timing import duration, heading, row

import era_lab.torch
from era_lab.frameworks.training import LIMITED_MEMORY_OPTIMISER, suitable_optimiser

METHODS = ("lm", "ssbroyden", LIMITED_MEMORY_OPTIMISER)
ROWS_AND_WIDTHS = [(200, 12), (2000, 12), (200, 30), (700, 30), (3000, 30), (300, 70), (3000, 50)]


def problem(rows, width, seed):
    torch.manual_seed(seed)
    X = 2 * torch.rand(rows, 4, dtype=torch.float64) - 1
    y = torch.sin(3 * X[:, 0] * X[:, 1]) + X[:, 2] * torch.cos(2 * X[:, 3])
    Linear, GELU = torch.nn.Linear, torch.nn.GELU
    layers = Linear(4, width), GELU(), Linear(width, width), GELU(), Linear(width, 1)
    return torch.nn.Sequential(*layers).double(), X, y


def seconds(method, given, limit):
    began = time.process_time()
    result = era_lab.torch.train(*given, method, goal=1e-4, max_seconds=limit, jobs=1)
    return time.process_time() - began if result.success else math.inf


def main(limit):
    torch.set_num_threads(1)
    for method in METHODS:
        era_lab.torch.train(*problem(2000, 12, 0), method, max_epochs=2)
    heading("Rows", "Weights", "Chosen", *METHODS)
    for size in ROWS_AND_WIDTHS:
        task = era_lab.torch.task(*problem(*size, 0))
        medians = [
            statistics.median(seconds(method, problem(*size, seed), limit) for seed in range(3))
            for method in METHODS
        ]
        cells = [duration(median) if median < math.inf else "-" for median in medians]
        row(size[0], task.size, suitable_optimiser(task), *cells)


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 5.0)
