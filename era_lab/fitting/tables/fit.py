"""The steps of a fit, for a table. Each target has a learner, a mix and a test of its own."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np

from era_lab.core.arrays import Indices, Matrix
from era_lab.errors import ComponentError, InputError
from era_lab.fitting.options import FitOptions
from era_lab.fitting.posing import Problem
from era_lab.fitting.steps import FitSteps
from era_lab.fitting.tables import guesses
from era_lab.fitting.tables.costs import with_costs
from era_lab.fitting.tables.examination import Examination
from era_lab.fitting.tables.examples import Examples, examples_of
from era_lab.fitting.tables.limits import TargetLimits, limits_of
from era_lab.fitting.tables.preparation import prepare
from era_lab.fitting.tables.search import tuning
from era_lab.fitting.tables.search.learning import Learner
from era_lab.fitting.tables.search.mixing import Mix
from era_lab.fitting.tables.search.monotony import check_directions
from era_lab.fitting.tables.summarising.errors import learn_errors
from era_lab.fitting.tables.summarising.evidence import Evidence
from era_lab.fitting.tables.summarising.groups import known_groups, within_groups
from era_lab.fitting.tables.summarising.summaries import summarise
from era_lab.fitting.tables.validation.doubtful import doubtful_inputs
from era_lab.fitting.tables.validation.folds import HOLDOUT, Grouping, Splitter
from era_lab.fitting.tables.validation.relations import relations
from era_lab.fitting.tables.validation.scores import Judged, pictures
from era_lab.fitting.tables.validation.sequences import guessed_blocks, lingers
from era_lab.fitting.trainer import Trainer
from era_lab.models.encoding import Classes, Number, within_limits
from era_lab.models.report import FitReport, Score, Suspect
from era_lab.models.summaries.errors import KnownGroups
from era_lab.models.table import FittedModel

# These two only decide whether a notice is given.
BEATEN = 1.1  # times the baseline's held-out error
FLAT = 0.99  # a model that leaves this share of the variance has learnt nothing


class TableFit(FitSteps[list[Mix], FittedModel]):
    def __init__(self, problem: Problem, options: FitOptions, trainer: Trainer) -> None:
        super().__init__(options, trainer)
        self.options, self.examples = options, with_costs(examples_of(problem, options), options)
        check_directions(self.examples, options.monotone)
        self._stated = limits_of(self.examples, options.limits)
        if options.log:
            _check_positive(self.examples)
        self._wild_cells: list[Suspect] = []
        if options.slips != "keep":
            self.examples, self._wild_cells = guesses.without_wild_inputs(self.examples)
        self.every_row = np.arange(len(self.examples.table))
        self.related = relations(self.examples, is_guessing=options.related == "auto")
        self._split(self.related.grouping)

    def _split(self, grouping: Grouping) -> None:
        """This one split decides the choice, the figures, the plots and the intervals."""
        options, self.grouping = self.options, grouping
        splitter = Splitter(grouping, self.examples.strata, options.seed)
        # One test would be rough with few rows, or few groups: those are cross-validated.
        is_long = len(self.every_row) > tuning.LONG_TABLE
        least = tuning.TESTED_GROUPS if is_long else tuning.SMALL_TABLE
        is_large = grouping.count(self.every_row) > least
        usual = HOLDOUT if is_large or not options.refit else 0.0
        share = usual if options.holdout is None else options.holdout
        self.split = splitter.split(self.every_row, share)
        self._learnt = self.split.training  # the rows that the model has learnt from, and suspects
        rows = self.every_row if options.refit else self.split.training
        self.prepared = prepare(self.examples, rows).for_a_model()
        features = self.prepared.given_inputs()
        self.learners = [
            Learner(own, features, splitter, options, self.trainer)
            for own in self.prepared.by_target()
        ]

    def race(self) -> bool:
        if not self._open():
            return False
        if self.related.may_drift and not self.trainer.halt and any(map(_drifts, self.learners)):
            with self.trainer.without_deadline():
                self._split(guessed_blocks(len(self.every_row), is_doubtful=True))
                if not self._open():
                    return False
        for place, learner in enumerate(self.learners):
            learner.run((place / len(self.learners), (place + 1) / len(self.learners)))
        return True

    def _open(self) -> bool:
        """A model needs a network for every target, so time cannot run out before the last."""
        is_the_test = self.options.holdout is None and not len(self.split.checking)
        for learner in self.learners:
            is_last = learner is self.learners[-1]
            with nullcontext() if is_last else self.trainer.without_deadline():
                if not learner.open(self.split.training, is_the_test=is_the_test):
                    return False
        return True

    def failure(self) -> Exception:
        return ComponentError("With that optimiser and strategy, no error was finite.")

    def mix(self) -> list[Mix]:
        mixes = [learner.mix() for learner in self.learners]
        pairs = zip(self.learners, mixes, strict=True)
        self._limits = [TargetLimits(learner, mix, self._stated) for learner, mix in pairs]
        if self.options.refit:
            return mixes
        return self._finished(mixes, self.split.training, "training on all but the test's rows")

    def test(self, mix: list[Mix]) -> None:
        self._exams = [
            Examination(learner, own, self.split, limits)
            for learner, own, limits in zip(self.learners, mix, self._limits, strict=True)
        ]

    def refit(self, mix: list[Mix]) -> list[Mix]:
        finished = self._finished(mix, self.every_row, "refitting on all rows")
        if self.trainer.halt:
            return mix
        self._learnt = self.every_row
        return finished

    def _finished(self, mixes: list[Mix], rows: Indices, stage: str) -> list[Mix]:
        pairs = zip(self.learners, mixes, strict=True)
        return [learner.finish(mix, rows, stage) for learner, mix in pairs]

    def model(self, mix: list[Mix]) -> FittedModel:
        examples = self.examples
        for learner, limits in zip(self.learners, self._limits, strict=True):
            learner.prepared = limits.for_a_model(self._learnt)
        model = FittedModel(
            columns=list(examples.others),
            target_places=examples.target_places,
            has_names=examples.table.has_header,
            separator=examples.table.separator,
            inputs=self.prepared.inputs,
            targets=list(map(self._target, self.learners)),
            members=[
                member.for_target(place, len(mix))
                for place, own in enumerate(mix)
                for member in own.members
            ],
        )
        features = self.prepared.encoded_inputs(self._learnt)  # in which no cell is wild
        pairs = zip(self.learners, mix, strict=True)
        evidence = [self._evidence(*pair, features) for pair in pairs]
        model.summaries = summarise(model, *evidence)
        if model.summaries.errors and self.grouping.keys and not self.trainer.halt:
            leading = np.array(model.summaries.region.features)
            model.summaries.known_groups = self._known_groups(evidence, leading)
        return model

    def _known_groups(self, evidence: list[Evidence], leading: Indices) -> KnownGroups | None:
        names = [feature.key[0] for feature in self.prepared.features]
        keys = [place for place, name in enumerate(names) if name in self.grouping.keys]
        if not keys or not (known := known_groups(evidence[0].features, keys, evidence[0].groups)):
            return None
        for learner, own in zip(self.learners, evidence, strict=True):
            if (within := within_groups(learner, known, own, self._learnt)) is None:
                return None
            known.errors.append(learn_errors(within, 0, leading))
        return known

    def _target(self, learner: Learner) -> Number | Classes:
        """Its range is that of the rows that were learnt from, which no slip stretches."""
        [target] = learner.prepared.targets
        if isinstance(target, Classes):
            return target
        values = learner.prepared.examples.targets[0].numbers[learner.sound(self._learnt)]
        return target.model_copy(update={"low": float(values.min()), "high": float(values.max())})

    def _evidence(self, learner: Learner, mix: Mix, features: Matrix) -> Evidence:
        rows, weights = self._learnt, self.examples.weights
        targets = learner.prepared.encoded_targets(rows)
        judged = learner.judged or Judged(learner.prepared, rows[:0], targets[:0])
        outputs, scatter = judged.outputs, judged.scatter
        if isinstance(target := learner.prepared.targets[0], Number):
            outputs = within_limits([target], outputs)
        if scatter is None or len(mix.nets) == 1:  # whatever the networks of the folds did
            scatter = np.zeros_like(outputs)
        return Evidence(
            features=features,
            targets=targets,
            weights=np.ones(len(rows)) if weights is None else weights[rows],
            groups=self.grouping.numbers[rows],
            checked=np.searchsorted(rows, judged.rows),
            outputs=outputs,
            scatter=scatter,
        )

    def report(self, mix: list[Mix], model: FittedModel) -> FitReport:
        examples, exams = self.examples, self._exams
        scores, shown, suspects = [], [], list(self._wild_cells)
        verdicts: list[str] = []
        for learner, own, exam in zip(self.learners, mix, exams, strict=True):
            fitted = learner.predictions(own, learner.sound(self._learnt))
            scores.append(exam.score(fitted))
            shown.append((exam.judged or fitted).first_deal())
            suspects += guesses.slips_of(learner, learner.predictions(own, learner.suspects))
            verdicts += _verdicts(scores[-1], fitted)
            most = max(len(net.rows) for net in own.nets)
            if most < len(fitted.rows) and not self.trainer.halt:
                verdicts.append(
                    f"Each network learnt from an even sample of at most {most:,} rows, since "
                    "more would hardly lower its error. A higher effort takes more."
                )
        tested = [exam.judged.rows for exam in exams if exam.judged]
        notices = [
            *examples.notices,
            *dict.fromkeys(notice for one in self.learners for notice in one.prepared.notices),
            *doubtful_inputs(examples),
            *dict.fromkeys(notice for exam in exams for notice in exam.notices()),
            *self.grouping.notices(),
            *guesses.logarithm_notices(self.learners),
            *guesses.suspect_notices(suspects),
            *self.halt_notices(),
            *dict.fromkeys(verdicts),
        ]
        return FitReport(
            kind="classification" if examples.classes else "regression",
            rows=len(examples.table),
            inputs=[part.name for part in model.inputs],
            held_out_rows=examples.table.rows[np.unique(np.concatenate(tested)) if tested else []],
            refitted=bool(tested) and self._learnt is self.every_row,
            scores=scores,
            notices=notices,
            testing=exams[0].account,
            suspects=suspects,
            monotone=dict(self.options.monotone),
            **self._networks(mix),
            **self.circumstances(),
            **pictures(shown),
        )

    def _networks(self, mixes: list[Mix]) -> dict[str, Any]:
        """Return the fields of a report that say what the model is made of."""
        nets = [net for mix in mixes for net in mix.nets]
        shares = np.concatenate([mix.shares for mix in mixes]) / len(mixes)
        recipes: defaultdict[str, float] = defaultdict(float)
        for net, share in zip(nets, shares.tolist(), strict=True):
            recipes[net.recipe.name] += share
        planner = self.learners[0].planner(self.learners[0].prepared)
        optimisers, strategies = zip(*map(planner.method, nets), strict=True)
        return {
            "networks": [str(net.member.architecture) for net in nets],
            "optimiser": " and ".join(dict.fromkeys(optimisers)),
            "strategy": " and ".join(dict.fromkeys(strategies)),
            "stops": dict(Counter(net.stop.label for net in nets)),
            "recipes": dict(sorted(recipes.items(), key=lambda pair: -pair[1])),
        }


def _check_positive(examples: Examples) -> None:
    if examples.classes is not None:
        raise InputError("Classes have no logarithm. If they are amounts, set kind to regression.")
    for target in examples.targets:
        if len(rows := np.flatnonzero(target.numbers <= 0)):
            raise InputError(f"{examples.table.quote(target, rows[0])}, which has no logarithm.")


def _drifts(learner: Learner) -> bool:
    """Misses that carry over from row to row betray a sequence that the inputs did not show."""
    if learner.trial is None:
        return False
    rows = learner.trial.race.rows
    return lingers(learner.trial.outputs(rows) - learner.trial.race.data.targets[rows])


def _verdicts(score: Score, fitted: Judged) -> Iterator[str]:
    targets = fitted.prepared.encoded_targets(fitted.rows)
    if np.mean((fitted.outputs - targets) ** 2) > FLAT * targets.var(axis=0).mean() > 0.0:
        yield (
            f"On '{score.target}', the model does no better than one answer for every row: "
            "it found no pattern."
        )
    if score.held_out and score.baseline and score.held_out.get("r2", 0.0) is not None:
        loss = "rmse" if "rmse" in score.held_out else "log_loss"
        if (score.held_out[loss] or 0.0) > BEATEN * (score.baseline[loss] or 0.0):
            yield f"The linear baseline did better on '{score.target}'."
