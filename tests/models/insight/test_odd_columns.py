"""Classes with causes of their own, columns of marks, and rows that no model can answer."""

import csv
from pathlib import Path

import numpy as np
import pytest
from known_models import quadratic, uniform

import era_lab
from era_lab.models.encoding import Classes, Number
from era_lab.models.members import Member
from era_lab.models.profile import Profile


def test_each_class_has_its_own_importance():
    columns = uniform("ab", 200)
    grade = np.where(columns["a"] > 0.3, "A", np.where(columns["b"] > 0, "B", "C"))
    model = era_lab.fit(columns | {"grade": grade}, "grade", effort=0.2, jobs=1)
    assert model.importance("A")["a"] > 0.9 and model.importance("B")["b"] > 0.4
    assert model.interactions("A")["a", "b"] < model.interactions("B")["a", "b"] / 2
    assert Profile(model).shares == model.importance("A") != model.importance()
    model.summaries.class_effects = []  # as in a file of 0.2.0
    assert model.importance("A")["a"] > 0.9 and model.importance("B")["b"] > 0.4


@pytest.mark.parametrize(("mark", "label"), [("yes", "yes"), (1, "1")])
def test_a_blank_is_the_other_choice_beside_a_mark(mark, label, cli, in_an_empty_folder):
    x, is_marked = uniform("x", 60)["x"], np.arange(60) % 3 == 0
    marks = [mark if marked else None for marked in is_marked]
    model = era_lab.fit({"x": x, "coat": marks, "y": x + 5 * is_marked}, "y", effort=0.2, jobs=1)
    curve = model.curves(at={"x": 0})["coat"]
    assert list(curve.values) == ["", label]
    assert curve.prediction == pytest.approx([0, 5], abs=0.05) and curve.is_familiar.all()
    assert model.predict({"x": [0, 0], "coat": [None, mark]}) == pytest.approx(curve.prediction)
    assert model.optimise("max").inputs["coat"] == label
    assert model.optimise("max", fixed={"coat": None}).inputs["coat"] == ""

    profile = Profile(model)
    assert profile.part.name == "coat" and profile.read().value < 2
    profile.move(1)
    assert profile.read().value > 3
    model.save("model.json")
    assert "(blank)" in cli("optimise model.json --min").out
    assert cli("report model.json -o page.html").status == 0


def test_one_wild_row_leaves_the_others_their_answers(cli, in_an_empty_folder):
    model = quadratic(uniform("a"), lambda a: -a, log=True)
    rows = {"a": [0.5, -9999, -0.5]}
    with pytest.warns(era_lab.DataWarning, match="No answer for row 2 of X"):
        assessed = model.assess(rows)
    assert assessed.predictions() == pytest.approx(np.exp([-0.5, np.nan, 0.5]), nan_ok=True)
    for answer in (*assessed.interval(0.9), assessed.gradient(None)[:, 0]):
        assert np.isnan(answer).tolist() == [False, True, False]

    model.save("model.json")
    Path("new.csv").write_text("a\n0.5\n-9999\n-0.5\n")
    ran = cli("predict model.json new.csv --interval 0.9")
    first, wild, _ = csv.DictReader(ran.out.splitlines())
    assert ran.status == 0 and float(first["predicted_y"]) == pytest.approx(np.exp(-0.5))
    assert wild["low_y"] == wild["predicted_y"] == "" and "overflows" in wild["note"]
    assert cli("predict model.json new.csv -o new.xlsx").status == 0


def test_a_row_that_overflows_has_no_class():
    model = era_lab.FittedModel(
        columns=["a"],
        inputs=[Number(name="a", centre=0, scale=0.1, low=-1, high=1)],
        targets=[Classes(name="y", classes=["p", "q", "r"])],
        members=[Member(layers=[1, 3], activation="tanh", output="softmax", weights=[1, 0, 0] * 2)],
    )
    with pytest.warns(era_lab.DataWarning, match="row 2 of X"):
        assert model.predict([[1.0], [1e308]]).tolist() == ["p", None]
