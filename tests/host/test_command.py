"""`era-lab plugins new` and `check`, and what `install` asks of pip and uv."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from era_lab import InputError
from era_lab.host import installer

KINDS = ["task", "optimiser", "step", "strategy", "activation", "loss"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_plugin_passes_its_checks_and_its_scenario(command, kind):
    assert command("plugins", "new", "my-method", "--kind", kind)[0] == 0
    status, output, _ = command("plugins", "check", "my-method", "--examples", 10)
    assert (status, output.splitlines()[0]) == (0, f"passed  {kind} 'my-method'")
    source = Path("my-method/era_lab_my_method.py")
    status, output, errors = command("run", "my-method/scenarios", "--plugin", source, "--json")
    assert status == 0, output + errors
    assert len(json.loads(output)["experiments"]) > 2


@pytest.mark.parametrize(
    ("kind", "trial"), [("recipe", "--recipes linear,mine"), ("export", "--to mine")]
)
def test_a_new_plugin_for_models_is_tried_on_a_model(command, kind, trial):
    status, _, advice = command("plugins", "new", "era-lab-mine", "--kind", kind)
    assert status == 0
    assert advice.rstrip().endswith(trial)


def test_the_tests_of_new_plugins_pass(command):
    for kind in KINDS:
        command("plugins", "new", f"new-{kind}", "--kind", kind)
    folders = [f"new-{kind}" for kind in KINDS]
    paths = ["-o", f"pythonpath={' '.join(str(Path(f).resolve()) for f in folders)}"]
    done = subprocess.run([sys.executable, "-m", "pytest", *paths, *folders], capture_output=True)
    assert b"12 passed" in done.stdout, done.stdout.decode()


def test_a_new_optimiser_is_short_and_compiles_with_one_decorator(command):
    command("plugins", "new", "era-lab-short")
    source = Path("era-lab-short/era_lab_short.py")
    assert len(source.read_text().splitlines()) < 25
    project = tomllib.loads(Path("era-lab-short/pyproject.toml").read_text())["project"]
    assert project["name"] == "era-lab-short"
    marked = source.read_text().replace("def minimise", "@compiled\ndef minimise")
    source.write_text(marked.replace("import Options,", "import Options, compiled,"))
    assert command("plugins", "check", source, "--examples", 5)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["new", "3d"], "Begin with a letter"),
        (["new", 'a"b'], "Begin with a letter"),
        (["new", "bfgs"], "era-lab has the optimiser 'bfgs'"),
        (["new", "numpy"], "is installed"),
        (["new", "work"], "exists already"),
        (["new", "x", "--kind", "stratgy"], "Did you mean 'strategy'"),
        (["check", "bfsg"], "Did you mean 'bfgs'"),
        (["check", "bfgs:rest=true"], "Did you mean 'reset'"),
        (["check", "work"], "needs a name"),
        (["install", "work/x.py"], "--plugin"),
        (["install", "absent/folder"], "no file or folder"),
        (["uninstall", "numpy"], "No plugin called"),
        (["uninstall", "era-lab"], "part of era-lab"),
        (["disable", "../x"], "No plugin called"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(command, write, tmp_path, arguments, cause):
    kept = write("work/pyproject.toml", "mine = 1")
    status, _, errors = command("plugins", *arguments)
    assert (status, cause in errors) == (2, True), errors
    assert list(tmp_path.rglob("*")) == [kept.parent, kept]
    assert kept.read_text() == "mine = 1"


def test_check_without_a_name_takes_the_added_plugins_and_reports_a_breach(command, distribute):
    source = """
    from era_lab.plugin import optimiser

    @optimiser("climb")
    def climb(run, w, options):
        while run.next_epoch():
            w += run.error_and_gradient(w)[1]
    """
    distribute("climbing", source)
    status, output, _ = command("plugins", "check", "--json", "--examples", 2)
    (report,) = json.loads(output)["components"]
    assert (status, report["name"], report["breach"]["promise"]) == (1, "climb", "progress")


@pytest.mark.parametrize(
    ("spec", "given"),
    [
        ("some-plugin>=1", "some-plugin>=1"),
        ("https://example.org/a/b.git@v1", "git+https://example.org/a/b.git@v1"),
        ("https://github.com/a/b", "git+https://github.com/a/b"),
        ("git@example.org:a/b.git", "git+ssh://git@example.org/a/b.git"),
        ("git+file:///a/b", "git+file:///a/b"),
        ("https://example.org/b-1-py3-none-any.whl", "https://example.org/b-1-py3-none-any.whl"),
    ],
)
def test_an_address_is_taken_as_users_copy_it(spec, given):
    assert installer.requirement(spec) == given


def test_a_folder_is_never_looked_up_by_name_nor_an_option_passed_on(write):
    assert installer.requirement("mine") == "mine"
    folder = write("mine/pyproject.toml", "").parent
    assert installer.requirement("mine") == str(folder)
    with pytest.raises(InputError):
        installer.requirement("--target=x")


def test_an_environment_without_pip_is_served_by_uv(monkeypatch, write, tmp_path):
    uv = write("bin/uv", f'#!/bin/sh\necho "$@" > {tmp_path}/called')
    uv.chmod(0o755)
    monkeypatch.setattr(installer, "find_spec", lambda _: None)
    monkeypatch.setenv("PATH", str(uv.parent))
    assert installer.install("some-plugin") == []
    called = Path("called").read_text().split()
    assert (called[:4], called[-1]) == (
        ["pip", "install", "--python", sys.executable],
        "some-plugin",
    )


@pytest.mark.parametrize("kind", ["recipe", "export"])
def test_a_new_plugin_for_models_passes_its_checks(command, kind):
    assert command("plugins", "new", "my-method", "--kind", kind)[0] == 0
    status, output = command("plugins", "check", "my-method")[:2]
    assert (status, output.splitlines()[0]) == (0, f"passed  {kind} 'my-method'")
