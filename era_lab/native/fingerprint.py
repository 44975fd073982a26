"""One hash of all that code can reach: its callees, constants, containers and other objects."""

import hashlib
import operator
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator, Mapping
from enum import Enum, EnumMeta
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from era_lab.native.cache import digest
from era_lab.native.compilation import Compiled, Intrinsic

ATOMS = (int, float, complex, str, bytes, np.generic, type(None), type(...))
# Numba has its own implementations of these, which its version number covers.
KNOWN_TO_NUMBA = frozenset({"builtins", "math", "cmath", "operator", "_operator", "numpy", "numba"})


class CodeKey(NamedTuple):
    digest: str
    is_lasting: bool  # whether it means the same in another process


class _Attributes(NamedTuple):
    """A module, and the names that the function which reads it might look up."""

    module: ModuleType
    names: tuple[str, ...]


def fingerprint(root: object) -> str:
    """Hash what Python code can read. Installed libraries count by name, the rest by contents."""
    return _walk(root, _contents)


class _KnownKey(NamedTuple):
    """A key holds while its functions' names are bound to the same unchangeable objects."""

    key: CodeKey
    functions: list[Any]
    bindings: list[object]


_known_keys: dict[object, _KnownKey] = {}
_opaque: dict[int, object] = {}  # kept, so that no id is used twice


def code_key(function: Callable[..., Any]) -> CodeKey:
    """Hash what Numba freezes into a function's machine code.

    An overload, a jitclass or a ufunc keeps its code out of sight. It counts by identity, and
    code that reaches one is never cached.
    """
    if known := _known_keys.get(function):  # hashing again would take a third of a run's setting up
        now = _bindings(known.functions)
        if len(now) == len(known.bindings) and all(map(operator.is_, now, known.bindings)):
            return known.key
    unseen: list[object] = []
    mutable: list[object] = []
    functions: list[Any] = []

    def frozen(value: Any) -> list[object]:
        if isinstance(value, Compiled) and value.is_primitive:
            return [value.source.__name__]  # it is the core's, whose source every key has
        if isinstance(value, Compiled) or value is function:
            functions.append(value.source if isinstance(value, Compiled) else value)
            return _function(functions[-1], True)
        if isinstance(value, _Attributes):
            if value.module.__name__.partition(".")[0] not in KNOWN_TO_NUMBA:
                mutable.append(value)
            return _used_members(*value)
        if isinstance(value, tuple | EnumMeta | Enum):
            return _contents(value)
        if isinstance(value, np.ndarray):
            mutable.append(value)
            return _contents(value)
        if hasattr(value, "py_func") and hasattr(value, "targetoptions"):  # from `numba.njit`
            mutable.append(value)
            fixed = [] if value._can_compile else value.signatures
            return [
                *_function(value.py_func, True),
                repr((value.targetoptions, value.locals, fixed)),
            ]
        if _is_known_to_numba(value):
            return [getattr(value, "__name__", None) or repr(value)]
        unseen.append(_opaque.setdefault(id(value), value))
        return [id(value)]

    key = CodeKey(_walk(function, frozen), not unseen)
    if not mutable:
        _known_keys[function] = _KnownKey(key, functions, _bindings(functions))
    return key


def _bindings(functions: list[Any]) -> list[object]:
    """Return the objects that `_function` reads."""
    found: list[object] = []
    for function in functions:
        found += function.__code__, function.__defaults__, *_closure(function)
        found += (function.__kwdefaults__ or {}).values()
        found += map(function.__globals__.get, _read(function.__code__)[1])
    return found


def _is_known_to_numba(value: Any) -> bool:
    if isinstance(value, Intrinsic | np.dtype):
        return True
    home = sys.modules.get(getattr(value, "__module__", None) or "numpy")
    is_member = getattr(home, getattr(value, "__name__", ""), None) is value
    return is_member and home is not None and home.__name__.partition(".")[0] in KNOWN_TO_NUMBA


def _used_members(module: ModuleType, names: tuple[str, ...]) -> list[object]:
    used, modules = [], [module]
    for owner in modules:
        used.append(owner.__name__)
        if owner.__name__.partition(".")[0] not in KNOWN_TO_NUMBA:
            members = [vars(owner)[name] for name in names if name in vars(owner)]
            used += [member for member in members if not isinstance(member, ModuleType)]
            modules += [m for m in members if isinstance(m, ModuleType) and m not in modules]
    return list(used)


def _walk(root: object, contents: Callable[[Any], list[object]]) -> str:
    hashed, pending = hashlib.sha256(), [root]
    seen: dict[int, tuple[int, object]] = {}  # holds each object, so that no id is used twice
    while pending:
        value = pending.pop()
        if isinstance(value, ATOMS):
            hashed.update(f"{value!r};".encode(errors="backslashreplace"))
        elif isinstance(value, memoryview):
            hashed.update(value)
        elif id(value) in seen:
            hashed.update(f"@{seen[id(value)][0]};".encode())
        else:
            if not isinstance(value, tuple | frozenset):  # Python may or may not share equal ones
                seen[id(value)] = len(seen), value
            inner = contents(value)
            pending += [*inner, len(inner), type(value).__name__]
    return hashed.hexdigest()[:32]


def _contents(value: Any) -> list[object]:
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return [str(value.dtype), value.shape, value.ravel().view(np.uint8).data]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, list | tuple):
        return [*value, *getattr(value, "_fields", ())]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, EnumMeta):
        return [repr(list(value))]
    if isinstance(value, Enum):
        return [repr(value)]
    if isinstance(value, FunctionType):
        if _is_installed(value.__module__ or ""):
            return [value.__module__, value.__qualname__, *_closure(value)]
        return [*_function(value, False), vars(value), *_overloads(value)]
    if isinstance(value, ModuleType):
        return [value.__name__, *([] if _is_installed(value.__name__) else _members(value))]
    if isinstance(value, type):
        own = [] if _is_installed(value.__module__) else [*_members(value), *value.__bases__]
        return [value.__qualname__, *own]
    if isinstance(value, property):
        return [value.fget]
    return _state(value)


def _function(function: Any, is_frozen: bool) -> list[object]:
    text, names = _read(function.__code__)
    used = [function.__globals__[name] for name in names if name in function.__globals__]
    reached = [*used, *_closure(function)]
    if is_frozen:
        reached = [_Attributes(v, names) if isinstance(v, ModuleType) else v for v in reached]
    keywords = tuple((function.__kwdefaults__ or {}).items())
    return [text, function.__defaults__, keywords, *reached]


def _overloads(function: FunctionType) -> list[object]:
    """Return what `numba.extending.overload` has put in a function's place in compiled code."""
    # Numba may be absent, or half imported by another thread. Then no overload is registered yet.
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    return [
        getattr(template, "_overload_func", None)
        for known, kind in (registry.globals if registry else ())
        if known is function
        for template in getattr(kind, "templates", ())
    ]


@lru_cache(1024)
def _read(code: CodeType) -> tuple[str, tuple[str, ...]]:
    """Return a hash of the code itself, and the global and attribute names that it uses."""
    codes, texts = [code], []
    for each in codes:
        codes += [constant for constant in each.co_consts if isinstance(constant, CodeType)]
        constants = tuple(c for c in each.co_consts if not isinstance(c, CodeType))
        texts.append((each.co_code, each.co_names, each.co_varnames, fingerprint(constants)))
    return digest(texts), tuple(dict.fromkeys(name for c in codes for name in c.co_names))


def _closure(function: FunctionType) -> Iterator[object]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:  # not assigned yet
            continue


def _members(owner: object) -> list[object]:
    return [
        (name, member)
        for name, member in vars(owner).items()
        if not name.startswith("__") or isinstance(member, FunctionType)
    ]


def _state(value: Any) -> list[object]:
    """An object's state is what pickling it would save. A lock or an open file has none."""
    try:
        if hasattr(value, "__wrapped__"):  # a cache or a compiler's wrapper
            return [value.__wrapped__]
        if hasattr(value, "requires_grad_") and hasattr(value, "to_dense"):
            # PyTorch pickles a tensor with its address.
            return [value.to_dense().numpy(force=True), value.requires_grad]
        recipe = value.__reduce_ex__(2)
    except Exception:
        return [type(value), getattr(value, "__dict__", None)]
    steps = recipe if isinstance(recipe, tuple) else (recipe,)
    return [list(step) if isinstance(step, Iterator) else step for step in steps]


@cache
def _is_installed(module: str) -> bool:
    top = module.partition(".")[0]
    if top == "era_lab" or top in sys.stdlib_module_names:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    homes = [sysconfig.get_path("purelib"), site.getusersitepackages(), *site.getsitepackages()]
    return file is not None and any(Path(file).is_relative_to(home) for home in homes)
