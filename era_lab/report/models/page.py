"""Chooses the page for each kind of model."""

from pathlib import Path

from era_lab.data.writing import writing
from era_lab.models.dynamic.model import DynamicModel
from era_lab.models.table import FittedModel
from era_lab.report.file_kind import REPORT
from era_lab.report.frame import OnChart
from era_lab.report.models import dynamic, fitted


def model_page(model: FittedModel | DynamicModel, on_chart: OnChart | None = None) -> str:
    if isinstance(model, DynamicModel):
        return dynamic.document(model).html(on_chart)
    return fitted.document(model).html(on_chart)


def save_page(model: FittedModel | DynamicModel, path: Path) -> None:
    html = model_page(model)
    with writing(path, REPORT) as file:
        file.write(html)
