import hashlib
import os
import socket
import subprocess
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import era_lab
from era_lab.analysis.table import tabulate
from era_lab.plugin import InputError
from era_lab_builtin.tasks import proben1_files

# The class is 0 where the input is low. The last test example is labelled wrongly on purpose.
SAMPLE = """\
bool_in=0
real_in=1
bool_out=2
real_out=0
training_examples=4
validation_examples=1
test_examples=4
0.0 1 0
0.1 1 0
0.9 0 1
1.0 0 1
0.05 1 0
0.02 1 0
0.92 0 1
0.98 0 1
0.04 0 1
"""


def train(tmp_path, text=SAMPLE, **options):
    (path := tmp_path / "sample.dt").write_bytes(text.encode())
    task = {"name": "proben1", "file": str(path), "hidden": 2, **options}
    return era_lab.run(task, "lm", runs=3)


def test_it_trains_on_one_split_and_tests_on_another(tmp_path):
    result = train(tmp_path)
    assert result.experiment.task.patterns == 4
    assert list(result.measures["test_error"]) == [0.25] * 3
    assert list(train(tmp_path, test_on="validation").measures["test_error"]) == [0] * 3


def test_real_outputs_are_tested_by_their_mean_squared_error(tmp_path):
    text = SAMPLE.replace("bool_out=2\nreal_out=0", "bool_out=0\nreal_out=2")
    result, table = train(tmp_path, text), np.loadtxt(SAMPLE.splitlines()[-4:])
    outputs = result.experiment.task.predict(result.weights[0], table[:, :1])
    expected = np.mean((outputs - table[:, 1:]) ** 2)
    assert result.measures["test_error"][0] == pytest.approx(expected)


def test_only_a_share_is_shown_as_a_percentage_even_from_a_store(tmp_path):
    (tmp_path / "classes.dt").write_text(SAMPLE)
    real = SAMPLE.replace("bool_out=2\nreal_out=0", "bool_out=0\nreal_out=2")
    (tmp_path / "real.dt").write_text(real.replace("0.04 0 1", "0.04 0 6"))
    store = tmp_path / "s.db"
    ran = [
        era_lab.run({"name": "proben1", "file": str(tmp_path / name)}, "lm", runs=3, store=store)
        for name in ("classes.dt", "real.dt")
    ]
    mse = np.median(ran[1].test_errors)
    assert mse > 1

    def shown(*results):
        return [(c.heading, c.cells) for c in tabulate(results).columns if "test" in c.heading]

    for classes, numbers in (ran, era_lab.open_store(store).results()):
        assert shown(classes) == [("median test err%", ["25.0"])]
        assert shown(numbers) == [("median test error", [f"{mse:.3g}"])]
        assert shown(classes, numbers) == [
            ("median test err%", ["25.0", "-"]),
            ("median test error", ["-", f"{mse:.3g}"]),
        ]


def test_an_untidy_file_gives_the_same_result(tmp_path):
    untidy = "\ufeff" + SAMPLE.upper().replace(" ", "\t ").replace("=", " = ")
    untidy = untidy.replace("\n", " \r\n\r\n")
    assert list(train(tmp_path, untidy).errors) == list(train(tmp_path).errors)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.04 0 1\n", "", "declares 9 examples, but holds 8"),
        ("0.9 0 1", "0.9 0", "line 10: expected 3 numbers, not 2"),
        ("0.9 0 1", "0,9 0 1", "line 10, column 1: '0,9' is not a finite number"),
        ("0.9 0 1", "0.9 nan 1", "line 10, column 2"),
        ("real_in=1", "real_in=one", "line 2: expected PROBEN1's header line 'real_in=COUNT'"),
        ("real_in=1", "real_in=0", "must declare an input"),
        (SAMPLE, "", "lacks PROBEN1's header"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        train(tmp_path, SAMPLE.replace(old, new))


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    """No copy of any set, and a mirror at a port of ours that accepts no connection."""
    monkeypatch.delenv("ERA_LAB_DATA", raising=False)
    monkeypatch.setenv("ERA_LAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ERA_LAB_PROBEN1_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield


@pytest.fixture
def mirror(no_data, tmp_path, monkeypatch):
    """Serve the sample as cancer1, and give its file."""
    (file := tmp_path / "served/cancer/cancer1.dt").parent.mkdir(parents=True)
    file.write_bytes(SAMPLE.encode())
    monkeypatch.setitem(
        proben1_files.SHA256, "cancer1", hashlib.sha256(SAMPLE.encode()).hexdigest()
    )
    handler = partial(SimpleHTTPRequestHandler, directory=file.parents[1])
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ERA_LAB_PROBEN1_URL", f"http://127.0.0.1:{server.server_port}")
        yield file
        server.shutdown()


def test_a_named_set_is_downloaded_once(mirror):
    assert proben1_files.locate("cancer1").read_text() == SAMPLE
    mirror.unlink()
    assert proben1_files.locate("Cancer1").read_text() == SAMPLE


def test_a_download_with_the_wrong_checksum_is_not_kept(mirror, tmp_path):
    mirror.write_text(SAMPLE.replace("0.9", "0.8"))
    with pytest.raises(InputError, match="its checksum is wrong"):
        proben1_files.locate("cancer1")
    assert not list((tmp_path / "cache").rglob("*.dt"))


def test_offline_the_message_says_what_to_put_where(no_data, tmp_path, monkeypatch):
    monkeypatch.setenv("ERA_LAB_DATA", str(tmp_path))
    with pytest.raises(InputError, match=r"Get it from http://127\S+/heart/heart1\.dt") as refusal:
        proben1_files.locate("heart1")
    place = tmp_path / "proben1" / "heart1.dt"
    assert f"save it as {place}" in str(refusal.value)
    place.parent.mkdir()
    place.write_text(SAMPLE)
    assert proben1_files.locate("heart1") == place


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("proben1", "give either a set"),
        ("proben1:set=canser1", "can be downloaded are cancer1"),
        ("proben1:set=../cancer1", "not the name of a set"),
        ("proben1:file=absent.dt", "cannot be read"),
    ],
)
def test_a_wrong_source_is_refused(no_data, task, message):
    with pytest.raises(InputError, match=message):
        era_lab.run(task)


@pytest.mark.skipif("ERA_LAB_DATA" not in os.environ, reason="ERA_LAB_DATA is not set")
def test_the_published_tables_are_reproduced():
    finished = subprocess.run(["era-lab", "run", "petalas2004"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr
