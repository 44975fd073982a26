"""The steps of a fit, for a table."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from era_lab.core.arrays import Indices
from era_lab.data.notices import Loss
from era_lab.errors import ComponentError
from era_lab.fitting.options import FitOptions
from era_lab.fitting.posing import Problem
from era_lab.fitting.steps import FitSteps
from era_lab.fitting.tables.examination import Examination
from era_lab.fitting.tables.examples import examples_of
from era_lab.fitting.tables.limits import stated_limits, with_limits
from era_lab.fitting.tables.preparation import prepare
from era_lab.fitting.tables.search.learning import SMALL_TABLE, Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.search.training import NetworkPlanner
from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.fitting.tables.summarising.summaries import summarise
from era_lab.fitting.tables.validation.folds import HOLDOUT, Splitter
from era_lab.fitting.tables.validation.relations import doubtful_inputs, relations
from era_lab.fitting.tables.validation.scores import Judged
from era_lab.fitting.trainer import Trainer
from era_lab.models.report import Report, Score
from era_lab.models.table import FittedModel

# These two only decide whether a notice is given.
BEATEN = 1.1  # times the baseline's held-out error
FLAT = 0.99  # a model that leaves this share of the variance has learnt nothing


class TableFit(FitSteps[Mix, FittedModel]):
    def __init__(self, problem: Problem, options: FitOptions, trainer: Trainer) -> None:
        super().__init__(options, trainer)
        self.options, self.examples = options, examples_of(problem, options)
        self._limits = stated_limits(self.examples, options.limits)
        self.related, self.every_row = relations(self.examples), np.arange(len(self.examples.table))
        splitter = Splitter(self.related.certain, self.examples.strata, options.seed)
        self.training, self.held = splitter.split(self.every_row, self._holdout())
        prepared = prepare(self.examples, self.every_row if options.refit else self.training)
        self.learner = Learner(prepared.for_a_model(), splitter, options, trainer)
        self._learnt = self.training  # the rows that the model has learnt from, with any slips

    def _holdout(self) -> float:
        """One split would be a rough test of few rows, or groups: they are cross-validated."""
        if self.options.holdout is not None:
            return self.options.holdout
        is_large = self.related.certain.count(self.every_row) > SMALL_TABLE
        return HOLDOUT if is_large or not self.options.refit else 0.0

    def race(self) -> bool:
        is_the_test = self.options.holdout is None and not len(self.held)
        return self.learner.learn(self.training, every_row=is_the_test)

    def failure(self) -> Exception:
        return ComponentError("With that optimiser and strategy, no error was finite.")

    def mix(self) -> Mix:
        mix = self.learner.mix()
        self._set_limits(mix)
        if self.options.refit:
            return mix
        return self.learner.finish(mix, self.training, "training on all but the test's rows")

    def _set_limits(self, mix: Mix) -> None:
        learner = self.learner
        judged = None if learner.race is None else learner.out_of_fold(learner.race)
        is_polynomial = all(net.recipe.is_polynomial for net in mix.nets)
        learner.prepared = with_limits(learner.prepared, self._limits, judged, is_polynomial)

    def test(self, mix: Mix) -> None:
        self._exam = Examination(self.learner, mix, self.held, self.related)

    def refit(self, mix: Mix) -> Mix:
        mix = self.learner.finish(mix, self.every_row, "refitting on all rows")
        if not self.trainer.halt:
            self._learnt = self.every_row
        return mix

    def model(self, mix: Mix) -> FittedModel:
        examples, prepared = self.examples, self.learner.prepared
        model = FittedModel(
            columns=list(examples.others),
            target_places=examples.target_places,
            has_names=examples.table.has_header,
            separator=examples.table.separator,
            inputs=prepared.inputs,
            targets=prepared.targets,
            members=mix.members,
        )
        model.summaries = summarise(model, self._evidence(self.learner.sound(self._learnt)))
        return model

    def _evidence(self, rows: Indices) -> Evidence:
        data, race = self.learner.data(), self.learner.race
        checked, outputs, scatter = rows[:0], data.targets[:0], data.targets[:0]
        if race is not None:
            checked, (outputs, scatter) = race.checked(), race.out_of_fold()
        kept = np.isin(checked, rows)
        return Evidence(
            features=data.features[rows],
            targets=data.targets[rows],
            weights=np.ones(len(rows)) if data.weights is None else data.weights[rows],
            groups=self.learner.splitter.grouping.numbers[rows],
            checked=np.searchsorted(rows, checked[kept]),
            outputs=outputs[kept],
            scatter=scatter[kept],
        )

    def report(self, mix: Mix, model: FittedModel) -> Report:
        learner, examples, exam = self.learner, self.examples, self._exam
        rows = learner.sound(self._learnt)
        fitted = Judged(learner.prepared, rows, model.outputs(learner.features[rows]))
        scores, shown = exam.scores(fitted), (exam.judged or fitted).first_deal()
        planner = NetworkPlanner(learner.data(), self.options, self.trainer)
        optimisers, strategies = zip(*map(planner.method, mix.nets), strict=True)
        recipes: defaultdict[str, float] = defaultdict(float)
        for net, share in zip(mix.nets, mix.shares.tolist(), strict=True):
            recipes[net.recipe.name] += share
        notices = [*examples.notices, *learner.prepared.notices, *doubtful_inputs(examples)]
        notices += [*exam.notices, *_treatments(learner), *self.halt_notices()]
        return Report(
            kind="classification" if examples.classes else "regression",
            rows=len(examples.table),
            inputs=[part.name for part in model.inputs],
            held_out_rows=examples.table.rows[shown.rows if exam.judged else []],
            refitted=exam.judged is not None and self._learnt is self.every_row,
            networks=[str(member.architecture) for member in mix.members],
            optimiser=" and ".join(dict.fromkeys(optimisers)),
            strategy=" and ".join(dict.fromkeys(strategies)),
            stops=dict(Counter(net.stop.label for net in mix.nets)),
            scores=scores,
            notices=[*notices, *_verdicts(scores, fitted)],
            testing=exam.account,
            recipes=dict(sorted(recipes.items(), key=lambda pair: -pair[1])),
            suspects=list(learner.suspects.values()),
            **self.circumstances(),
            **shown.pictures(),
        )


def _treatments(learner: Learner) -> Iterator[str]:
    for target in learner.prepared.targets:
        if target.kind == "number" and target.log:
            yield f"Fitted the logarithm of '{target.name}', since its errors grow with its size."
    for slip in learner.suspects.values():
        yield Loss(
            f"Left out row {slip.row} as a slip: its '{slip.target}' is far from what the other "
            f"rows suggest, which is about {slip.expected:.3g}."
        )


def _verdicts(scores: list[Score], fitted: Judged) -> Iterator[str]:
    targets = fitted.prepared.encoded_targets(fitted.rows)
    if np.mean((fitted.outputs - targets) ** 2) > FLAT * targets.var(axis=0).mean() > 0.0:
        yield "The model does no better than one answer for every row: it found no pattern."
    for score in scores:
        if score.held_out and score.baseline and score.held_out.get("r2", 0.0) is not None:
            loss = "rmse" if "rmse" in score.held_out else "log_loss"
            if (score.held_out[loss] or 0.0) > BEATEN * (score.baseline[loss] or 0.0):
                yield f"The linear baseline did better on '{score.target}'."
