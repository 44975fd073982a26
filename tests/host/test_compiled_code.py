"""Compiled plugins: never stale, whatever the state of the cache, and clear when they fail."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import era_lab
from era_lab.core.engine import Engine
from era_lab.errors import ComponentError
from era_lab.host.registry import load_file
from era_lab.native.cache import cache_folder
from era_lab.native.compilation import jit_enabled, on_compile
from era_lab.native.jit import functions
from era_lab.scenarios.experiment import compose

pytestmark = pytest.mark.skipif(not jit_enabled(), reason="ERA_LAB_JIT=0 compiles nothing")

PLUGIN = """\
import numpy as np
import tools
from era_lab.plugin import compiled, optimiser
from tools import CONSTANT, helper

@optimiser("mine")
@compiled
def mine(run, w, options):
    {body}
    run.error(w)
"""
SUM = "w[0] = 1.0 + CONSTANT + helper() + tools.TABLE[0]"
TOOLS = """\
import numpy as np
from era_lab.plugin import compiled
CONSTANT, INNER, TABLE = 10.0, 100.0, np.array([1000.0])

@compiled
def helper():
    return INNER + 0.0
"""
SCRIPT = """
import sys, era_lab.registry
era_lab.registry.load_file(sys.argv[1])
print(era_lab.run("xor", "mine", runs=1).weights[0, 0])
"""


@pytest.fixture
def plugin(write):
    write("tools.py", TOOLS)
    return write("mine.py", PLUGIN.format(body=SUM))


@pytest.fixture
def cache(plugin, monkeypatch, tmp_path):
    """A cache of this test's own, with all that the plugin needs but the plugin itself."""
    answer(plugin)
    usual, own = cache_folder() / "code", tmp_path / "cache" / "code"
    own.mkdir(parents=True)
    for file in usual.iterdir():
        (own / file.name).symlink_to(file)
    monkeypatch.setenv("ERA_LAB_CACHE", str(own.parent))
    plugin.write_text(PLUGIN.format(body=f"{SUM} + 0.5"))
    return own


def answer(plugin):
    load_file(plugin)
    return era_lab.run("xor", "mine", runs=1).weights[0, 0]


def compiles(plugin):
    load_file(plugin)
    experiment, heard = compose("xor", "mine"), []
    with on_compile(lambda: heard.append(True)):
        Engine(experiment.composition, experiment.settings)
    return bool(heard)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("mine.py", "= 1.0", "= 2.0"),
        ("tools.py", "+ 0.0", "+ 1.0"),
        ("tools.py", "10.0,", "11.0,"),
        ("tools.py", "100.0,", "101.0,"),
        ("tools.py", "1000.0", "1001.0"),
    ],
    ids=["plugin", "helper", "constant", "helper's constant", "module's array"],
)
def test_an_edit_never_runs_stale_code(plugin, tmp_path, file, old, new):
    assert answer(plugin) == 1111
    assert not compiles(plugin)  # so the cache is in use
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new))
    assert answer(plugin) == 1112


def test_a_notebook_that_rebinds_a_constant_or_a_helper_runs_no_stale_code(plugin):
    names = load_file(plugin).components[0].function.source.__globals__

    def again():
        return era_lab.run("xor", "mine", runs=1).weights[0, 0]

    assert again() == 1111
    names["CONSTANT"] = 20.0
    assert again() == 1121
    names["tools"].INNER = 200.0
    assert again() == 1221


def test_another_era_lab_compiles_again(plugin, cache, monkeypatch):
    plugin.write_text(PLUGIN.format(body=SUM))
    assert not compiles(plugin)
    monkeypatch.setattr(functions, "own_digest", lambda _: "upgraded")
    monkeypatch.setattr(functions, "_environment", functions._environment.__wrapped__)
    assert compiles(plugin)


@pytest.mark.parametrize("damage", [lambda code: code[: len(code) // 2], lambda code: b""])
def test_damaged_code_is_compiled_again(plugin, cache, damage):
    assert compiles(plugin)
    written = [file for file in cache.iterdir() if not file.is_symlink()]
    assert written
    for file in written:
        file.write_bytes(damage(file.read_bytes()))
    assert answer(plugin) == 1111.5
    assert not compiles(plugin)


def test_a_cache_that_cannot_be_written_only_costs_time(plugin, cache, write, monkeypatch):
    # Permissions do not bind root, but nobody can make a folder inside a file.
    monkeypatch.setenv("ERA_LAB_CACHE", str(write("a-file", "") / "cache"))
    assert answer(plugin) == 1111.5
    assert compiles(plugin)


def answer_of_another_process(plugin):
    return float(subprocess.check_output([sys.executable, "-c", SCRIPT, plugin]))


def test_code_that_was_cached_from_one_file_serves_it_when_renamed(plugin, cache):
    assert compiles(plugin)
    assert answer_of_another_process(plugin.rename("renamed.py")) == 1111.5


def test_parallel_first_runs_agree(plugin, cache):
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(answer_of_another_process, [plugin] * 2)) == [1111.5] * 2
    assert not compiles(plugin)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("w[0] = np.einsum('i->', w)", "einsum"),
        ("run.eror(w)", "Did you mean 'error'"),
        ("w[0] = options.rate", "has no 'rate'"),
        ("w[0] = plain(w)", "@compiled"),
        ("w[0] = undefined", "'undefined' is not defined"),
        ("run.gradient(w)", "gradient"),
        ("w[0] = np.median(w, axis=0)", "median"),
        ("w[0] = 'text'", "setitem"),
        ("import math", "import"),
        ("x = 1.0 if w[0] else w; w[0] = x[0]", "type"),
    ],
)
def test_a_compile_error_names_the_line_and_the_reason_in_a_few_words(plugin, body, reason):
    plugin.write_text(PLUGIN.format(body=body) + "def plain(w): return 1.0")
    with pytest.raises(ComponentError) as failure:
        answer(plugin)
    message = str(failure.value)
    assert "optimiser 'mine' cannot be compiled: mine.py, line 9: " in message
    assert reason in message
    assert len(message) < 220


def test_a_compile_error_in_a_helper_names_the_helper_s_line(plugin, write):
    write("tools.py", TOOLS.replace("INNER + 0.0", "np.einsum('i->', TABLE)"))
    with pytest.raises(ComponentError, match=r"tools\.py, line 7: .*einsum"):
        answer(plugin)
