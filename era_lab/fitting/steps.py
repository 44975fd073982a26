"""The one path from a posed problem to a tested model. Only the search and the members differ."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

from era_lab.core.running.stops import Stop
from era_lab.fitting.options import SearchOptions
from era_lab.fitting.trainer import NoModelError, Trainer
from era_lab.models.data_model import DataModel
from era_lab.models.report import FitReport

MixT = TypeVar("MixT")  # some trained members, with their shares
ModelT = TypeVar("ModelT", bound=DataModel)


class FitSteps(ABC, Generic[MixT, ModelT]):
    """Making one splits the rows. The test's rows take no part in anything before `refit`."""

    def __init__(self, options: SearchOptions, trainer: Trainer) -> None:
        self._search_options, self.trainer = options, trainer

    def run(self) -> ModelT:
        with self.trainer.catching_interrupts():
            if not self.race():
                if self.trainer.halt:
                    raise NoModelError("The fit was stopped before any network had been trained.")
                raise self.failure()
            mix = self.mix()
            self.test(mix)
            if self._search_options.refit and not self.trainer.halt:
                mix = self.refit(mix)
            model = self.model(mix)
            model.keep_report(self.report(mix, model))
        return model

    @abstractmethod
    def race(self) -> bool:
        """Train candidates, and judge each on rows that it did not see. Tell if there are any."""

    @abstractmethod
    def failure(self) -> Exception:
        """Say why a race that was not stopped left no candidate."""

    @abstractmethod
    def mix(self) -> MixT:
        """Choose the members and their shares."""

    @abstractmethod
    def test(self, mix: MixT) -> None:
        """Measure the mix and a linear baseline on the test's rows, for the report."""

    @abstractmethod
    def refit(self, mix: MixT) -> MixT:
        """Let the members learn from all the rows. If interrupted, return the mix as it was."""

    @abstractmethod
    def model(self, mix: MixT) -> ModelT: ...

    @abstractmethod
    def report(self, mix: MixT, model: ModelT) -> FitReport: ...

    def circumstances(self) -> dict[str, Any]:
        """Return the fields of a report that say how the fit went."""
        is_interrupted = self.trainer.halt == Stop.CANCELLED
        return {"interrupted": is_interrupted, "seed": self._search_options.seed}

    def halt_notices(self) -> Iterator[str]:
        if self.trainer.halt:
            cause = "Interrupted" if self.trainer.halt == Stop.CANCELLED else "Out of time"
            yield f"{cause}: this is the best model so far."
