import sys
import types

import pytest

import era_lab
from era_lab.native.fingerprint import code_key, fingerprint
from era_lab_builtin.optimisers.quasi_newton.full_matrix import bfgs

HEAD = "import numba\nfrom numba.extending import overload\nfrom era_lab.plugin import compiled\n"
HELPERS = {
    "vectorize": "@numba.vectorize\ndef bowl(x): return (x - CENTRE) ** 2\ncall = bowl",
    "njit": "@numba.njit\ndef call(x): return (x - CENTRE) ** 2",
    "overload": "def call(x): ...\n@overload(call)\ndef _(x): return lambda x: (x - CENTRE) ** 2",
    "jitclass": """
@numba.experimental.jitclass([])
class Bowl:
    def __init__(self): pass
    def at(self, x): return (x - CENTRE) ** 2
call = compiled(lambda x: Bowl().at(x))""",
}


@pytest.mark.parametrize("helper", HELPERS.values(), ids=list(HELPERS))
def test_an_edit_to_any_kind_of_helper_runs_no_stale_code(helper):
    for centre in ("1", "2"):
        names = {"__name__": "mine"}
        source = f"{helper.replace('CENTRE', centre)}\nerror = compiled(lambda w: call(w[0]))"
        exec(HEAD + source, names)
        assert code_key(names["error"]).is_lasting == ("njit" in helper)
        if "overload" not in helper or era_lab.native.compilation.jit_enabled():
            result = era_lab.run(era_lab.Function(names["error"], size=1), runs=1)
            assert result.best[0] == pytest.approx(float(centre), abs=1e-4)


@pytest.mark.parametrize("helper", HELPERS.values(), ids=list(HELPERS))
def test_an_edit_to_any_kind_of_helper_reuses_no_stored_run(helper):
    def checksum(centre):
        names = {"__name__": "mine"}
        source = f"{helper.replace('CENTRE', centre)}\nerror = compiled(lambda w: call(w[0]))"
        exec(HEAD + source, names)
        return era_lab.Function(names["error"], size=1).checksum()

    assert checksum("1") != checksum("2")


def test_built_in_code_is_cached():
    assert code_key(bfgs.function).is_lasting


def test_equal_contents_give_one_fingerprint():
    assert fingerprint({"a": [1, (2.0, "x")]}) == fingerprint({"a": [1, (2.0, "x")]})
    assert fingerprint({"a": [1, (2.0, "x")]}) != fingerprint({"a": [1, (2, "x")]})


def test_a_half_imported_numba_changes_nothing(monkeypatch):
    def plain(x):
        return x + 1

    before = fingerprint(plain)
    monkeypatch.setitem(sys.modules, "numba.core.typing.templates", types.ModuleType("templates"))
    assert fingerprint(plain) == before


@pytest.mark.parametrize(
    "edit",
    [
        "CENTRE = 2.0",
        "inner = compiled(lambda x: 2.0 * x)",
        "inner.source.__code__ = (lambda x, a=1.0: -x).__code__",
        "inner.source.__defaults__ = (2.0,)",
        "abs = max",
        "TABLE[0] = 2.0",
    ],
)
def test_a_key_follows_edits_after_it_was_first_asked_for(edit):
    names, table = {"__name__": "mine"}, "np.ones(1)" if "TABLE" in edit else "(1.0,)"
    source = f"""import numpy as np
CENTRE, TABLE = 1.0, {table}
inner = compiled(lambda x, a=1.0: abs(a * x - CENTRE) * TABLE[0])
error = compiled(lambda w: inner(w[0]))"""
    exec(HEAD + source, names)
    before = code_key(names["error"])
    assert code_key(names["error"]) == before
    exec(edit, names)
    assert code_key(names["error"]) != before
