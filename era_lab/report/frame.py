"""What all HTML pages share. A page has no script and nothing to fetch."""

import base64
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import jinja2

from era_lab.analysis.table import TableColumn
from era_lab.charts.description import Chart
from era_lab.charts.drawing import svg
from era_lab.charts.layout import SWATCH, PrintSheet, panel_sheet, swatch
from era_lab.version import __version__

PANEL_WIDTHS = {1: 480, 2: 380, 3: 290, 4: 210}  # in points, by how many share a row

Part: TypeAlias = str | Chart | list[TableColumn]  # a paragraph, a figure or a table
OnChart: TypeAlias = Callable[[str, Chart], None]  # sees each chart, with a name for its file


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]  # without any, the section is left out
    is_folded: bool = False


class Document(NamedTuple):
    title: str
    opening: Mapping[str, str]  # a few plain sentences under each of a few headings
    sections: Sequence[Section]

    def html(self, on_chart: OnChart | None = None) -> str:
        parts = (part for section in self.sections for part in section.parts)
        for number, chart in enumerate((part for part in parts if isinstance(part, Chart)), 1):
            if on_chart is not None:
                on_chart(f"{number:03}-{chart.name}", chart)
        return render("document.html", embedded=embedded, **self._asdict())


def render(template: str, **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(version=__version__, **values)


def text_table(lines: Sequence[Sequence[str]], words: int = 1) -> list[TableColumn]:
    """The first line has the headings. The first `words` columns hold text, the others numbers."""
    columns = enumerate(zip(*lines, strict=True))
    return [TableColumn(heading, cells, place >= words) for place, (heading, *cells) in columns]


def embedded(chart: Chart, name: str = "") -> dict[str, Any]:
    """Each panel is an image of its own, so that the page can arrange them for any screen."""
    width = PANEL_WIDTHS[1 if len(chart.panels) == 1 and chart.columns < 3 else chart.columns]
    return chart._asdict() | {
        "name": name,
        "panels": [_source(panel_sheet(panel, width, chart)) for panel in chart.panels],
        "legend": {
            k: _source(PrintSheet(SWATCH, 8, swatch(v, 0, 4))) for k, v in chart.legend.items()
        },
    }


def _source(sheet: PrintSheet) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg(sheet).encode()).decode()}"
