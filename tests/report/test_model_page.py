import base64
import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from known_models import quadratic, uniform

import era_lab
from era_lab.fitting.tables.summarising.pictures import agreement, calibration
from era_lab.report.models.checks import agreement_chart
from era_lab.report.models.page import model_page

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
HOSTILE = "<script>&amp;"
VERSION1 = Path(__file__).parents[1] / "models" / "version1"


def words(page):
    """Return the text of a page, and of its images."""
    assert "<script" not in page and not re.search(r'(src|href)="(?!data:)', page)
    images = (
        ElementTree.fromstring(base64.b64decode(s)) for s in re.findall('base64,(.*?)"', page)
    )
    drawn = " ".join(text for image in images for text in image.itertext())
    return html.unescape(re.sub("<.*?>", "", page)), drawn


def test_a_saved_model_writes_the_page_that_its_fit_wrote(cli):
    a, b, noise = uniform("abn", 150).values()
    y = 3 * a + 2 * a * b + noise / 10
    y[20] = 500
    table = np.column_stack([a, b, y])
    np.savetxt("t.csv", table, delimiter=",", header=f"{HOSTILE},b,y", comments="")
    assert cli("fit t.csv --target y --hidden 4 -o m.json --report fit.html").status == 0
    assert cli("report m.json -o saved.html --figures figures").status == 0
    page = Path("saved.html").read_text()
    assert page == Path("fit.html").read_text() and len(list(Path("figures").iterdir())) == 4

    text, drawn = words(page)
    rmse = era_lab.load("m.json").report.scores[0].held_out["rmse"]
    assert f"typical error in y was {rmse:.3g}" in text
    assert f"depends most on {HOSTILE} (" in text and f"of {HOSTILE} changes with b" in text
    assert re.search(r"Suspect rows.*\n\s*22\s+y\s", text, re.DOTALL)
    assert HOSTILE in drawn and "Residuals" in drawn

    stored = Path("m.json").read_text()
    numbers = np.array(re.findall(r"-?\d+\.\d+", stored), float)
    assert np.isin(table.round(7), numbers.round(7)).sum() <= 6  # three ranges


def test_a_classifier_has_its_confusion_matrix_calibration_and_best_settings():
    columns = uniform("ab", 150)
    classes = np.array(["low", HOSTILE, "top"])[np.digitize(columns["a"], [-0.3, 0.3])]
    model = era_lab.fit(columns, classes, hidden=3)
    text, drawn = words(model_page(model))
    assert "confusion matrix" in text and "Calibration" in text and "probability given" in drawn
    best = model.optimise("max", target=HOSTILE)
    assert abs(best.inputs["a"]) < 0.3 and best.interval[0] <= best.prediction <= best.interval[1]
    with pytest.raises(era_lab.InputError, match="probabilities, not intervals"):
        model.interval(columns)


@pytest.mark.parametrize("name", ["regression", "categories", "classes", "missing"])
def test_a_version_1_model_has_a_page_that_says_what_it_lacks(cli, name):
    assert cli(f"report {VERSION1 / name}.json").status == 0
    text = words(Path("report.html").read_text())[0]
    assert "Fit it again" in text and "depends on" in text


def test_a_damaged_report_is_explained(cli):
    stored = json.loads((VERSION1 / "regression.json").read_text())
    Path("m.json").write_text(json.dumps(stored | {"training": {"rows": "many"}}))
    outcome = cli("report m.json")
    assert outcome.status == 2 and "report" in outcome.err and not Path("report.html").exists()


def test_logarithmic_targets_and_many_inputs_are_drawn():
    columns = uniform("abcdefghij", 200) | {"on": np.resize([0.0, 1.0], 200)}
    model = quadratic(columns, lambda a, on, **_: [9 * a * on, a], log=True)
    text, drawn = words(model_page(model))
    assert "actual / predicted" in drawn and "Curves for the next 3 of the inputs" in text


def test_binned_errors_lie_where_the_rows_did():
    target = quadratic(uniform("a", 30), lambda a: a).amounts[0]
    target.centre, target.scale = 100, 10
    chart = agreement_chart(target, agreement(np.array([0.0, 2.0]), np.array([0.0, 1.0])))
    for panel, corner in zip(chart.panels, [(120, 110), (110, 10)], strict=True):
        x, y = (np.concatenate([mark[k] for mark in panel.marks[1:]]) for k in (0, 1))
        assert (np.nanmax(x), np.nanmax(y)) == pytest.approx(corner, abs=0.5)


def test_calibration_counts_what_came_true():
    second = np.repeat([0.25, 0.95], [8, 4])
    happened = np.array([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0])
    both = [np.column_stack([1 - p, p]) for p in (happened, second)]
    assert calibration(*both, repeats=2) == [(0.25, 0.25, 4), (0.95, 0.75, 2)]
