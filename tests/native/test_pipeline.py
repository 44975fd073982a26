"""Helpers are compiled only inside their callers. These kinds need more than that."""

import gc
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import era_lab
from era_lab.errors import ComponentError
from era_lab.native.machine_code import as_machine_code
from era_lab.plugin import compiled


@compiled
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@compiled
def tell(x):
    print("at", x)


@compiled
def squares(w):
    return np.array([x * x for x in w]) + 0.0 * w


@compiled
def checked(x):
    if x > 5.0:
        raise ValueError(f"too far: {int(x)}")
    return x


@compiled
def error(w):
    tell(3)
    return factorial(3) * squares(w).sum() + 0.0 * checked(w[0])


def test_helpers_may_print_recurse_raise_and_use_comprehensions(capfd):
    task = era_lab.Function(error, size=1)
    result = era_lab.run(task, "bp:rate=1e-12", starts=[[2.0]], max_epochs=1, jobs=1)
    assert result.errors[0] == pytest.approx(24.0, rel=1e-4)
    assert "at 3" in capfd.readouterr().out
    with pytest.raises(ComponentError, match="too far: 7"):
        era_lab.run(task, "bp", starts=[[7.0]], max_epochs=1, jobs=1)
    assert gc.isenabled()


def test_such_helpers_also_run_in_a_later_process():
    script = (
        "import era_lab, test_pipeline; task = era_lab.Function(test_pipeline.error, size=1);"
        "print(era_lab.run(task, 'bp:rate=1e-12', starts=[[2.0]], max_epochs=1).errors[0].round())"
    )
    for _ in range(2):
        said = subprocess.check_output(
            [sys.executable, "-B", "-c", script], cwd=Path(__file__).parent
        )
        assert said.split()[-1] == b"24.0"


@compiled
def tail(x):
    return x[1:]


@compiled
def keep(kept, x):
    kept.append(x[1:])


@compiled
def sum_of_kept_arrays(w):
    kept = [tail(np.full(99, 1.0))]
    keep(kept, np.full(99, 2.0))
    others = [np.full(99, w[0]) for _ in range(4)]  # these would reuse any memory freed too soon
    return kept[0].sum() + kept[1].sum() + 0.0 * others[3][0]


def test_an_array_that_a_helper_returns_or_stores_stays_alive():
    task = era_lab.Function(sum_of_kept_arrays, size=1)
    assert era_lab.run(task, "bp", starts=[[7.0]], max_epochs=1, jobs=1).errors[0] == 3 * 98


@compiled
def extremes(out: "Vector", a: "float", b: "float") -> "None":  # noqa: F821
    out[0], out[1], out[2], out[3] = min(a, b), max(a, b), max(a, 1), min(a, b, 0.5)
    largest = max
    out[4], out[5] = largest(a, b), largest(a, b, 0.5)


@compiled
def least_so_far(w):
    least = None
    for x in w:
        least = x if least is None else min(least, x)
    return 0.0 if least is None else max(least, 1.0)


def test_min_and_max_take_a_number_that_was_none_at_first():
    task = era_lab.Function(least_so_far, size=3)
    result = era_lab.run(task, "bp:rate=1e-12", starts=[[4.0, 2.0, 3.0]], max_epochs=1, jobs=1)
    assert result.errors[0] == pytest.approx(2.0, rel=1e-4)


@pytest.mark.parametrize("pair", [(1.0, 2.0), (2.0, -1.0), (np.nan, 1.0), (1.0, np.nan)])
def test_min_and_max_agree_with_python_s(pair):
    found, expected = np.empty((2, 6))
    as_machine_code(extremes)(found, *pair)
    extremes(expected, *pair)
    np.testing.assert_array_equal(found, expected)
