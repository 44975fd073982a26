import contextlib
import json
import os
import sqlite3
import threading
import time
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

import era_lab
from era_lab import InputError, open_store
from era_lab.analysis.result import Result
from era_lab.analysis.summary import summarise
from era_lab.execution.run_table import Runs
from era_lab.host.registry import load_file
from era_lab.plugin import optimiser
from era_lab.scenarios.experiment import compose
from era_lab.store import chunks
from era_lab.store.database import address
from era_lab.store.runner import StoringRunner

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

SCENARIO = """
title = "Two methods"
runs = 40
[[experiment]]
name = "plain"
task = "xor"
[[experiment]]
task = "xor"
strategy = "era:steps=5"
expect = { success = { above = "plain" } }
published = { source = "A paper", success = 1.0 }
"""
TASK = """
from pathlib import Path
import numpy as np
from era_lab.plugin import REQUIRED, Network, Options, option, task

class Source(Options):
    file: Path = option(REQUIRED, "Rows of x and y. The last is for testing.")

@task("mine", Source)
def mine(options):
    rows = np.loadtxt(options.file)
    test_error = lambda network, w: abs(network.predict(w, rows[-1:, :2]).item() - rows[-1, 2])
    shape = dict(hidden=2, activation="sigmoid", output="sigmoid")
    return Network(rows[:-1, :2], rows[:-1, 2], **shape, test_error=test_error)
"""
ROWS = "0 0 0\n0 1 1\n1 0 1\n1 1 0\n0.9 0.1 1\n"


def assert_same(a, b):
    for name in ("indices", "outcomes", "weights", "ladder_costs"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


def reused(*components, **settings):
    with StoringRunner(1, "s.db") as runner:
        job = runner.submit(compose(*components, **{"runs": 8} | settings))
        runner.wait()
    assert Result.of_job(job).is_complete, job.error
    return job.reused_runs


def stored_runs():
    return sum(r.runs for r in open_store("s.db").results()) if Path("s.db").exists() else 0


def test_a_store_gives_back_what_was_run(cli, write):
    write("s.toml", SCENARIO)
    first = cli("run s.toml --store s.db --json")
    assert cli("results s.db --json").json == first.json
    again = cli("run s.toml --store s.db --json")
    assert again.json == first.json
    assert "80 runs came from the store" in again.err
    versions = open_store("s.db").experiments()[0].record.versions
    assert versions["era-lab"] == era_lab.__version__


def test_more_runs_extend_a_study_and_fewer_lose_nothing():
    assert [reused("xor", runs=runs) for runs in (30, 50, 10)] == [0, 30, 10]
    [stored] = open_store("s.db").results(superseded=True)
    assert_same(stored, era_lab.run("xor", runs=50))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"goal": 0.02},
        {"max_epochs": 9},
        {"step": "simple-trust"},
        {"strategy": "era"},
        {"starts": np.ones((8, 9))},
    ],
    ids=lambda change: next(iter(change)),
)
def test_changed_options_reuse_nothing(change):
    assert [reused("xor"), reused("xor", **change), reused("xor")] == [0, 0, 8]


def test_changed_plugin_code_reuses_nothing(walk):
    counts = []
    for old, new in (("", ""), ("", ""), ("2.0", "3.0")):
        walk.write_text(walk.read_text().replace(old, new))
        load_file(walk)
        counts.append(reused("xor", "walk"))
    assert counts == [0, 8, 0]
    assert len(open_store("s.db").results()) == 1
    assert len(open_store("s.db").results(superseded=True)) == 2


def test_objects_that_python_code_reads_count_as_code():
    class Schedule:
        rate = 1.0

    data = {"centre": [1.0]}

    @optimiser("mine")
    def mine(run, w, options):
        run.error(Schedule.rate * w)

    def count():
        task = era_lab.Function(lambda w: float((w[0] - data["centre"][0]) ** 2), size=1)
        return reused(task, mine)

    assert [count(), count()] == [0, 8]
    Schedule.rate = 0.5
    assert [count(), count()] == [0, 8]
    data["centre"][0] = 2.0
    assert count() == 0


def test_data_counts_by_its_contents_test_rows_included(write):
    load_file(write("mine.py", TASK))
    write("a.txt", ROWS)
    write("moved/b.txt", ROWS)
    assert [reused("mine:file=a.txt"), reused("mine:file=moved/b.txt")] == [0, 8]
    write("a.txt", ROWS.replace("0.9", "0.8"))
    assert reused("mine:file=a.txt") == 0


def test_a_store_is_whole_without_its_plugin_and_data_and_runs_neither(write, cli, spawn):
    plugin, data = write("mine.py", TASK), write("a.txt", ROWS)
    ran = cli("run --plugin mine.py --task mine:file=a.txt --runs 9 --store s.db --json").json
    assert ran["experiments"][0]["test_error"]["mean"] > 0
    plugin.write_text("open('ran', 'w')")
    data.unlink()
    stored = summarise(open_store("s.db").results()[0])
    assert stored.pop("task") == {"name": "mine", "file": str(data.absolute())}
    assert stored == {key: ran["experiments"][0][key] for key in stored}
    assert spawn("report s.db").wait() == 0
    assert "Sample training curves" in Path("report.html").read_text()
    assert not Path("ran").exists()


def test_rebuilding_refuses_what_has_changed(write):
    load_file(write("mine.py", TASK))
    write("a.txt", ROWS)
    result = era_lab.run("mine:file=a.txt", runs=3, store="s.db")
    [stored] = open_store("s.db").experiments()
    assert era_lab.replay(stored.rebuild(), 2).result.errors == result.errors[2]
    write("a.txt", ROWS.replace("0.9", "0.8"))
    with pytest.raises(InputError, match="has changed"):
        stored.rebuild()


def test_an_edited_scenario_supersedes_its_earlier_form(cli, write):
    for steps in ("5", "2"):
        write("s.toml", SCENARIO.replace("steps=5", f"steps={steps}"))
        cli("run s.toml --store s.db")
    current = cli("results s.db --json")
    assert [e["strategy"] and e["strategy"]["steps"] for e in current.json["experiments"]] == [
        None,
        2,
    ]
    assert "--all" in current.err
    assert len(cli("results s.db --json --all").json["experiments"]) == 3


def test_namesakes_in_two_folders_are_both_kept(cli, write):
    write("a/s.toml", SCENARIO)
    write("b/s.toml", SCENARIO.replace("steps=5", "steps=2"))
    cli("run a b --store s.db")
    assert len(open_store("s.db").scenarios()) == 2


def test_a_killed_study_resumes_to_the_same_results(walk, spawn, cli, until):
    study = "run --plugin walk.py --task xor --optimiser walk:pause=0.02 --runs 100 --store s.db"
    process = spawn(f"{study} --jobs 1")
    until(stored_runs)
    process.kill()
    process.wait()
    assert 0 < stored_runs() < 100
    assert cli(study).status == 0
    assert_same(open_store("s.db").results()[0], era_lab.run("xor", "walk", runs=100))


def test_a_kill_in_the_middle_of_a_write_is_rolled_back(spawn, write):
    whole = era_lab.run("xor", runs=20, store="s.db")
    write(
        "die.py",
        """
        import os, pathlib
        from era_lab.store.database import transaction
        with transaction(pathlib.Path("s.db"), write=True) as db:
            db.execute("DELETE FROM runs")
            db.execute("INSERT INTO runs VALUES (NULL, '', '', 0, zeroblob(20000000))")
            os._exit(9)
        """,
    )
    assert spawn("", module="die").wait() == 9
    assert Path("s.db").stat().st_size > 1_000_000
    assert_same(open_store("s.db").results()[0], whole)


def test_a_full_disk_stops_the_study_and_loses_nothing_saved(spawn, cli):
    resource = pytest.importorskip("resource")
    era_lab.run("xor", runs=50, store="s.db")
    study = "run --task xor --runs 5000 --store s.db"
    full = spawn(study, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_000,) * 2))
    _, err = full.communicate()
    assert full.returncode == 1
    assert "could not be written" in err and "Traceback" not in err
    assert stored_runs() >= 50
    assert cli(study).status == 0
    assert_same(open_store("s.db").results()[0], era_lab.run("xor", runs=5000))


def test_two_writers_leave_one_copy_of_each_run(walk, spawn):
    study = "run --plugin walk.py --task xor --optimiser walk:pause=0.01 --store s.db --jobs 1"
    assert [writer.wait() for writer in [spawn(study), spawn(study)]] == [0, 0]
    load_file(walk)
    [stored] = open_store("s.db").results()
    assert_same(stored, era_lab.run("xor", "walk"))


def database(statement):
    with contextlib.closing(sqlite3.connect("s.db", isolation_level=None)) as db:
        db.execute(statement)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Path("s.db").write_text("x"),
        lambda: Path("s.db").write_text("a,b\n1,2\n" * 100),
        lambda: database("CREATE TABLE runs (id)"),
        lambda: database("PRAGMA user_version = 1"),
    ],
)
def test_another_file_is_never_overwritten(cli, make):
    make()
    before = Path("s.db").read_bytes()
    for command in ("run --task xor --store s.db", "results s.db", "report s.db", "compare s.db"):
        status, _, err = cli(command)
        assert (status, "is not an era-lab store" in err) == (2, True)
    assert Path("s.db").read_bytes() == before
    assert [file.name for file in Path().iterdir()] == ["s.db"]


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("PRAGMA user_version = 3", "has format 3"),
        ("CREATE TRIGGER t AFTER INSERT ON runs BEGIN DELETE FROM runs; END", "altered"),
        ("UPDATE runs SET data = zeroblob(length(data))", "checksum"),
        ("UPDATE submissions SET document = replace(document, 'xor', 'sin')", "checksum"),
    ],
)
def test_an_altered_store_is_refused(statement, reason):
    era_lab.run("xor", runs=5, store="s.db")
    database(statement)
    with pytest.raises(InputError, match=reason):
        open_store("s.db").results()


def test_no_output_replaces_a_store(cli):
    era_lab.run("xor", runs=5, store="s.db")
    os.link("s.db", "other.db")
    for command in (
        "report s.db -o s.db",
        "results s.db --json -o other.db",
        "run --task xor --junit s.db",
        "run --task xor --store new.db --markdown new.db",
    ):
        assert cli(command).status == 2
    assert stored_runs() == 5


def test_the_byte_that_sqlite_first_writes_on_a_mac_s_fat_drive_is_an_empty_store():
    Path("s.db").write_bytes(b"S")
    assert open_store("s.db").results() == []
    era_lab.run("xor", runs=5, store="s.db")
    assert stored_runs() == 5


@pytest.mark.skipif(os.name == "nt", reason="There, these are no names of local files.")
@pytest.mark.parametrize("name", [r"\\server\share\s.db", r"C:\a b\50%41 ?#é.db"])
def test_sqlite_gets_a_windows_path_as_it_is(name):
    """Here such a path is just a file's name, so the file shows what SQLite understood."""
    sqlite3.connect(address(PureWindowsPath(name), "rwc"), uri=True).close()
    assert os.listdir() == [name]  # noqa: PTH208


def test_reading_creates_nothing(cli):
    assert "There is no store" in cli("results s.db").err
    assert not Path("s.db").exists()


def test_a_failure_is_kept_with_its_reason(write, walk, cli):
    walk.write_text(walk.read_text().replace("g = w.copy()", "g = {}['oops']"))
    assert cli("run --plugin walk.py --task xor --optimiser walk --store s.db").status == 1
    assert "oops" in open_store("s.db").results()[0].problem


@pytest.mark.parametrize("array", ["indices", "counts", "curve_lengths", "curve_error"])
@pytest.mark.parametrize("entry", [["<f8", 1], ["O", 4], ["<f2", 10**30], None])
def test_a_chunk_that_is_not_as_its_header_says_is_refused(array, entry):
    result = era_lab.run("xor", runs=4)
    columns = result.outcomes, result.weights, result.ladder_costs, result.readings
    chunk = chunks.encode("key", Runs(result.indices, *columns, result.recorded), {})
    header = json.loads(chunk.measures)
    header["arrays"][array] = entry
    text = json.dumps(header)
    forged = chunk._replace(measures=text, crc=chunks._crc(chunk.key, text, chunk.data))
    with pytest.raises(ValueError):
        chunks.decode(forged, result.experiment)


class SharedModel(era_lab.Function):
    """Counts the times that two threads were using its one model."""

    def __init__(self):
        super().__init__(self.use, size=2, gradient=lambda w: 2 * w)
        self.is_thread_safe, self.is_slow = False, True
        self.model, self.clashes = threading.Lock(), []

    def use(self, w):
        if self.model.acquire(blocking=False):
            time.sleep(0.002)
            self.model.release()
        else:
            self.clashes.append(w)
        return float(w @ w)

    def test_error(self, w):
        return self.use(w + 1)


@pytest.mark.parametrize("jobs", [1, 2])
def test_nothing_measures_a_task_that_is_not_thread_safe_while_it_trains(jobs, monkeypatch):
    monkeypatch.setattr("era_lab.store.recorder.SAVE_SECONDS", 0.01)
    task = SharedModel()
    with StoringRunner(jobs, "s.db") as runner:
        submitted = [runner.submit(compose(task, name, runs=8)) for name in ("bfgs", "cg")]
        while not runner.wait(0.005):
            assert all(np.isfinite(Result.of_job(job).test_errors).all() for job in submitted)
    assert not task.clashes
    for stored in era_lab.open_store("s.db").results():
        assert stored.runs == 8
        assert list(stored.test_errors) == [task.test_error(w) for w in stored.weights]


def store_bowls(store, *centres):
    """Tasks that only their data tell apart. The further ones cost more."""
    for centre in centres:
        task = era_lab.Function(lambda w, centre=centre: float((w[0] - centre) ** 4), size=1)
        for method in ("bfgs", "cg"):
            era_lab.run(task, method, runs=20, goal=1e-8, store=store)


def test_two_stores_match_tasks_from_python_in_any_order(cli):
    store_bowls("a.db", 1.0, 500.0)
    store_bowls("b.db", 500.0, 1.0)
    outcome = cli("compare a.db b.db")
    assert outcome.out.strip() == "Experiments compared: 4. Identical: 4. Regressions: 0."
    assert outcome.status == 0
    store_bowls("c.db", 2.0, 600.0)
    assert "Changed throughout: the task's data" in cli("compare a.db c.db").out


def test_tasks_from_python_have_names_of_their_own(cli):
    store_bowls("a.db", 1.0, 500.0)
    tasks = [experiment.labels["task"] for experiment in open_store("a.db").experiments()]
    assert tasks == ["function", "function", "function (2)", "function (2)"]
    for command in ("results a.db", "results a.db --format latex", "compare a.db"):
        assert "function (2)" in cli(command).out


@pytest.mark.parametrize("command", ["replay", "run"])
def test_a_store_in_place_of_a_scenario_is_known_as_one(cli, command):
    era_lab.run("xor", runs=2, store="a.db")
    outcome = cli(f"{command} a.db")
    assert outcome.status == 2
    assert "a.db is no scenario. Give a result store as --store a.db." in outcome.err
