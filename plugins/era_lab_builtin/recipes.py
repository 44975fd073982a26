"""What a default fit races. No recipe wins everywhere, but their mix is near the best.

They race in this order, and a small budget drops the last. The first network also finds which
inputs matter. `benchmarks/fit_quality.py` chose the numbers.
"""

from dataclasses import replace
from typing import Any

from era_lab.plugin import ActivationName, Component, LossName, Options, Recipe, option, recipe


class Variation(Options):
    activation: ActivationName | None = option(None, "The hidden units, in place of its own.")
    loss: LossName | None = option(None, "For a target of numbers, in place of the squared error.")


def declared(name: str, usual: Recipe, description: str, default: Any = "always") -> Component:
    def varied(options: Variation) -> Recipe:
        return replace(usual, **{key: value for key, value in options if value is not None})

    varied.__doc__ = description
    return recipe(name, Variation, default=default)(varied)


linear = declared(
    "linear",
    Recipe("plain", depth=0, caution=1.0, alpha=1.0),
    "A linear model, with a decay for each input.",
)
quadratic = declared(
    "quadratic",
    Recipe("products", depth=0, caution=1.0, alpha=1.0),
    "A polynomial of the second degree.",
)
smooth = declared(
    "smooth",
    Recipe("gentle", direct=True, alpha=0.3),
    "Two layers of tanh units, beside a linear path.",
)

# The evidence takes each row for news, so related rows mislead it. These three keep their decay.
stiff_linear = declared(
    "stiff-linear",
    Recipe("plain", depth=0, alpha=1.0, is_stiff=True),
    "A linear model with a strong, fixed decay.",
    default="related",
)
stiff = declared(
    "stiff",
    Recipe("gentle", depth=1, direct=True, alpha=1e-2, is_stiff=True, size=0.3),
    "A small network with a strong, fixed decay.",
    default="related",
)
supple = declared(
    "supple",
    Recipe("gentle", depth=1, direct=True, alpha=3e-4, is_stiff=True, size=0.3),
    "A small network with a weak, fixed decay.",
    default="related",
)

stepped = declared(
    "stepped",
    Recipe("ramps", activation="squareplus", caution=1.0, alpha=0.1, size=1.3),
    "Rectifiers on inputs that are cut at their quantiles, for steps and corners.",
)
normalised = declared(
    "normalised",
    Recipe("normalised", caution=1.0, alpha=1.0),
    "Tanh units on inputs that are made nearly normal, for skewed ones.",
)
threshold = declared(
    "threshold",
    Recipe("cuts", depth=1, activation="squareplus", alpha=0.3),
    "One layer of rectifiers, with the thresholds that a small tree finds.",
)
ramped = declared(
    "ramped",
    Recipe("ramps", alpha=1.0, size=1.3),
    "Tanh units on inputs that are cut at their quantiles.",
)
deep = declared(
    "deep",
    Recipe("gentle", depth=3, activation="squareplus", alpha=0.03),
    "Three layers of rectifiers, for clean data with much detail.",
)
