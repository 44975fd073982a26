"""The flag `--plugin`, which every command that calls components takes."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

PluginFiles = Annotated[
    list[Path] | None,
    Parameter(
        help="Load the components of this Python file first. May be repeated.",
        consume_multiple=False,
    ),
]


def load_plugins(files: list[Path] | None) -> None:
    """Load the installed plugins and these files, and say why any of them failed.

    That is slow, so a command that may do without components calls this only if it has files.
    """
    from era_lab.cli.output import warn
    from era_lab.host.registry import load_file, registry

    with redirect_stdout(sys.stderr):  # what a plugin prints must not spoil the results
        for file in files or ():
            load_file(file)
        for problem in registry().problems:
            warn(problem)
