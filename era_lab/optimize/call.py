"""One call of `minimize` or `least_squares`: its function, its bounds, its budgets and its runs."""

import inspect
import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.bounds import Sides, box_around
from era_lab.core.functions.differences import DOUBLE
from era_lab.core.running.run import Run
from era_lab.core.running.stops import Stop
from era_lab.optimize import arguments
from era_lab.optimize.budget import CallBudget
from era_lab.optimize.losses import RobustLoss
from era_lab.optimize.objective import CountedObjective
from era_lab.optimize.solver import Allowance, Ending, EnginePlan, Methods, Solver, take_solver
from era_lab.optimize.thresholds import SETTLED

STRATEGY_SHARE = 0.9  # of each budget; the rest is for local runs from the best point
SETTLING_DERIVATIVES = 10  # but those keep back no more calls than this many cost
SPARE_CALLS = 3  # beside a derivative's, to examine the last point of a run
LARGEST_POWER = 300  # of two, in a change of units


class Call:
    """Its points are in the objective's units. As a context, it holds a solver."""

    lower: Vector
    upper: Vector

    def __init__(
        self,
        function: Any,
        x0: ArrayLike,
        methods: Methods,
        more: arguments.Arguments,
        has_residuals: bool = False,
        loss: RobustLoss | None = None,
    ) -> None:
        start = arguments.read_start(x0)
        function, derivative = arguments.take_functions(function, more, unpacks=has_residuals)
        self.callback = more.pop("callback", None)
        self.is_verbose = any([more.pop("disp", None), more.pop("verbose", None)])
        self.least_steps = arguments.take_least_steps(more, start.size)
        self.bounds = arguments.take_bounds(more, start.size, in_pairs=not has_residuals)
        self.is_bounded = self.bounds is not None
        self.start = start if self.bounds is None else start.clip(*self.bounds)
        settings = self.settings = arguments.read_settings(more)
        self.budget = CallBudget(settings, reserve=0 if derivative else 2 * start.size)
        self.objective = CountedObjective(
            function, derivative, self.start, self.budget, has_residuals, loss
        )
        # The engine's error is a mean over the residuals, where SciPy's cost is a sum.
        terms = math.prod(self.objective.shape)
        self.plan = EnginePlan(
            methods,
            goal=None if settings.goal is None else settings.goal / terms,
            is_timed=settings.max_seconds is not None,
            is_bounded=self.is_bounded,
            is_watched=self.callback is not None,
        )
        self.epochs = 0
        self.earlier_differences = 0  # derivatives that other solvers took
        self.strategy_stop: Stop | None = None
        self.noise = 0.0  # the function's absolute error, where it was last measured

    def __enter__(self) -> Self:
        self._take_local_solver(self.bounds)
        return self

    def __exit__(self, *_: object) -> None:
        self.lower, self.upper = self.lower.copy(), self.upper.copy()  # the solver will be reused
        self.solver.release()
        del self.solver  # a result keeps its call, and should not keep a whole engine

    def resumed(self) -> Self:
        """Prepare to evaluate again after the call has ended, afresh and beyond any budget."""
        self.bounds = self.lower, self.upper
        self.budget.max_calls, self.budget.is_limited = math.inf, False
        self.objective.forget_latest()
        return self

    def _take_local_solver(self, bounds: Sides | None) -> None:
        plan = self.plan.local()
        if self.objective.aside is not None:  # the goal is for the whole cost
            plan = plan._replace(goal=None)
        self.solver = take_solver(plan, self.objective, bounds, self.least_steps)
        self.lower, self.upper = self.solver.view.lower, self.solver.view.upper
        self.differences = self.solver.differences

    def _replace_solver(self) -> None:
        self.earlier_differences = self.derivatives - self.objective.derivatives
        self._take_local_solver((self.lower, self.upper))

    def return_to_lowest(self) -> Vector:
        """Recover from a run that the budget cut off, whose engine cannot be used again."""
        self._replace_solver()
        return self.objective.return_to_lowest()

    @property
    def derivatives(self) -> int:
        differenced = self.differences.count if self.differences else 0
        return self.objective.derivatives + self.earlier_differences + differenced

    @property
    def precision(self) -> float:
        """The relative rounding of the function's values."""
        return DOUBLE if self.differences is None else self.differences.precision

    def sizes(self, z: Vector) -> Vector:
        """Return the scale on which each parameter acts, which for a date is far below its size."""
        sizes, known = self.objective.sizes(z), self.differences
        if known is None:
            return sizes
        return np.minimum(sizes, np.maximum(known.shares * abs(z), known.floors))

    def rescale(self, factors: Vector, z: Vector) -> Vector:
        """Multiply the units by about `factors`, where those are usable. Return z in the new."""
        powers = np.round(np.log2(factors))
        factors = 2.0 ** np.where(abs(powers) < LARGEST_POWER, powers, 0.0)
        self.objective.rescale(factors)
        self.solver.rescale(factors)
        return np.asarray(z / factors)

    def set_aside(self, residuals: Vector | None) -> None:
        """Leave these residuals out of the cost, or with None count all in full again."""
        self.objective.set_aside(residuals)
        if self.plan.goal is not None:
            self._replace_solver()
        if self.differences is not None:
            self.differences.forget_steps()

    def examine(self, z: Vector, *, precisely: bool = True) -> tuple[Any, Matrix]:
        """Return the value and the derivative. Once precise, differences stay so."""
        if self.differences is not None and precisely:
            self.differences.always_central = True
        return self.solver.examine(z, self.budget.max_calls - self.objective.calls)

    def held(self, z: Vector, value: float, gradient: Vector) -> np.ndarray:
        """Tell which parameters are pressed against a bound, or so near it that no fall shows."""
        if not self.is_bounded:
            return np.zeros(z.size, bool)
        room = np.where(gradient > 0, z - self.lower, self.upper - z)
        is_level = (gradient == 0) & ((z <= self.lower) | (z >= self.upper))
        unseen = np.minimum(DOUBLE * abs(value / gradient), SETTLED * self.objective.sizes(z))
        is_pressed = (room <= unseen) & (gradient != 0)
        return np.asarray(is_level | is_pressed)

    def inward(self, z: Vector, step: Vector) -> Vector:
        """Turn round the parts of a step that would leave the box, and shorten what still would."""
        if not self.is_bounded:
            return step
        ahead, back = self.inside(z + step) - z, self.inside(z - step) - z
        return np.where(abs(ahead) >= 0.5 * abs(back), ahead, back)

    def inside(self, z: Vector) -> Vector:
        return z.clip(self.lower, self.upper) if self.is_bounded else z

    def height(self, z: Vector) -> float:
        """Return the objective's at the nearest point inside, with infinity in place of NaN."""
        return min(math.inf, self.objective.height(self.inside(z)))

    def explore(self, z: Vector, tolerance: float) -> Ending:
        """Run the strategy, if there is one."""
        if self.plan.methods.strategy is None:
            return Ending(z, Stop.FINISHED)
        units, sides = self.objective.units, (self.lower, self.upper)
        solver = take_solver(self.plan, self.objective, sides, self.least_steps)
        solver.low[:], solver.high[:] = box_around(z * units, *np.multiply(sides, units)) / units
        z, stop = self._run(solver, z, tolerance, STRATEGY_SHARE)
        self.earlier_differences += solver.differences.count if solver.differences else 0
        solver.release()
        self.objective.differences = self.differences
        if stop in (Stop.GOAL, Stop.CANCELLED):
            return Ending(z, stop)
        self.strategy_stop = stop
        return Ending(z, Stop.FINISHED)

    def descend(self, z: Vector, tolerance: float) -> Ending:
        """Run the optimiser alone."""
        self.objective.watch_for_creep(self.solver.engine.cancel)
        z, stop = self._run(self.solver, z, tolerance, 1.0)
        if self.objective.has_crept:
            stop = Stop.STALLED
        self.objective.watch_for_creep(None)
        return Ending(z, stop)

    def _run(self, solver: Solver, z: Vector, tolerance: float, share: float) -> Ending:
        budget, examination = self.budget, self.budget.reserve + SPARE_CALLS
        calls = budget.max_calls - examination
        calls = max(share * calls, calls - SETTLING_DERIVATIVES * examination)
        allowance = Allowance(
            math.ceil(share * self.settings.max_epochs) - self.epochs,
            calls - self.objective.calls,
            share * budget.max_seconds - budget.seconds,
        )
        solver.watcher = self._watch if self.callback else None
        try:
            return solver.train(z, self.settings.seed, tolerance, allowance)
        finally:
            self.epochs += solver.engine.run.epochs

    def _watch(self, run: Run) -> None:
        calls = self.objective.calls
        self.report(run.best, run.best_error, self.epochs + run.epochs)
        run.charge(self.objective.calls - calls)

    def report(self, z: Vector, value: float, epochs: int) -> None:
        """Call the callback. As in SciPy, the name of its parameter says what it is given."""
        objective = self.objective
        if not self._takes_result:
            self.callback(z * objective.units)
            return
        state = OptimizeResult(x=z * objective.units, fun=value)
        if objective.shape:
            counted, plain = objective.value(z).copy(), objective.plain.copy()
            state.update(objective.cost_and_residuals(counted, plain))
        state.update(nit=epochs, nfev=objective.calls)
        self.callback(intermediate_result=state)

    @cached_property
    def _takes_result(self) -> bool:
        return set(inspect.signature(self.callback).parameters) == {"intermediate_result"}
