"""`export`: a model in another form, as bytes in place of a file."""

from typing import Any

from era_lab.host.specs import Spec
from era_lab.models.exports import as_bytes, chosen_export, contents
from era_lab.models.files import ModelFile


def export(model: ModelFile, to: Spec, name: str | None = None, **options: Any) -> bytes:
    """Return what `model.export` would write. The options are those of the form `to`."""
    return as_bytes(contents(model, chosen_export(to, None, options | {"name": name}), None))
