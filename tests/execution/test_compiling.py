"""The second process that compiles: what it leaves in the cache, and what its failure leaves."""

import subprocess
import sys

import pytest

from era_lab.errors import EraLabError
from era_lab.execution import compiling
from era_lab.native.compilation import jit_enabled

LOAD = """
from era_lab.execution import compiling
from era_lab.native.compilation import on_compile

with on_compile(lambda: print("compiled")):
    compiling._compile(("step", "fletcher-trust"))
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
    with pytest.raises(EraLabError):
        compiling._compile_elsewhere([("step", "missing"), ("step", "brent")])
    assert list(compiling._claims) == [("step", "missing")]
    assert compiling._claims["step", "missing"].is_set()
