"""Teaches Numba to read, write and call shared objects."""

import inspect
import operator
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.registry import cpu_target
from numba.core.typing import signature, templates
from numba.extending import NativeValue, unbox
from numba.np.arrayobj import populate_array

from era_lab.errors import suggest
from era_lab.native.jit import functions
from era_lab.native.jit.kinds import ChoiceType, SharedType, numba_type
from era_lab.native.shared import Shared, is_part, members
from era_lab.native.slot import CallbackError, Slot

INTEGER, REAL, POINTER = ir.IntType(64), ir.DoubleType(), cgutils.voidptr_t


def _at(builder: Any, base: Any, offset: int, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [INTEGER(offset)]), kind.as_pointer())


@unbox(SharedType)
def unbox_shared(_: SharedType, value: Any, boxer: Any) -> Any:
    address = boxer.pyapi.object_getattr_string(value, "address")
    pointer = boxer.pyapi.long_as_voidptr(address)
    boxer.pyapi.decref(address)
    return NativeValue(pointer)


@templates.infer_getattr
class SharedAttributes(templates.AttributeTemplate):  # type: ignore[misc]
    key = SharedType

    def generic_resolve(self, owner: SharedType, name: str) -> Any:
        if name in owner.layout:
            return numba_type(owner.layout[name].kind)
        if (owner.name, name) == ("Slot", "call"):
            return types.BoundFunction(SlotCall, owner)
        defined = members(Shared.classes.get(owner.name, Shared))
        methods = [key for key, value in defined.items() if inspect.isfunction(value)]
        if name in methods:
            return types.BoundFunction(_method_template(owner.name, name), owner)
        advice = suggest(name, [key for key in (*owner.layout, *methods) if key[0] != "_"])
        raise TypingError(f"{owner.name.partition('_')[0]} has no '{name}'. {advice}")


@lower_getattr_generic(SharedType)
def read_field(context: Any, builder: Any, owner: SharedType, base: Any, name: str) -> Any:
    kind, offset = owner.layout[name]
    result = numba_type(kind)
    if is_part(kind):
        return builder.gep(base, [INTEGER(offset)])
    if isinstance(result, types.Array):
        # No owner is recorded: the shared object outlives every call that sees the array.
        array = context.make_array(result)(context, builder)
        data = builder.load(_at(builder, base, offset, array.data.type))
        shape = [
            builder.load(_at(builder, base, offset + 8 * (axis + 1), INTEGER))
            for axis in range(result.ndim)
        ]
        strides = [*(builder.mul(columns, INTEGER(8)) for columns in shape[1:]), INTEGER(8)]
        populate_array(array, data, shape, strides, INTEGER(8), meminfo=None)
        return array._getvalue()
    if isinstance(result, types.Optional):
        stored = builder.load(_at(builder, base, offset, REAL))
        optional = context.make_helper(builder, result)
        optional.valid = builder.fcmp_ordered("ord", stored, stored)
        known = builder.select(optional.valid, stored, REAL(0))
        optional.data = context.cast(builder, known, types.float64, result.type)
        return optional._getvalue()
    pointer = _at(builder, base, offset, context.get_data_type(result))
    return context.unpack_value(builder, result, pointer)


@lower_setattr_generic(SharedType)
def write_field(context: Any, builder: Any, call: Any, arguments: Any, name: str) -> None:
    (owner, given), (base, value) = call.args, arguments
    kind, offset = owner.layout[name]
    stored = numba_type(kind)
    if isinstance(stored, types.Array) or is_part(kind) or owner.name not in Shared.classes:
        raise TypingError(f"'{name}' cannot be replaced")
    pointer = _at(builder, base, offset, context.get_data_type(stored))
    context.pack_value(builder, stored, context.cast(builder, value, given, stored), pointer)


@cache
def _method_template(owner: str, name: str) -> type:
    """Public methods are called by symbol, so that each is compiled and optimised only once."""
    symbol = f"{functions.METHOD_PREFIX}{owner}.{name}"
    declared = functions.method_signature(owner, name).replace(
        pysig=inspect.signature(getattr(Shared.classes[owner], name))
    )

    class MethodCall(templates.AbstractTemplate):  # type: ignore[misc]
        key = symbol

        def generic(self, arguments: Any, keywords: Any) -> Any:
            bound = declared.as_method()
            kinds = dict(zip(bound.pysig.parameters, bound.args, strict=True))
            try:
                given = bound.pysig.bind(*arguments, **keywords).arguments
            except TypeError as error:
                raise TypingError(f"{owner}.{name}: {error}") from None
            for key, kind in given.items():
                if not self.context.can_convert(kind, kinds[key]):
                    raise TypingError(f"{owner}.{name} takes {kinds[key]} as {key}, not {kind}")
            return bound

    def lower(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
        if functions.is_inlined(owner, name):
            result = functions.method(owner, name)
            context.add_linking_libs([result.library])
            return context.call_internal(builder, result.fndesc, call, arguments)
        functions.define_symbol(symbol)
        form = context.call_conv.get_function_type(call.return_type, call.args)
        cell = builder.module.globals.get(symbol)
        if cell is None:
            cell = ir.GlobalVariable(builder.module, form.as_pointer(), symbol)
            cell.global_constant = True  # it is filled before any code runs
        callee = builder.load(cell)
        status, value = context.call_conv.call_function(
            builder, callee, call.return_type, call.args, arguments
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value

    _install(symbol, lower)
    return MethodCall


def _install(key: str, lower: Any) -> None:
    cpu_target.target_context.insert_func_defn(
        [(lower, key, (SharedType, types.VarArg(types.Any)))]
    )


class SlotCall(templates.AbstractTemplate):  # type: ignore[misc]
    key = "era_lab.slot"

    def generic(self, arguments: Any, _: Any) -> Any:
        return signature(types.float64, *arguments, recvr=self.this)


@lower_builtin(SlotCall.key, SharedType, types.VarArg(types.Any))
def call_slot(context: Any, builder: Any, call: Any, arguments: Any) -> Any:
    (slot, *values), kinds = arguments, call.args[1:]

    def field(name: str, kind: Any) -> Any:
        return _at(builder, slot, Slot.layout[name].offset, kind)

    failed, result = field("failed", ir.IntType(8)), cgutils.alloca_once(builder, REAL)
    is_jitted = cgutils.is_not_null(builder, builder.load(field("jitted", POINTER)))
    with builder.if_else(is_jitted) as (jitted, native):
        with jitted:
            # Options come last, where a function without any ignores them.
            with_options = (*kinds, types.voidptr)
            form = context.call_conv.get_function_type(types.float64, with_options)
            callee = builder.load(field("jitted", form.as_pointer()))
            passed = (*values, builder.load(field("options", POINTER)))
            status, value = context.call_conv.call_function(
                builder, callee, types.float64, with_options, passed
            )
            with cgutils.if_unlikely(builder, status.is_error):
                builder.store(ir.IntType(8)(1), failed)
                context.call_conv.return_status_propagate(builder, status)
            builder.store(value, result)
        with native:
            spans = [values[0]]
            for kind, vector in zip(kinds[1:], values[1:], strict=True):
                array = context.make_array(kind)(context, builder, vector)
                spans += [array.data, array.nitems]
            form = ir.FunctionType(REAL, [span.type for span in spans])
            builder.store(
                builder.call(builder.load(field("native", form.as_pointer())), spans), result
            )
            with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.load(failed))):
                context.call_conv.return_user_exc(builder, CallbackError)
    return builder.load(result)


def _compare_choice(comparison: Any, sign: str) -> None:
    @templates.infer_global(comparison)
    class Comparison(templates.AbstractTemplate):  # type: ignore[misc]
        prefer_literal = True

        def generic(self, arguments: Any, _: Any) -> Any:
            choice, text = arguments
            fits = isinstance(choice, ChoiceType) and isinstance(text, types.StringLiteral)
            return signature(types.boolean, choice, text) if fits else None

    @lower_builtin(comparison, ChoiceType, types.StringLiteral)
    def compare(_: Any, builder: Any, call: Any, arguments: Any) -> Any:
        choices, word = call.args[0].choices, call.args[1].literal_value
        index = choices.index(word) if word in choices else -1
        return builder.icmp_signed(sign, arguments[0], INTEGER(index))


_compare_choice(operator.eq, "==")
_compare_choice(operator.ne, "!=")
