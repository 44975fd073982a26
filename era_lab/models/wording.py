"""What a model knows, in plain words that the command line, the interface and the page share."""

from era_lab.models.encoding import Category, Number
from era_lab.models.insight.answers import describe, figure
from era_lab.models.table import FittedModel
from era_lab.text import amount, in_words

BLANK = "(blank)"
NOTABLE = 0.05  # a share that is worth a mention
MOST_NAMED = 4  # inputs in one sentence


def setting(part: Number | Category, value: float | str) -> str:
    if isinstance(value, str):
        return value or BLANK
    if isinstance(part, Category):
        return part.categories[int(value)] or BLANK
    return figure(value, part.high - part.low, 4)


def estimate(
    model: FittedModel, response: int, value: float, band: tuple[float, float] | None, level: float
) -> str:
    name = describe(model, response)
    if band is None or (model.classes and len(model.members) == 1):  # one network has no spread
        return f"{name} = {amount(value)}"
    middle, low, high = (figure(number, band[1] - band[0]) for number in (value, *band))
    if model.classes:
        return f"{name} = {middle} (the networks' spread: {low} to {high})"
    return f"{name} = {middle} ({100 * level:g}% interval: {low} to {high})"


def what_matters(model: FittedModel, target: str | None = None) -> str:
    shares = model.importance(target)
    if len(shares) == 1:
        return f"The only input is {next(iter(shares))}."
    named = [f"{name} ({share:.0%})" for name, share in shares.items() if share >= NOTABLE]
    if not named:
        return f"No input stands out: each has under {NOTABLE:.0%} of the effect."
    subject = "The prediction" if target is None else f"The prediction of {target}"
    words = f"{subject} depends most on {in_words(named[:MOST_NAMED])}."
    if pairs := [pair for pair, share in model.interactions(target).items() if share >= NOTABLE]:
        first, second = pairs[0]
        words += f" The effect of {first} changes with {second}."
    return words
