"""No output replaces an input or a file of another kind, and each replaces its own."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest

import era_lab
from era_lab.data.writing import marked, write_bytes, writing
from era_lab.errors import InputError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NOTE = marked("a note", rb"\Anote\n")
WRITERS = [
    "run --task xor --runs 2 --junit",
    "report s.db -o",
    *(f"results s.db --format {form} -o" for form in ("csv", "json", "markdown", "latex")),
]


@pytest.mark.parametrize("earlier", [b"", b"note\nold", b"note\r\nold"])
def test_an_empty_file_or_an_earlier_output_is_replaced(earlier):
    (path := Path("file")).write_bytes(earlier)
    write_bytes(path, NOTE, b"note\n\xff")
    assert path.read_bytes() == b"note\n\xff"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_kept_even_if_it_is_of_the_same_kind(link):
    (source := Path("source")).write_text("note\n")
    link(source, "alias")
    for output, given in itertools.product([source, Path("alias")], repeat=2):
        with pytest.raises(InputError, match="another use"):
            write_bytes(output, NOTE, b"new", [None, given])
    assert source.read_text() == "note\n"


def test_a_device_is_written_to():
    with writing(Path(os.devnull), NOTE) as stream:
        stream.write("gone")
    assert not Path(os.devnull).is_file()


def test_each_command_replaces_its_own_output_and_nothing_else(cli, write):
    era_lab.run("xor", runs=2, store="s.db")
    own = [Path(f"output{number}") for number in range(len(WRITERS))]
    for command, path in [*zip(WRITERS, own, strict=True)] * 2:
        assert cli(f"{command} {path}").status == 0
    for form in ("csv", "json") * 2:
        assert cli(f"results s.db --runs -o runs.{form}").status == 0
    others = [
        write("data.csv", "a,b\n1,2\n"),
        write("model.json", '{\n "format": "era-lab-model",\n "version": 1\n}'),
        write("README.md", "# Mine\n\n| a |\n| ---: |\n"),
        write("index.html", "<!doctype html>\n<p>Mine\n"),
    ]
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for command, mine in zip(WRITERS, own, strict=True):
        for path in {*own, *others} - {mine}:
            status, _, err = cli(f"{command} {path}")
            assert (status, f"{path} exists and is not" in err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("option", ["--junit", "--markdown"])
def test_a_scenario_s_data_are_kept(option, cli, write):
    data = write("study/data", rows := "a,y\n" + "".join(f"{i},{i / 7}\n" for i in range(20)))
    write("study/s.toml", '[[experiment]]\ntask = "table:file=data"\n')
    status, _, err = cli(f"run study/s.toml {option} {data}")
    assert (status, "another use" in err, data.read_text()) == (2, True, rows)


def test_a_summary_is_added_to_markdown_alone(cli, write):
    for name, status in {"step_summary_1": 0, "notes.md": 0, "other.csv": 2}.items():
        path = write(name, "a,b\n")
        assert cli(f"run --task xor --runs 2 --markdown {name}").status == status
        assert path.read_text().startswith("a,b\n## era-lab") == (status == 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("command", ["--version", "--help", "schema"])
def test_a_full_disk_on_standard_output_is_explained(command):
    with Path("/dev/full").open("w") as full:
        arguments = [sys.executable, "-m", "era_lab", command]
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    message = "era-lab: The output cannot be written: No space left on device.\n"
    assert (done.returncode, done.stderr) == (1, message)
