"""Compiles kernels for this processor, caches them and loads them."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import llvmlite
import llvmlite.binding as llvm
from llvmlite import ir

from era_lab.native.cache import digest, own_digest, read_code, write_code
from era_lab.native.compilation import announce_compile, compiling
from era_lab.native.shared import Field
from era_lab.native.simd.writer import Body, KernelWriter, Loop
from era_lab.native.slot import Native


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


def has_features(*names: str) -> bool:
    return {f"+{name}" for name in names} <= set(_processor()[1].split(","))


def vector_width() -> int:
    return 8 if has_features("avx512f") else 4


def _machine() -> Any:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=2, jit=True)


@cache
def _linker() -> Any:
    """It owns the loaded code, so it lives as long as the process."""
    return llvm.create_mcjit_compiler(llvm.parse_assembly("", llvm.create_context()), _machine())


@cache
def _environment() -> str:
    return digest(own_digest("native"), llvmlite.__version__, _processor())


_addresses: dict[str, int] = {}


def kernel(key: object, fields: Mapping[str, Field], loop: Loop, body: Body) -> Native:
    """Return the kernel with this body. The `key` must cover all that decides what it writes."""

    def write(module: ir.Module, name: str) -> None:
        KernelWriter(module, name, fields, loop).write(body)

    return Native(link((key, loop), write))


def link(key: object, write: Callable[[ir.Module, str], None]) -> int:
    """Return the address of the function that `write` puts in a module under a given name."""
    name = f"kernel_{digest(_environment(), key)}"
    with compiling:
        if name not in _addresses:
            code = read_code(name)
            if code is None:
                announce_compile()
                module = ir.Module()
                module.triple = llvm.get_process_triple()
                write(module, name)
                parsed = llvm.parse_assembly(str(module), llvm.create_context())
                write_code(name, code := _machine().emit_object(parsed))
            linker = _linker()
            linker.add_object_file(llvm.ObjectFileRef.from_data(code))
            linker.finalize_object()
            _addresses[name] = linker.get_function_address(name)
        return _addresses[name]
