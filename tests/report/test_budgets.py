"""Studies with a fixed budget, in which errors decide."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import era_lab
from era_lab.analysis.names import short_names
from era_lab.analysis.statistics import median_interval
from era_lab.cli.main import execute
from era_lab.report.page import ReportPage
from era_lab.scenarios.experiment import compose

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SLOW_LM = """
import time
import numpy as np
from era_lab.plugin import optimiser

@optimiser("slow-lm", needs=["gauss-newton"], steps=["trust-region"], default_step="fletcher-trust")
def slow_lm(run, w, options):
    while run.next_epoch():
        end = time.thread_time() + 0.001
        while time.thread_time() < end:
            pass
        run.trust_step(w, run.gauss_newton(w))
"""
SCENARIO = """
runs = 12
max_efes = 30
[[experiment]]
task = "friedman:hidden=3,patterns=40"
optimiser = ["slow-lm", "adam:rate=[0.1,0.001]"]
[[experiment]]
task = "friedman:hidden=3,patterns=40,noise=0.05"
optimiser = ["adam:rate=[0.001,0.1]", "slow-lm"]
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("budgets")
    (folder / "s.toml").write_text(SCENARIO)
    (plugin := folder / "slow_lm.py").write_text(SLOW_LM)
    options = [f"--store={folder}/s.db", f"--plugin={plugin}", "--jobs=1"]
    assert execute(["run", str(folder / "s.toml"), *options]) == 0
    return folder / "s.db"


def words_of(page):
    return " ".join(re.sub("<[^>]*>", "", page).split())


def test_the_table_leads_with_medians_and_their_intervals(store, cli):
    out, result = cli(f"results {store}").out, era_lab.open_store(store).results()[0]
    cells = [
        "{:.3g} +\\[{:.3g}, {:.3g}]".format(np.median(values), *np.sort(values)[[2, -3]])
        for values in (result.errors, result.test_errors)
    ]
    assert re.search(rf"slow-lm +fletcher-trust +{cells[0]} +{cells[1]} .*†", out)
    assert "ERT" not in out and "inf" not in out and "plain Python" in out


def test_the_report_and_compare_give_the_same_verdicts(store, cli):
    compared = cli(f"compare {store} --json").json
    page = words_of(ReportPage().render(era_lab.open_store(store)))
    for task in compared["tasks"]:
        win = task["wins"][0]
        assert (win["figure"], win["winner"], win["is_clear"]) == ("median error", "slow-lm", True)
        assert f"slow-lm, at {win['value']} Clear: {win['surety']}" in page
    slow, quick, _ = era_lab.open_store(store).results()[:3]
    p = 3 * stats.wilcoxon(slow.errors, quick.errors).pvalue
    [error] = [f for f in compared["comparisons"][0]["figures"] if f["figure"] == "error"]
    assert (error["p"], error["verdict"]) == (pytest.approx(p), "worse")
    assert f"p {p:.2g};" in compared["tasks"][0]["wins"][0]["surety"]


def test_compare_refuses_a_flag_that_it_would_ignore(store, cli):
    for arguments in (f"{store} --time", f"{store} {store} --by seconds"):
        status, _, said = cli(f"compare {arguments}")
        assert status == 2 and "--by seconds ranks one store" in said


def test_rankings_go_by_efes_or_by_time_and_say_when_those_disagree(store, cli):
    by_efes, by_time = (cli(f"compare {store} {flag}").out for flag in ("", "--by seconds"))
    assert "EFEs and time disagree: slow-lm leads by EFEs, and adam:rate=0.1 by time" in by_efes
    assert re.findall(r"(?m)^ +1 +(\S+)", by_efes) == ["slow-lm"] * 3
    assert re.findall(r"(?m)^ +1 +(\S+)", by_time) == ["adam:rate=0.1"] * 3
    assert re.findall(r"(?m)^friedman.*no goal, max_efes 30$", by_efes) != []


def test_figures_bear_their_tasks_name_and_a_method_keeps_its_ink(store):
    charts = {}
    ReportPage(charts.__setitem__).render(era_lab.open_store(store))
    tasks = "friedman-hidden-3-patterns-40", "friedman-hidden-3-patterns-40-noise-0-05"
    assert set(charts) == {f"{t}-{name}" for t in tasks for name in ("convergence", "test-error")}
    first, *others = (chart.legend for chart in charts.values())
    assert set(first) == {"slow-lm", "adam:rate=0.1", "adam:rate=0.001"}
    assert all(legend == first for legend in others)
    assert len({ink.style for ink in first.values()}) == 3


def test_the_convergence_figure_follows_errors_above_one():
    era_lab.run("rosenbrock:size=20", "adam", runs=5, max_efes=2000, store="s.db")
    charts = {}
    ReportPage(charts.__setitem__).render(era_lab.open_store("s.db"))
    line = charts["rosenbrock-size-20-convergence"].panels[0].marks[-1]
    short = era_lab.run("rosenbrock:size=20", "adam", runs=5, max_efes=200)
    assert line.y[list(line.x).index(200)] == np.median(short.errors) > 1


def test_latex_has_tasks_by_methods_with_the_best_marked(store, cli):
    heading, *rows = re.findall(r"(?m)^    (.*) \\\\$", cli(f"results {store} --format latex").out)[
        :3
    ]
    assert heading.startswith("task & slow-lm & ")
    for row in rows:
        task, *cells = row.split(" & ")
        assert "friedman" in task and [r"\textbf" in cell for cell in cells] == [True, False, False]


def test_an_expectation_can_gate_on_the_median_test_error(cli):
    entry = '[[experiment]]\ntask = "friedman:hidden=3,patterns=40"\nruns = 12\nmax_efes = 30\n'
    for limit, status in ((100, 0), (1e-9, 1)):
        Path("s.toml").write_text(f"{entry}expect.median_test_error.max = {limit}")
        assert cli("run s.toml").status == status


def test_a_race_by_test_error_says_when_its_winner_is_on_the_edge(cli):
    race = "run --task friedman:hidden=3,patterns=40 --runs 2 --max-efes 30"
    race += " --best median_test_error"
    said = cli(f"{race} --optimiser adam:rate=[1e-5,1e-4,0.05]").out
    assert "by median test error" in said and "rate=0.05 is the highest tried" in said
    assert "edge" not in cli(f"{race} --optimiser adam:rate=[1e-5,0.05,1000]").out
    assert "no test patterns" in cli("run --task xor --best test_error").err


def test_an_older_store_says_that_it_has_no_curves_and_takes_new_runs(cli):
    shutil.copy(Path(__file__).parents[1] / "store/release_0_2/store.db", "old.db")
    before = era_lab.open_store("old.db").results()
    with pytest.raises(era_lab.InputError, match="has no curves"):
        before[0].curves()
    assert cli("report old.db").status == 0
    assert all(
        "no curves" in t for t in (cli("results old.db").out, Path("report.html").read_text())
    )
    era_lab.run("xor", runs=3, store="old.db")
    *after, new = era_lab.open_store("old.db").results()
    np.testing.assert_equal([r.outcomes for r in after], [r.outcomes for r in before])
    assert len(new.curves()[1]) == 3


@pytest.mark.parametrize(
    ("methods", "names"),
    [
        ([("lm",)], ["lm"]),
        ([("lm",), ("lm", None, "era:steps=5")], ["lm", "lm era"]),
        ([("bfgs", "brent"), ("bfgs", "wolfe"), ("lm",)], ["bfgs brent", "bfgs wolfe", "lm"]),
        ([("bp:rate=3,momentum=0.5",), ("bp:rate=4,momentum=0.5",)], ["rate=3", "rate=4"]),
        ([("lm",), ("lm",)], ["lm", "lm (2)"]),
    ],
)
def test_short_names_keep_only_what_differs(methods, names):
    assert short_names([compose("xor", *method) for method in methods]) == names


@pytest.mark.parametrize("runs", [1, 5, 6, 17, 200, 5001])
@pytest.mark.parametrize("confidence", [0.95, 0.999])
def test_the_interval_of_a_median_is_that_of_the_binomial(runs, confidence):
    below = max(stats.binom.ppf((1 - confidence) / 2, runs, 0.5) - 1, 0)
    assert median_interval(np.arange(runs)[::-1], confidence) == (below, runs - 1 - below)


def test_lists_put_the_usual_methods_first(cli):
    listed = cli("list optimisers --json").json["optimisers"]
    assert [entry["name"] for entry in listed[:3]] == ["lm", "bfgs", "lbfgs"]
    assert "quasi-Newton" in cli("list optimisers").out


def test_the_interface_takes_a_plugin_file(cli, walk):
    assert cli("--plugin walk.py").status == cli("show walk").status == 0
    assert cli("--plugin absent.py").status == 2
