"""A model file holds no cell of its table, beyond each column's range and labels."""

import json
import re
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import era_lab
from era_lab.fitting.tables.coarsening import coarse, coarse_knots, narrowed
from era_lab.fitting.tables.search.bases import view_of

NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
NEAR = 1e-7  # deviations: no number of a file comes so near to a cell by chance


def table_of(rows, seed):
    generator = np.random.default_rng(seed)
    even, level = generator.uniform(100, 900, rows), np.resize(np.arange(5), rows)
    skewed = 50 * generator.lognormal(0, 1.5, rows)
    y = (
        200
        + 30 * (even > 500)
        + 20 * (level % 2)
        + 5 * np.log(skewed)
        + generator.normal(size=rows)
    )
    levels = np.sort(generator.uniform(10, 20, 5))[level]
    return {"even": even, "skewed": skewed, "levels": levels, "y": y}


def assert_holds_no_cell(text, model, table):
    """Each number in the file is read both as it stands, and in the networks' units."""
    numbers = np.array(NUMBER.findall(text), float)
    for part in (*model.inputs, *model.targets):
        cells = np.setdiff1d(table[part.name], [part.low, part.high])
        scaled = ((np.log(cells) if part.log else cells) - part.centre) / part.scale
        assert abs(numbers[:, None] - cells).min() > NEAR * cells.std()
        assert abs(numbers[:, None] - scaled).min() > NEAR


@pytest.mark.parametrize(("rows", "options"), [(9, {}), (25, {}), (60, {"holdout": 0.3})])
def test_no_cell_is_in_the_file(rows, options, tmp_path):
    table = table_of(rows, seed=rows)
    model = era_lab.fit(table, "y", jobs=1, effort=0.5, **options)
    model.save(tmp_path / "model.json")
    assert_holds_no_cell((tmp_path / "model.json").read_text(), model, table)


@pytest.mark.parametrize("kind", ["ramps", "cuts", "gentle", "normalised", "products"])
@pytest.mark.parametrize("rows", [7, 20, 301])
def test_no_basis_holds_a_cell_or_an_exact_mean(kind, rows):
    columns = np.column_stack(list(table_of(rows, seed=0).values()))
    columns = (columns - columns[1:].mean(axis=0)) / columns.std(axis=0)
    basis = view_of(kind, columns[:, :3], columns[:, 3:], np.ones(3), 60).basis
    for feature, *numbers in basis.curves + basis.ramps:
        telling = np.append(columns[:, feature], columns[:, feature].mean())
        assert abs(telling[:, None] - numbers).min() > NEAR
    assert max(np.bincount([0, *(ramp[0] for ramp in basis.ramps)])) <= 1 + rows // 3


def test_a_slip_is_named_in_the_file_but_not_quoted(tmp_path):
    table = table_of(40, seed=1)
    table["y"][7] = 24681.3
    with warnings.catch_warnings(action="ignore"):
        model = era_lab.fit(table, "y", jobs=1, effort=0.2)
    assert [(slip.row, slip.value) for slip in model.report.suspects] == [(8, 24681.3)]
    model.save(tmp_path / "model.json")
    assert "24681" not in re.sub(r"\d\.\d+", "", (tmp_path / "model.json").read_text())
    [slip] = era_lab.load(tmp_path / "model.json").report.suspects
    assert (slip.row, slip.value) == (8, None)


def test_the_scaling_does_not_give_away_the_middle_of_three_values(tmp_path):
    def scaling(middle):
        table = {"x": [1.0, middle, 9.0], "y": [2.0, 2 * middle, 18.0]}
        era_lab.fit(table, "y", jobs=1).save(tmp_path / "model.json")
        stored = json.loads((tmp_path / "model.json").read_text())
        return stored["inputs"], stored["targets"], stored["summaries"]["typical"]

    assert scaling(3.71) == scaling(3.72)


@given(st.lists(st.floats(-50, 50), min_size=2, max_size=30))
def test_knots_rise_and_span_their_values(values):
    values = np.unique(np.round(values, 9))
    if knots := coarse_knots(values):
        assert (np.diff(knots) > 0).all() and knots[0] <= values[0] and values[-1] <= knots[-1]
        low, high = narrowed(values[0], values[1])
        assert values[0] < low < high < values[1]
    assert abs(coarse(values, 0.6) - values).max() <= 0.1
