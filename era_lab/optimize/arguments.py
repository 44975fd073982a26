"""The arguments that `minimize` and `least_squares` share, under era-lab's names or SciPy's."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from era_lab.core.arrays import Vector
from era_lab.core.functions.answers import as_numbers
from era_lab.core.functions.bounds import Sides, checked_sides, read_bounds
from era_lab.core.options import Options, option, validate
from era_lab.errors import InputError

Arguments = dict[str, Any]
Derivative = Callable[..., Any] | bool

DIFFERENCE_SCHEMES = ("2-point", "3-point", "cs")
SCIPY_NAMES = {
    "gtol": "tol",
    "maxiter": "max_epochs",
    "maxfev": "max_evaluations",
    "maxfun": "max_evaluations",
}
UNSUPPORTED = {
    "constraints": "era-lab's methods take only bounds",
    "hess": "no method here uses a given Hessian",
    "hessp": "no method here uses a given Hessian",
}


class CallSettings(Options):
    tol: float | None = option(None, "The optimality that counts as stationary.", at_least=0)
    goal: float | None = option(None, "Stop with success once the value is below this.")
    max_epochs: int = option(10_000, "Epochs allowed.", at_least=1)
    max_evaluations: int | None = option(None, "Calls of the function allowed.", at_least=1)
    max_nfev: int | None = option(None, "The same, without finite differences.", at_least=1)
    max_seconds: float | None = option(None, "Time allowed.", above=0)
    seed: int = option(0, "Decides every random choice.", at_least=0)


DEFAULTS = CallSettings()


def by_name(in_order: tuple[Any, ...], names: tuple[str, ...], named: Arguments) -> Arguments:
    """Add the arguments that were given by position to those that were given by name."""
    if len(in_order) > len(names):
        raise TypeError(f"Only {', '.join(names)} may be given by position here.")
    given = dict(zip(names, in_order, strict=False))
    if twice := given.keys() & named.keys():
        raise TypeError(f"{twice.pop()} was given both by position and by name.")
    return named | given


def read_settings(more: Arguments) -> CallSettings:
    """SciPy passes a custom method everything, with None or () for what the user left out."""
    if not more:
        return DEFAULTS
    for name, reason in UNSUPPORTED.items():
        if more.pop(name, None):
            raise InputError(f"{name} cannot be honoured: {reason}.")
    given = {name: value for name, value in more.items() if value is not None}
    specific = {own: given.pop(name) for name, own in SCIPY_NAMES.items() if name in given}
    return validate(CallSettings, given | specific, "The call")


def read_start(x0: ArrayLike) -> Vector:
    given = np.asanyarray(x0)
    start: Vector = as_numbers(given, given.shape or (1,), "start")
    if start.ndim != 1 or not start.size:
        raise InputError(f"The start must be a vector, but its shape is {start.shape}.")
    if not all(map(math.isfinite, start.tolist())):
        raise InputError(f"The start is not finite at index {np.isfinite(start).argmin()}.")
    return start


def read_positive(given: Any, size: int, name: str) -> Vector:
    """Return a number above zero for each parameter."""
    if np.shape(given) in ((), (1,), (size,)) and np.asarray(given).dtype.kind in "iuf":
        numbers = np.full(size, given, np.float64)
        if (np.isfinite(numbers) & (numbers > 0)).all():
            return numbers
    raise InputError(f"{name} must be 1 or {size} numbers above 0, not {given!r:.60}.")


def take_functions(
    function: Any, more: Arguments, *, unpacks: bool
) -> tuple[Callable[[Vector], Any], Derivative]:
    """Take `jac`, `args` and `kwargs` out of the arguments, and return functions of x alone.

    In place of a derivative, True means that it comes with the value, and False that there is none.
    """
    if not callable(function):
        raise InputError(f"The first argument must be a function, not {function!r:.60}.")
    jac = more.pop("jac", None)
    if not is_derivative(jac):
        raise InputError(f'jac must be a function, True, "2-point" or None, not {jac!r:.60}.')
    keywords = more.pop("kwargs", None) or {}
    args = _read_args(function, more.pop("args", ()), keywords, unpacks)
    derivative = _bound(jac, args, keywords) if callable(jac) else jac is True
    return _bound(function, args, keywords), derivative


def _bound(given: Callable[..., Any], args: tuple[Any, ...], keywords: Arguments) -> Any:
    return (lambda x: given(x, *args, **keywords)) if args or keywords else given


def is_derivative(jac: Any) -> bool:
    if isinstance(jac, str):
        return jac in DIFFERENCE_SCHEMES
    return jac is None or isinstance(jac, bool) or callable(jac)


def can_take(function: Callable[..., Any], args: tuple[Any, ...]) -> bool:
    """Tell whether the function's signature allows these arguments after x."""
    try:
        inspect.signature(function).bind(None, *args)
    except TypeError:
        return False
    except ValueError:  # it has no signature
        pass
    return True


def _read_args(
    function: Callable[..., Any], args: Any, keywords: Arguments, unpacks: bool
) -> tuple[Any, ...]:
    """SciPy's `least_squares` unpacks a list and its `minimize` passes it whole.

    Each does the same here, unless the function could only take the other.
    """
    if isinstance(args, tuple):
        return args
    if not (isinstance(args, list) or np.ndim(args)):
        return (args,)
    usual, other = (tuple(args), (args,)) if unpacks else ((args,), tuple(args))
    return usual if can_take(partial(function, **keywords), usual) else other


def take_bounds(more: Arguments, size: int, *, in_pairs: bool) -> Sides | None:
    """Take `bounds`, `low` and `high` out of the arguments. All of them hold."""
    if more.keys().isdisjoint(("bounds", "low", "high")):
        return None
    lower, upper = read_bounds(more.pop("bounds", None), size, in_pairs=in_pairs)
    if "low" in more or "high" in more:
        sides = more.pop("low", None), more.pop("high", None)
        low, high = read_bounds(sides, size, in_pairs=False)
        lower, upper = checked_sides(np.maximum(lower, low), np.minimum(upper, high))
    return (lower, upper) if np.isfinite([lower, upper]).any() else None


def take_least_steps(more: Arguments, size: int) -> tuple[Any, Any]:
    """Take out SciPy's steps for finite differences, and return the relative and the absolute."""
    relative: Vector | float = 0.0
    absolute: Vector | float = 0.0
    for name in ("diff_step", "finite_diff_rel_step"):
        if (given := more.pop(name, None)) is not None:
            relative = read_positive(given, size, name)
    if given := more.pop("epsfcn", None):  # the function's relative error, as in MINPACK
        relative = np.sqrt(read_positive(given, size, "epsfcn"))
    if (given := more.pop("eps", None)) is not None:
        absolute = read_positive(given, size, "eps")
    return relative, absolute
