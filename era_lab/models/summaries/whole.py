"""All the summaries of one model."""

from collections.abc import Sequence

import pydantic

from era_lab.models.encoding import Classes, Number
from era_lab.models.files import Stored
from era_lab.models.points import Inputs, spans
from era_lab.models.summaries.errors import Errors, KnownGroups
from era_lab.models.summaries.pictures import Agreement, Claim
from era_lab.models.summaries.region import DataRegion
from era_lab.models.summaries.relations import LinearRelation


class Effects(Stored):
    """For one target, for one class, or for all the classes together."""

    shares: list[pydantic.NonNegativeFloat]  # of each input
    pairs: list[tuple[pydantic.NonNegativeInt, pydantic.NonNegativeInt, pydantic.NonNegativeFloat]]


class Summaries(Stored):
    typical: list[float]  # a point among the rows
    switches: list[pydantic.NonNegativeInt]  # the numeric inputs that were only ever 0 or 1
    whole: list[pydantic.NonNegativeInt] = pydantic.Field(default_factory=list)  # or whole numbers
    relations: list[LinearRelation] = pydantic.Field(default_factory=list)
    effects: list[Effects]  # for each target
    class_effects: list[Effects] = pydantic.Field(default_factory=list)  # for each of three or more
    region: DataRegion
    most_scatter: list[pydantic.PositiveFloat]  # of each output, on a familiar row
    # The rest come from out-of-fold predictions, so a fit without folds has none.
    errors: list[Errors] = pydantic.Field(default_factory=list)  # for each target of numbers
    known_groups: KnownGroups | None = None  # where those errors are of new groups
    agreement: list[Agreement] = pydantic.Field(default_factory=list)  # likewise
    calibration: list[Claim] = pydantic.Field(default_factory=list)  # for classes

    def suit(self, inputs: Inputs, targets: Sequence[Number | Classes]) -> bool:
        """Tell whether these summaries can be of a model with such inputs and targets."""
        features, every = spans(inputs)[-1].stop, self.effects + self.class_effects
        paired = [max(pair[:2]) for effects in every for pair in effects.pairs]
        numeric = {place for place, part in enumerate(inputs) if isinstance(part, Number)}
        amounts, classes, outputs = len(targets), 0, len(targets)
        if isinstance(target := targets[0], Classes):
            amounts, classes, outputs = 0, len(target.classes), target.outputs
        known = self.known_groups
        errors = self.errors + (known.errors if known else [])
        return (
            len(self.effects) == len(targets)
            and len(self.class_effects) in (0, classes)
            and all(len(one.shares) == len(inputs) and 0 < sum(one.shares) < 2 for one in every)
            and len(self.typical) == len(inputs) > max([0, *paired, *self.switches])
            and all(
                isinstance(part, Number) or value in range(len(part.categories))
                for part, value in zip(inputs, self.typical, strict=True)
            )
            and numeric >= {*self.whole, *(p for one in self.relations for p in one.places)}
            and max(self.region.features) < features
            and len(self.most_scatter) == outputs
            and len(self.errors) == len(self.agreement) in (0, amounts)
            and (not known or (len(known.errors) == amounts and max(known.features) < features))
            and all(max(e.basis.features, default=0) <= features for e in errors)
        )
