"""A line that shows how a long solve is going."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.text import Text

QUIET_SECONDS = 2.0  # so that a short solve shows nothing


@contextmanager
def showing(progress: bool | Callable[[str], object]) -> Iterator[Callable[[str], object]]:
    """Give a function that takes each report: the user's, or one for a terminal or notebook."""
    if callable(progress):
        yield progress
        return
    console, began = Console(stderr=True), time.monotonic()
    line = Live(console=console, auto_refresh=False, transient=True)

    def show(text: str) -> None:
        seconds = time.monotonic() - began
        if progress and seconds > QUIET_SECONDS and (console.is_terminal or console.is_jupyter):
            line.start()
            line.update(Text(f"{text}, {seconds:.0f} s. Ctrl-C keeps the best."), refresh=True)

    try:
        yield show
    finally:
        line.stop()
