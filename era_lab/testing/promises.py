"""What components promise, and the search for the simplest example that breaks a promise."""

import contextlib
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import hypothesis
import numpy as np
from hypothesis.strategies import SearchStrategy

from era_lab.core.components import Component

T = TypeVar("T")

MOST_SHOWN = 12  # numbers of a vector

PROMISES = {
    "runs": "It raises no exception, even where the error is NaN or the gradient is zero.",
    "compiles": "If it is marked @compiled, it compiles and does what its source does.",
    "repeatable": "The same seed and start give the same result.",
    "fresh": "It keeps no state from one run to the next.",
    "inputs": "It leaves the arrays that it is lent unchanged.",
    "budget": "It asks run.next_epoch() before each epoch, and returns once the run has stopped.",
    "counted": "Every evaluation goes through the run, whose counts match a separate tally.",
    "honest": "The error that it reports is the task's error at the weights that it reports.",
    "descent": "Its own directions lead downhill, and it forces no reset on a quadratic bowl.",
    "progress": "It lowers the error of an easy problem.",
    "bounds": "It keeps inside the bounds, and makes progress along them.",
    "step": "It finds a lower point where the error falls, and meets its stated conditions.",
    "values": "Its values are finite, within their stated limits, and of the right shapes.",
    "gradient": "Its derivatives agree with finite differences.",
    "agrees": "What it exports gives the answers of the model's own predict.",
}


class Breach(BaseException):
    """A broken promise. It is no Exception, so that the code under test cannot swallow it."""

    def __init__(self, promise: str, detail: str, example: str = "") -> None:
        super().__init__(detail)
        self.promise, self.detail, self.example = promise, detail, example

    def __str__(self) -> str:
        lines = [f"Broken promise ({self.promise}): {PROMISES[self.promise]}", self.detail]
        if self.example:
            lines.append(f"Minimal example: {self.example}")
        return "\n  ".join(lines)

    @classmethod
    def raised(cls, error: BaseException, component: Component) -> "Breach":
        """Describe an exception by its root cause and the component's own line."""
        file = getattr(getattr(source_of(component.function), "__code__", None), "co_filename", "")
        place = ""
        while True:
            for frame in traceback.extract_tb(error.__traceback__):
                if frame.filename == file:
                    place = f" at {Path(file).name}, line {frame.lineno}"
            if error.__cause__ is None or error.__cause__ is error:
                return cls("runs", f"It raised {type(error).__name__}{place}: {error}")
            error = error.__cause__


@dataclass(frozen=True)
class Report:
    """The outcome of checking one component.

    Attributes:
        breach: The first broken promise, with the simplest example that was found, or None.
        skipped: Why the component could not be checked, or None.
    """

    component: Component
    breach: Breach | None = None
    skipped: str | None = None

    @property
    def passed(self) -> bool:
        """Whether the component was checked, and kept every promise."""
        return self.breach is None and self.skipped is None

    def listing(self) -> dict[str, Any]:
        breach = self.breach and {"statement": PROMISES[self.breach.promise], **vars(self.breach)}
        names = {"kind": self.component.kind, "name": self.component.name}
        return names | {"passed": self.passed, "breach": breach, "skipped": self.skipped}

    def __str__(self) -> str:
        if self.breach is not None:
            return f"FAILED  {self.component}\n  {self.breach}"
        if self.skipped is not None:
            return f"skipped {self.component}: {self.skipped}"
        return f"passed  {self.component}"


def brief(values: Any) -> str:
    numbers = [f"{value:.6g}" for value in np.ravel(values)]
    if len(numbers) > MOST_SHOWN:
        numbers[MOST_SHOWN:] = ["..."]
    shown = ", ".join(numbers)
    return f"[{shown}]" if np.ndim(values) else shown


def source_of(function: Any) -> Any:
    """Return a function as it was written, whether or not it is marked `compiled`."""
    return getattr(function, "source", function)


def search(cases: SearchStrategy[T], test: Callable[[T], None], examples: int, seed: int) -> None:
    """Raise the breach of the simplest case that fails the test."""
    breaches: list[Breach] = []

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=examples,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
    )
    @hypothesis.given(cases)
    def attempt(case: T) -> None:
        try:
            test(case)
        except Breach as breach:
            breaches.append(breach)
            raise _Found from None

    # Hypothesis tries the simplest case last. Hidden state makes a component flaky to it.
    with contextlib.suppress(_Found, hypothesis.errors.Flaky):
        attempt()
    if breaches:
        raise breaches[-1]


class _Found(Exception):
    pass
