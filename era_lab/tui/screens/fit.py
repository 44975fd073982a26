"""Fits networks to the user's own table."""

import threading
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, ScrollableContainer, Vertical, VerticalScroll
from textual.widgets import Button, ContentSwitcher, Input

from era_lab.core.options import declared, validate
from era_lab.data.sources import ReadOptions, as_table
from era_lab.errors import InputError
from era_lab.fitting.api import fit_model
from era_lab.fitting.options import FitOptions
from era_lab.fitting.trainer import Progress
from era_lab.models.files import is_model_file
from era_lab.models.loading import load_fitted
from era_lab.models.table import FittedModel
from era_lab.models.wording import what_matters
from era_lab.text import aligned, counted
from era_lab.tui.model_figures import confusion_matrix, importance_bars, model_figures
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.profiler import Profiler
from era_lab.tui.screens.prompt import PathSuggester, ask_to_save, typed_path
from era_lab.tui.widgets.form import Form, FormField
from era_lab.tui.widgets.plot import Gallery
from era_lab.tui.widgets.settle import Settle
from era_lab.tui.widgets.words import Words

SETTLE_SECONDS = 0.4
FIRST_OPTIONS = ("target", "ignore", "hidden", "kind")
READING = tuple(ReadOptions.model_fields)
BAR = 30
INVITATION = "A CSV, Excel, MAT, Parquet or model file. Each option has a sound default."


def _opened(path: Path) -> FittedModel:
    if not isinstance(model := load_fitted(path), FittedModel):
        raise InputError(f"{path} is a dynamic model. Use era-lab report or era-lab predict on it.")
    model.report  # noqa: B018  (a damaged one is refused here)
    return model


class Fit(Page):
    HEADING = "Fit a table"
    AUTO_FOCUS = "#file"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "fit", "Fit", tooltip="Fit the table", priority=True),
        Binding(
            "c,ctrl+c",
            "stop",
            "Stop",
            key_display="c",
            tooltip="Stop the fit, keeping the best model so far",
        ),
        Binding("ctrl+s", "save", "Save", tooltip="Save the model", priority=True),
        Binding("i", "profile", "Inputs", tooltip="Move the inputs, and find the best settings"),
        Binding("r", "report", "Report", tooltip="Write the report as a page"),
        Binding("x", "export", "Export", tooltip="Write the model as a workbook or as code"),
        Binding("ctrl+n", "flip", "Flip", tooltip="Show the form or the result", priority=True),
        Binding("right", "turn(1)", "Plots", key_display="←→", tooltip="Next plot", priority=True),
        Binding("left", "turn(-1)", "Previous plot", show=False, priority=True),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.model: FittedModel | None = None
        self.values: dict[str, str] = {}
        self._file = Input(
            placeholder="The path of your table", suggester=PathSuggester(), compact=True, id="file"
        )
        self._about, self._scores, self.gallery = Words(id="about"), Words(), Gallery()
        self._matrix = ScrollableContainer(Words(), id="matrix")
        self._views = ContentSwitcher(initial="form")
        self._cancel: threading.Event | None = None  # while a fit is under way
        self._progress: Progress | None = None
        self._fitted = Path()
        self._settle = Settle(self, SETTLE_SECONDS, self._preview)

    def body(self) -> ComposeResult:
        options = sorted(declared(FitOptions), key=lambda o: o.name not in FIRST_OPTIONS)
        with self._views:
            with Vertical(id="form"):
                yield Horizontal(
                    self._file, Button("Fit", "primary", compact=True, action="screen.fit")
                )
                yield self._about
                yield VerticalScroll(Form(options, self.values, self._problem), can_focus=False)
            yield Vertical(
                VerticalScroll(self._scores, id="verdict"), self.gallery, self._matrix, id="result"
            )

    def on_mount(self) -> None:
        self._matrix.border_title = "Confusion matrix"
        self._about.show((INVITATION, "$text-muted"))

    def _given(self) -> dict[str, Any]:
        return {key: text.strip() for key, text in self.values.items() if text.strip()}

    def _problem(self, key: str) -> str:
        try:
            validate(FitOptions, {key: self.values[key].strip()}, "It")
        except InputError as error:
            return str(error)
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_fitting, has_model = self._cancel is not None, self.model is not None
        is_shown = has_model and self._views.current == "result"
        return {
            "fit": not is_fitting,
            "stop": is_fitting,
            "save": has_model,
            **dict.fromkeys(("profile", "report", "export"), is_shown and not is_fitting),
            "flip": has_model or is_fitting,
            "turn": self._views.current == "result" and self.gallery.display,
        }.get(action, True)

    def on_form_field_edited(self, event: FormField.Edited) -> None:
        if event.option in READING:
            self.on_input_changed()

    def on_input_changed(self) -> None:
        self._settle.later()

    def _preview(self) -> None:
        text, given = self._file.value, self._given()

        def describe() -> str:
            if not (path := typed_path(text)).is_file():
                return INVITATION
            if is_model_file(path):
                return "✓ A saved model. Press Enter to open it."
            options = validate(FitOptions, {k: given[k] for k in READING if k in given}, "A fit")
            table = as_table(path, options)
            size = f"{counted(len(table), 'row')} and {counted(len(table.names), 'column')}"
            return f"✓ {size}: {', '.join(table.names):.1000}"

        def show(words: str, style: str = "$text-muted") -> None:
            if text == self._file.value:
                self._about.show((words, style))

        self.lab.background(describe, show, lambda reason: show(f"✗ {reason}", "$text-error"), self)

    def on_input_submitted(self) -> None:
        self.action_fit()

    def action_fit(self) -> None:
        if self._cancel is not None:
            return
        if not self._file.value.strip():
            self._about.show(("✗ First give the path of a table.", "$text-error"))
            return
        self._settle.forget()
        self._cancel, self._progress = threading.Event(), None
        text, given, cancel = self._file.value, self._given(), self._cancel

        def work() -> tuple[FittedModel, Path]:
            path, note = typed_path(text), partial(setattr, self, "_progress")
            if is_model_file(path):
                return _opened(path), path
            return fit_model(path, None, validate(FitOptions, given, "A fit"), note, cancel), path

        self.gallery.display = self._matrix.display = False
        self._show("result")
        self.tick()
        self.lab.background(work, self._finished, self._failed, owner=self)

    def tick(self) -> None:
        super().tick()
        if self._cancel is not None:
            now = self._progress or Progress("reading the table", 0.0, 0, None)
            filled = int(BAR * now.fraction)
            error = "" if now.error is None else f", training error {now.error:.4g}"
            self._scores.show(
                (f"\n{'█' * filled}{'░' * (BAR - filled)} {now.fraction:.0%}\n", "$text-primary"),
                ("stopping" if self._cancel.is_set() else now.stage, "bold"),
                f": {counted(now.epochs, 'epoch')}{error}" * bool(now.epochs),
            )

    def _failed(self, reason: str) -> None:
        self._cancel = None
        self._about.show((f"✗ {reason}", "$text-error"))
        if self.model is not None:
            self._finished((self.model, self._fitted))
        self._show("form")

    def _finished(self, answer: tuple[FittedModel, Path]) -> None:
        self._cancel, (self.model, self._fitted) = None, answer
        report = self.model.report
        headings, _, scores = aligned(report.table()).partition("\n")
        self._scores.show(
            (f"{headings}\n", "bold $text-primary"),
            f"{scores}\n{what_matters(self.model)}\n",
            (f"{' '.join(report.notices)}\n" * bool(report.notices), "$text-warning"),
            (f"{report.explanation} {report.description}", "$text-muted"),
        )
        self.gallery.display = report.confusion is None
        self._matrix.display = not self.gallery.display
        if self.gallery.display:
            self.gallery.show(model_figures(self.model))
        else:
            self._matrix.query_one(Words).show(
                confusion_matrix(report),
                ("\n\nShare of the effect\n", "bold"),
                importance_bars(self.model),
            )
        self.refresh_bindings()

    def _show(self, view: str) -> None:
        self._views.current = view
        self.set_focus(self.query_one("#file" if view == "form" else "#verdict"))
        self.refresh_bindings()

    def action_flip(self) -> None:
        self._show("form" if self._views.current == "result" else "result")

    def action_turn(self, by: int) -> None:
        self.gallery.turn(by)

    def action_stop(self) -> None:
        if self._cancel is not None:
            self._cancel.set()

    def action_save(self) -> None:
        if self.model is not None:
            ask_to_save(self, "the model", f"{self._fitted.stem}-model.json", self.model.save)

    def action_profile(self) -> None:
        if self.model is not None:
            self.app.push_screen(Profiler(self.model))

    def action_report(self) -> None:
        from era_lab.report.models.page import save_page

        if self.model is not None:
            name = f"{self._fitted.stem}-report.html"
            ask_to_save(self, "the report", name, partial(save_page, self.model))

    def action_export(self) -> None:
        if self.model is not None:
            what = "the model as .xlsx, .py, .c, .m, .txt or .onnx"
            ask_to_save(self, what, f"{self._fitted.stem}-export.xlsx", self.model.export)

    def on_unmount(self) -> None:
        self.action_stop()
