"""Installs plugins into the environment that era-lab runs in, whichever tool made it."""

import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from era_lab.errors import EraLabError, InputError
from era_lab.host.providers import OWN_DISTRIBUTION, installed_plugins, set_enabled

PYTHON = [sys.executable, "-P", "-m"]  # without the current folder on its path
WEB_REPOSITORY = re.compile(
    r"(https?|ssh|file)://.*\.git/?([@#].*)?|https://(github\.com|gitlab\.com)/[^/]+/[^/]+/?"
)


def requirement(spec: str) -> str:
    """Return what pip and uv take for a name, a path or a git address as users copy it."""
    path = Path(spec).expanduser()
    if spec.startswith("-") or not spec.strip():
        raise InputError(f"'{spec}' is not a name, a path or a git URL.")
    if spec.endswith(".py"):
        raise InputError(f"A single file needs no installing: era-lab run --plugin {spec} ...")
    if WEB_REPOSITORY.fullmatch(spec):
        return f"git+{spec}"
    if short := re.fullmatch(r"(git@[^:/]+):(.+)", spec):
        return f"git+ssh://{short[1]}/{short[2]}"
    if "://" in spec:
        return spec
    if path.is_dir() and not any((path / f).is_file() for f in ("pyproject.toml", "setup.py")):
        raise InputError(f"The folder {spec} holds no pyproject.toml, so it is not a package.")
    if path.exists():
        return str(path.resolve())  # pip would look a bare folder name up in the package index
    if "/" in spec or spec.endswith((".whl", ".tar.gz", ".zip")):
        raise InputError(f"There is no file or folder '{spec}'.")
    return spec


def install(spec: str, *, editable: bool = False) -> list[str]:
    """Install or replace a plugin. Return the plugin distributions that are new or changed."""
    wanted, before = requirement(spec), _records()
    if editable and not Path(wanted).is_dir():
        raise InputError("Only a folder can be installed as editable.")
    with tempfile.TemporaryDirectory() as folder:
        # A plugin that asks for another era-lab must fail, and not replace this one.
        Path(folder, "pin.txt").write_text(f"{OWN_DISTRIBUTION}=={version(OWN_DISTRIBUTION)}\n")
        pin = ["--constraint", Path(folder, "pin.txt").as_uri()]
        source = ["--editable", wanted] if editable else [wanted]
        _manage("install", *pin, *source)
    if "git+" in wanted and _records() == before:  # pip skips a new commit of the same version
        _manage("install", "--force-reinstall", "--no-deps", wanted)
    return [name for name, record in _records().items() if record != before.get(name)]


def uninstall(distribution: str) -> None:
    if distribution == OWN_DISTRIBUTION:
        raise InputError("The built-in methods are part of era-lab itself, so they stay.")
    _manage("uninstall", distribution)
    if distribution in _records():  # pip only warns about a package in another environment
        raise EraLabError(f"{distribution} is still visible: it is installed outside {sys.prefix}.")
    set_enabled(distribution, True)


def _records() -> dict[str, object]:
    """Return, for each plugin distribution, something that changes when it is reinstalled."""
    return {
        plugin.distribution: [
            Path(str(file.locate())).stat().st_mtime_ns
            for file in point.dist.files or ()
            if file.name == "RECORD"
        ]
        for plugin, point in installed_plugins()
        if point.dist is not None
    }


def _manage(action: str, *arguments: str) -> None:
    """Run pip, or uv where uv made an environment without pip. Its output is progress."""
    if find_spec("pip") is not None:
        command = [*PYTHON, "pip", action]
        if action == "uninstall":
            command.append("--yes")
    elif uv := shutil.which("uv"):
        command = [uv, "pip", action, "--python", sys.executable]
    else:
        raise EraLabError(
            f"The environment {sys.prefix} has no pip, and uv is not on the PATH. "
            f"Add pip with: {sys.executable} -m ensurepip"
        )
    if status := subprocess.run([*command, "--quiet", *arguments], stdout=2).returncode:
        raise InputError(f"Could not {action} {arguments[-1]}: see above (exit status {status}).")
