"""The built wheel, in an environment of its own, with plugins installed beside it."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from doc_examples import run_examples

ROOT = Path(__file__).parents[2]
PACKAGED = ("era_lab", "plugins", "scenarios", "pyproject.toml", "README.md", "LICENSE")
OURS = ("era_lab", "_era_lab", "_editable")


class Environment:
    """A virtual environment that borrows this one's third-party packages, and no index."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder, self.python = folder, folder / "bin" / "python"
        borrowed = folder / "borrowed"
        borrowed.mkdir()
        for entry in Path(sysconfig.get_path("purelib")).iterdir():
            is_plugin = (points := entry / "entry_points.txt").is_file() and (
                "[era_lab]" in points.read_text()
            )
            if not (is_plugin or entry.name.startswith(OURS) or entry.suffix == ".pth"):
                (borrowed / entry.name).symlink_to(entry)
        (site,) = folder.glob("lib/*/site-packages")
        (site / "borrowed.pth").write_text(str(borrowed))
        self.variables = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.defpath}{os.pathsep}{os.environ['PATH']}",
            "ERA_LAB_CONFIG": str(folder / "config"),
            "PIP_NO_INDEX": "1",
            "PIP_NO_BUILD_ISOLATION": "0",  # which pip reads as --no-build-isolation
        }

    def __call__(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.folder, env=self.variables, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def plugins(self):
        return {
            p["name"]: p
            for p in json.loads(self("era-lab", "plugins", "list", "--json"))["plugins"]
        }


def commit(folder):
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Save"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy of the project, so that nothing installed can lean on the checkout."""
    folder = tmp_path_factory.mktemp("source")
    for name in PACKAGED:
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture(scope="module")
def installed(source, tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "-d", wheels]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    environment = Environment(tmp_path_factory.mktemp("environment"))
    environment("python", "-m", "pip", "install", "--no-compile", *wheels.glob("*.whl"))
    return environment


def assert_runs_the_main_job(environment):
    script = "import era_lab, era_lab_builtin as b; print(era_lab.__file__, b.__file__, sep='\\n')"
    for file in environment("python", "-c", script).splitlines():
        assert Path(file).is_relative_to(environment.folder)
    report = json.loads(environment(environment.folder / "bin/era-lab", "run", "era-xor", "--json"))
    assert report["passed"]
    assert {experiment["runs"] for experiment in report["experiments"]} == {200}


def test_the_wheel_runs_the_main_job_by_name(installed):
    assert_runs_the_main_job(installed)


def test_a_git_url_installs_and_runs_the_main_job(source, tmp_path):
    environment = Environment(tmp_path / "environment")
    environment("python", "-m", "pip", "install", "--no-compile", commit(source))
    assert_runs_the_main_job(environment)


def test_the_example_installs_passes_its_tests_and_runs_its_scenario(installed, source):
    example = source / "plugins" / "era-lab-example"
    assert "particle-swarm" in installed("era-lab", "plugins", "install", example)
    kinds = {c["kind"] for c in installed.plugins()["era-lab-example"]["components"]}
    assert kinds == {"task", "optimiser", "step", "strategy", "activation", "export"}
    assert json.loads(installed("era-lab", "run", example / "scenarios", "--json"))["passed"]
    installed("python", "-m", "pytest", "-o", "pythonpath=", example / "tests")
    installed("era-lab", "plugins", "uninstall", "era-lab-example")
    assert "era-lab-example" not in installed.plugins()


def test_a_plugin_from_git_is_replaced_by_its_next_commit(installed, command, tmp_path):
    command("plugins", "new", "from-git")
    module = tmp_path / "from-git" / "era_lab_from_git.py"
    installed("era-lab", "plugins", "install", commit(module.parent))
    module.write_text(module.read_text().replace('"from-git"', '"second-name"'))
    assert "second-name" in installed("era-lab", "plugins", "install", commit(module.parent))
    installed("era-lab", "plugins", "uninstall", "from-git")


def test_the_tutorial_runs_from_an_empty_folder(installed, tmp_path):
    run_examples(ROOT / "docs/plugin-tutorial.md", tmp_path, installed.python, installed.variables)
