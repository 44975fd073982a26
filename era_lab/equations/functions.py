"""Calling the user's functions, and finding their slopes by what they read."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from era_lab.core.arrays import Matrix, Vector
from era_lab.errors import InputError
from era_lab.network.jets.ansatz import Box
from era_lab.network.jets.calculus import Derivative

EASE = "ease"  # a function with this parameter has easier forms, below its real one at 1
STEP = 6e-6  # the cube root of the rounding error, which suits central differences
STEP_AT_A_KINK = 1e-9  # seldom straddles the kink, and still leaves seven digits
KINK = 1e-3  # a second difference above this share of the usual first one is not smooth
ARRAY_ATTRIBUTES = frozenset(dir(np.ndarray)) - {"T"}  # u.T, a slip for u.t, would be u itself


class FieldDerivative(NamedTuple):
    """A derivative of a field."""

    field: int
    derivative: Derivative


@lru_cache
def _differentiated(box: Box, read: FieldDerivative, name: str) -> FieldDerivative:
    whole = f"{box.spell(read.derivative)}_{name}" if read.derivative else name
    return FieldDerivative(read.field, box.derivative(whole))


class FieldValues(NDArrayOperatorsMixin):
    """Acts as an array of a field's values, and has its derivatives as attributes."""

    def __init__(
        self, box: Box, look_up: Callable[[FieldDerivative], Vector], read: FieldDerivative
    ) -> None:
        self._box, self._look_up, self._read = box, look_up, read

    def __array__(self, dtype: Any = None, copy: Any = None) -> Vector:
        return np.array(self._look_up(self._read), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        def plain(values: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(np.asarray(x) if isinstance(x, FieldValues) else x for x in values)

        if "out" in options:
            options["out"] = plain(options["out"])
        return getattr(ufunc, method)(*plain(inputs), **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in ARRAY_ATTRIBUTES and name not in self._box.names:
            return getattr(np.asarray(self), name)
        return FieldValues(self._box, self._look_up, _differentiated(self._box, self._read, name))

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def __len__(self) -> int:
        return len(np.asarray(self))


def call(name: str, function: Callable[..., Any], count: int, arguments: Sequence[Any]) -> Matrix:
    """Return a row for each of the function's results, and a column for each of `count` points."""
    try:
        with np.errstate(all="ignore"):
            result = function(*arguments)
        if isinstance(result, np.ndarray) and result.ndim == 2 and result.shape[1] != count:
            result = result.T
        is_several = isinstance(result, tuple | list) or np.ndim(result) == 2
        rows = [np.asarray(row) for row in (result if is_several else [result])]
    except InputError as error:
        raise InputError(f"In {name}, {error}") from None
    except Exception as error:
        hint = (
            " It is given arrays of any values, so use NumPy, with np.where in place of 'if', and "
            "let a table extrapolate."
        )
        if isinstance(error, AttributeError):
            hint = " Only fields have derivatives, so write out those of a product or a sum."
        elif not isinstance(error, TypeError | ValueError):
            hint = ""
        reason = str(error).rstrip(".")
        explained = InputError(f"In {name}, {type(error).__name__}: {reason}.{hint}")
        raise explained.with_traceback(error.__traceback__) from None
    if not rows or any(row.dtype.kind not in "biuf" for row in rows):
        raise InputError(f"In {name}, the result must be real numbers, not {result!r:.60}.")
    if any(row.shape not in ((), (count,)) for row in rows):
        raise InputError(f"In {name}, each result must have one number for each point.")
    return np.array([row if row.ndim else np.full(count, row) for row in rows])


def parameters_of(name: str, function: Any) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        raise InputError(f"Give a Python function for {name}, not {function!r:.60}.") from None


def bind(
    name: str,
    function: Any,
    names: Sequence[str],
    keywords: Sequence[str] = (),
    exactly: Sequence[str] = (),
) -> Any:
    """Return a function that takes a value for each name and each keyword, in order.

    The user's function may name any of them as its parameters. Otherwise it gets all the `names`
    in order, and the keywords by name. Those in `exactly` cannot go under other names, or else a
    coefficient that was never declared would be given a variable's values.
    """
    every, parameters = [*names, *keywords], parameters_of(name, function)
    if all(_can_go_by_name(parameter, every) for parameter in parameters.values()):
        places = {own: every.index(own) for own in parameters if own in every}
        return partial(_pass_on, function, 0, places)
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    places = {
        own: every.index(own)
        for own in keywords
        if own in parameters or (takes_any and own != EASE)
    }
    is_in_order = all(
        own.name == due or (own.name not in every and due not in exactly)
        for own, due in zip(parameters.values(), names, strict=False)
        if own.kind is not own.VAR_POSITIONAL and not own.name.startswith("_")
    )
    try:
        inspect.signature(function).bind(*names, **places)
    except TypeError:
        is_in_order = False
    if not is_in_order:
        wanted = ", ".join(own for own in every if own != EASE)
        hint = " A coefficient that is to be fitted goes in unknowns." if keywords else ""
        raise InputError(
            f"In {name}, the parameters ({', '.join(parameters)}) should be ({wanted}).{hint}"
        )
    return partial(_pass_on, function, len(names), places)


def _can_go_by_name(parameter: inspect.Parameter, known: Sequence[str]) -> bool:
    if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
        return False
    return parameter.name in known or parameter.default is not parameter.empty


def _pass_on(function: Any, in_order: int, places: Mapping[str, int], *arguments: Any) -> Any:
    return function(*arguments[:in_order], **{name: arguments[i] for name, i in places.items()})


def slopes(function: Callable[[Matrix, Any], Matrix], at: Matrix, sizes: Matrix) -> Matrix:
    """Return derivatives, with axes for the arguments, the results and the points.

    `function(at, chosen)` treats each point, or column of `at`, alone. Central differences serve
    any code, tables and special functions included. Near a kink, they are taken again.
    """

    def differences(argument: int, step: float, chosen: Any) -> tuple[Matrix, Matrix, Matrix]:
        up, down = at[:, chosen].copy(), at[:, chosen].copy()
        up[argument] += step * sizes[argument, chosen]
        down[argument] -= step * sizes[argument, chosen]
        rise = function(up, chosen) - middle[:, chosen]
        fall = middle[:, chosen] - function(down, chosen)
        return rise, fall, up[argument] - down[argument]

    middle = function(at, slice(None))
    found = [differences(argument, STEP, slice(None)) for argument in range(len(at))]
    usual = np.max([np.nan_to_num(abs(rise)).mean(axis=1) for rise, _, _ in found], axis=0)
    result = np.array([(rise + fall) / width for rise, fall, width in found])
    for argument, (rise, fall, _) in enumerate(found):
        is_smooth = (abs(rise - fall) <= KINK * usual[:, None]).all(axis=0)
        if not is_smooth.all():
            rise, fall, width = differences(argument, STEP_AT_A_KINK, ~is_smooth)
            one_sided = 2.0 * np.nan_to_num(np.fmin(rise, fall), posinf=0.0, neginf=0.0)
            result[argument][:, ~is_smooth] = (
                np.where(np.isfinite(rise + fall), rise + fall, one_sided) / width
            )
    return result
