"""`Equation`: a differential equation with its conditions, as a task."""

import math
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.components import Activation
from era_lab.core.task import Operation
from era_lab.core.task_view import TaskView
from era_lab.equations import statement
from era_lab.equations.adaptation import CANDIDATES, AdaptiveCollocation, balanced, spread_points
from era_lab.equations.collocation import Collocation
from era_lab.equations.functions import EASE, bind, call, parameters_of
from era_lab.equations.horizon import time_of
from era_lab.equations.progress import showing
from era_lab.equations.regions import Locus
from era_lab.equations.rounds import Choices, Training
from era_lab.equations.scales import first_scales
from era_lab.equations.solving import Search
from era_lab.equations.terms import Term
from era_lab.errors import InputError
from era_lab.execution.threads import one_blas_thread
from era_lab.models.solution import Solution, map_of_region
from era_lab.native.compilation import jit_enabled
from era_lab.native.fingerprint import fingerprint
from era_lab.network.jets.ansatz import Ansatz
from era_lab.network.jets.calculus import calculus_for
from era_lab.network.units import steepness

Function = Callable[..., Any]

# By the number of variables. `solve` adds units and points where they are lacking.
HIDDEN = {1: (10, 10, 10), 2: (12, 12, 12, 12), 3: (14, 14, 14, 14), 4: (14, 14, 14, 14)}
POINTS = {1: 300, 2: 800, 3: 1200, 4: 1500}
ACTIVATION = "tanh"  # in the lab, where methods take all hidden units to be alike
TEST_POINTS = 10_000  # which give the distance from `exact` to about a hundredth of itself


class Equation(AdaptiveCollocation):
    """A differential equation, which a network is to satisfy at many points.

    Each function is plain NumPy, works point by point, and returns what should be zero: one array
    or several. It takes the fields, the variables and the unknowns, or those of them that it names.
    A field `u` has its derivatives as `u.t`, `u.xx`, `u.xy` and so on, up to the fourth.
    A function that names `ease` gets a number that strategies raise from 0 to 1, its real value.

    Args:
        equation: Zero all over the domain.
        domain: The range of each of up to four variables.
        conditions: Pairs of a face and a function that is zero on it. A face gives some variables
            a value or a range, as {"t": 0} does, or is "cut" for the edge that `inside` makes.
        fields: The names of the functions that are sought.
        unknowns: A first guess for each coefficient that is to be fitted.
        measured: A column for each variable, and for some of the fields. NaN marks a gap.
        periodic: The variables in which all fields are periodic.
        inside: A function of the variables that is true in the part of the box that counts.
        exact: The true solution, a function of the variables. It gives only the `test_error`.
        hidden: The units in each hidden layer.
        activation: Their activation, which must be smooth.
        points: How many points the equation is held at. `solve` chooses and adapts those of these
            last three that you leave out.
    """

    def __init__(
        self,
        equation: Function,
        domain: Mapping[str, tuple[float, float]],
        conditions: Sequence[tuple[Mapping[str, Any] | str, Function]] = (),
        *,
        fields: str | Sequence[str] = "u",
        unknowns: Mapping[str, float] | None = None,
        measured: Any = None,
        periodic: str | Sequence[str] = (),
        inside: Function | None = None,
        exact: Function | None = None,
        hidden: int | Sequence[int] | None = None,
        activation: str | None = None,
        points: int | None = None,
    ) -> None:
        box = statement.read_box(domain, statement.as_names(periodic))
        self.fields = statement.as_names(fields)
        if not self.fields:
            raise InputError("fields must name at least one field.")
        guesses = statement.read_unknowns(unknowns or {})
        self.unknowns, self._guesses = tuple(guesses), np.array([*guesses.values()])
        statement.check_names([*self.fields, *box.names, *self.unknowns])
        self.exact = None if exact is None else bind("exact", exact, box.names)
        inside = None if inside is None else bind("inside", inside, box.names)

        def term(name: str, locus: Locus, function: Function) -> Term:
            in_order, by_name = [*self.fields, *box.names], [*self.unknowns, EASE]
            bound = bind(name, function, in_order, by_name, exactly=box.names)
            tried = Term.over(locus, name, bound, self.fields, guesses)
            return replace(tried, names_ease=EASE in parameters_of(name, function))

        whole = Locus(box, box.low, box.high, inside)
        self._domain = replace(whole, edges=whole.pieces_of_the_cut())
        terms = [term("the equation", self._domain, equation)]
        terms += [term(*parts) for parts in statement.read_conditions(conditions, self._domain)]
        if measured is not None:
            terms += statement.read_measurements(measured, self._domain, self.fields)
        statement.check_fields_are_read(terms)

        self._choices = Choices(activation, points is not None, hidden is not None)
        activation = activation or ACTIVATION
        variables = len(box.names)
        layers, count = statement.read_network(
            HIDDEN[variables] if hidden is None else hidden,
            activation,
            POINTS[variables] if points is None else points,
        )
        offsets, spreads = first_scales(terms, self._guesses)
        units = np.where(self._guesses == 0.0, 1.0, abs(self._guesses))
        activations = (activation,) * len(layers)
        ansatz = Ansatz(box, layers, activations, offsets, spreads, units, jit_enabled())
        task = self._first_task(ansatz, terms, count)
        super().__init__(ansatz, terms, task.points, task.weights)
        self.offers |= {"layers", "activations"}

    def _first_task(self, ansatz: Ansatz, terms: Sequence[Term], count: int) -> Collocation:
        """Check that every term is finite at a usual start, and balance the terms there."""
        random = np.random.default_rng(0)
        w = ansatz.start(random.random(ansatz.size), self._guesses)
        ones = [np.ones(term.results) for term in terms]
        trial = Collocation(ansatz, terms, spread_points(terms, CANDIDATES * count, random), ones)
        for term in range(len(terms)):
            for block in trial.blocks_of(term, w):
                if failure := block.term.describe_failure(block.points, block.arguments):
                    raise InputError(
                        f"{failure} If a field is the cause, guard it with np.maximum."
                    )
        with one_blas_thread():
            return balanced(
                Collocation(ansatz, terms, spread_points(terms, count, random), ones), w
            )

    def starts(self, uniform: Matrix) -> Matrix:
        return np.array([self.ansatz.start(row, self._guesses) for row in uniform])

    def test_error(self, w: Vector) -> float | None:
        """Return the relative L2 distance from `exact`: over several fields, its rms."""
        return self._distance(self.ansatz, w)

    def validation_error(self, w: Vector) -> float:
        return self._validation.error(w)

    def resampled(self, w: Vector, random: np.random.Generator) -> Collocation:
        """None of the task's own points is kept, so they stay fresh to judge the run by."""
        return self.redrawn(random).resampled(w, random)

    def view_fields(self) -> Mapping[str, Any]:
        """Add what the methods need that reshape a network or its targets."""
        shape, at_rest = self.ansatz.shape, np.zeros(self.size)
        at_rest[shape.size :] = self._guesses / self.ansatz.unknown_units
        values = [self.ansatz.box.jet(at, calculus_for(()))[0, :-1] for at in self.points]
        return {
            **super().view_fields(),
            "layers": np.array(shape.layers, np.int64),
            "inputs": np.hstack(values),
            "steepness": steepness(shape.units[0]),
            "flat_error": np.nan_to_num(self.error(at_rest), posinf=0.0),
        }

    def operations(self, needs: Collection[str]) -> Mapping[str, Operation]:
        def activate(unit: Activation, _: TaskView, sums: Vector, out: Vector) -> float:
            out[:] = unit.function(sums)
            return 0.0

        hidden, *_, last = (partial(activate, unit) for unit in self.ansatz.shape.units)
        return {**super().operations(needs), "activate_hidden": hidden, "activate_outputs": last}

    def checksum(self) -> str:
        functions = [term.function for term in self.terms], self.exact
        network = self.ansatz.hidden, self.ansatz.activations, self.ansatz.box.periodic
        scales = self.ansatz.offsets, self.ansatz.spreads, self._guesses
        return fingerprint((type(self), functions, network, scales, self.points))

    def solve(
        self, seed: int = 0, *, effort: float = 1.0, progress: bool | Callable[[str], Any] = True
    ) -> Solution:
        """Train until fresh points show no gain. If it has not converged, there is a warning.

        Args:
            seed: Decides the start and the points.
            effort: Multiplies the work allowed, and above 1 also tightens the tolerance.
            progress: Whether a long solve shows a line of progress, or a function to give it to.
                Ctrl-C ends a solve early, with the best solution so far.
        """
        if not (isinstance(effort, Real) and 0.0 < effort < math.inf):
            raise InputError(f"effort must be a positive number, not {effort!r}.")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"seed must be a whole number from 0, not {seed!r}.")
        if self.exact is not None:
            _ = self._truth  # so that a mistake in it shows before the work
        with one_blas_thread(), np.errstate(all="ignore"), showing(progress) as show:
            random = np.random.default_rng(seed)
            search, remarks = Search(self._choices, effort, random, show), ""
            try:
                search.run(self)
            except KeyboardInterrupt:
                if search.leader is None:
                    raise
                remarks = " The solve was interrupted, and this is the best that it had found."
            assert search.leader is not None
            if 0.0 < search.reached < 1.0 and not remarks and search.leader.verdict().doubt:
                remarks = self._describe_horizon(search.reached)
            solution = self._conclude(search.leader, remarks)
        if not solution.is_converged:
            warnings.warn(solution.message, RuntimeWarning, stacklevel=2)
        return solution

    def solution(self, w: Vector) -> Solution:
        """Judge the weights that a run has found, and return them as a solution."""
        w = statement.numbers(w, "the weights", [(self.size,)], f"{self.size} finite numbers")
        with one_blas_thread(), np.errstate(all="ignore"):
            training = Training(self, w, self._choices, np.random.default_rng(0))
            training.consider(w)
            return self._conclude(training)

    def _describe_horizon(self, share: float) -> str:
        box, time = self.ansatz.box, time_of(self.terms)
        assert time is not None
        end = box.low[time] + share * (box.high[time] - box.low[time])
        return f" From the start, it could be followed only to about {box.names[time]} = {end:.2g}."

    def _conclude(self, training: Training, remarks: str = "") -> Solution:
        verdict = training.verdict()
        review, ansatz = verdict.review, verdict.review.task.ansatz
        if verdict.doubt:
            message = f"It has not converged. {verdict.doubt}"
        else:
            message = (
                f"It converged, with a relative residual of {verdict.residual:.1e} on fresh points."
            )
        return Solution.of(
            ansatz,
            review.w,
            fields=self.fields,
            unknowns=dict(zip(self.unknowns, ansatz.unknowns(review.w).tolist(), strict=True)),
            standard_errors=verdict.standard_errors,
            misfit=review.misfits(),
            residual=verdict.residual,
            is_converged=not verdict.doubt,
            message=message + remarks,
            test_error=self._distance(ansatz, review.w),
            region=self._region(review.fresh.points[0]),
        )

    def _region(self, points: Matrix) -> str:
        domain = self._domain
        return "" if domain.inside is None else map_of_region(domain.box, domain.holds, points)

    @cached_property
    def _validation(self) -> Collocation:
        return self.redrawn(np.random.default_rng(2))

    @cached_property
    def _truth(self) -> tuple[Matrix, Matrix]:
        """Points spread evenly, and the exact fields there."""
        assert self.exact is not None
        points = self._domain.draw(TEST_POINTS, np.random.default_rng(1), crowding=0.0)
        values = call("exact", self.exact, len(points), list(points.T.copy())).T
        if values.shape[1] != len(self.fields):
            raise InputError(f"exact must give {' and '.join(self.fields)}, and no more.")
        if len(failures := points[~np.isfinite(values).all(axis=1)]):
            raise InputError(f"exact is not finite at {self.ansatz.box.describe(failures[0])}.")
        return points, values

    def _distance(self, ansatz: Ansatz, w: Vector) -> float | None:
        if self.exact is None:
            return None
        points, values = self._truth
        sizes = np.linalg.norm(values, axis=0)
        sizes = np.where(sizes > 0.0, sizes, sizes.max() or math.sqrt(len(points)))
        distances = np.linalg.norm(ansatz.evaluate(w, points) - values, axis=0) / sizes
        return float(np.sqrt(np.mean(distances**2)))
