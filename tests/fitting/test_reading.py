"""Typed data stays typed, and a model reads new rows as it read those that it learnt from."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from posed import examples as pose

import era_lab
from era_lab import DataWarning, InputError
from era_lab.fitting.options import TableOptions
from era_lab.fitting.tables.preparation import prepare
from era_lab.plugin import encode_table

QUICK = dict(hidden=3, networks=1, max_epochs=30, jobs=1)
X, Z = np.random.default_rng(0).uniform(1, 9, (2, 60)).round(2)


def inputs_of(data, y=None, **options):
    problem = pose(data, y, TableOptions(**options))
    return {part.name: part for part in prepare(problem, np.arange(len(problem.table))).inputs}


def saved(tmp_path, columns, name="a.csv"):
    pd.DataFrame(columns).to_csv(tmp_path / name, index=False)
    return tmp_path / name


def test_truth_values_are_0_and_1(tmp_path):
    model = era_lab.fit({"on": X > 5, "z": Z}, 10.0 * (X > 5) + Z, **QUICK)
    expected = model.predict({"on": [False, True], "z": [3, 3]})
    np.testing.assert_allclose(expected, [3, 13], atol=0.1)
    for on in ([0, 1], ["FALSE", "TRUE"]):
        assert (model.predict(saved(tmp_path, {"on": on, "z": [3, 3]})) == expected).all()


def test_a_label_wins_over_a_position():
    frame = pd.DataFrame(np.column_stack([X, Z, X - 2 * Z]))
    model = era_lab.fit(frame, target=2, **QUICK)
    np.testing.assert_allclose(model.predict(frame[[1, 0]]), frame[2], atol=0.1)
    named = era_lab.fit({"x": X, "z": Z}, frame[2], **QUICK)
    np.testing.assert_allclose(named.predict(frame[[0, 1]]), frame[2], atol=0.1)


@pytest.mark.parametrize(
    "labels", [["1.1", "1.10"], ["007", "7", "8"], ["EU", "NA"], [2**53, 2**53 + 1], [2**60, 5]]
)
def test_classes_come_back_as_they_were_typed(labels, tmp_path):
    y = np.resize(labels, 60).tolist()
    assert sorted(pose(X, y, TableOptions()).classes.classes) == sorted(labels)
    problem = pose(saved(tmp_path, {"x": X, "y": y}), None, TableOptions(kind="classification"))
    assert (sorted(problem.classes.classes), len(problem.table)) == (sorted(labels), 60)


def test_declared_categories_and_accents():
    forms = [unicodedata.normalize(form, "Lusitaé") for form in ("NFC", "NFD")]
    frame = pd.DataFrame({"gear": pd.Categorical([3, 4, None] * 20), "metal": [*forms, "tin"] * 20})
    frame["code"] = pd.array([2**53, 2**53 + 1, None] * 20, "Int64")
    parts = inputs_of(frame, X)
    assert parts["gear"].categories == ["", "3", "4"]
    assert parts["metal"].categories == [forms[0], "tin"]
    assert parts["code"].categories == ["", str(2**53), str(2**53 + 1)]
    assert pose(X, pd.Categorical([1, 2, 3] * 20), TableOptions()).classes.classes == [1, 2, 3]


def test_numbers_that_a_frame_holds_as_text_are_numbers():
    assert inputs_of({"x": X.astype(str)}, Z)["x"].kind == "number"


def test_a_measurement_with_a_counter_s_name_is_kept():
    gas = np.random.default_rng(0).choice(900, 60, replace=False)
    assert list(inputs_of({"NO": gas, "No.": np.arange(60)}, Z)) == ["NO"]


def test_the_decimal_mark_is_remembered(tmp_path):
    rows = (
        f"{x * 1000:_.0f};{z};{x}".replace(".", ",").replace("_", ".")
        for x, z in zip(X, Z, strict=False)
    )
    (tmp_path / "a.csv").write_text("a;b;y\n" + "\n".join(rows))
    era_lab.fit(tmp_path / "a.csv", **QUICK).save(tmp_path / "model.json")
    model = era_lab.load(tmp_path / "model.json")
    for text in ("a;b\n2.500;2\n", "a,b\n2500.000,2\n", "2.500\t2\n"):
        (tmp_path / "new.csv").write_text(text)
        assert model.predict(tmp_path / "new.csv") == model.predict([[2500, 2]])
    assert model.predict({"a": ["2.500"], "b": ["2"]}) == model.predict([[2500, 2]])


def test_one_column_with_decimal_commas_and_a_gap(tmp_path):
    model = era_lab.fit({"x": X}, X, **QUICK)
    (tmp_path / "new.csv").write_text("x\n1,5\n\n2,25\n")
    assert (model.predict(tmp_path / "new.csv") == model.predict([1.5, np.nan, 2.25])).all()


@pytest.mark.parametrize("code", [-9999, -999, -200, -7999, -999.9, 9999, 1e30])
def test_a_code_for_a_missing_value_is_found_and_remembered(code):
    x, y = X.copy(), X + Z
    x[[3, 30]], y[[5, 50]] = code, code
    with pytest.warns(DataWarning) as caught:
        model = era_lab.fit({"x": x, "z": Z}, y, **QUICK)
    assert "in 'x' as a missing value, in 2 rows (4, 31)" in str(caught[0].message)
    assert (model.report.rows, caught[0].filename) == (58, __file__)
    assert model.predict([[code, 2]]) == model.predict([[np.nan, 2]])
    assert code in vars(inputs_of({"x": x}, Z, missing="none")["x"]).values()


@pytest.mark.parametrize(
    "x",
    [
        np.resize([1, 10, 100, 1000], 60),
        np.resize([-100, 0, 100], 60),
        np.resize(np.outer([1, 10, 100, 1000], [1, 2, 5]), 60),
        np.where(X < 3, 0, 1000 + X),
        np.minimum(15 * X, 100),
        np.append(X[1:], 5000),
    ],
)
def test_levels_zeros_ceilings_and_one_extreme_are_no_codes(x):
    assert inputs_of({"x": x}, Z)["x"].missing == []


def test_named_codes_may_be_words():
    part = inputs_of({"x": [*X[2:], "broken", 0]}, Z, missing=["broken", 0])["x"]
    assert (part.flags_missing, part.low) == (True, X[2:].min())


@pytest.mark.parametrize("limit", ["<LOD", "< 7", "n.d."])
def test_detection_limits(limit, tmp_path):
    path = saved(tmp_path, {"Ba": np.where(X < 7, limit, X.astype(str)), "y": Z})
    part = inputs_of(path)["Ba"]
    assert (part.flags, part.low) == (["below"], X[X >= 7].min())
    with pytest.raises(InputError, match=f"column 'Ba' .* holds '{limit}', a limit"):
        pose(path, None, TableOptions(target="Ba"))


def test_bands_are_categories():
    assert inputs_of({"age": ["<30", ">30"] * 30}, Z)["age"].kind == "category"


def test_python_warns_of_lost_rows_and_columns(tmp_path):
    path = saved(tmp_path, {"id": range(60), "x": X, "y": Z})
    path.write_text("Trial 7\n" + path.read_text())
    with pytest.warns(DataWarning) as caught:
        model = era_lab.fit(path, **QUICK)
    assert [str(warning.message)[:13] for warning in caught] == ["Passed over w", "Left out 'id'"]
    with pytest.warns(DataWarning, match="not data: row 1"):
        assert len(model.predict(path)) == 60


def test_someone_called_max_is_no_statistic():
    names = [f"P{i}" for i in range(59)]
    assert len(pose({"who": [*names, "Max"], "x": X, "y": Z}, None, TableOptions()).table) == 60
    ended = {"who": [*names, "Max"], "x": [*X[1:], X[1:].max()], "y": [*Z[1:], Z[1:].max()]}
    assert len(pose(ended, None, TableOptions()).table) == 59


def test_the_table_task_takes_skip_and_missing(tmp_path):
    path = saved(tmp_path, {"x": X, "y": np.where(X > 8, -1, Z)})
    path.write_text(f"a,b\n1,2\n3,4\n5,6\n\n{path.read_text()}")
    task = {"name": "table", "file": str(path), "skip": 5, "missing": -1, "hidden": 2}
    with pytest.warns(DataWarning, match=f"Left out {(X > 8).sum()} rows"):
        era_lab.run(task, "lm", max_epochs=1, jobs=1)


def test_a_plugin_gets_a_table_as_arrays():
    rows = encode_table({"x": X, "y": Z}, validation=0.25)
    assert [len(part[0]) for part in rows[:3]] == [36, 12, 12]
    np.testing.assert_allclose(np.hstack(rows.training).std(axis=0), 1)


@pytest.mark.parametrize("name", ["rownames", "row.names", "rowname"])
def test_r_s_row_names_are_no_input(name, tmp_path):
    path = saved(tmp_path, {name: range(1, 61), "x": X, "y": Z})
    assert era_lab.fit(path, recipes=["linear"]).report.inputs == ["x"]


def test_formulas_that_were_never_calculated_are_called_empty(tmp_path):
    frame, path = pd.DataFrame({"x": X, "twice": "=2*A2", "y": Z}), tmp_path / "a.xlsx"
    frame.to_excel(path, index=False, engine="openpyxl")
    with pytest.warns(DataWarning, match="'twice': it is empty"):
        era_lab.fit(path, **QUICK)
    with pytest.raises(InputError, match=r"'twice' .* has no values.*formulas"):
        era_lab.fit(path, target="twice")
