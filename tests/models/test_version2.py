"""era-lab 0.2.0 wrote the models in version2/, and the answers beside them."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import era_lab

FOLDER = Path(__file__).with_name("version2")
TABLES, RECORDS = ["regression", "classes", "targets"], ["plant", "forecaster"]


@pytest.fixture(params=["as written", "saved again"])
def opened(request, name, tmp_path):
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 2
    model = era_lab.load(FOLDER / f"{name}.json")
    if request.param == "saved again":
        model.save(tmp_path / "new.json")
        model = era_lab.load(tmp_path / "new.json")
    return model, json.loads((FOLDER / f"{name}.expected.json").read_text())


@pytest.mark.parametrize("name", TABLES)
def test_a_model_of_a_table_predicts_as_it_did(name, opened):
    (model, expected), rows = opened, FOLDER / f"{name}.csv"
    assert model.doubts(rows) == expected["doubts"]
    if model.classes:
        assert model.predict(rows).tolist() == expected["predict"]
        assert_allclose(model.predict_proba(rows), expected["predict_proba"], 1e-10)
    else:
        assert_allclose(model.predict(rows), expected["predict"], 1e-10)
        assert_allclose(model.interval(rows, 0.8), expected["interval"], 1e-10)


@pytest.mark.parametrize("name", TABLES)
def test_a_model_of_a_table_explains_itself_as_it_did(opened):
    model, expected = opened
    assert model.importance() == pytest.approx(expected["importance"])
    pairs = {(first, second): share for first, second, share in expected["interactions"]}
    assert model.interactions() == pytest.approx(pairs)
    curves = model.curves(target=expected["target"])
    for column, prediction in expected["curves"].items():
        assert_allclose(curves[column].prediction[::10], prediction, 1e-10)
    # The summary may be reworded, but keeps every figure.
    figures = {word.strip("(),.") for word in expected["summary"].split() if word[0].isdigit()}
    assert figures <= {
        word.strip("(),.") for word in f"{model.report} {model.report.making}".split()
    }


@pytest.mark.parametrize("name", ["regression"])
def test_a_model_keeps_the_slip_that_its_file_holds(opened):
    [slip] = opened[0].report.suspects
    assert (slip.row, slip.target, slip.value) == (22, "wear", 40456)


@pytest.mark.parametrize("name", RECORDS)
def test_a_dynamic_model_simulates_as_it_did(opened):
    model, expected = opened
    start = np.array(expected["y"])
    if expected["u"] is None:
        simulated = model.simulate(None, start, steps=expected["steps"])
    else:
        simulated = model.simulate(np.array(expected["u"]), start)
    assert_allclose(simulated, expected["simulate"], 1e-9)
    assert model.memory == expected["memory"]


@pytest.mark.parametrize("name", TABLES + RECORDS)
def test_each_model_has_its_page(name, cli, in_an_empty_folder):
    Path("old.json").write_bytes((FOLDER / f"{name}.json").read_bytes())
    assert cli("report old.json -o page.html").status == 0
    figure = "Log loss" if name == "classes" else "RMSE"
    assert figure in Path("page.html").read_text(encoding="utf-8")
