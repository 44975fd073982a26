"""CI files, exports, comparisons and the report."""

import base64
import csv
import io
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import era_lab
from era_lab.analysis.numbers import duration
from era_lab.cli.main import execute

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
HOSTILE = r"=1+1 <script>alert(1)</script> | $\frac$ & 50% [a](b) _x"
SCENARIO = f"""
title = '{HOSTILE}'
runs = 60
[[experiment]]
name = "plain"
task = ["xor", "xor:output=linear"]
optimiser = "bfgs"
step = "brent"
[[experiment]]
title = '{HOSTILE}'
task = ["xor", "xor:output=linear"]
optimiser = "bfgs"
step = "brent"
strategy = "era:steps=20"
expect = {{ success = {{ above = "plain" }}, median_efes = {{ below = "plain" }} }}
published = {{ source = '{HOSTILE}', success = 0.123 }}
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "s.toml").write_text(SCENARIO)
    outputs = [f"--store={folder}/s.db", f"--junit={folder}/j.xml", f"--markdown={folder}/s.md"]
    assert execute(["run", str(folder / "s.toml"), *outputs]) == 1
    return folder


def test_a_grid_is_compared_with_its_counterparts(study):
    results = era_lab.open_store(study / "s.db").results()
    for plain, era in zip(results[:2], results[2:], strict=True):
        assert era.rivals["plain"].experiment.labels == plain.experiment.labels
        assert [verdict.passed for verdict in era.verdicts] == [True, False]


def test_junit(study):
    root = ElementTree.parse(study / "j.xml").getroot()
    assert (root.get("tests"), root.get("failures"), root.get("errors")) == ("4", "2", "0")
    assert root[0].get("name") == HOSTILE
    assert len({case.get("name") for case in root[0]}) == 4
    assert "median_efes below plain" in root.find(".//failure").get("message")


def test_markdown_keeps_text_as_text(study):
    from markdown_it import MarkdownIt

    html = MarkdownIt().enable("table").render((study / "s.md").read_text())
    assert "FAILED" in html and "(12.3)" in html
    assert html.count("<tr>") == 5
    assert not {"script", "a", "em"} & set(re.findall(r"<(\w+)", html))
    assert html.count("&lt;script&gt;alert(1)&lt;/script&gt; | $\\frac$") >= 3


def test_latex_keeps_text_as_text(study, cli):
    out = cli(f"results {study}/s.db --format latex").out
    for table in out.split(r"\toprule")[1:]:
        rows = [line for line in table.splitlines() if line.endswith(r"\\")]
        assert len(rows) == 5 and len({len(re.findall(r"(?<!\\)&", row)) for row in rows}) == 1
    assert r"\toprule" in out
    assert r"\frac" not in out and not re.search(r"(?<!\\)[$%_]", out)


def test_exports_agree_with_the_results(study, cli):
    store = era_lab.open_store(study / "s.db")
    results = store.results()
    errors = np.concatenate([result.errors for result in results]).tolist()
    assert cli(f"results {study}/s.db --weights -o runs.csv").status == 0
    rows = list(csv.DictReader(io.StringIO(Path("runs.csv").read_text())))
    assert [float(row["error"]) for row in rows] == errors
    assert float(rows[-1]["w8"]) == results[-1].weights[-1, 8]
    assert rows[-1]["title"] == f"'{HOSTILE}"
    assert [row["error"] for row in cli(f"results {study}/s.db --runs --json").json] == errors
    rates = store.runs_frame().groupby("experiment")["success"].mean()
    assert list(rates) == list(store.summary_frame()["success"]) == [r.success for r in results]
    summaries = csv.DictReader(io.StringIO(cli(f"results {study}/s.db --format csv").out))
    assert [float(row["ert"]) for row in summaries] == [result.ert for result in results]


def test_the_report_is_whole_and_self_contained(study, cli):
    assert cli(f"report {study}/s.db -o out/r.html").status == 0
    html, tags = Path("out/r.html").read_text(), []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.append((tag, dict(attributes)))

    Reader().feed(html)
    assert "script" not in dict(tags)
    links = [a[key] for _, a in tags for key in ("src", "href") if key in a]
    assert all(link.startswith(("data:", "#")) for link in links)
    images = {a["alt"]: a["src"].partition(",")[2] for tag, a in tags if tag == "img" and a["alt"]}
    assert set(images) == {
        "Published against measured",
        "Performance profiles",
        "Convergence",
        "Minima by method",
        "Success against stages",
        "Success against cost",
        "Cost against accuracy",
        "Cost histograms",
        "Sample training curves",
    }
    drawn = ElementTree.fromstring(base64.b64decode(images["Minima by method"]))
    assert HOSTILE in " ".join("".join(drawn.itertext()).split())
    assert "(12.3)" in html and "Expectations met: 2 of 4" in html


def test_the_report_opens_with_each_tasks_winner_and_a_ranking(study, cli):
    assert cli(f"report {study}/s.db").status == 0
    words = " ".join(re.sub("<[^>]*>", "", Path("report.html").read_text()).split())
    summary = words[words.index("Which method wins") : words.index("Ranking across tasks")]
    for plain in era_lab.open_store(study / "s.db").results()[:2]:
        assert f"Least ERT: bfgs, at {plain.ert:.1f} Clear" in summary
    assert "Least CPU time" in summary and "then by ERT: led by bfgs brent" in words
    first, second = cli(f"compare {study}/s.db --json").json["ranking"]["ert"]
    assert (first["method"], first["wins"], first["ratio"]) == ("bfgs brent", 2, 1)
    assert 1 < second["interval"][0] < second["ratio"] < second["interval"][1]
    assert re.search(r"1 +bfgs brent +2 of 2 +2 +1\.00 \[", cli(f"compare {study}/s.db").out)


def test_cpu_time_is_in_every_export(study, cli):
    result = era_lab.open_store(study / "s.db").results()[0]
    cost = result.seconds.sum() / result.succeeded.sum()
    assert "seconds" not in cli(f"results {study}/s.db --json").json["experiments"][0]
    summary = cli(f"results {study}/s.db --json --time").json["experiments"][0]
    row = next(csv.DictReader(io.StringIO(cli(f"results {study}/s.db --format csv").out)))
    assert summary["seconds_per_success"] == float(row["seconds_per_success"]) == cost > 0
    assert cli(f"results {study}/s.db --runs --json").json[0]["seconds"] == result.seconds[0]
    assert duration(cost) in cli(f"results {study}/s.db").out
    assert [*map(duration, (0.0072, 0.0009996, 3.21e-5, 1234))] == [
        "7.2 ms",
        "1 ms",
        "32.1 us",
        "1,230 s",
    ]


def test_a_store_without_times_says_so(cli):
    shutil.copy(Path(__file__).parents[1] / "store/release_0_1/store.db", "old.db")
    assert cli("report old.db").status == 0
    for text in (cli("results old.db").out, Path("report.html").read_text()):
        assert "have no CPU time" in text and "test err%" not in text
    assert cli("results old.db --json --time").json["experiments"][0]["seconds_per_success"] is None


def test_latex_has_intervals_and_numbers_fit_for_a_paper(cli):
    entry = 'task = "xor"\nruns = 20\ngoal = 2.5e-7\nmax_epochs = [1, 500]\nexpect.success.max = 1'
    Path("s.toml").write_text(f"[[experiment]]\n{entry}")
    _, ran = cli("run s.toml --store s.db --json").json["experiments"]
    out = cli("results s.db --format latex").out
    assert not re.search(r"check|pass|inf|nan|\de-\d", out)
    assert r"\(2.5\times10^{-7}\)" in out and "& -- &" in out
    assert "{:.1f}, {:.1f}]".format(*ran["ert_interval"]) in out


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_wide_and_long_latex_tables_keep_to_the_page(cli):
    methods = 'optimiser = ["lm", "bfgs"]\nstrategy = ["none", "restarts:starts=2,patience=20"]'
    goals = "goal = [1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7]"
    Path("s.toml").write_text(f'[[experiment]]\ntask = "xor"\nruns = 8\n{methods}\n{goals}')
    assert cli("run s.toml --store s.db").status == 0
    tables = cli("results s.db --format latex").out
    opening = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("t.tex").write_text(opening + tables + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "t.tex"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "continued" in tables and not re.search("Overfull|too large", log)


def test_without_a_goal_the_outputs_say_what_success_meant(cli):
    task = era_lab.Function(lambda w: float((w @ w - 1) ** 2 + w[0]) - 100, size=1)
    said = [era_lab.run(task, o, runs=9, store="s.db").success_means for o in ("bfgs", "cg")]
    assert cli("report s.db").status == 0
    assert said[0] in cli("results s.db").out and "None" not in cli("results s.db").out
    assert said == [e["success_means"] for e in cli("results s.db --json").json["experiments"]]
    assert "Least median error" in Path("report.html").read_text()


def test_figures_take_a_width(cli):
    era_lab.run("xor", runs=9, store="s.db")
    assert cli("report s.db --figures f --figure-width 8.5cm").status == 0
    assert cli("report s.db --figures f --figure-width 3").status == 0  # over its own files
    widths = {ElementTree.parse(file).getroot().get("width") for file in Path("f").iterdir()}
    assert widths == {"216.0pt"}
    assert cli("report s.db --figure-width 1em").status == 2


def test_figures_are_saved_and_runs_replayed(cli):
    era_lab.run("xor", strategy="era:steps=2", runs=9, store="s.db")
    assert cli("report s.db --figures f --figure-format pdf --replay").status == 0
    assert "Replayed runs" in Path("report.html").read_text()
    assert [file.read_bytes()[:4] for file in Path("f").iterdir()] == [b"%PDF"] * 6


def test_a_report_of_awkward_results(cli):
    for error, goal in ((lambda w: float(w @ w) - 5, -9.0), (lambda w: np.nan, 0.0)):
        task = era_lab.Function(error, size=2)
        era_lab.run(task, runs=1, goal=goal, max_epochs=3, store="s.db")
    assert cli("report s.db").status == 0
    assert "not finite" in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        ("", 0, "Identical: 1"),
        ("--seed 5", 0, "seed 0 -> 5"),
        ("--runs 300", 0, "Identical: 1"),
        ("--max-epochs 5", 1, "REGRESSION"),
        ("--optimiser bfgs --step brent", 1, "optimiser lm -> bfgs"),
    ],
)
def test_compare(cli, flags, status, said):
    cli("run --task xor --store a.db")
    cli(f"run --task xor --store b.db {flags}")
    compared = cli("compare a.db b.db")
    assert compared.status == status and said in compared.out
    assert cli("compare a.db b.db --json").json["passed"] == (status == 0)


def test_an_improvement_is_no_regression_but_an_error_is(cli, walk):
    study = "run --plugin walk.py --task xor --optimiser walk --runs 30"
    cli(f"{study} --store a.db")
    cli("run --task xor --runs 30 --store better.db")
    improved = cli("compare a.db better.db")
    assert improved.status == 0 and "better" in improved.out
    walk.write_text(walk.read_text().replace("g = w.copy()", "g = {}['oops']"))
    cli(f"{study} --store b.db")
    broken = cli("compare a.db b.db")
    assert broken.status == 1 and "oops" in broken.out and "code" in broken.out


def test_compare_methods_in_one_store(study, cli):
    first, _ = cli(f"compare {study}/s.db --json").json["comparisons"]
    verdicts = {figure["figure"]: figure["verdict"] for figure in first["figures"]}
    assert (verdicts["success"], verdicts["median_efes"]) == ("better", "worse")


def test_stores_with_nothing_in_common_are_refused(cli):
    cli("run --task xor --store a.db --runs 5")
    cli("run --task xor:output=linear --goal 0.02 --optimiser bfgs --store b.db --runs 5")
    assert cli("compare a.db b.db").status == 2


def test_a_ranking_heads_the_time_for_each_success_as_the_results_do(cli):
    for method in ("lm", "bfgs"):
        era_lab.run("xor", method, runs=10, store="times.db")
    [heading] = [line for line in cli("compare times.db").out.splitlines() if "rank" in line]
    assert heading.split()[-3:] == ["ERT", "/success", "/EFE"]
