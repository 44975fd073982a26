"""The commands that use a saved model's summaries."""

import csv
import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from known_models import quadratic, uniform

import era_lab
from era_lab.host.registry import registry

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
VERSION1 = Path(__file__).parents[2] / "models" / "version1"


@pytest.fixture
def model(in_an_empty_folder, write):
    columns = uniform("ab", 300) | {"metal": np.resize(["lead", "tin", "zinc"], 300)}
    model = quadratic(columns, lambda a, b, metal: (metal == "tin") + b - (a - 0.25) ** 2)
    model.save("model.json")
    write("new.csv", "a,b,metal\n0.5,0,tin\n0,0.5,lead\n")
    return model


def test_predict_adds_the_interval_before_the_prediction(cli, model):
    names, *rows = csv.reader(cli("predict model.json new.csv --interval 0.8").out.splitlines())
    assert names[-4:] == ["note", "low_y", "high_y", "predicted_y"]
    expected = [*model.interval("new.csv", 0.8), model.predict("new.csv")]
    assert pytest.approx(np.array(expected)) == np.array(rows)[:, -3:].astype(float).T
    for _ in range(2):  # it knows its own output
        assert cli("predict model.json new.csv --interval 0.8 -o out.csv").status == 0


def test_a_loaded_model_explains_itself_without_the_compiler(model):
    script = (
        "import sys, era_lab; m = era_lab.load('model.json'); m.importance(); m.curves()\n"
        "m.interval('new.csv'); m.gradient('new.csv'); m.doubts('new.csv')\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_optimise_reads_each_form_of_limit(cli, model):
    best = cli("optimise model.json --max --set b=-0.5..0.5 --set metal=tin,zinc --json").json
    assert best["inputs"] == pytest.approx({"a": 0.25, "b": 0.5, "metal": "tin"}, abs=1e-3)
    assert best["interval"][0] < best["prediction"] < best["interval"][1]
    lines = cli("optimise model.json --hit -0.5 --set a=0.25 --set b=..0 --set metal=lead").out
    assert lines.startswith("y = -0.5 (90% interval: -0.6")
    assert lines.split()[-8:] == ["a", "0.25", "fixed", "b", "-0.5", "metal", "lead", "fixed"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "one of --max"),
        ("--max --min", "one of --max"),
        ("--max --set a", "NAME=VALUE"),
        ("--max --set c=1", "no input 'c'"),
        ("--max --set a=1..x", "takes a number"),
        ("--max --set a=0 --set a=1", "twice"),
        ("--max --interval 90", "between 0 and 1"),
    ],
)
def test_optimise_explains_bad_flags(cli, model, flags, message):
    outcome = cli(f"optimise model.json {flags}")
    assert outcome.status == 2 and message in outcome.err


def test_a_version_1_model_gives_what_its_ranges_allow(cli):
    path, data = VERSION1 / "regression.json", VERSION1 / "regression.csv"
    old = era_lab.load(path)
    assert sum(old.importance().values()) == pytest.approx(1)
    assert np.isfinite(old.gradient(data)).all()
    assert all(c.low is None for c in old.curves(target=old.targets[0].name).values())
    for line in (f"predict {path} {data} --interval 0.9", f"optimise {path} --max"):
        outcome = cli(line)
        assert outcome.status == 2 and "Fit it again" in outcome.err


def paths(value, path=()):
    """Yield the path of one of each kind of part."""
    yield path
    if isinstance(value, dict | list) and value:
        for key in value if isinstance(value, dict) else [len(value) - 1]:
            yield from paths(value[key], (*path, key))


def test_damaged_summaries_are_refused_or_harmless(model):
    text = Path("model.json").read_text()
    for *way, last in paths(json.loads(text)["summaries"], ("summaries",)):
        for damage in ([], -1, 10**6):
            place = stored = json.loads(text)
            for key in way:
                place = place[key]
            place[last] = damage
            Path("bad.json").write_text(json.dumps(stored))
            with suppress(era_lab.InputError):
                loaded = era_lab.load("bad.json")
                loaded.curves(), loaded.interactions(), loaded.doubts([[0, 0, "tin"]])


ONE_FILE = """
from era_lab.plugin import Recipe, activation, export, recipe

print("loading")

@activation("soft", slope=lambda z, y: (1 - abs(y)) ** 2, limits=(-1, 1))
def soft(z):
    return z / (1 + abs(z))

@recipe("gentle")
def gentle(options):
    return Recipe("plain", depth=1, activation="soft")

@export("count", suffixes=".count", marker=rb"\\A\\d+")
def count(model, file, options):
    return str(len(model.members))
"""


@pytest.mark.parametrize(
    "line",
    [
        "predict own.json table.csv",
        "optimise own.json --max",
        "export own.json --to count",
        "report own.json",
    ],
)
def test_a_command_takes_a_plugin_in_one_file(cli, write, line):
    write("mine.py", ONE_FILE)
    write(
        "table.csv", "x,y\n" + "".join(f"{np.sin(k):.3f},{np.sin(k) ** 3:.3f}\n" for k in range(30))
    )
    fitted = cli("fit table.csv --plugin mine.py --recipes gentle --effort 0.1 -o own.json --json")
    assert fitted.json["model"] == "own.json"
    registry().remove(registry().plugins[-1])
    assert cli(line).status == 2
    outcome = cli(f"{line} --plugin mine.py")
    assert outcome.status == 0
    assert "loading" not in outcome.out
