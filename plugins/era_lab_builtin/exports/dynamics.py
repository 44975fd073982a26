"""What the templates of a dynamic model's step function are filled with."""

from typing import Any

from era_lab import __version__
from era_lab.exporting import (
    BLEND_ROUNDS,
    BLEND_STRAY,
    DynamicModel,
    describe_range,
    missing_numbers,
)


def step_values(model: DynamicModel) -> dict[str, Any]:
    signals, count = [*model.targets, *model.inputs], len(model.members)
    what = "one model" if count == 1 else f"a mix of {count} models"
    timing = f", for samples {model.spacing} apart" if model.spacing else ""
    lines = [f"{part.name}: {describe_range(part)}" for part in signals]
    return {
        "origin": f"Written by era-lab {__version__}: {what}{timing}.",
        "outputs": lines[: len(model.targets)],
        "inputs": lines[len(model.targets) :],
        "centres": [part.centre for part in signals],
        "scales": [part.scale for part in signals],
        "codes": [missing_numbers(part) for part in signals],
        # An output, and the comparison and the limit by which a measurement of it is a spike.
        "spikes": [
            (output, comparison, end)
            for output, ends in enumerate(model.plausible)
            for comparison, end in zip("<>", ends, strict=True)
            if end is not None
        ],
        # Likewise for a limit, which a prediction does not pass.
        "limits": [
            (output, comparison, float(end))
            for output, target in enumerate(model.targets)
            for comparison, end in zip("<>", (target.floor, target.ceiling), strict=True)
            if end is not None
        ],
        "depth": model.memory + 1,
        "widest": max(len(member.taps) for member in model.members) + 1,
        "rounds": BLEND_ROUNDS,
        "stray": BLEND_STRAY,
    }
