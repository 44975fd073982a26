"""The data of a curve fit: which points count, and how much."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from era_lab.core.arrays import Matrix, Vector
from era_lab.core.functions.answers import FLOAT, are_numbers, as_numbers
from era_lab.errors import InputError

NAN_POLICIES = (None, "raise", "omit")


def needs_integers(f: Callable[..., Any], x: Any, start: Vector) -> bool:
    """Tell whether f uses a Series of integers as indices. Elsewhere integers might overflow."""
    if isinstance(x, np.ndarray) or getattr(getattr(x, "dtype", None), "kind", "f") not in "biu":
        return False
    try:
        with np.errstate(all="ignore"):
            f(as_inputs(x), *start)
    except (IndexError, KeyError, TypeError):
        return True
    return False


def as_inputs(x: Any, keeps_series: bool = False) -> Any:
    """Return numbers in double precision. A Series stays one, and anything else as it is."""
    if not isinstance(x, list | tuple | np.ndarray):
        is_converted = not keeps_series and getattr(x, "ndim", None) == 1
        return x.astype(float) if is_converted and are_numbers(np.asarray(x)) else x
    try:
        array = np.asanyarray(x)
    except ValueError:  # ragged
        return x
    return as_numbers(x, array.shape, "xdata") if are_numbers(np.asarray(array)) else x


def _read_sigma(sigma: ArrayLike, count: int) -> np.ndarray:
    """Return a deviation for each point, or the points' covariance matrix."""
    spread = np.asarray(as_numbers(sigma, np.shape(sigma), "sigma"))
    if spread.size == count:
        return spread.ravel()
    if spread.size == 1:
        return np.full(count, spread.item())
    if spread.shape != (count, count):
        raise InputError(
            f"sigma must be one number, {count} or a {count} by {count} matrix, but its shape "
            f"is {spread.shape}."
        )
    return spread


class Observations:
    """Masked points are left out, and so are NaNs under the policy "omit"."""

    def __init__(
        self,
        x: Any,
        y: ArrayLike,
        sigma: ArrayLike | None,
        nan_policy: str | None,
        checks_x: bool,
        keeps_series: bool,
    ) -> None:
        if nan_policy not in NAN_POLICIES:
            raise InputError(f'nan_policy must be None, "raise" or "omit", not {nan_policy!r:.60}.')
        self.keeps_series = keeps_series
        self.x, self.shape = as_inputs(x, keeps_series), np.shape(y)
        self.y: Vector = np.ravel(as_numbers(y, self.shape, "ydata"))
        self.kept: np.ndarray | slice = slice(None)
        spread: Any = None if sigma is None else _read_sigma(sigma, self.y.size)
        is_matrix = spread is not None and spread.ndim == 2
        columns: dict[str, tuple[Any, Any]] = {"ydata": (y, self.y)}
        if checks_x and (numbers := self.x_numbers) is not None:
            columns["xdata"] = x, numbers
        if spread is not None and not is_matrix:
            columns["sigma"] = sigma, spread
        if absent := self._absent(columns, nan_policy == "omit"):
            spread = self._drop(absent, spread)
        if not self.y.size:
            raise InputError("There are no data to fit.")
        self.sigma: Vector | None = None
        self.factor: Matrix | None = None
        if is_matrix:
            try:
                self.factor = linalg.cholesky(spread, lower=True)
            except (linalg.LinAlgError, ValueError):
                raise InputError("As a matrix, sigma must be positive definite.") from None
        elif spread is not None:
            if not spread.all():
                raise InputError(f"sigma is 0 at point {np.argmin(abs(spread))}.")
            self.sigma = abs(spread)
        self._is_whole = not absent and len(self.shape) == 1  # whether f's answers line up with y

    def _absent(self, columns: dict[str, tuple[Any, Any]], omits: bool) -> dict[str, np.ndarray]:
        """Tell which points each column lacks, for the columns that lack any."""
        absent = {}
        for name, (given, numbers) in columns.items():
            if np.count_nonzero(np.isfinite(numbers)) == numbers.size:
                continue
            is_absent = np.isnan(numbers)
            if not omits:
                is_absent &= np.resize(np.ma.getmask(given), numbers.shape)
            is_bad = ~is_absent & (np.isnan(numbers) if name == "sigma" else ~np.isfinite(numbers))
            if is_bad.any():
                index = ", ".join(map(str, np.argwhere(is_bad)[0]))
                number = numbers[is_bad][0]
                advice = ' nan_policy="omit" leaves NaNs out.' if np.isnan(number) else ""
                raise InputError(f"{name}[{index}] is {number}.{advice}")
            absent[name] = self._by_point(is_absent) if name == "xdata" else is_absent
        return absent

    def _by_point(self, flags: np.ndarray) -> np.ndarray:
        """As in SciPy, the last axis of x runs over the points. Failing that, the first does."""
        if flags.shape[-len(self.shape) :] == self.shape:
            return flags.reshape(-1, self.y.size).any(axis=0)  # type: ignore[return-value]
        if len(flags) == self.y.size:
            return flags.reshape(self.y.size, -1).any(axis=1)  # type: ignore[return-value]
        raise InputError("xdata has missing values, but no axis as long as ydata.")

    def _drop(self, absent: dict[str, np.ndarray], spread: Any) -> Any:
        """Take points out of f's answers. A filter or an ODE needs all the x that there are."""
        kept = self.kept = ~np.any(list(absent.values()), axis=0)
        if "xdata" in absent and isinstance(self.x, np.ndarray) and self.x.shape[-1:] == self.shape:
            has_x = ~absent["xdata"]
            self.x, self.shape, self.kept = self.x[..., has_x], (int(has_x.sum()),), kept[has_x]
        self.y = self.y[kept]
        return None if spread is None else spread[np.ix_(*[kept] * spread.ndim)]

    @property
    def x_numbers(self) -> np.ndarray | None:
        kind = getattr(getattr(self.x, "dtype", None), "kind", None)
        return np.asarray(self.x, float) if kind in ("f", "i", "u") else None

    @cached_property
    def variation(self) -> float:
        """The weighted sum of squares that the best constant leaves."""
        if self.sigma is None and self.factor is None:
            r = self.y - self.y.sum() / self.y.size
            return float(r.dot(r))
        y, ones = self.weighted(self.y), self.weighted(np.ones(self.y.size))
        r = y - ones * (ones.dot(y) / ones.dot(ones))
        return float(r.dot(r))

    def residuals(self, answer: Any, out: Vector | None) -> Vector:
        if (
            type(answer) is not np.ndarray
            or answer.shape != self.shape
            or answer.dtype is not FLOAT
        ):
            is_constant = np.ndim(answer) == 0
            answer = as_numbers(answer, () if is_constant else self.shape, "model's values")
            answer = np.broadcast_to(answer, self.shape)
        if not self._is_whole:
            answer = answer.ravel()[self.kept]
        r: Vector = np.subtract(answer, self.y, out)
        if self.sigma is not None:
            r /= self.sigma
        elif self.factor is not None:
            r[:] = self.weighted(r)
        return r

    def jacobian(self, answer: Any, size: int) -> Matrix:
        rows = as_numbers(answer, (int(np.prod(self.shape)), size), "Jacobian")
        return self.weighted(rows[self.kept])

    def weighted(self, rows: np.ndarray) -> np.ndarray:
        if self.factor is not None:
            return linalg.solve_triangular(self.factor, rows, lower=True, check_finite=False)  # type: ignore[no-any-return]
        return rows if self.sigma is None else (rows.T / self.sigma).T
