"""The `era-lab` command. Each subcommand is imported only when it is used."""

import errno
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from era_lab.cli.exits import BAD_INPUT, FAILED, INTERRUPTED, PIPE_CLOSED
from era_lab.cli.plugin_files import PluginFiles, load_plugins
from era_lab.errors import EraLabError, InputError
from era_lab.native.garbage import OBJECTS_BETWEEN_COLLECTIONS
from era_lab.version import __version__

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

COMMANDS = {
    "run": ("run:run", "Run scenarios, or one experiment."),
    "list": ("catalogue:list_components", "List tasks, methods and bundled scenarios."),
    "show": ("catalogue:show", "Describe a component and its options."),
    "replay": ("replay:replay", "Replay one run, and say why it ended where it did."),
    "fit": ("models.fit:fit", "Fit a network to a table of your own."),
    "predict": ("models.predict:predict", "Apply a fitted model to a table."),
    "optimise": (
        "models.optimise:optimise",
        "Find the inputs for a model's best prediction.",
    ),
    "export": ("models.export:export", "Write a fitted model as code, an equation or ONNX."),
    "results": ("results:results", "Export a result store as a table, CSV or JSON."),
    "compare": ("compare:compare", "Rank a store's methods, or compare two stores."),
    "report": ("report:report", "Write a result store or a model as one HTML page."),
    "schema": ("schema:schema", "Print the JSON Schema of scenario files."),
    "plugins": ("plugins:app", "List, create, check, install and remove plugins."),
}

app = App(
    name="era-lab",
    help="Train small neural networks with second-order and global methods, and compare the "
    "methods. With no command, open the terminal interface.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for order, (name, (place, summary)) in enumerate(COMMANDS.items()):
    app.command(f"era_lab.cli.{place}", name=name, help=summary, sort_key=order)


@app.default
def interface(*, plugin: PluginFiles = None) -> None:
    """Open the terminal interface."""
    if plugin:
        load_plugins(plugin)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from era_lab.tui.app import launch

        launch()
    else:
        app.help_print()


def execute(arguments: Sequence[str]) -> int:
    """Run a command line, and return its exit status."""
    try:
        return int(app(arguments, exit_on_error=False) or 0)
    except CycloptsError:  # it has printed the message
        return BAD_INPUT
    except EraLabError as error:
        print(f"era-lab: {error}", file=sys.stderr)
        return BAD_INPUT if isinstance(error, InputError) else FAILED
    except KeyboardInterrupt:
        return INTERRUPTED


def _plain_warning(message: Warning | str, *_: object, **__: object) -> str:
    return f"era-lab: {message}\n"


def _out_of_room(error: OSError) -> int:
    """Say so, and discard what is still unwritten, which Python would try again as it exits."""
    place = error.filename or "The output"
    with suppress(OSError):  # standard error may go to the same disk
        print(f"era-lab: {place} cannot be written: {error.strerror}.", file=sys.stderr)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return FAILED


def main() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    warnings.formatwarning = _plain_warning
    if isinstance(sys.stdout, io.TextIOWrapper):  # as Python does for standard error
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = execute(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os._exit(PIPE_CLOSED)  # not 0, since the command may have been about to fail
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        status = _out_of_room(error)
    if status == INTERRUPTED:  # a worker may be deep in the compiler, which cannot be stopped
        os._exit(status)
    gc.freeze()  # or Python would search all that it is about to throw away
    sys.exit(status)
