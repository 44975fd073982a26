"""Any model file, PROBEN1 file or table gives a result or a clear refusal, in bounded memory."""

import json
import tracemalloc
from contextlib import contextmanager, suppress
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from posed import examples as pose

import era_lab
from era_lab import InputError
from era_lab.fitting.export import export
from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.preparation import prepare
from era_lab.models.table import FittedModel
from era_lab_builtin.tasks.proben1_files import HEADER, read_proben1

# The files are a few kB at most, whatever sizes they claim.
many = settings(max_examples=150, deadline=20_000, suppress_health_check=list(HealthCheck))
MOST_BYTES = 100_000_000


@contextmanager
def answered_or_refused():
    tracemalloc.start()
    try:
        with suppress(InputError):
            yield
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES
    finally:
        tracemalloc.stop()


@st.composite
def edited(draw, text, pieces):
    content = text.encode()
    for _ in range(draw(st.integers(1, 3))):
        start, length = draw(st.integers(0, len(content))), draw(st.integers(0, 12))
        piece = draw(st.sampled_from(pieces).map(str.encode) | st.binary(max_size=2))
        content = content[:start] + piece + content[start + length :]
    return content


NUMBER = {"kind": "number", "centre": 1.0, "scale": 2.0, "low": 0.0, "high": 3.0}
REGRESSOR = {
    "format": "era-lab-model",
    "version": 1,
    "columns": ["x", "metal"],
    "target_places": [2],
    "has_names": True,
    "inputs": [
        NUMBER | {"name": "x", "flags_missing": True},
        {"kind": "category", "name": "metal", "categories": ["4", "tin"], "shares": [0.5, 0.5]},
    ],
    "targets": [NUMBER | {"name": "y"}],
    "members": [
        {"layers": [4, 1, 1], "activation": "tanh", "output": "sigmoid", "weights": [0.5] * 7}
    ],
    "training": {},
}
CLASSIFIER = REGRESSOR | {"targets": [{"kind": "classes", "name": "y", "classes": [0, 1]}]}
plain = st.sampled_from(
    [None, True, -1, 0, 1, 10**9, 10**400, 1e308, 5e-324, np.nan, "", "x", "\ud800", "linear", {}]
)


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


@st.composite
def damaged_models(draw):
    stored = json.loads(json.dumps(draw(st.sampled_from([REGRESSOR, CLASSIFIER]))))
    *above, key = draw(st.sampled_from(list(paths(stored))))
    parent = reduce(getitem, above, stored)
    if draw(st.integers(0, 4)):
        parent[key] = draw(plain | st.lists(plain, max_size=3))
    else:
        del parent[key]
    return json.dumps(stored).encode()


def use_model(path):
    model = era_lab.load(path)
    for form in ("python", "c", "matlab", "equation"):
        assert export(model, form)
    for rows in ({"x": [2.0, None], "metal": ["tin", "gold"]}, [[2.0, 4, 0], [9.0, 5, 0]]):
        assessed = model.assess(model.read(rows))
        assert len(assessed.predictions()) == len(assessed.doubts()) == 2
        values = assessed.probabilities() if model.classes else assessed.predictions()
        for row, doubts in zip(values, assessed.doubts(), strict=True):
            assert np.isfinite(row).all() or "the prediction overflows" in doubts


@pytest.mark.parametrize("stored", [REGRESSOR, CLASSIFIER])
def test_the_undamaged_models_work(stored, tmp_path):
    (tmp_path / "model.json").write_text(json.dumps(stored))
    use_model(tmp_path / "model.json")


def test_a_prediction_that_overflows_is_missing():
    member = {"layers": [4, 1], "activation": "tanh", "output": "linear", "weights": [9.0] * 5}
    model = FittedModel.model_validate(REGRESSOR | {"members": [member], "version": 3})
    with pytest.warns(era_lab.DataWarning, match="row 2 of X: the prediction overflows"):
        assert np.isnan(model.predict([[1.0, 4], [1e308, 4]])).tolist() == [False, True]


@many
@given(damaged_models() | edited(json.dumps(REGRESSOR), ["", "[" * 1500, "1e999", "null", '"']))
def test_any_model_file(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with answered_or_refused():
        use_model(tmp_path / "model.json")


PROBEN1 = "".join(f"{key}={n}\n" for key, n in zip(HEADER, [1, 1, 1, 0, 2, 1, 1], strict=True))
PROBEN1 += "0 0.5 1\n1 0.25 0\n0 0.75 1\n1 0.125 0\n"


@many
@given(edited(PROBEN1, ["", "\n", " ", "=", "0", "999999999999", "-1", "1e999", "nan", "²"]))
def test_any_proben1_file(tmp_path, content):
    (tmp_path / "set.dt").write_bytes(content)
    with answered_or_refused():
        splits = read_proben1(tmp_path / "set.dt").splits
        assert splits["training"].inputs.size and splits["training"].targets.size
        assert all(np.isfinite(np.hstack(split)).all() for split in splits.values())


TABLE = "Trial 7\n\nx,metal,y\n1.5,tin,2\n2.5,steel,3.5\nNA,tin,5\n4,steel,7\nTotal,,17.5\n"
CELLS = ["", "\n", ",", ";", "\t", "  ", '"', "#", "1e308", "1,234", "mean", "2024-01-02", "°"]


@many
@given(st.one_of([edited(TABLE.replace(",", gap), CELLS) for gap in (",", ";", "  ")]))
def test_any_table(tmp_path, content):
    (tmp_path / "table.txt").write_bytes(content)
    with answered_or_refused():
        problem = pose(tmp_path / "table.txt", None, TableOptions())
        rows = np.arange(len(problem.table))
        assert np.isfinite(np.hstack(prepare(problem, rows).encoded(rows))).all()
