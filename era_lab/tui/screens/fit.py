"""Fits networks to the user's own table."""

import threading
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, ScrollableContainer, Vertical, VerticalScroll
from textual.widgets import Button, ContentSwitcher, Input

from era_lab.core.options import Declared, Options, declared, option, validate
from era_lab.data.sources import ReadOptions, as_table
from era_lab.errors import InputError
from era_lab.fitting.options import DynamicsOptions, FitOptions, fit_options
from era_lab.fitting.trainer import Progress
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.files import is_model_file
from era_lab.models.gathering import gathered
from era_lab.models.loading import load_fitted
from era_lab.models.table import FittedModel
from era_lab.models.wording import what_matters
from era_lab.text import aligned, counted
from era_lab.tui.model_figures import (
    IMPORTANCE,
    confusion_matrix,
    free_run_figures,
    importance_bars,
    model_figures,
)
from era_lab.tui.screens.page import BACK, Page
from era_lab.tui.screens.profiler import Profiler
from era_lab.tui.screens.prompt import PathSuggester, ask_to_save, typed_path
from era_lab.tui.screens.target import TargetList
from era_lab.tui.widgets.form import Form, FormField
from era_lab.tui.widgets.plot import Gallery
from era_lab.tui.widgets.settle import Settle
from era_lab.tui.widgets.words import Words

SETTLE_SECONDS = 0.4  # after the last key, before the file is read
FIRST_OPTIONS = ("target", "dynamic", "ignore", "hidden", "kind")
READING = tuple(ReadOptions.model_fields)
BAR = 30  # cells in the progress bar
INVITATION = "A CSV, Excel, MAT, Parquet or model file. Each option has a sound default."


Model: TypeAlias = FittedModel | DynamicModel


class Choice(Options):
    dynamic: bool = option(False, "The rows are samples in time: simulate the target.")


DECLARATIONS: tuple[type[Options], ...] = (Choice, FitOptions, DynamicsOptions)


def _opened(path: Path) -> Model:
    model = load_fitted(path)
    model.report  # noqa: B018  (a damaged one is refused here)
    return model


def _column_names(path: Path, given: dict[str, Any]) -> tuple[list[str], int]:
    """Return a table's columns, and its number of rows."""
    options = validate(ReadOptions, {key: given[key] for key in READING if key in given}, "A fit")
    table = as_table(path, options)
    return list(table.names), len(table)


def _settings(given: dict[str, Any]) -> FitOptions | DynamicsOptions:
    own = {key: text for key, text in given.items() if key in Choice.model_fields}
    others = {key: text for key, text in given.items() if key not in own}
    return fit_options(others, is_dynamic=validate(Choice, own, "A fit").dynamic)


def _form_fields() -> list[Declared]:
    fields = {entry.name: entry for model in DECLARATIONS for entry in declared(model)}
    first = [fields.pop(name) for name in FIRST_OPTIONS]
    return first + sorted(fields.values(), key=lambda entry: entry.name in READING)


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
        Binding("i", "profile", "Profiler", tooltip="Move the inputs, and find the best settings"),
        Binding("r", "report", "Report", tooltip="Write the report as a page"),
        Binding("x", "export", "Export", tooltip="Write the model as a workbook or as code"),
        Binding("ctrl+n", "flip", "Flip", tooltip="Show the form or the result", priority=True),
        Binding("right", "turn(1)", "Plots", key_display="←→", tooltip="Next plot", priority=True),
        Binding("left", "turn(-1)", "Previous plot", show=False, priority=True),
        BACK,
    ]

    def __init__(self) -> None:
        super().__init__()
        self.model: Model | None = None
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
        self._form = Form(_form_fields(), self.values, self._problem)
        self._picked: dict[str, str] = {}  # what this file's list of targets put in the form
        self._settle = Settle(self, SETTLE_SECONDS, self._preview)

    def body(self) -> ComposeResult:
        with self._views:
            with Vertical(id="form"):
                yield Horizontal(
                    self._file, Button("Fit", "primary", compact=True, action="screen.fit")
                )
                yield self._about
                yield VerticalScroll(self._form, can_focus=False)
            yield Vertical(
                VerticalScroll(self._scores, id="verdict"), self.gallery, self._matrix, id="result"
            )

    def on_mount(self) -> None:
        self._matrix.border_title = "Confusion matrix"
        self._about.show((INVITATION, "$text-muted"))

    def _given(self) -> dict[str, Any]:
        return {key: text.strip() for key, text in self.values.items() if text.strip()}

    def _problem(self, key: str) -> str:
        owner = next(model for model in DECLARATIONS if key in model.model_fields)
        try:
            validate(owner, {key: self.values[key].strip()}, "It")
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
            **dict.fromkeys(("report", "export"), is_shown and not is_fitting),
            "profile": is_shown and not is_fitting and isinstance(self.model, FittedModel),
            "flip": has_model or is_fitting,
            "turn": self._views.current == "result" and self.gallery.display,
        }.get(action, True)

    def on_form_field_edited(self, event: FormField.Edited) -> None:
        if event.option in READING:
            self._settle.later()

    def on_input_changed(self) -> None:
        for key, text in self._picked.items():
            if self.values.get(key) == text:
                self._set(key, "")
        self._picked = {}
        self._settle.later()

    def _preview(self) -> None:
        text, given = self._file.value, self._given()

        def describe() -> str:
            if not (path := typed_path(text)).is_file():
                return INVITATION
            if is_model_file(path):
                return "✓ A saved model. Press Enter to open it."
            names, rows = _column_names(path, given)
            size = f"{counted(rows, 'row')} and {counted(len(names), 'column')}"
            return f"✓ {size}: {', '.join(names):.1000}"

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
        text, given = self._file.value, self._given()
        if "target" in given:
            self._start()
            return

        def columns() -> list[str]:
            path = typed_path(text)
            return [] if is_model_file(path) else _column_names(path, given)[0]

        def ask(names: list[str]) -> None:
            if not self.is_active or self._cancel is not None:  # Enter was pressed twice
                return
            if names:
                self.app.push_screen(TargetList(names, self._pick))
            else:
                self._start()

        self.lab.background(columns, ask, self._failed, owner=self)

    def _set(self, key: str, text: str) -> None:
        self.values[key] = self._form.fields[key].input.value = text

    def _pick(self, target: str, is_dynamic: bool) -> None:
        self._picked = {"target": target, "dynamic": "true"} if is_dynamic else {"target": target}
        for key, text in self._picked.items():
            self._set(key, text)
        self._start()

    def _start(self) -> None:
        self._cancel, self._progress = threading.Event(), None
        text, given, cancel = self._file.value, self._given(), self._cancel

        def work() -> tuple[Model, Path]:
            path, note = typed_path(text), partial(setattr, self, "_progress")
            if is_model_file(path):
                return _opened(path), path
            from era_lab.fitting.api import fit_model  # which takes a second to import

            return fit_model(path, None, _settings(given), note, cancel), path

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
                f": {counted(now.epochs, 'epoch')}{error}" if now.epochs else "",
            )

    def _failed(self, reason: str) -> None:
        self._cancel = None
        self._about.show((f"✗ {reason}", "$text-error"))
        if self.model is not None:
            self._finished((self.model, self._fitted))
        self._show("form")

    def _finished(self, answer: tuple[Model, Path]) -> None:
        self._cancel = None
        self.model, self._fitted = answer
        model, report = self.model, self.model.report
        headings, _, scores = aligned(report.table()).partition("\n")
        findings = list(report.equations)
        if isinstance(model, FittedModel):
            findings.append(what_matters(model))
        self._scores.show(
            (f"{report.verdict}\n", "bold"),
            "".join(f"{finding}\n" for finding in findings),
            ("".join(f"{notice}\n" for notice in gathered(report.notices)), "$text-warning"),
            (f"{headings}\n", "bold $text-primary"),
            f"{scores}\n",
            (f"{report.description} {report.explanation}", "$text-muted"),
        )
        self.gallery.display = report.confusion is None
        self._matrix.display = not self.gallery.display
        if not isinstance(model, FittedModel):
            self.gallery.show(free_run_figures(model))
        elif self.gallery.display:
            self.gallery.show(model_figures(model))
        else:
            thresholds = report.threshold_table()
            self._matrix.query_one(Words).show(
                confusion_matrix(report),
                f"\n\n{aligned(thresholds)}" if thresholds else "",
                (f"\n\n{IMPORTANCE}\n", "bold"),
                importance_bars(model),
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
        if isinstance(self.model, FittedModel):
            self.app.push_screen(Profiler(self.model))

    def action_report(self) -> None:
        from era_lab.report.models.page import save_page

        if self.model is not None:
            name = f"{self._fitted.stem}-report.html"
            ask_to_save(self, "the report", name, partial(save_page, self.model))

    def action_export(self) -> None:
        if isinstance(self.model, FittedModel):
            what = "the model as .xlsx, .py, .c, .m, .txt or .onnx"
            ask_to_save(self, what, f"{self._fitted.stem}-export.xlsx", self.model.export)
        elif self.model is not None:
            what = "the model as .py, .c or .m"
            ask_to_save(self, what, f"{self._fitted.stem}-export.py", self.model.export)

    def on_unmount(self) -> None:
        self.action_stop()
