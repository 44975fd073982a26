"""era-lab 0.1.0 wrote the models in version1/, and the predictions beside them."""

import json
from pathlib import Path

import numpy as np
import pytest

import era_lab

FOLDER = Path(__file__).with_name("version1")


@pytest.mark.parametrize("name", ["regression", "classes", "categories", "missing"])
def test_an_old_model_predicts_as_it_did_before_and_after_saving(name, tmp_path):
    expected = json.loads((FOLDER / f"{name}.expected.json").read_text())
    assert json.loads((FOLDER / f"{name}.json").read_text())["version"] == 1
    (model := era_lab.load(FOLDER / f"{name}.json")).save(tmp_path / "new.json")
    assert era_lab.load(tmp_path / "new.json") == model
    for data, key in ((expected["rows"], "of_rows"), (FOLDER / f"{name}.csv", "of_file")):
        answers = expected[key]
        if model.classes:
            assert model.predict(data).tolist() == answers["predict"]
            np.testing.assert_allclose(model.predict_proba(data), answers["predict_proba"], 1e-12)
        else:
            np.testing.assert_allclose(model.predict(data), answers["predict"], 1e-12)
