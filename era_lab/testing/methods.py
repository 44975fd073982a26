"""The contract of optimisers, steps and strategies."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st

from era_lab.core.batch import Batch
from era_lab.core.components import Component, Family, Optimiser, Step, line_search
from era_lab.core.composition import Configured
from era_lab.core.functions import LeastSquares
from era_lab.core.options import Options, declared
from era_lab.core.running.line import Line
from era_lab.errors import ComponentError, InputError
from era_lab.host.registry import registry
from era_lab.host.specs import Spec, as_table
from era_lab.native.compilation import jit_enabled
from era_lab.scenarios.experiment import Experiment, compose
from era_lab.testing.audit import Audit
from era_lab.testing.problems import (
    EASY,
    ON_A_FACE,
    SampleProblem,
    bounded_bowls,
    bowls,
    keywords,
    networks,
    round_bowls,
)
from era_lab.testing.promises import Breach, brief, search
from era_lab.testing.state import kept_state, unrepeatable

# Stages stall soon, so that a short run takes a strategy through several.
GENERATED_LIMITS = {"goal": 1e-10, "patience": 2, "min_progress": 0.01}
EASY_EFES = 5000  # generous, so that a slow but sound method passes
# A bowl is left once this share of its error remains, long before rounding matters.
BOWL_GOAL = 1e-6
BOWL_EPOCHS = 12  # in which to look for a needless reset


@line_search("exact")
def exact_search(line: Line, options: Options) -> float:
    """The minimum along the line of a quadratic, where its slope passes through zero."""
    return line.slope0 / (line.slope0 - line.error_and_slope(1.0)[1])


def usual_partners(component: Component) -> dict[str, Spec]:
    """Take from the default optimisers what a component cannot be tried without."""
    if isinstance(component, Step):
        return {"optimiser": _default_with(component.family)}
    if isinstance(component, Optimiser) and component.steps and not component.default_step:
        return {"step": _default_with(component.steps[0]).default_step or ""}
    return {}


def _default_with(family: Family) -> Optimiser:
    offers = frozenset({"gradient"}), LeastSquares.offers
    defaults: list[Optimiser] = [registry().default("optimiser", offered) for offered in offers]
    return next(optimiser for optimiser in defaults if optimiser.steps[0] == family)


@dataclass(frozen=True)
class Case:
    problem: SampleProblem
    limits: dict[str, Any]
    switches: dict[str, Any] = field(default_factory=dict)  # options that are not at their default
    partners: dict[str, Spec] = field(default_factory=dict)  # in place of the contract's


class MethodContract:
    def __init__(self, component: Component, spec: Spec, partners: dict[str, Spec]) -> None:
        self.component, self.table = component, as_table(spec)
        self.partners = usual_partners(component) | partners

    def verify(self, examples: int, seed: int) -> None:
        """Raise the first breach. Nothing is compiled until its source has kept every promise."""
        goal = round(0.99 * EASY.task().error(np.array(EASY.start)), 4)
        easy = Case(EASY, {"goal": goal, "max_efes": EASY_EFES})
        parts = self._compose(easy).composition.parts
        step_needs = (part.component.needs for part in parts if isinstance(part.component, Step))
        takes_bowls = self.component.needs.union(*step_needs) <= LeastSquares.offers
        cases = self._cases(st.one_of(bowls(), networks()) if takes_bowls else networks())
        search(cases, lambda case: self._keeps_promises(case, True), examples, seed)
        self._makes_progress(easy, True)
        if isinstance(self.component, Optimiser):
            self._points_downhill(easy)
            if takes_bowls:
                search(round_bowls(), self._needs_no_reset, examples // 3 + 1, seed)
        if takes_bowls:
            self._keeps_to_bounds(examples // 3 + 1, seed)
        if jit_enabled() and any(hasattr(part.component.function, "source") for part in parts):
            self._compiles(self._steady_case())
            search(cases, lambda case: self._keeps_promises(case, False), examples // 3 + 1, seed)
            self._makes_progress(easy, False)

    def _cases(self, problems: st.SearchStrategy[SampleProblem]) -> st.SearchStrategy[Case]:
        limits = st.fixed_dictionaries(
            {"max_epochs": st.sampled_from([1, 2, 4, 8, 15, 30])},
            optional={"max_efes": st.integers(1, 60)},
        )
        switches: dict[str, st.SearchStrategy[Any]] = {
            option.name: st.sampled_from(option.choices or (False, True))
            for option in declared(self.component.options)
            if option.type in ("bool", "choice") and option.name not in self.table
        }
        return st.builds(
            Case,
            problems,
            limits.map(lambda budgets: budgets | GENERATED_LIMITS),
            st.fixed_dictionaries({}, optional=switches),
        )

    def _compose(self, case: Case) -> Experiment:
        parts: dict[str, Any] = self.partners | case.partners
        parts[self.component.kind] = self.table | case.switches
        return compose(case.problem.task(), **parts, **case.limits, starts=[case.problem.start])

    def _train(self, case: Case, interpreted: bool, *, after_another: bool = False) -> Batch:
        """Train the case's start, as the last row of the batch."""
        experiment = self._compose(case)
        first = experiment.batch(np.arange(1))
        starts, seeds = first.weights, first.seeds
        if after_another:
            starts, seeds = np.vstack([0.3 - 0.7 * starts, starts]), np.append(0.5, seeds)
        audit = Audit(experiment, interpreted=interpreted, quadratic=case.problem.is_quadratic)
        return audit.train(starts, seeds)

    def _audited(self, case: Case) -> Audit:
        experiment = self._compose(case)
        first = experiment.batch(np.arange(1))
        audit = Audit(experiment, interpreted=True, quadratic=False)
        audit.train(first.weights, first.seeds)
        return audit

    def _points_downhill(self, easy: Case) -> None:
        """A sound method may have to reset now and then, but not as a rule."""
        case = Case(easy.problem, {"goal": 1e-10, "max_epochs": BOWL_EPOCHS})
        with self._blaming(case):
            directions = self._audited(case).directions
            uphill = [direction for direction in directions if not direction.slope < 0.0]
            if 2 * len(uphill) > len(directions):
                s, slope = uphill[0]
                count = f"{len(uphill)} of its own {len(directions)} directions led uphill"
                raise Breach("descent", f"{count}, such as s = {brief(s)}, where g's = {slope:g}.")

    def _needs_no_reset(self, bowl: SampleProblem) -> None:
        """With exact searches on a convex quadratic, theory leaves no cause for a reset."""
        assert isinstance(self.component, Optimiser)
        goal = BOWL_GOAL * bowl.task().error(np.array(bowl.start))
        hypothesis.assume(goal > GENERATED_LIMITS["goal"])
        case = Case(bowl, {"goal": goal, "max_epochs": BOWL_EPOCHS})
        searches = "line-search" in self.component.steps
        exact = replace(case, partners={"step": exact_search}) if searches else case
        with self._blaming(case):
            if resets := self._audited(exact).forced_resets:
                detail = f"On a quadratic bowl, with exact searches, it forced {resets} resets."
                raise Breach("descent", detail)

    def _keeps_promises(self, case: Case, interpreted: bool) -> None:
        try:
            parts = self._compose(case).composition.parts
        except InputError:  # these switches exclude each other, or need another task
            hypothesis.reject()
        functions = [part.component.function for part in parts]
        with self._blaming(case):
            before = kept_state(functions)
            alone = self._train(case, interpreted)
            between = kept_state(functions)
            second = self._train(case, interpreted, after_another=True)
            if _last_run(alone) != _last_run(second):
                errors = (f"{batch.outcomes[-1, 0]:.17g}" for batch in (alone, second))
                difference = "Two runs from this start differed, with errors {} and {}."
                after = between if between != before else kept_state(functions)
                raise unrepeatable(before, after, difference.format(*errors))

    def _makes_progress(self, case: Case, interpreted: bool) -> None:
        with self._blaming(case):
            error = self._train(case, interpreted).outcomes[0, 0]
            if not error < case.limits["goal"]:
                start = EASY.task().error(np.array(EASY.start))
                fall = f"From an error of {start:.4g} its best was {error:.4g}: not even 1% less."
                raise Breach("progress", f"{fall} Does it move in an ascent direction?")

    def _keeps_to_bounds(self, examples: int, seed: int) -> None:
        start = ON_A_FACE.task().error(np.array(ON_A_FACE.start, float))
        case = Case(ON_A_FACE, {"goal": round(0.9 * start, 4), "max_efes": EASY_EFES})
        try:
            self._compose(case)
        except InputError:  # its options or its partners need a network
            return
        cases = self._cases(bounded_bowls())
        search(cases, lambda case: self._keeps_promises(case, True), examples, seed)
        with self._blaming(case):
            if not (error := self._train(case, True).outcomes[0, 0]) < case.limits["goal"]:
                raise Breach("bounds", f"From an error of {start:.4g} its best was {error:.4g}.")

    def _steady_case(self) -> Case:
        """Return the most epochs, up to three, in which the source does not magnify rounding.

        Compiled code rounds differently, so beyond that the two would differ with no fault.
        """
        for epochs in (3, 2, 1):
            case = Case(EASY, {"goal": 1e-10, "max_epochs": epochs, "max_efes": 30})
            nudged = replace(EASY, start=[w * (1 + 1e-14) for w in EASY.start])
            with self._blaming(case):
                pair = (case, Case(nudged, case.limits))
                first, second = (self._train(one, True).outcomes[0, 0] for one in pair)
            if np.isclose(first, second, rtol=1e-6, atol=1e-11):
                break
        return case

    def _compiles(self, case: Case) -> None:
        with self._blaming(case):
            source = self._train(case, True).outcomes[0, 0]
            try:
                machine = self._train(case, False).outcomes[0, 0]
            except ComponentError as error:
                raise Breach("compiles", f"The {error}") from None
            if not np.isclose(machine, source, rtol=1e-4, atol=1e-9):
                detail = f"Compiled, it reached {machine:g}; interpreted, {source:g}."
                raise Breach("compiles", detail)

    @contextmanager
    def _blaming(self, case: Case) -> Iterator[None]:
        """Turn a failure into a breach, with the call that repeats it."""
        try:
            with np.errstate(all="ignore"):
                yield
        except (ComponentError, Breach) as error:
            breach = error if isinstance(error, Breach) else Breach.raised(error, self.component)
            parts: dict[str, Configured[Any] | None] = self._compose(case).components
            given = {kind: str(part) for kind, part in parts.items() if part}
            arguments = keywords(given | {"starts": [case.problem.start]} | case.limits)
            breach.example = f"era_lab.run({case.problem}, {arguments})"
            raise breach from None


def _last_run(batch: Batch) -> tuple[bytes, bytes]:
    return batch.outcomes[-1].tobytes(), batch.weights[-1].tobytes()
