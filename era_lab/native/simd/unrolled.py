"""Writes arithmetic on a few numbers as straight code, in which they can stay in registers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir

from era_lab.native.shared import Shared
from era_lab.native.simd.linker import link
from era_lab.native.simd.values import INTEGER, REAL, SimdValue
from era_lab.native.slot import Native

NUMBER, BYTES = ir.VectorType(REAL, 1), ir.IntType(8).as_pointer()


class Fields:
    """A shared object's numbers as symbols, by paths such as "part.field". "out" is the vector."""

    def __init__(self, function: ir.Function, owner: type[Shared]) -> None:
        self.builder = ir.IRBuilder(function.append_basic_block())
        self._subject, self._out, _ = function.args
        self._owner = owner

    def number(self, path: str) -> Any:
        return SimdValue(self.builder, self._load(path, NUMBER))

    def read(self, path: str, *shape: int) -> Any:
        places = self._places(path, math.prod(shape))
        return np.reshape([SimdValue(self.builder, self.builder.load(p)) for p in places], shape)

    def write(self, path: str, values: np.ndarray) -> None:
        zero = SimdValue(self.builder, NUMBER(0.0))
        for place, value in zip(self._places(path, values.size), values.flat, strict=True):
            self.builder.store(zero.lift(value).value, place)

    def require_finite(self, number: SimdValue) -> None:
        """Otherwise the kernel returns 0 here."""
        is_wild = self.builder.fcmp_unordered("==", abs(number).total(), REAL(math.inf))
        with self.builder.if_then(is_wild, likely=False):
            self.builder.ret(REAL(0.0))

    def _places(self, path: str, count: int) -> list[ir.Value]:
        first = self._out if path == "out" else self._load(path, NUMBER.as_pointer())
        return [self.builder.gep(first, [INTEGER(i)]) for i in range(count)]

    def _load(self, path: str, kind: ir.Type) -> ir.Value:
        builder, subject, layout = self.builder, self._subject, self._owner.layout
        *pointers, name = path.split(".")

        def load(field: str, form: ir.Type) -> ir.Value:
            place = builder.gep(subject, [INTEGER(layout[field].offset)])
            return builder.load(builder.bitcast(place, form.as_pointer()))

        for field in pointers:
            subject, layout = load(field, BYTES), Shared.classes[str(layout[field].kind)].layout
        return load(name, kind)


def unrolled(key: object, owner: type[Shared], body: Callable[[Fields], None]) -> Native:
    """Return `double (object, out)`, which gives 1. The key must cover the body and the classes."""

    def write(module: ir.Module, name: str) -> None:
        form = ir.FunctionType(REAL, [BYTES, NUMBER.as_pointer(), INTEGER])
        fields = Fields(ir.Function(module, form, name), owner)
        body(fields)
        fields.builder.ret(REAL(1.0))

    return Native(link(key, write))
