"""A chart of functions of one or two variables."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from era_lab.charts.description import Axis, Chart, Ink, Mark, Panel, extent
from era_lab.core.arrays import Matrix

POINTS_ON_A_CURVE = 400
SHADED_CELLS = 128  # along each side
PROFILES = 5
PALEST = 0.05  # so that what is cut away, which is blank, can be told from the lowest values


def fields_chart(
    values: Callable[..., Matrix],
    fields: Sequence[str],
    ranges: Mapping[str, tuple[float, float]],
    note: str,
) -> Chart:
    """Draw each field as a curve or, over two variables, as a map beside some profiles.

    `values` takes an array for each variable, and adds a last axis for the fields.
    """
    across, *others = (Axis(name, limits=ends) for name, ends in ranges.items())
    first, *second = ranges.values()
    x = np.linspace(*first, POINTS_ON_A_CURVE)
    title = f"{', '.join(fields)} over {' and '.join(ranges)}"
    notes = f" ({note})" if note else ""
    if not others:
        panels = [
            Panel(name + notes, across, Axis(name), [Mark(x, curve)])
            for name, curve in zip(fields, values(x).T, strict=True)
        ]
        return Chart("solution", title, "", panels, {})
    levels = np.linspace(*second[0], PROFILES)
    legend = {f"{others[0].label} = {at:.6g}": Ink.numbered(i) for i, at in enumerate(levels)}
    centres = (np.arange(SHADED_CELLS) + 0.5) / SHADED_CELLS
    maps = values(*np.meshgrid(*(low + centres * (high - low) for low, high in ranges.values())))
    profiles = values(*np.meshgrid(x, levels))
    panels = []
    for field, name in enumerate(fields):
        low, high = extent([maps[..., field]], is_log=False)
        shading = PALEST + (1.0 - PALEST) * (maps[..., field] - low) / (high - low)
        ends = np.fmin.reduce(maps[..., field], None), np.fmax.reduce(maps[..., field], None)
        scale = f"{name}, from {ends[0]:.6g} (pale) to {ends[1]:.6g} (dark)"
        marks = [Mark(x, y, Ink.numbered(i)) for i, y in enumerate(profiles[..., field])]
        panels.append(Panel(scale + notes, across, others[0], [], shading=shading))
        panels.append(Panel(name + notes, across, Axis(name), marks))
    return Chart("solution", title, "", panels, legend)
