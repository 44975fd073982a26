"""From some rows of the examples to a mix of networks: screening, the race, and the last epochs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.errors import InputError
from era_lab.fitting.options import FitOptions
from era_lab.fitting.tables.examples import FEW_ROWS
from era_lab.fitting.tables.preparation import Prepared
from era_lab.fitting.tables.search import screening
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.search.race import Race
from era_lab.fitting.tables.search.recipes import EXACT
from era_lab.fitting.tables.search.training import EncodedRows, NetworkPlanner
from era_lab.fitting.tables.search.tuning import RELATED
from era_lab.fitting.tables.validation.folds import Splitter
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.fitting.trainer import Trainer
from era_lab.models.encoding import encode
from era_lab.models.report import Suspect

LEAST_RACED = 5  # rows; classes need FEW_ROWS
SMALL_TABLE = 1000  # rows, which are all checked
EXACT_NETWORKS = 10  # starts, where the rows are too few to race
EXACT_EPOCHS = 300

# A short table cannot spare a fifth of its rows from training, and a long one need not.
USUAL_FOLDS = 5
SHORT_FOLDS = 10  # for up to SHORT_TABLE rows
SHORT_TABLE = 60
LONG_FOLDS = 8  # at least, for over LONG_TABLE rows
LONG_TABLE = 2500
LONG_FOLD_ROWS = 2000  # that are enough to judge a network
DEALS = 4  # of a small table's folds, as far as the budget goes


class Learner:
    """Holds what has been decided so far: the targets' scales, and the rows that are slips."""

    def __init__(
        self, prepared: Prepared, splitter: Splitter, options: FitOptions, trainer: Trainer
    ) -> None:
        self.prepared, self.splitter = prepared, splitter
        self.options, self.trainer = options, trainer
        examples = prepared.examples
        self.features = encode(prepared.inputs, [examples.others[p.name] for p in prepared.inputs])
        self.suspects: dict[int, Suspect] = {}  # by their places in the examples
        self.race: Race | None = None
        self._exact: Mix | None = None  # in place of a race, for very few rows
        self._logarithms = [False] * len(prepared.targets)

    def sound(self, rows: Indices) -> Indices:
        return np.setdiff1d(rows, list(self.suspects))

    def data(self, prepared: Prepared | None = None) -> EncodedRows:
        prepared = prepared or self.prepared
        examples, output = prepared.examples, "linear"
        if examples.classes is not None:
            output = "sigmoid" if examples.classes.outputs == 1 else "softmax"
        targets = prepared.encoded_targets(np.arange(len(self.features)))
        return EncodedRows(self.features, targets, examples.weights, output)

    def learn(self, rows: Indices, *, every_row: bool) -> bool:
        """Tell whether any network was trained."""
        is_classes = self.prepared.examples.classes is not None
        if len(rows) < (FEW_ROWS if is_classes else LEAST_RACED) or self._units(rows) < 2:
            self._exact = self._exactly(rows)
            return self._exact is not None
        if not is_classes and len(rows) >= screening.LEAST_ROWS:
            with self.trainer.without_deadline():
                self._screen(rows)
        race = self._raced(rows, every_row)
        if race.entrants and not self.trainer.halt and self.note_slips(self.out_of_fold(race)):
            again = self._raced(rows, every_row)  # a slip too small for the pilot to see
            race = race if self.trainer.halt else again
        self.race = race if race.entrants else None
        return self.race is not None

    def mix(self) -> Mix:
        mix = self._exact if self.race is None else self.race.mix()
        assert mix is not None
        return mix

    def finish(self, mix: Mix, rows: Indices, stage: str) -> Mix:
        return mix if self.race is None else self.race.finish(mix, self.sound(rows), stage)

    def out_of_fold(self, race: Race) -> Judged:
        return Judged(self.prepared, race.checked(), race.out_of_fold()[0])

    def note_slips(self, judged: Judged) -> bool:
        """Tell whether there were any."""
        examples, before = self.prepared.examples, len(self.suspects)
        once = judged.first_deal().without(np.array(list(self.suspects)))
        if examples.classes or len(once.rows) < screening.LEAST_ROWS:
            return False
        features = self.features[once.rows]
        for k, column in enumerate(examples.targets):
            y, expected = once.actual[:, k], once.predicted[:, k]
            for place in screening.slips(y, expected, self._logarithms[k], features):
                row = int(once.rows[place])
                number = int(examples.table.rows[row])
                self.suspects[row] = Suspect(
                    number, column.name, y.item(place), expected.item(place)
                )
        return len(self.suspects) > before

    def _units(self, rows: Indices) -> int:
        return self.splitter.grouping.count(rows)

    def _fold_count(self, rows: Indices) -> int:
        if self._units(rows) < RELATED * len(rows):
            return USUAL_FOLDS
        if len(rows) > LONG_TABLE:
            return max(LONG_FOLDS, len(rows) // LONG_FOLD_ROWS)
        return SHORT_FOLDS if len(rows) <= SHORT_TABLE else USUAL_FOLDS

    def _raced(self, rows: Indices, every_row: bool) -> Race:
        rows = self.sound(rows)
        deals = DEALS if len(rows) <= SMALL_TABLE else 1
        folds = self.splitter.folds(rows, self._fold_count(rows), deals)
        race = Race(
            NetworkPlanner(self.data(), self.options, self.trainer), folds, self._units(rows)
        )
        race.run(every_row=every_row or len(rows) <= 2 * SMALL_TABLE)
        return race

    def _screen(self, rows: Indices) -> None:
        """Choose the targets' scales, and find slips, with a network that neither can upset."""
        folds = self.splitter.folds(rows, 5 if len(rows) < 200 else 2)
        columns = [column.numbers for column in self.prepared.examples.targets]

        def pilot(logarithms: Sequence[bool]) -> Judged | None:
            scaled = [np.log(y) if log else y for y, log in zip(columns, logarithms, strict=True)]
            usual = rows[screening.are_usual(np.column_stack(scaled)[rows])]
            prepared = self.prepared.rescaled(usual if len(usual) else rows, logarithms)
            planner = NetworkPlanner(
                self.data(prepared), FitOptions(seed=self.options.seed), self.trainer
            )
            outputs: Matrix | None = screening.pilot(planner, folds)
            return None if outputs is None else Judged(prepared, rows, outputs[rows])

        if (judged := pilot(self._logarithms)) is None:
            return
        tried = [self.options.hidden is None and screening.spans_decades(y) for y in columns]
        if any(tried) and (other := pilot(tried)) is not None:
            self._logarithms = [
                is_tried and screening.favours_logarithm(y[rows], plain, logarithmic)
                for is_tried, y, plain, logarithmic in zip(
                    tried, columns, judged.predicted.T, other.predicted.T, strict=True
                )
            ]
            if any(self._logarithms):
                judged = other if self._logarithms == tried else pilot(self._logarithms) or other
        if self.note_slips(judged) or any(self._logarithms):
            self.prepared = self.prepared.rescaled(self.sound(self.prepared.rows), self._logarithms)

    def _exactly(self, rows: Indices) -> Mix | None:
        planner, hidden = (
            NetworkPlanner(self.data(), self.options, self.trainer),
            self.options.hidden,
        )
        if "validation" in planner.needs:
            raise InputError(f"That strategy needs at least {FEW_ROWS} rows, to validate on.")
        recipe = EXACT if hidden is None else replace(EXACT, hidden=hidden)
        net = planner.plan(recipe, rows, np.ones(self.features.shape[1]), len(rows), 1.0)
        net = replace(net, epochs=self.options.max_epochs or EXACT_EPOCHS)
        starts = max(self.options.networks or 0, EXACT_NETWORKS)
        nets = [net for net in planner.train([net] * starts, "training", (0.0, 1.0)) if net]
        nets.sort(key=lambda net: planner.loss(net, rows))
        nets = nets[: self.options.networks or starts // 2]  # the rest may be in poor minima
        return Mix(nets, np.full(len(nets), 1 / len(nets))) if nets else None
