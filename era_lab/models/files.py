"""The head of a model file, whatever its kind."""

import os
from pathlib import Path
from typing import Literal

import pydantic

from era_lab.data.writing import marked, writing
from era_lab.version import __version__

FORMAT, VERSION = "era-lab-model", 3
MODEL_FILE = marked("a model file", rb'"format":\s*"era-lab-model"')


def is_model_file(path: Path) -> bool:
    return path.is_file() and os.access(path, os.R_OK) and MODEL_FILE.recognises(path)


class Stored(pydantic.BaseModel):
    """A part of a model file."""

    model_config = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)


class ModelFile(Stored):
    """A whole file. Each kind of model but the first adds a field `kind`, which `load` reads."""

    format: Literal["era-lab-model"] = "era-lab-model"
    version: Literal[3] = 3
    written_by: str = f"era-lab {__version__}"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model. A failure leaves any earlier file as it was."""
        with writing(Path(path), MODEL_FILE) as file:
            print(self.model_dump_json(indent=1), file=file)
