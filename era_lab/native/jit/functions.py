"""Compiles each function alone, and keeps its machine code in the cache."""

import ctypes
import inspect
import pickle
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import caching, serialize
from numba.core.compiler import CompileResult, compile_result
from numba.core.compiler_lock import global_compiler_lock
from numba.core.environment import Environment
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from era_lab.errors import ComponentError
from era_lab.native.cache import digest, own_digest, read_code, write_code
from era_lab.native.compilation import Compiled, announce_compile
from era_lab.native.fingerprint import CodeKey, code_key
from era_lab.native.garbage import with_room_for_frames, without_collecting
from era_lab.native.jit.intrinsics import link_routine
from era_lab.native.jit.kinds import numba_type, options_type
from era_lab.native.jit.pipeline import (
    CalleeCompiler,
    CalleeLibrary,
    Compiler,
    PrimitiveCompiler,
)
from era_lab.native.shared import Layout, Shared, is_part
from era_lab.native.slot import Signature

METHOD_PREFIX = "era_lab.method."
# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
REORDERED_SUMS = {"reassoc", "contract"}


@cache
def _environment() -> str:
    processor = cpu_target.target_context.codegen().magic_tuple()
    sources = own_digest("native"), own_digest("core")
    return digest(sources, numba.__version__, sys.version, processor)


class HashedCache(caching.NullCache):  # type: ignore[misc]
    """Numba's own cache misses edits to a callee. This one is keyed by all that is compiled in."""

    def __init__(self, key: str, is_lasting: bool) -> None:
        self.key, self.is_lasting = key, is_lasting

    def _key_for(self, signature: Any) -> str:
        return digest(self.key, str(signature))

    def load_overload(self, signature: Any, context: Any) -> Any:
        stored = read_code(self._key_for(signature)) if self.is_lasting else None
        if stored is None:
            announce_compile()
            import era_lab.native.jit.structs  # noqa: F401  (teaches Numba the shared classes)

            return None
        symbols, rebuild, parts = pickle.loads(stored)
        rtsys.initialize(context)
        for symbol in symbols:
            define_symbol(symbol)
        return rebuild(context, *parts)

    def save_overload(self, signature: Any, result: Any) -> None:
        library = result.library
        if not self.is_lasting or library.has_dynamic_globals or library.stands_alone:
            return  # it holds code or addresses that only this process knows
        if result.lifted:
            return
        if isinstance(library, CalleeLibrary):
            result.fndesc.typemap = result.fndesc.calltypes = None  # which may not pickle
            bitcode = library._final_module.as_bitcode()
            recipe = _rebuild_callee, (bitcode, result.fndesc, result.signature)
        else:
            recipe = CompileResult._rebuild, result._reduce()
        write_code(self._key_for(signature), serialize.dumps((_symbols(result), *recipe)))


def _rebuild_callee(context: Any, bitcode: bytes, description: Any, signature: Any) -> Any:
    library = CalleeLibrary.from_bitcode(context.codegen(), description.qualname, bitcode)
    environment = Environment.from_fndesc(description)
    return compile_result(
        typing_context=context.typing_context,
        target_context=context,
        library=library,
        environment=environment,
        entry_point=context.get_executable(library, description, environment),
        fndesc=description,
        signature=signature,
        objectmode=False,
        lifted=(),
        reload_init=[],
    )


def _symbols(result: Any) -> list[str]:
    """Name what compiled code calls without holding its own copy."""
    library = result.library
    module = library._shared_module or library._final_module
    declared = [value.name for value in (*module.functions, *module.global_variables)]
    return [name for name in declared if name.startswith("era_lab.")]


def _dispatcher(source: Callable[..., Any], compiler: type[Compiler], **flags: Any) -> Any:
    code = code_key(source)
    key = digest(_environment(), code.digest, {flag: bool(flags[flag]) for flag in flags})
    twin = FunctionType(
        source.__code__,
        source.__globals__,
        source.__name__,
        source.__defaults__,
        source.__closure__,
    )
    # Symbols are named after the function, and two versions of one must never be confused.
    twin.__qualname__ = f"{source.__name__}_{key[:12]}"
    # Loading cached code imports its module, and a plugin's may have gone or been renamed since.
    twin.__module__ = __name__
    defaults = {
        "_nrt": True,
        "fastmath": False,
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
    }
    dispatcher = numba.njit(error_model="numpy", pipeline_class=compiler, **defaults | flags)(twin)
    dispatcher._cache = HashedCache(key, code.is_lasting)
    return dispatcher


def helper(function: Compiled) -> Any:
    """Return what Numba calls when compiled code names a `compiled` function."""
    # A notebook may rebind a constant or a helper under a function that is already compiled.
    return _helper(function, code_key(function))


@cache
def _helper(function: Compiled, _: CodeKey) -> Any:
    if function.is_primitive:
        return _dispatcher(function.source, PrimitiveCompiler, _nrt=False, fastmath=REORDERED_SUMS)
    return _dispatcher(function.source, CalleeCompiler)


def is_inlined(owner: str, name: str) -> bool:
    """What plugins cannot call is inlined, since passing one array costs seven words."""
    return name.startswith("_") or is_part(owner)


def method_signature(owner: str, name: str) -> Any:
    """Return the one signature that the annotations of a shared class's method give."""
    annotations = inspect.get_annotations(getattr(Shared.classes[owner], name))
    result = annotations.pop("return")
    return numba_type(result)(*map(numba_type, (owner, *annotations.values())))


@cache
def method(owner: str, name: str) -> Any:
    source, signature = getattr(Shared.classes[owner], name), method_signature(owner, name)
    inlined = is_inlined(owner, name)
    # Only a method that returns a new array pays for reference counts.
    allocates = "Vector" in source.__annotations__["return"]
    compiler = CalleeCompiler if inlined else Compiler
    return _compile(_dispatcher(source, compiler, _nrt=allocates, forceinline=inlined), signature)


# Compiled code calls a public method through a cell that holds its address. A caller therefore
# compiles before its callees do, and the two may compile in different processes.
_cells: dict[str, ctypes.c_void_p] = {}


@cache
def define_symbol(symbol: str) -> None:
    if symbol.startswith(METHOD_PREFIX):
        _cells[symbol] = ctypes.c_void_p()
        llvm.add_symbol(symbol, ctypes.addressof(_cells[symbol]))
    else:
        link_routine(symbol)


def _method_of(symbol: str) -> Any:
    return method(*symbol.removeprefix(METHOD_PREFIX).split("."))


def _called_methods(result: Any) -> list[str]:
    return [symbol for symbol in _symbols(result) if symbol.startswith(METHOD_PREFIX)]


def _link(result: Any) -> None:
    """Fill the cell of each method that the code can reach."""
    reached = _called_methods(result)
    for symbol in reached:
        callee = _method_of(symbol)
        _cells[symbol].value = _address(callee)
        reached += [other for other in _called_methods(callee) if other not in reached]


def _address(result: Any) -> int:
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def entry_point(
    owner: str, function: Compiled, signature: Signature, layout: Layout | None
) -> tuple[Callable[..., Any], int]:
    """Compile a slot's function. Return it as Python calls it, and its address."""
    return _entry_point(owner, function, signature, layout, code_key(function))


@cache
def _entry_point(
    owner: str, function: Compiled, signature: Signature, layout: Layout | None, key: CodeKey
) -> tuple[Callable[..., Any], int]:
    result = _unlinked(owner, function, signature, layout, key)
    _link(result)
    return result.entry_point, _address(result)


def compile_function(
    owner: str, function: Compiled, signature: Signature, layout: Layout | None
) -> list[str]:
    """Put a slot's function in the cache, and name the methods that it calls."""
    return _called_methods(_unlinked(owner, function, signature, layout, code_key(function)))


def compile_method(symbol: str) -> list[str]:
    """Do the same for one of those methods."""
    return _called_methods(_method_of(symbol))


@cache
def _unlinked(
    owner: str, function: Compiled, signature: Signature, layout: Layout | None, _: CodeKey
) -> Any:
    arguments = [*map(numba_type, signature.arguments)]
    if layout is not None:
        arguments.append(options_type(layout))
    dispatcher = _dispatcher(function.source, Compiler, nogil=True, no_cpython_wrapper=False)
    try:
        return _compile(dispatcher, numba_type(signature.result)(*arguments))
    except (NumbaError, UnsupportedBytecodeError, TypeError) as error:
        raise ComponentError(f"{owner} cannot be compiled: {_in_brief(error)}") from error


@with_room_for_frames
def _compile(dispatcher: Any, signature: Any) -> Any:
    with global_compiler_lock, without_collecting():
        dispatcher.compile(signature)
        return dispatcher.overloads[signature.args]


# Numba's reasons in an author's words. The first pattern that is found decides.
PLAINER = {
    r"Untyped global name '(\w+)'.*'function'": r"'\1' needs @compiled too",
    r"Untyped global name '(\w+)'.*class '(\S+)'": r"it cannot use '\1', which is a \2",
    r"opcode \(IMPORT_NAME\)": "move the import to the top of the file",
    r"No conversion from .+ to none": "it should return nothing: the run keeps the best point",
    r"Cannot unify (.+?) and (.+?) for": r"one variable has two types, \1 and \2",
    r"(?:Run|Line|Region|Model|Random)\.\w+(?::| takes) .*": r"\g<0>",
    r">>> (.+)": r"Numba does not support \1",
}


def _in_brief(error: Exception) -> str:
    """Reduce Numba's report to one reason and the innermost line that it names."""
    report = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    lines = [line.strip() for line in report.splitlines()]
    reasons = [
        found.expand(text) for key, text in PLAINER.items() if (found := re.search(key, report))
    ]
    reasons += [line for line in lines if line and not line.startswith("Failed in")]
    reason = reasons[0] if reasons else type(error).__name__
    location = getattr(error, "loc", None)
    places = re.findall(r'File "(.+?)", line (\d+)', report)
    places += re.findall(r"Raised from (.+) \((\d+)\)", report)
    places += [(location.filename, location.line)] if location else []
    return f"{Path(places[0][0]).name}, line {places[0][1]}: {reason}" if places else reason
