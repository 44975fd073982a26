"""The second process that compiles: what it leaves in the cache, and what its failure leaves."""

import subprocess
import sys

import pytest

import era_lab
from era_lab.errors import EraLabError
from era_lab.execution import compiling
from era_lab.native.compilation import jit_enabled

LOAD = """
from era_lab.core.engine import signature_of
from era_lab.core.options import options_layout
from era_lab.native.compilation import on_compile
from era_lab.native.jit.functions import entry_point
from era_lab_builtin.steps.damping import fletcher_trust as step

with on_compile(lambda: print("compiled")):
    entry_point("", step.function, signature_of(step), options_layout(step.options))
print("loaded")
"""


@pytest.fixture(autouse=True)
def no_claims(monkeypatch):
    monkeypatch.setattr(compiling, "_claims", {})


@pytest.mark.skipif(not jit_enabled(), reason="nothing is compiled")
def test_another_process_loads_what_the_second_core_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("ERA_LAB_CACHE", str(tmp_path))
    compiling._compile_elsewhere([("step", "fletcher-trust")])
    loading = subprocess.run([sys.executable, "-c", LOAD], capture_output=True, check=True)
    assert loading.stdout.split() == [b"loaded"]


def test_a_failure_ends_its_claim_and_leaves_the_rest_unclaimed():
    missing = "era_lab.method.Run.missing"
    with pytest.raises(EraLabError):
        compiling._compile_elsewhere([missing, ("step", "brent")])
    assert list(compiling._claims) == [missing]
    assert compiling._claims[missing].done()


def test_the_methods_that_a_unit_calls_are_compiled_after_it_and_once():
    calls, order = {"a": ["c", "d"], "b": ["c"], "c": ["a"], "d": []}, []
    while compiling._compile_next(["a", "b"], lambda unit: order.append(unit) or calls[unit]):
        pass
    assert order == ["a", "b", "c", "d"]
    assert not compiling._unfinished(["a", "b"])


def test_a_cache_that_cannot_be_looked_into_only_costs_time(tmp_path, monkeypatch):
    # Permissions do not bind root, but nobody can look up so long a name.
    monkeypatch.setenv("ERA_LAB_CACHE", str(tmp_path / ("x" * 300)))
    monkeypatch.setattr(compiling, "_ready", set())
    assert len(era_lab.run("xor", "bp", runs=2, jobs=2, max_epochs=1).errors) == 2
