"""Writes a new plugin: a small package that installs, works and passes its checks."""

import re
import shlex
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path
from string import Template

from era_lab.core.components import PLURALS, AnyKind
from era_lab.errors import InputError
from era_lab.host.hookspecs import API_VERSION
from era_lab.host.providers import canonical
from era_lab.host.registry import registry
from era_lab.version import __version__

NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
MAX_LENGTH = 60  # of a package's name, which its files repeat within their lines
# The kinds that have no part in a scenario, and the command that tries each.
TRIED_ON_A_TABLE = {
    "recipe": "era-lab fit table.csv --recipes linear,$name",
    "export": "era-lab export model.json --to $name",
}


def create(folder: Path, kind: AnyKind) -> list[Path]:
    """Write the package, named after its folder, and return its files."""
    package, name = folder.name.lower(), _component_name(folder)
    _check(folder, package, name, kind)
    module = f"era_lab_{name.replace('-', '_')}"
    words = dict(package=package, name=name, module=module, kind=kind)
    words |= dict(api=str(API_VERSION), version=__version__)
    templates = {f"{module}.py": f"{kind}.py", "pyproject.toml": "pyproject.toml"}
    if kind in TRIED_ON_A_TABLE:
        words["trial"] = trial_command(folder, kind)
        templates |= {"README.md": "README-model.md", f"tests/test_{module}.py": "test-model.py"}
    else:
        in_a_run = f'"{kind}": COMPONENTS[0]' if kind in PLURALS else f'"task": "xor:{kind}={name}"'
        words["parts"] = in_a_run
        templates |= {"README.md": "README.md", f"scenarios/{name}.toml": f"{kind}.toml"}
        templates[f"tests/test_{module}.py"] = "test.py"
    try:
        for place, template in templates.items():
            text = (files(__name__) / "templates" / f"{template}.in").read_text(encoding="utf-8")
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            (folder / place).write_text(Template(text).substitute(words), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    return [folder / place for place in templates]


def trial_command(folder: Path, kind: AnyKind) -> str:
    """Return the command that tries the package's component, once it is installed."""
    if kind in TRIED_ON_A_TABLE:
        return Template(TRIED_ON_A_TABLE[kind]).substitute(name=_component_name(folder))
    return f"era-lab run {shlex.quote(str(folder))}/scenarios"


def _component_name(folder: Path) -> str:
    return re.sub(r"^era[-_]lab[-_]", "", folder.name.lower())


def _check(folder: Path, package: str, name: str, kind: AnyKind) -> None:
    if not NAME.fullmatch(name) or len(package) > MAX_LENGTH or name == "none":
        raise InputError(
            f"'{folder.name:.80}' cannot name a plugin. Begin with a letter, and use at most "
            f"{MAX_LENGTH} letters, digits and single hyphens, as in my-method."
        )
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and was left as it is.")
    for taken in registry().components(kind):
        if taken.name == name:
            owner = registry().provider(taken).distribution
            raise InputError(f"{owner} has the {taken} already. Choose another name.")
    # Installing it would replace that package.
    installed = {canonical(found.name or "") for found in distributions()}
    if canonical(package) in installed or name == "builtin":
        raise InputError(f"A package called '{package}' is installed. Choose another name.")
