"""The thesis's tables, rerun, and the comparison that shows them."""

import io
import re
from collections import Counter

import pytest
from rich.console import Console

from era_lab.analysis.agreement import agreement, median_agrees, success_agrees
from era_lab.analysis.result import Result
from era_lab.cli import tables
from era_lab.execution.runner import Runner
from era_lab.scenarios.bundled import find_scenarios
from era_lab.scenarios.scenario import build_scenario, load_scenario


def run_all(scenarios):
    with Runner() as runner:
        jobs = [runner.submit_scenario(scenario) for scenario in scenarios]
        runner.wait()
    return [[Result.of_job(job) for job in group] for group in jobs]


@pytest.fixture
def show(monkeypatch):
    def printed(scenario, results, width):
        out = Console(file=io.StringIO(), width=width, markup=False)
        monkeypatch.setattr(tables, "console", lambda: out)
        tables.print_results(scenario, results)
        return out.file.getvalue()

    return printed


def test_the_thesis_reproduces_and_its_tables_fit_a_narrow_terminal(show):
    scenarios = [load_scenario(path) for path in find_scenarios("shepherd1995")]
    groups = run_all(scenarios)
    rows = [result for group in groups for result in group]
    assert [group[0].experiment.published.table for group in groups] == list(range(1, 43))
    assert all(result.passed and result.runs == 200 for result in rows)

    success, median = agreement(rows).values()
    assert (success.compared, median.compared) == (519, 438)
    assert success.within >= 0.98 * success.compared
    # Brent's search is known to cost too little in 13 rows of these tables. The last bits of a sum
    # differ between processors, and a median of 200 runs may follow them.
    outside = Counter(r.experiment.published.table for r in rows if median_agrees(r) is False)
    assert outside[13] + outside[24] + outside[25] <= 15
    assert outside.total() - outside[13] - outside[24] - outside[25] <= 0.01 * median.compared
    assert all(band[0] > 0.4 for r in rows if (band := r.experiment.published.median_band))
    assert all(result.success > 0.95 for result in groups[37 - 1])

    for scenario, group in zip(scenarios, groups, strict=True):
        text = show(scenario, group, 80)
        for result in group:
            assert f"{result.success * 100:.1f}" in text
            assert f"({result.experiment.published.success * 100:.1f})" in text
        assert "…" not in text


def compared(*papers, runs=200):
    experiments = [
        {"task": "xor", "published": {"source": "A paper"} | paper, "title": f"row {number}"}
        for number, paper in enumerate(papers)
    ]
    scenario = build_scenario({"experiment": experiments, "runs": runs})
    return scenario, run_all([scenario])[0]


def test_the_band_of_a_success_rate_is_a_point_and_three_standard_errors():
    _, results = compared(
        *({"success": share, "runs": 200} for share in (0.72, 0.8, 0.92, 0.96)),
        {"success": 0.72, "runs": 10},
        {"success": 0.72},
        runs=20_000,
    )
    assert results[0].success == pytest.approx(0.85, abs=0.01)
    assert [success_agrees(r) for r in results] == [False, True, True, False, True, None]


def test_a_figure_outside_its_band_is_marked_but_fails_nothing(show):
    scenario, results = compared(
        {"success": 0.1, "runs": 200, "median_efes": 9, "median_band": [0.5, 2]},
        {"success": 0.85, "runs": 200, "median_efes": 90, "median_band": [0.5, 2], "note": "[b]"},
    )
    assert [median_agrees(result) for result in results] == [True, False]
    assert all(result.passed for result in results)
    text = show(scenario, results, 120)
    assert re.search(r"row 0 +\*\d+\.\d \(10\.0\)", text)
    assert re.search(r"row 1 .* \*\d+\.\d \(90\.0\)", text)
    assert "row 1: [b]" in text
    assert "1 of 2 success rates and 1 of 2 median EFEs are within their bands." in text


def test_published_figures_go_below_the_measured_ones_where_room_is_short(show):
    figures = ("mean_efes", "sd_efes", "median_efes", "resets", "efes_per_epoch")
    scenario, results = compared(dict.fromkeys(figures, 12.5) | {"success": 0.5})
    wide, narrow = (show(scenario, results, width) for width in (140, 80))
    assert re.search(r"row 0.*\(50\.0\).*\(12\.50\)", wide)
    assert re.search(r"row 0[^(]*\n +\(50\.0\).*\(12\.50\)", narrow)


def test_a_narrow_terminal_joins_the_names_and_breaks_no_word(show):
    scenario = load_scenario(*find_scenarios("era-xor"))
    assert "lm fletcher-trust era:steps=5" in show(scenario, run_all([scenario])[0], 80)


def test_runs_that_end_at_no_known_minimum_are_shown(show):
    scenario = build_scenario({"experiment": [{"task": "xor", "max_epochs": 5}], "runs": 5})
    text = show(scenario, run_all([scenario])[0], 80)
    assert "other" in text
    assert re.search(r"40\.0 +0\.0 +0\.0 +60\.0 ", text)
