"""One call of `minimize` or `least_squares`: its budgets, its runs and its result."""

import inspect
import math
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.bounds import box_around
from era_lab.core.functions.differences import DOUBLE, SINGLE
from era_lab.core.running.run import Run
from era_lab.core.running.stops import Stop
from era_lab.errors import InputError
from era_lab.host.specs import is_absent
from era_lab.optimize import arguments
from era_lab.optimize.losses import Loss
from era_lab.optimize.objective import Objective
from era_lab.optimize.solver import Allowance, Outcome, Plan, Solver, take_solver

BOTTOMLESS = -1e300  # a function that gets here has no minimum
TOLERANCE = 1e-6
STRATEGY_SHARE = 0.9  # of each budget; the rest is for local runs from the best point
SETTLING_DERIVATIVES = 10  # but those keep back no more calls than this many cost
MAX_ROUNDS = 12  # of local runs, each from where the last one failed the tests
OWN_ENDINGS = (Stop.STATIONARY, Stop.STALLED, Stop.FINISHED)
NOISE_PLACES = np.array([0.0, 0.13, 0.22, 0.37, 0.51, 0.59, 0.74, 0.83, 1.0])
COARSEST = 1e-6  # the most relative noise that differences and tests allow for
NARROWING = 1 / 30
NAMED_BOUNDS = 6


class Call:
    """Its points are in the objective's units. As a context, it holds a solver."""

    def __init__(
        self,
        function: Callable[..., Any],
        x0: ArrayLike,
        jac: arguments.Derivative,
        plan: Plan,
        more: dict[str, Any],
        has_residuals: bool = False,
        loss: Loss | None = None,
    ) -> None:
        self.began = time.perf_counter()
        start, derivative = arguments.read_start(x0), arguments.read_derivative(jac)
        if not callable(function):
            raise InputError(f"The first argument must be a function, not {function!r:.60}.")
        args = arguments.read_args(function, more.pop("args", ()), unpacks=has_residuals)
        self.callback = more.pop("callback", None)
        self.is_verbose = bool(more) and any([more.pop("disp", None), more.pop("verbose", None)])
        self.is_bounded = not more.keys().isdisjoint(("bounds", "low", "high"))
        self.bounds = arguments.take_bounds(more, start.size, in_pairs=not has_residuals)
        self.is_bounded = self.is_bounded and bool(np.isfinite(self.bounds).any())
        self.start = start.clip(*self.bounds) if self.is_bounded else start
        settings = self.settings = arguments.read_settings(more)
        self.reserve = 3 + (0 if derivative else 2 * start.size)  # calls, to judge the last point
        self.budget = settings.max_evaluations or math.inf
        if self.budget < 2 * self.reserve:
            raise InputError(f"Here max_evaluations must be at least {2 * self.reserve}.")
        self.objective = Objective(function, derivative, self.start, args, has_residuals, loss)
        # The engine's error is a mean over the residuals, where SciPy's cost is a sum.
        self.terms = math.prod(self.objective.shape)
        self.plan = Plan(
            *plan[:2],
            None if is_absent(plan.strategy) else plan.strategy,
            *plan[3:5],
            None if settings.goal is None else settings.goal / self.terms,
            settings.max_seconds is not None,
            self.is_bounded,
            self.callback is not None,
        )
        self.epochs, self.derivatives, self.note = 0, 0, ""
        self.noise: float | None = None  # the function's absolute error, once measured
        self.has_narrowed = False

    def __enter__(self) -> Self:
        self.solver = take_solver(self.plan._replace(strategy=None), self.objective, self.bounds)
        self.lower, self.upper = self.solver.view.lower, self.solver.view.upper
        self.differences = self.solver.differences
        return self

    def __exit__(self, *_: object) -> None:
        self.solver.release()

    @property
    def calls_left(self) -> float:
        return self.budget - self.objective.calls

    @property
    def precision(self) -> float:
        """The relative rounding of the function's values."""
        return DOUBLE if self.differences is None else self.differences.precision

    def rescale(self, factors: Vector, z: Vector) -> Vector:
        """Multiply the units by about `factors`, where those are usable. Return z in the new."""
        powers = np.round(np.log2(factors))
        factors = 2.0 ** np.where(abs(powers) < 300, powers, 0.0)
        self.objective.rescale(factors)
        self.solver.rescale(factors)
        return np.asarray(z / factors)

    def examine(self, z: Vector, *, precisely: bool = True) -> tuple[Any, Matrix]:
        """Return the value and the derivative. Once precise, differences stay so."""
        if self.differences is not None and precisely:
            self.differences.always_central = True
        return self.solver.examine(z, self.calls_left - 2)

    def held(self, z: Vector, value: float, gradient: Vector) -> np.ndarray:
        """Tell which parameters are pressed against a bound, or so near it that no fall shows."""
        room = np.where(gradient > 0, z - self.lower, self.upper - z)
        is_level = (gradient == 0) & ((z <= self.lower) | (z >= self.upper))
        return is_level | ((room <= DOUBLE * abs(value) / abs(gradient)) & (gradient != 0))  # type: ignore[no-any-return]

    def inward(self, z: Vector, step: Vector) -> Vector:
        """Turn round the parts of a step that would leave the box, and shorten what still would."""
        if not self.is_bounded:
            return step
        ahead, back = ((z + way).clip(self.lower, self.upper) - z for way in (step, -step))
        return np.where(abs(ahead) >= 0.5 * abs(back), ahead, back)  # type: ignore[no-any-return]

    def inside(self, z: Vector) -> Vector:
        return z.clip(self.lower, self.upper) if self.is_bounded else z

    def value(self, z: Vector) -> Any:
        return self.objective.value(self.inside(z))

    def measure_noise(self, z: Vector, scale: float) -> bool:
        """Find how far nearby values scatter about a cubic, and allow for that from now on.

        Tell whether it is much more than rounding explains in values as large as `scale`.
        """
        if self.noise is not None or self.calls_left < 3 * NOISE_PLACES.size + 2 * self.reserve:
            return False
        sizes = self.objective.sizes(z) * np.cos(np.arange(z.size))
        for reach in (1e-5, 1e-3, 1e-1):  # coarse rounding leaves close values equal
            step = self.inward(z, reach * sizes)
            values = np.array([self.value(z + t * step) for t in NOISE_PLACES])
            if len(np.unique(values, axis=0)) > NOISE_PLACES.size / 2:
                break
        cubic = np.vander(NOISE_PLACES, 4)
        changes = np.nan_to_num(values - values[0], posinf=0.0, neginf=0.0)
        scatter = changes - cubic @ np.linalg.lstsq(cubic, changes)[0]
        self.noise = 2.0 * float(np.linalg.norm(scatter)) / math.sqrt(NOISE_PLACES.size - 4)
        if (
            not 10 * self.precision * scale
            < self.noise
            < 0.1 * np.linalg.norm(changes[-1]) + COARSEST * scale
        ):
            self.noise = 0.0
        elif (known := self.differences) is not None:
            known.noise, known.is_central = self.noise, False
            known.precision = min(self.noise / scale, COARSEST) if scale else COARSEST
        return self.noise > 0.0

    def narrow_differences(self) -> bool:
        """Shorten the steps that coarse rounding calls for, once: their own error may mislead."""
        known = self.differences
        if known is None or known.precision < SINGLE or self.has_narrowed:
            return False
        known.shares[:] *= NARROWING
        known.floors[:] *= NARROWING
        known.is_central, self.has_narrowed = False, True
        return True

    def explore(self, z: Vector, tolerance: float) -> Outcome:
        """Run the strategy, if there is one."""
        if self.plan.strategy is None:
            return Outcome(z, Stop.FINISHED, 0)
        units = self.objective.units
        solver = take_solver(self.plan, self.objective, (self.lower, self.upper))
        solver.low[:], solver.high[:] = box_around(z * units, *self.bounds) / units
        outcome = self._run(solver, z, tolerance, STRATEGY_SHARE)
        self.derivatives += solver.differences.count if solver.differences else 0
        solver.release()
        if outcome.stop in (Stop.GOAL, Stop.CANCELLED):
            return outcome
        self.note = f" Before that, the strategy ended because {outcome.stop.meaning}."
        return outcome._replace(stop=Stop.FINISHED)

    def descend(self, z: Vector, tolerance: float) -> Outcome:
        """Run the optimiser alone."""
        self.objective.watch_for_creep(self.solver.engine.cancel)
        outcome = self._run(self.solver, z, tolerance, 1.0)
        if self.objective.has_crept:
            outcome = outcome._replace(stop=Stop.STALLED)
        self.objective.watch_for_creep(None)
        return outcome

    def _run(self, solver: Solver, z: Vector, tolerance: float, share: float) -> Outcome:
        settings, calls = self.settings, self.budget - self.reserve
        allowance = Allowance(
            math.ceil(share * settings.max_epochs) - self.epochs,
            max(share * calls, calls - SETTLING_DERIVATIVES * self.reserve) - self.objective.calls,
            share * (settings.max_seconds or math.inf) - (time.perf_counter() - self.began),
        )
        solver.watcher = self.callback and self._watcher(self.callback)
        outcome = solver.train(z, settings.seed, tolerance, allowance)
        self.epochs += outcome.epochs
        return outcome

    def _watcher(self, callback: Callable[..., Any]) -> Callable[[Run], None]:
        """As in SciPy, the name of the callback's parameter says what it is given."""
        objective = self.objective
        if set(inspect.signature(callback).parameters) != {"intermediate_result"}:
            return lambda run: callback(run.best * objective.units)

        def watch(run: Run) -> None:
            state = OptimizeResult(x=run.best * objective.units, fun=run.best_error)
            if objective.shape:
                calls = objective.calls
                state.update(cost=run.best_error * self.terms, fun=objective.residuals(run.best))
                run.charge(objective.calls - calls)
            state.update(nit=self.epochs + run.epochs, nfev=objective.calls)
            callback(intermediate_result=state)

        return watch

    def result(self, z: Vector, stop: Stop, test: str | None, **fields: Any) -> OptimizeResult:
        """`test` is the test of convergence that the last point passed, if any did."""
        value, goal = fields.get("cost", fields["fun"]), self.settings.goal
        if not BOTTOMLESS < value < math.inf or not math.isfinite(fields["optimality"]):
            stop, why = Stop.DIVERGED, "the function or its derivative is not finite, or unbounded"
        elif stop == Stop.CANCELLED:
            why = stop.meaning
        elif goal is not None and (value < goal or stop == Stop.GOAL):
            stop, why = Stop.GOAL, Stop.GOAL.meaning
        elif test is not None:
            stop, why = Stop.STATIONARY, test
        elif stop in OWN_ENDINGS and fields["optimality"] == 0.0:
            stop, why = Stop.STALLED, "the function is flat here, as far as rounding shows"
        elif stop in OWN_ENDINGS:
            stop = Stop.STALLED
            why = f"no lower point was found, yet the optimality is {fields['optimality']:.2g}"
            self.note += " A kink, rounding, noise or a wrong derivative can cause this."
        else:
            why = stop.meaning
        if goal is not None and stop != Stop.GOAL:
            why += f". The goal of {goal:g} was missed, at {value:.6g}"
        active = np.zeros(z.size, int)
        if self.is_bounded:
            active[z >= self.upper], active[z <= self.lower] = 1, -1
            why += self._active_bounds(active)
        differenced = self.derivatives + (self.differences.count if self.differences else 0)
        message = f"{stop.label.capitalize()}: {why}.{self.note}"
        if self.is_verbose:
            print(message)
        return OptimizeResult(
            x=z * self.objective.units,
            success=stop == (Stop.STATIONARY if goal is None else Stop.GOAL),
            reason=stop.label,
            message=message,
            active_mask=active,
            nit=self.epochs,
            nfev=self.objective.calls,
            njev=self.objective.derivatives + differenced,
            **fields,
        )

    def _active_bounds(self, active: np.ndarray) -> str:
        places = np.flatnonzero(active)
        phrases = [
            f"x[{i}] is fixed"
            if self.lower[i] == self.upper[i]
            else f"x[{i}] is at its {'upper' if active[i] > 0 else 'lower'} bound"
            for i in places[:NAMED_BOUNDS]
        ]
        if places.size > NAMED_BOUNDS:
            phrases.append(f"and {places.size - NAMED_BOUNDS} more are at a bound")
        return "; " + ", ".join(phrases) if phrases else ""
