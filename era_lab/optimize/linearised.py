"""What the Jacobian says about a point of a least-squares problem."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import blas

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.differences import DOUBLE
from era_lab.core.options import Options, option
from era_lab.optimize import thresholds as limits
from era_lab.optimize.call import Call
from era_lab.optimize.decomposition import Decomposition, decompose
from era_lab.optimize.judge import BY_FALL, BY_GRADIENT, BY_STEP, Judge, PassedTest, Point

MAX_REFINEMENTS = 20
DIFFERENCES_ERROR = 30.0  # times the least relative error of a central difference
DWARFED = 1e3  # times the residuals that a parameter moves: others that hide them from the cost
LARGE = 30.0  # likewise, each one that is then set aside


class FitTolerances(Options):
    gtol: float | None = option(limits.TOLERANCE, "The cosine that counts as zero.", at_least=0)
    xtol: float | None = option(limits.PRECISION, "The step that counts as none.", at_least=0)
    ftol: float | None = option(0.0, "The relative fall that counts as none.", at_least=0)


@dataclass(slots=True)
class Linearised(Point):
    residuals: Vector
    rows: Matrix  # J'
    free: np.ndarray | slice  # the parameters that no bound holds
    step: Vector  # Gauss-Newton's
    plain: Vector  # the residuals before any loss, and their Jacobian if that was given
    plain_jacobian: Matrix | None
    svd: Decomposition | None = None  # of the free columns, if there are any and they are finite
    rank: int = 0
    cosine: float = 0.0  # the largest between the residuals and a free column
    relative_step: float = 0.0
    fall: float = 0.0  # that the step should bring

    @property
    def free_count(self) -> int:
        return 0 if self.svd is None else self.svd.lengths.size


class SquaresJudge(Judge[Linearised]):
    farthest = 1.0  # J'J tells how well the minimum is located, and `curve_fit` reports that

    def __init__(self, call: Call, tolerances: FitTolerances, units: Vector | None) -> None:
        super().__init__(call)
        self.tolerances, self.units = tolerances, units
        gtol, xtol, ftol = tolerances.gtol, tolerances.xtol, tolerances.ftol
        self.is_literal = max(gtol or 0.0, xtol or 0.0, ftol or 0.0) < DOUBLE
        self.finest_step = min(limits.PRECISION, xtol or DOUBLE, gtol or 1.0)
        self.has_retreated = False
        self.may_set_aside = True

    def begin(self) -> Vector:
        start = self.call.start
        return start if self.units is None else self.call.rescale(self.units, start)

    @property
    def accuracy(self) -> float:
        """The relative error of the Jacobian's columns."""
        least = DOUBLE * self.objective.shape[0]
        if self.call.differences is None:
            return least
        return max(least, DIFFERENCES_ERROR * math.pow(self.call.precision, 2 / 3))

    def describe(self, z: Vector, value: Any, derivative: Matrix) -> Linearised:
        call, objective, r, rows = self.call, self.objective, value, derivative
        cost, gradient = 0.5 * float(r.dot(r)), rows.dot(r)
        free = ~call.held(z, cost, gradient) if call.is_bounded else slice(None)
        here = Linearised(
            z,
            cost,
            gradient,
            r,
            rows,
            free,
            np.zeros(z.size),
            objective.plain,
            objective.plain_slopes,
        )
        pull, free_rows = gradient[free], rows[free]
        if not math.isfinite(cost + np.vdot(free_rows, free_rows)):
            here.cosine = here.relative_step = here.fall = math.nan
        elif pull.size:
            svd = here.svd = decompose(free_rows, in_full=False)
            here.rank = svd.rank(self.accuracy)
            here.step[free], here.fall = _newton_step(svd.root(here.rank), pull)
            here.cosine = _largest(pull / svd.lengths) / math.sqrt(2 * cost or 1.0)
            here.relative_step = _largest(here.step / call.sizes(z))
        return here

    def examine(self, z: Vector, has_ended: bool) -> Linearised:
        """After a descent, take the Gauss-Newton steps that the method could not."""
        if not has_ended:
            return self._linearise(z)
        here = self._linearise(self._with_zeros(z))
        for _ in range(MAX_REFINEMENTS):
            there = self._beyond_normal_equations(here) or self._beyond_the_cost(here)
            if there is None:
                break
            here = there
        return here

    def _linearise(self, z: Vector) -> Linearised:
        if self.objective.loss is None:
            return self.describe(z, *self.call.examine(z))
        self.objective.value(z)
        plain = self.objective.plain  # before differences move on from z
        return replace(self.describe(z, *self.call.examine(z)), plain=plain)

    def _with_zeros(self, z: Vector) -> Vector:
        """A descent only ever nears zero. Make vanished parameters zero, if that is as low."""
        call = self.call
        has_vanished = abs(z * self.objective.units) < limits.PRECISION * abs(call.start)
        if not np.count_nonzero(has_vanished):
            return z
        rounded = call.inside(np.where(has_vanished, 0.0, z))
        return rounded if call.height(z) >= call.height(rounded) else z

    def _beyond_normal_equations(self, here: Linearised) -> Linearised | None:
        """J'J loses the directions in which J is below 1e-8 of its size, but its SVD has them.

        They may be no more than the Jacobian's errors, so the fall must come as predicted.
        """
        if here.svd is None or here.svd.is_well_conditioned:
            return None
        for rank in sorted({here.svd.rank(DOUBLE), here.rank}, reverse=True):
            z = here.z.copy()
            step, fall = _newton_step(here.svd.root(rank), here.gradient[here.free])
            z[here.free] += step
            if fall > self._negligible(here) and self.call.height(z) < here.value - fall / 2:
                return self._linearise(self.call.inside(z))
        return None

    def _beyond_the_cost(self, here: Linearised) -> Linearised | None:
        """The cost fixes a minimum to half the digits that the gradient does. So steps whose fall
        is too small to judge are taken for as long as they shrink."""
        if not here.relative_step > self.finest_step:
            return None
        negligible = self._negligible(here)
        if here.fall > negligible:
            return None
        there = self._linearise(self.call.inside(here.z + here.step))
        return there if there.fall < here.fall and there.value <= here.value + negligible else None

    def _negligible(self, here: Linearised) -> float:
        return max(limits.NEGLIGIBLE_FALL * here.value, self.rounding(here))

    def restates(self, here: Linearised) -> bool:
        """Set aside, once, residuals that dwarf those of a parameter that has yet to move."""
        if not self.may_set_aside or here.svd is None or here.relative_step <= limits.PRECISION:
            return False
        if (goal := self.call.settings.goal) is not None and here.value < goal:
            return False
        r, sizes = here.residuals, self.call.sizes(here.z)
        levels = abs(here.rows[here.free]).dot(abs(r)) / here.svd.lengths
        is_dwarfed = DWARFED * levels < math.sqrt(2 * here.value)
        is_dwarfed &= (abs(here.step) > limits.PRECISION * sizes)[here.free]
        if not is_dwarfed.any():
            return False
        self.may_set_aside = False
        is_large = abs(r) > LARGE * levels[is_dwarfed].max()
        self.call.set_aside(np.where(is_large, r, 0.0))
        # One that only looks constant from close by is to show that it is not.
        way = limits.PROBE_REACH * sizes * np.cos(np.arange(sizes.size))
        self.call.height(here.z + way)
        self.call.height(here.z - way)
        return True

    def passed(self, here: Linearised, has_ended: bool) -> PassedTest | None:
        gtol, xtol, ftol = self.tolerances.gtol, self.tolerances.xtol, self.tolerances.ftol
        if gtol is not None and here.cosine <= gtol:
            words = f"the residuals' cosine with each column of the Jacobian is within {gtol:g}"
            return PassedTest(BY_GRADIENT, words)
        if not has_ended:
            return None
        if xtol is not None and here.relative_step <= xtol:
            words = f"a Gauss-Newton step would change no parameter by {xtol:g} of its size"
            return PassedTest(BY_STEP, words)
        if ftol and here.fall <= ftol * here.value:
            words = f"a Gauss-Newton step would not lower the cost by {ftol:g} of its size"
            return PassedTest(BY_FALL, words)
        if not self.is_literal and here.fall <= self.rounding(here):
            return PassedTest(
                BY_FALL, "rounding hides the fall that a Gauss-Newton step would bring"
            )
        return None

    def magnitude(self, here: Linearised) -> float:
        """The residuals are differences of terms that may be far larger."""
        terms = abs(here.z).dot(abs(here.rows))
        return math.sqrt(2 * here.value) + math.sqrt(terms.dot(terms))

    def rounding(self, here: Linearised) -> float:
        """The residuals' errors are independent, so they add to the cost in quadrature."""
        error = max(self.call.precision * self.magnitude(here), self.call.noise)
        typical = math.sqrt(2 * here.value / here.residuals.size)
        return error * (2 * typical + error / 2)

    def scale(self, here: Linearised) -> float:
        return here.value

    def metric(self, here: Linearised) -> tuple[Matrix, float]:
        """Half the square of W g is the fall that a Gauss-Newton step would bring."""
        svd = decompose(
            np.where((self.call.lower < self.call.upper)[:, None], here.rows, 0.0), in_full=False
        )
        return svd.root(svd.rank(self.accuracy)), math.sqrt(2 * self._negligible(here))

    def unseen(self, here: Linearised) -> tuple[np.ndarray, list[Vector]]:
        """Those are J's null space, and a step that promises more than the cosines suggest."""
        ways = [here.step] if here.fall > limits.NOTABLE_FALL * here.value else []
        if here.svd is None or not self._lacks_rank(here):
            return np.zeros(here.z.size, bool), ways
        is_idle, sizes = ~np.asarray(here.rows.any(axis=1)), self.call.sizes(here.z)
        for axis in here.svd.axes[here.rank :][: limits.MOST_AXES]:
            way = np.zeros(here.z.size)
            way[here.free] = axis / here.svd.lengths
            way[is_idle] = 0.0
            if way.any():
                ways.append(limits.PROBE_REACH * way / (abs(way) / sizes).max())
        return is_idle, ways

    def is_flat(self, here: Linearised) -> bool:
        return here.rank == 0 < here.free_count and here.value > 0.0

    def retreats(self, here: Linearised) -> list[Vector]:
        """The plateau may be curved, so that no probe follows it. Its sign is a loss of rank."""
        if self.has_retreated or not self._lacks_rank(here):
            return []
        self.has_retreated, start = True, self.call.start / self.objective.units
        first = self.describe(start, *self.call.examine(start))
        # On a plateau the residuals are orthogonal to J, however small they are beside the start's.
        is_orthogonal = here.value > 0.0 and here.cosine <= limits.TOLERANCE
        is_singular_zero = here.value <= DOUBLE**2 * first.value and not is_orthogonal
        if is_singular_zero or self._lacks_rank(first):
            return []
        return [here.z + share * (start - here.z) for share in limits.RETREATS]

    def _lacks_rank(self, here: Linearised) -> bool:
        return here.rank < min(here.free_count, here.residuals.size)

    def rescale(self, here: Linearised) -> Vector:
        lengths = np.linalg.norm(here.rows, axis=1)
        return self.call.rescale(math.sqrt(2 * here.value) / lengths, here.z)


def _largest(vector: Vector) -> float:
    return abs(float(vector[blas.idamax(vector)]))


def _newton_step(root: Matrix, gradient: Vector) -> tuple[Vector, float]:
    """Return the step and its predicted fall, where root' root is the Hessian's inverse."""
    slopes = root.dot(gradient)
    return -slopes.dot(root), 0.5 * float(slopes.dot(slopes))
