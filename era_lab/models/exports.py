"""Hands a model to the export that is asked for, and writes the result safely."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from era_lab.core.composition import Configured
from era_lab.core.options import validate
from era_lab.data.writing import FileKind, Inputs, check_output, marked, write_bytes
from era_lab.errors import ComponentError, EraLabError, InputError
from era_lab.host.model_kinds import Export
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, configure
from era_lab.models.files import ModelFile


def chosen_export(to: Spec | None, file: Path | None, given: dict[str, Any]) -> Configured[Export]:
    """The file's suffix decides the form, unless `to` does. Options may come in `to` or apart."""
    form = configure("export", _for_suffix(file) if to is None else to)
    values = form.options.model_dump(exclude_unset=True)
    values |= {key: value for key, value in given.items() if value is not None}
    return replace(form, options=validate(form.component.options, values, f"The {form.component}"))


def _for_suffix(file: Path | None) -> Export:
    exports = [one for p in registry().plugins for one in p.components if isinstance(one, Export)]
    suffix = None if file is None else file.suffix.lower()
    if claiming := [one for one in exports if suffix in one.suffixes]:
        return claiming[0]
    raise InputError(
        f"Give the form, as one of {', '.join(one.name for one in exports)}, or a file that ends "
        f"in one of {', '.join(ending for one in exports for ending in one.suffixes)}."
    )


def contents(model: ModelFile, form: Configured[Export], file: Path | None) -> str | bytes:
    component, kind = form.component, getattr(model, "kind", "table")
    if kind not in component.models:
        able = [one.name for one in registry().components("export") if kind in one.models]
        advice = f"only to {', '.join(able)}" if able else "to no installed form"
        raise InputError(f"A {kind} model can be exported {advice}.")
    try:
        written = component.function(model, file, form.options)
    except EraLabError:
        raise
    except Exception as error:
        raise ComponentError(f"The {component} raised {error!r}.") from error
    if not isinstance(written, str | bytes):
        raise ComponentError(f"The {component} returned {written!r:.60}, not text or bytes.")
    return written


def as_bytes(written: str | bytes) -> bytes:
    return written.encode() if isinstance(written, str) else written


def write_export(
    model: ModelFile,
    path: str | os.PathLike[str] | None,
    to: Spec | None = None,
    *,
    inputs: Inputs = (),
    **options: Any,
) -> None:
    """Write to a file, or else to standard output."""
    file = None if path is None else Path(path)
    form = chosen_export(to, file, options)
    kind = _file_kind(form.component)
    check_output(file, kind, inputs)
    written = contents(model, form, file)
    if file is None and isinstance(written, bytes) and sys.stdout.isatty():
        example = "model" + "".join(form.component.suffixes[:1])
        raise InputError(f"This form is binary, so name a file for it: -o {example}")
    write_bytes(file, kind, as_bytes(written))


def _file_kind(export: Export) -> FileKind:
    name = f"an earlier export to {export.name}"
    if isinstance(export.marker, bytes):
        return marked(name, export.marker)
    return FileKind(name, export.marker or (lambda _: False))
