"""Run SciPy's installed tests of `curve_fit` and `least_squares` with era-lab's in their place.

    python benchmarks/scipy_tests.py [PYTEST_ARGUMENTS]

Many of them first check that SciPy refuses something, in its own words, and would stop there. So a
second pass skips the calls that are expected to raise, and runs the rest of each test.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from scipy import optimize

import era_lab

FOLDER = Path(optimize.__file__).parent / "tests"
SUITES = {
    "curve_fit": f"{FOLDER / 'test_minpack.py'}::TestCurveFit",
    "least_squares": str(FOLDER / "test_least_squares.py"),
}


class AnyOutcome:
    """Stands for `pytest.raises`, and asks for nothing."""

    def __init__(self, *_, **__):
        pass

    def __enter__(self):
        pass

    def __exit__(self, kind, *_):
        return kind is not None and issubclass(kind, Exception)


class Swap:
    """A pytest plugin that swaps one function, and notes the line at which each test fails."""

    def __init__(self, name, skips_refusals):
        self.name, self.skips_refusals = name, skips_refusals
        self.count, self.failures = 0, {}

    @pytest.fixture(autouse=True)
    def swapped(self, request, monkeypatch):
        for module in (request.module, optimize):
            monkeypatch.setattr(module, self.name, getattr(era_lab, self.name))
        if self.skips_refusals:
            monkeypatch.setattr(request.module, "assert_raises", AnyOutcome)

    def pytest_runtest_makereport(self, item, call):
        if call.when != "call":
            return
        self.count += 1
        if call.excinfo:
            last = [entry for entry in call.excinfo.traceback if entry.path == item.path][-1]
            self.failures[item.nodeid] = item.originalname, str(last.statement).split("\n")[0]


def run(name, skips_refusals):
    swap = Swap(name, skips_refusals)
    report = sys.argv[1:] or ["-p", "no:terminal"]
    with tempfile.TemporaryDirectory() as folder:
        alone = ["--noconftest", "-c", str(Path(folder, "pytest.ini")), "-p", "no:cacheprovider"]
        Path(folder, "pytest.ini").touch()
        pytest.main([SUITES[name], *alone, *report], plugins=[swap])
    return swap


if __name__ == "__main__":
    for name in SUITES:
        whole, rest = run(name, skips_refusals=False), run(name, skips_refusals=True)
        refusals = whole.failures.keys() - rest.failures.keys()
        print(f"{name}: {whole.count - len(whole.failures)} of {whole.count} pass.")
        print(f"  {len(refusals)} fail only at a refusal or its wording:")
        print("   ", ", ".join(sorted({whole.failures[test][0] for test in refusals})))
        print(f"  {len(rest.failures)} fail elsewhere:")
        for (test, line), count in Counter(rest.failures.values()).items():
            print(f"    {count} x {test}: {line.strip()}")
