"""One run in full: its curves, its network, where it ended, and a rival from the same start."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.suggester import SuggestFromList

from era_lab.analysis.diagnosis import Diagnosis, diagnose
from era_lab.analysis.numbers import number
from era_lab.analysis.replay import Replay, Trace, rival_of, with_strategy
from era_lab.charts.description import Chart
from era_lab.core.arrays import Vector
from era_lab.native.compilation import on_compile
from era_lab.network.task import Network
from era_lab.report.runs import MARKS, Curves, network_charts, strategy_of
from era_lab.scenarios.drafts import choices
from era_lab.scenarios.experiment import Experiment
from era_lab.tui.rows import ExperimentRow
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.prompt import Prompt
from era_lab.tui.widgets.plot import Gallery
from era_lab.tui.widgets.words import Phrase, Words


@dataclass(eq=False)
class Showing:
    """A replay, and what a background thread has found out about it so far."""

    replay: Replay
    doing: str = "Training"
    diagnosis: Diagnosis | None = None
    problem: str = ""
    network: dict[str, Chart] = field(default_factory=dict)

    def work(self, owner: str, turn: AbstractContextManager[object]) -> None:
        """A task that is not thread-safe may still be training other runs, so await its turn."""
        self.doing = "Waiting for the task"
        with turn:
            self.doing = "Training"
            with on_compile(lambda: setattr(self, "doing", "Compiling (first use only)")):
                result = self.replay.train().result
            if result is not None:
                if isinstance(task := result.experiment.task, Network):
                    self.network = network_charts(task, result.best, owner)
                self.diagnosis = diagnose(result)

    def words(self, trace: Trace, name: str, in_full: bool) -> list[Phrase]:
        if self.problem:
            return [(f"{name}ERROR {self.problem}", "$text-error")]
        if not len(trace.efes):
            return [f"{name}{self.doing}…"]
        cost = f"{number(trace.efes[-1])} EFEs and {trace.epochs[-1]:,.0f} epochs"
        if (found := self.diagnosis) is None:
            doing = "Training" if trace.result is None else "Diagnosing"
            return [f"{name}{doing}… error {trace.best_errors[-1]:.4g} after {cost}"]
        mark, tone = ("✓", "$text-success") if found.place == "goal" else ("✗", "$text-error")
        words: list[Phrase] = [
            (name, "bold"),
            (f"{mark} {found.place.capitalize()}", f"bold {tone}"),
            (f"  error {found.error:.4g} after {cost}", "$text-muted"),
        ]
        if in_full:
            words.append("\n" + " ".join(found.sentences))
        return words


class ReplayPage(Page):
    HEADING = "Replay"
    AUTO_FOCUS = "#verdict"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "turn(1)", "Plots", key_display="←→", tooltip="Next plot", priority=True),
        Binding("left", "turn(-1)", "Previous plot", show=False, priority=True),
        Binding("r", "rival", "Versus", tooltip="Add this start with or without a strategy"),
        Binding("R", "choose_rival", "Versus…", tooltip="Add it under a strategy that you name"),
        Binding("full_stop", "step(1)", "Runs", key_display=",.", tooltip="Next run"),
        Binding("comma", "step(-1)", "Previous run", show=False),
        Binding("x", "axis", "Plot against epochs or EFEs", show=False),
        BACK,
    ]

    def __init__(self, row: ExperimentRow, indices: Vector, place: int) -> None:
        super().__init__()
        self._row, self._indices, self._place = row, indices, place
        self.showings: list[Showing] = []
        self.gallery, self._words = Gallery(), Words()
        self._by_epoch = False

    @property
    def index(self) -> int:
        return int(self._indices[self._place])

    @property
    def heading(self) -> str:
        return f"{self._row.label} > run {self.index}"

    def body(self) -> ComposeResult:
        yield VerticalScroll(self._words, id="verdict")
        yield self.gallery

    def on_mount(self) -> None:
        self._words.show("Preparing…")
        self.lab.background(self._row.runnable, partial(self._start, 0), self._refuse, owner=self)

    def on_unmount(self) -> None:
        self._keep(0)

    def _refuse(self, reason: str) -> None:
        self._words.show((f"✗ This run cannot be replayed. {reason}", "$text-error"))

    def _keep(self, count: int) -> None:
        for showing in self.showings[count:]:
            showing.replay.cancel()
        del self.showings[count:]

    def _start(self, place: int, experiment: Experiment) -> None:
        self._keep(place)
        showing = Showing(Replay(experiment, self.index))
        self.showings.append(showing)

        def failed(reason: str) -> None:
            showing.problem = reason
            self._draw()

        turn = nullcontext() if self._row.job is None else self._row.job.turn
        work = partial(showing.work, "B: " if place else "", turn)
        self.lab.background(work, lambda _: self._draw(), failed, owner=self)

    def tick(self) -> None:
        super().tick()
        if not all(showing.diagnosis or showing.problem for showing in self.showings):
            self._draw()

    def _draw(self) -> None:
        if not self.showings:
            return
        traces = [showing.replay.trace() for showing in self.showings]
        words: list[Phrase] = []
        is_tall = self.has_class("-tall")
        for mark, showing, trace in zip(MARKS, self.showings, traces, strict=False):
            name = f"{mark} {strategy_of(trace)}: " if len(traces) > 1 else ""
            if words:
                words.append("\n")
            words += showing.words(trace, name, is_tall or trace is traces[-1])
        self._words.show(*words)
        if drawn := [trace for trace in traces if len(trace.efes)]:
            self.gallery.show(Curves(drawn, self._by_epoch).all() | self.showings[-1].network)

    def on_resize(self) -> None:
        self.call_after_refresh(self._draw)

    def action_turn(self, by: int) -> None:
        self.gallery.turn(by)

    def action_axis(self) -> None:
        self._by_epoch = not self._by_epoch
        self._draw()

    def action_step(self, by: int) -> None:
        self._place = (self._place + by) % len(self._indices)
        for place, experiment in enumerate([s.replay.experiment for s in self.showings]):
            self._start(place, experiment)
        super().tick()

    def action_rival(self) -> None:
        if len(self.showings) > 1:
            self._keep(1)
            self._draw()
        elif self.showings:
            experiment = self.showings[0].replay.experiment
            rival = partial(rival_of, experiment)
            self.lab.background(rival, partial(self._start, 1), owner=self)

    def action_choose_rival(self) -> None:
        def accept(strategy: str) -> None:
            self._start(1, with_strategy(self.showings[0].replay.experiment, strategy))

        if self.showings:
            names = choices("strategy")
            hint = f"One of {', '.join(names)}; options follow as in era:steps=50."
            title = "Versus the same start under the strategy"
            self.app.push_screen(Prompt(title, hint, accept, "", SuggestFromList(names)))
