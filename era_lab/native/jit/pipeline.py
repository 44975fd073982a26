"""Numba's compiler, without the work that it would do twice.

Numba optimises every function three times and turns it into machine code, and then does all that
again inside each caller. Here a callee stays as LLVM code, and is optimised with its caller.
"""

import operator
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import (
    codegen,
    compiler,
    compiler_machinery,
    ir,
    ir_utils,
    lowering,
    typed_passes,
    untyped_passes,
)
from numba.cpython.builtins import do_minmax
from numba.extending import intrinsic


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised once, after its callees have been linked in."""

    stands_alone = False  # whether it or a callee needs what only this process has set up

    def add_linking_library(self, library: Any) -> None:
        super().add_linking_library(library)
        self.stands_alone |= getattr(library, "stands_alone", False)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()  # these two shrink the code that callers copy
        passes.add_simplify_cfg_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        """Primitives hold the long loops. More effort on their callers only takes longer."""
        tuning = llvm.create_pipeline_tuning_options(speed_level=1)
        tuning.loop_vectorization = True
        tuning.loop_interleaving = tuning.loop_unrolling = tuning.slp_vectorization = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        passes = builder.getModulePassManager()
        passes.add_refprune_pass()
        passes.run(self._final_module, builder)


class CalleeLibrary(_Library):
    """Code that gets no address of its own, unless it needs Python objects or recurses."""

    def _optimize_functions(self, module: Any) -> None:
        super()._optimize_functions(module)
        text = str(module)
        defined = [function.name for function in module.functions if not function.is_declaration]
        recurses = ".numba.unresolved" in text or any(text.count(f"@{f}(") > 1 for f in defined)
        self.stands_alone |= recurses or text.count("@_ZN08NumbaEnv") > 1

    def _optimize_final_module(self) -> None:
        if self.stands_alone:
            super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self.stands_alone:
            super()._finalize_final_module()
        else:
            self._finalize_dynamic_globals()
            self._finalized = True

    @property
    def codegen(self) -> Any:
        return self._codegen if self.stands_alone else self

    def set_env(self, *_: object) -> None:
        """Stand in for the code generator, which has no place for the unused environment."""

    @classmethod
    def from_bitcode(cls, generator: Any, name: str, bitcode: bytes) -> Any:
        library = cls(generator, name)
        library._final_module, library._finalized = llvm.parse_bitcode(bitcode), True
        return library


class _PrimitiveLibrary(CalleeLibrary):
    """Numba's own passes settle the order of a sum, and with it the last bits of every result."""

    _optimize_functions = codegen.JITCodeLibrary._optimize_functions
    _optimize_final_module = codegen.JITCodeLibrary._optimize_final_module


class _Borrowing(lowering.Lower):  # type: ignore[misc]
    """A function that cannot keep its arrays counts no references to them.

    Each count is an atomic step, and they took half the time of a method with several helpers.
    """

    def extract_function_arguments(self) -> Any:
        values, kinds = list(super().extract_function_arguments()), self.fndesc.argtypes
        arrays = [i for i, kind in enumerate(kinds) if isinstance(kind, types.Array)]
        holders = [self.fndesc.restype, *(kind for i, kind in enumerate(kinds) if i not in arrays)]
        models = self.context.data_model_manager
        may_keep = any(models[kind].contains_nrt_meminfo() for kind in holders)
        raises_values = any(isinstance(b.terminator, ir.DynamicRaise) for b in self.blocks.values())
        for i in () if may_keep or raises_values else arrays:
            place = models[kinds[i]].get_field_position("meminfo")
            no_owner = values[i].type.elements[place](None)
            values[i] = self.builder.insert_value(values[i], no_owner, place)
        self.fnargs = values
        return values


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _BorrowingPass(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "era_lab_lowering"
    lowering_class = _Borrowing


def _extreme(builtin: Any, comparison: Any) -> Any:
    @intrinsic
    def choose(typing: Any, a: Any, b: Any) -> Any:
        def compare(context: Any, builder: Any, call: Any, values: Any) -> Any:
            return do_minmax(context, builder, call.args, values, comparison)

        def leave_to_numba(context: Any, builder: Any, call: Any, values: Any) -> Any:
            return context.compile_internal(builder, lambda a, b: builtin(a, b), call, values)

        if all(isinstance(kind, types.Number | types.Boolean) for kind in (a, b)):
            return typing.unify_types(a, b)(a, b), compare
        # Such as a number that was None at first.
        usual = typing.resolve_function_type(typing.resolve_value_type(builtin), (a, b), {})
        return (usual.return_type(a, b), leave_to_numba) if usual else None

    return choose


_EXTREMES = {min: _extreme(min, operator.lt), max: _extreme(max, operator.gt)}


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _DirectExtremes(compiler_machinery.FunctionPass):  # type: ignore[misc]
    """For `min` or `max` of two numbers, Numba would compile a function for each kind of caller."""

    _name = "era_lab_extremes"

    def __init__(self) -> None:  # which Numba declares abstract
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for call in block.find_exprs("call"):
                is_pair = len(call.args) == 2 and not (call.kws or call.vararg)
                callee = ir_utils.guard(ir_utils.get_definition, state.func_ir, call.func)
                if not (is_pair and call.func.is_temp and isinstance(callee, ir.Global)):
                    continue
                if callee.value is min or callee.value is max:
                    callee.value = _EXTREMES[callee.value]
        return True


# What closures, comprehensions, array expressions, `with` and `literally` need. The core has none.
NOT_FOR_THE_CORE = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    untyped_passes.LiteralPropagationSubPipelinePass,
    typed_passes.NopythonRewrites,
)


class Compiler(compiler.Compiler):  # type: ignore[misc]
    library: Any = _Library

    def define_pipelines(self) -> Any:
        state = self.state
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        (pipeline,) = super().define_pipelines()
        pipeline.add_pass_after(_DirectExtremes, untyped_passes.IRProcessing)
        pipeline.finalize()
        if state.func_id.func.__globals__.get("__name__", "").startswith("era_lab.core."):
            pipeline.passes = [step for step in pipeline.passes if step[0] not in NOT_FOR_THE_CORE]
        pipeline.passes = [
            (_BorrowingPass if step is typed_passes.NativeLowering else step, title)
            for step, title in pipeline.passes
        ]
        return [pipeline]


class CalleeCompiler(Compiler):
    library = CalleeLibrary


class PrimitiveCompiler(Compiler):
    library = _PrimitiveLibrary
