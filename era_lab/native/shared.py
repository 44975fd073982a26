"""Objects that interpreted and compiled code share: one class and one block of memory.

Python sees a ctypes structure with ordinary methods. Compiled code sees a pointer to the same
bytes and calls the same methods, compiled (`jit/structs.py`). Nothing is converted when a call
crosses between the two, and compiled code pays for no reference counts.
"""

import ctypes
from inspect import get_annotations
from operator import attrgetter
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar
from weakref import WeakValueDictionary

import numpy as np

SCALARS = {"float": ctypes.c_double, "int": ctypes.c_int64, "bool": ctypes.c_bool}
ARRAYS = {"Vector": (np.float64, 1), "Matrix": (np.float64, 2), "Indices": (np.int64, 1)}


class Field(NamedTuple):
    """A kind is a key of SCALARS or ARRAYS, a shared class's name, or a tuple of choices."""

    kind: str | tuple[str, ...]
    offset: int


Layout: TypeAlias = tuple[tuple[str, Field], ...]


class Shared(ctypes.Structure):
    """The base of shared classes. Arrays are assigned from Python only, before a run starts."""

    classes: ClassVar[dict[str, type["Shared"]]] = {}
    layout: ClassVar[dict[str, Field]]
    alive: ClassVar[WeakValueDictionary[int, "Shared"]] = WeakValueDictionary()
    parts: ClassVar[dict[str, tuple[type["Shared"], int]]]

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        self.address = ctypes.addressof(self)
        Shared.alive[self.address] = self
        for name, (kind, offset) in self.parts.items():
            vars(self)[name] = kind.from_address(self.address + offset)
        self.assign(**fields)

    def assign(self, **fields: Any) -> None:
        for name, value in fields.items():
            setattr(self, name, value)

    def twin(self) -> Self:
        """Return a copy that has its own numbers and shares the arrays."""
        twin = type(self).from_buffer_copy(self)
        vars(twin).update(vars(self), address=ctypes.addressof(twin))
        return twin


class Part(Shared):
    """A group of fields that lies inside the object that declares it. Its methods are inlined."""


class _Exposed(property):
    def __init__(self, path: str) -> None:
        part, field = self.path = path.split(".")
        super().__init__(attrgetter(path), lambda o, value: setattr(vars(o)[part], field, value))


def exposed(path: str) -> Any:
    """Show "part.field" as a field of the owner, at no cost to compiled code."""
    return _Exposed(path)


# The arrays that shared objects hold, by the address and size that compiled code passes on.
held_vectors: WeakValueDictionary[tuple[int, int], np.ndarray] = WeakValueDictionary()


class _ArrayHeader(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("rows", ctypes.c_int64), ("columns", ctypes.c_int64))


class _ArrayField:
    """Keeps the array for Python, and its address and shape for compiled code."""

    def __init__(self, name: str, kind: str) -> None:
        self.name = name
        self.form: tuple[object, ...] = (*ARRAYS[kind], True)

    def __set__(self, owner: Shared, array: np.ndarray) -> None:
        if (array.dtype, array.ndim, array.flags.c_contiguous) != self.form:
            raise TypeError(f"{self.name} has the wrong type, shape or order")
        vars(owner)[self.name] = array
        address = array.ctypes.data
        setattr(owner, f"{self.name}_at", (address, *array.shape))
        if array.ndim == 1 and array.dtype == np.float64:
            held_vectors[address, array.size] = array


class _PointerField:
    """Points to another shared object. Compiled code may repoint it, so reads go by address."""

    def __init__(self, name: str) -> None:
        self.field = f"{name}_at"
        self.keeps_alive = name != "run"  # a pointer back would hold large arrays in a cycle

    def __get__(self, owner: Shared | None, _: type) -> Any:
        return self if owner is None else Shared.alive[getattr(owner, self.field)]

    def __set__(self, owner: Shared, target: Shared) -> None:
        if self.keeps_alive:
            vars(owner).setdefault("targets_kept", {})[target.address] = target
        setattr(owner, self.field, target.address)


S = TypeVar("S", bound=type[Shared])


def shared(cls: S) -> S:
    """Lay out a class from its annotations and its bases', which must be strings."""
    kinds = {name: kind for c in _lineage(cls) for name, kind in get_annotations(c).items()}
    views = {name: view.path for name, view in members(cls).items() if isinstance(view, _Exposed)}
    stored = {name: _store(cls, name, kind) for name, kind in kinds.items() if name not in views}
    cls._fields_ = list(stored.values())
    cls.layout = {n: Field(kinds[n], getattr(cls, key).offset) for n, (key, _) in stored.items()}
    cls.parts = {
        name: (form, cls.layout[name].offset)
        for name, (_, form) in stored.items()
        if issubclass(form, Part)
    }
    for name, (part, field) in views.items():
        form, start = cls.parts[part]
        cls.layout[name] = Field(form.layout[field].kind, start + form.layout[field].offset)
    Shared.classes[cls.__name__] = cls
    return cls


def _lineage(cls: type) -> list[type]:
    return [base for base in reversed(cls.__mro__) if base not in Shared.__mro__]


def members(cls: type) -> dict[str, Any]:
    """Return what a class and its bases define, beyond what every shared class has."""
    return {name: member for base in _lineage(cls) for name, member in vars(base).items()}


def is_part(kind: object) -> bool:
    return isinstance(kind, str) and issubclass(Shared.classes.get(kind, Shared), Part)


def _store(cls: type[Shared], name: str, kind: str) -> tuple[str, Any]:
    """Return the ctypes field that holds a value, and give Python its way to it."""
    if kind in SCALARS:
        return name, SCALARS[kind]
    if is_part(kind):
        return f"{name}_at", Shared.classes[kind]
    setattr(cls, name, _ArrayField(name, kind) if kind in ARRAYS else _PointerField(name))
    return f"{name}_at", _ArrayHeader if kind in ARRAYS else ctypes.c_void_p
