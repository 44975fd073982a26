"""A store written by era-lab 0.2.0 opens whole.

That release ran `release_0_2/methods.toml` into `store.db`, and exported `summary.json` and
`runs.csv` from it.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from store.test_earlier_release import FIGURES, assert_holds, read_runs

import era_lab

FOLDER = Path(__file__).with_name("release_0_2")


@pytest.fixture(autouse=True)
def store(in_an_empty_folder):
    shutil.copy(FOLDER / "store.db", "old.db")


def test_its_summary_has_the_same_figures_and_expectations(cli):
    found = cli("results old.db --json").json["experiments"]
    earlier = json.loads((FOLDER / "summary.json").read_text())["experiments"]
    assert len(found) == 4
    for now, then in zip(found, earlier, strict=True):
        kept = {*FIGURES, "task", "optimiser", "step", "strategy", "goal", "seed", "published"}
        assert_holds(now, {key: then[key] for key in kept & then.keys()})
        assert len(now["expectations"]) == len(then["expectations"])


def test_its_runs_and_weights_are_exactly_as_they_were(cli):
    earlier = read_runs(FOLDER / "runs.csv")
    assert cli("results old.db --weights -o runs.csv").status == 0
    pd.testing.assert_frame_equal(read_runs("runs.csv")[list(earlier)], earlier)


def test_it_is_reported_and_compared_without_being_changed(cli):
    assert cli("report old.db").status == 0
    assert "XOR and a shifted function" in Path("report.html").read_text(encoding="utf-8")
    pairs = cli("compare old.db old.db --json").json["comparisons"]
    assert [pair["identical"] for pair in pairs] == [True] * 4
    assert Path("old.db").read_bytes() == (FOLDER / "store.db").read_bytes()


def test_it_takes_new_runs_and_keeps_the_old_ones():
    before = era_lab.open_store("old.db").results()
    era_lab.run("xor", "cg", runs=3, store="old.db")
    *kept, added = era_lab.open_store("old.db").results()
    assert added.runs == 3
    for now, then in zip(kept, before, strict=True):
        assert np.array_equal(now.efes, then.efes) and np.array_equal(now.weights, then.weights)
