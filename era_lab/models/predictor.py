"""The parts of a model of a table. `insight` works on these, and `FittedModel` offers it all."""

from typing import Self

import pydantic

from era_lab.errors import InputError
from era_lab.models.data_model import DataModel
from era_lab.models.encoding import Classes, Input, Number, Target
from era_lab.models.members import Member
from era_lab.models.summaries.whole import Summaries


class Predictor(DataModel):
    inputs: list[Input] = pydantic.Field(min_length=1)
    targets: list[Target] = pydantic.Field(min_length=1)
    members: list[Member] = pydantic.Field(min_length=1)
    summaries: Summaries | None = pydantic.Field(default=None, repr=False)  # version 1 had none

    @pydantic.model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(self.targets) > 1 and any(isinstance(t, Classes) for t in self.targets):
            raise ValueError("a target of classes must be the only target")
        if any(isinstance(part, Number) and part.log for part in self.inputs):
            raise ValueError("only a target may be logarithmic")
        if not {part.name for part in self.inputs} <= set(self.columns):
            raise ValueError("every input must be one of the columns")
        inputs = sum(len(part.features) for part in self.inputs)
        outputs = len(self.targets) if self.classes is None else self.classes.outputs
        if not all(m.takes(inputs) and m.layers[-1] == outputs for m in self.members):
            raise ValueError(f"each network must have {inputs} inputs and {outputs} outputs")
        if self.summaries is not None and not self.summaries.suit(self.inputs, self.targets):
            raise ValueError("the summaries must be of these inputs and targets")
        return self

    @property
    def classes(self) -> Classes | None:
        """The target, if this is a classifier."""
        return self.targets[0] if isinstance(self.targets[0], Classes) else None

    @property
    def amounts(self) -> list[Number]:
        """The targets, unless this is a classifier."""
        return [target for target in self.targets if isinstance(target, Number)]

    def known_summaries(self) -> Summaries:
        if self.summaries is None:
            raise InputError(
                "This model's file is from an earlier release, and holds no summaries of its data. "
                "Fit it again to get intervals and the best settings."
            )
        return self.summaries
