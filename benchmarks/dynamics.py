"""Free-run errors of `era_lab.fit_dynamics` with its defaults, and the CPU time of each fit.

    python benchmarks/dynamics.py [--seeds 3] [RECORD...]

A model is given the first 50 outputs of a test record. Measured records need ERA_LAB_DATA to name a
folder with `dynamics` in it. The generated plants are drawn afresh, with seeds that played no part
in choosing the defaults, and their errors are shares of the output's standard deviation. The record
`million` reports the peak memory of a fit to a million samples. The exit status is 1 if a median
misses its target.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import plants
from scipy import signal

import era_lab

KNOWN, FORECAST, FIRST_FRESH_SEED = 50, 20, 100
# The CPU seconds allowed, and the RMSE in volts on each test record.
MEASURED = {"tanks": (5, {"test": 0.33}), "silverbox": (15, {"test": 0.25e-3, "arrow": 0.5e-3})}
PLANTS = {plant.__name__: plant for plant in plants.DRIVEN + plants.UNDRIVEN}


def timed_fit(u, y, seed):
    start = time.process_time()
    model = era_lab.fit_dynamics(u, y, seed=seed, jobs=1)
    return model, time.process_time() - start


def judged(model, u, y):
    """Return the misses, and the share of the outputs that lie in their 90% intervals."""
    if u is not None:
        cases = [((u, y[:KNOWN]), None, y)]
    else:
        origins = np.linspace(2 * KNOWN, len(y) - FORECAST, 25).astype(int)
        cases = [((None, y[:k]), FORECAST, y[: k + FORECAST]) for k in origins]
    misses, is_covered = [], []
    for (inputs, start), steps, truth in cases:
        low, high = model.simulation_interval(inputs, start, steps=steps)
        misses.append((model.simulate(inputs, start, steps=steps) - truth)[len(start) :])
        is_covered.append(((low <= truth) & (truth <= high))[len(start) :])
    return np.concatenate(misses), np.mean(is_covered)


def rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


def show(name, errors, seconds, remark=""):
    spread = f"{min(errors):.3g} to {max(errors):.3g}"
    print(f"{name:16}{np.median(errors):10.3g}  {spread:22}{np.median(seconds):6.1f} s  {remark}")


def _coverages(shares):
    return "covers " + ", ".join(f"{share:.0%}" for share in shares)


def measured(name, seeds):
    def record(part):
        path = Path(os.environ["ERA_LAB_DATA"], "dynamics", f"{name}-{part}.csv.gz")
        return np.loadtxt(path, delimiter=",", skiprows=1).T

    allowed, targets = MEASURED[name]
    models, seconds = zip(*(timed_fit(*record("train"), seed) for seed in seeds), strict=True)
    verdicts = []
    for part, target in targets.items():
        misses, covered = zip(*(judged(model, *record(part)) for model in models), strict=True)
        errors = list(map(rms, misses))
        verdicts.append(np.median(errors) <= target and np.median(seconds) <= allowed)
        remark = f"{'meets' if verdicts[-1] else 'MISSES'} {target:g} in {allowed} s"
        show(f"{name}-{part}", errors, seconds, f"{_coverages(covered)}; {remark}")
    return all(verdicts)


def generated(name, seeds):
    errors, seconds, coverages = [], [], []
    for seed in seeds:
        random = np.random.default_rng(FIRST_FRESH_SEED + seed)
        training, (u, y) = PLANTS[name](random), PLANTS[name](random)
        model, took = timed_fit(*training, seed)
        misses, covered = judged(model, u, y)
        errors.append(rms(misses / y.std(axis=0)))
        coverages.append(covered)
        seconds.append(took)
    show(name, errors, seconds, _coverages(coverages))
    return True


def million(*_):
    import resource

    random = np.random.default_rng(FIRST_FRESH_SEED)
    u = plants.steps(random, 10**6, 5)
    y = signal.lfilter([0, 0.2], [1, -1.4, 0.6], np.tanh(2 * u))
    model, seconds = timed_fit(u, plants.noisy(random, y, 0.05), 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # Linux counts kilobytes
    error = model.report.scores[0].held_out["rmse"] / y.std()
    show("million", [error], [seconds], f"{peak:.0f} MB at most")
    return peak < 1000


if __name__ == "__main__":
    runs = dict.fromkeys(MEASURED, measured) | dict.fromkeys(PLANTS, generated)
    usual = [name for name in runs if name in PLANTS or "ERA_LAB_DATA" in os.environ]
    runs["million"] = million
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("records", nargs="*", help=", ".join(runs))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", era_lab.DataWarning)
    era_lab.fit_dynamics(*plants.polynomial(np.random.default_rng(0)), effort=0.01)  # compiles
    print(f"{'record':16}{'median':>10}  {'range':22}{'CPU':>8}")
    verdicts = [runs[name](name, range(arguments.seeds)) for name in arguments.records or usual]
    raise SystemExit(not all(verdicts))
