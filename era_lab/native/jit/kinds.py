"""Numba's types for the kinds of value that shared objects and options hold."""

from typing import Any

import numba
from numba import types
from numba.extending import models, register_model

from era_lab.native.cache import digest
from era_lab.native.shared import ARRAYS, Layout, Shared

VALUES = {
    "float": types.float64,
    "int": types.int64,
    "bool": types.boolean,
    "str": types.unicode_type,
    "None": types.none,
    "Pair": types.UniTuple(types.float64, 2),
    "ErrorAndVector": types.Tuple((types.float64, types.float64[::1])),
}


class SharedType(types.Type):  # type: ignore[misc]
    """A pointer to a shared object, or to packed options."""

    def __init__(self, name: str, layout: Layout) -> None:
        super().__init__(name)
        self.layout = dict(layout)


class ChoiceType(types.Type):  # type: ignore[misc]
    """An option that is one of several strings. It is held as an index, so tests are cheap."""

    def __init__(self, choices: tuple[str, ...]) -> None:
        super().__init__(f"choice{choices}")
        self.choices = choices


register_model(SharedType)(models.OpaqueModel)


@register_model(ChoiceType)
class ChoiceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: ChoiceType) -> None:
        super().__init__(manager, kind, manager.lookup(types.int64).get_value_type())


def numba_type(kind: str | tuple[str, ...]) -> Any:
    if isinstance(kind, tuple):
        return ChoiceType(kind)
    if kind in VALUES:
        return VALUES[kind]
    if kind.endswith("?"):
        return types.Optional(VALUES[kind[:-1]])
    if kind in ARRAYS:
        dtype, dimensions = ARRAYS[kind]
        return types.Array(numba.from_dtype(dtype), dimensions, "C")
    return SharedType(kind, tuple(Shared.classes[kind].layout.items()))


def options_type(layout: Layout) -> SharedType:
    return SharedType(f"Options_{digest(layout)[:8]}", layout)
