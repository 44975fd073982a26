"""Which spellings are one category."""

import numpy as np
import pytest
from posed import examples as pose

from era_lab.data.sources import as_table
from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.preparation import prepare
from era_lab.models.encoding import Category


@pytest.mark.parametrize("labels", [["AABB", "AaBb", "aabb"], ["MPa", "mPa"], ["NO", "No"]])
def test_labels_that_differ_in_case_stay_apart(labels):
    problem = pose({"unit": labels * 6, "y": labels * 6}, None, TableOptions())
    assert problem.classes.classes == labels
    assert problem.strata.tolist() == list(range(len(labels))) * 6
    prepared = prepare(problem, np.arange(len(problem.table)))
    assert prepared.inputs[0].categories == labels
    assert "kept apart" in problem.notices[-1] and "kept apart" in prepared.notices[-1]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["a b", "a b", "a\N{NO-BREAK SPACE} b", "c"], ["a b", "c"]),
        (["TRUE", "True", "false"], [False, True]),
    ],
)
def test_blanks_and_the_case_of_truth_values_do_not_count(labels, classes, tmp_path):
    rows = (f"{x},{label}\n" for x, label in enumerate(labels * 6))
    (tmp_path / "a.csv").write_text("x,y\n" + "".join(rows), encoding="utf-8")
    problem = pose(tmp_path / "a.csv", None, TableOptions())
    assert problem.classes.classes == classes
    assert "count as one" in problem.notices[-1]


def test_a_new_spelling_means_the_only_category_like_it_and_is_noted():
    part = Category(name="x", categories=["MPa", "Steel", "mPa"], shares=[0.2, 0.3, 0.5])
    [column] = as_table({"x": ["mPa", "MPa", "STEEL", "MPA"]}).columns
    assert part.read(column).tolist() == [2, 0, 1, -1]
    assert dict(part.doubts(column)) == {
        2: "x = 'STEEL' was taken as 'Steel'",
        3: "x = 'MPA' is an unseen category",
    }
