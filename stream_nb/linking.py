"""Work that numba need not do for our kernels. Only this file relies on numba's internals.

By itself numba optimises every function with all that it calls, and makes machine code of it, so a
step deep in a kernel is translated once for each level above it. Only kernels ever run.
"""

# mypy: allow-subclassing-any

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral


class _StepCode(JITCodeLibrary):
    """It stays LLVM's intermediate code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCode(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        # LLVM may then drop the arguments that a step does not use: most of a tuple of arrays.
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr":
                function.linkage = "internal"
        super()._optimize_final_module()


class StepCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _StepCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = True
        return super().compile_extra(function)


class KernelCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelCode(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class Step(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        """Otherwise it is compiled again for each constant that it is given."""
        return super().get_call_template(tuple(map(unliteral, args)), kws)

    def add_overload(self, result: Any) -> None:
        """Kernels find it by a key, in place of the machine code that Python would call."""
        self.overloads[result.signature.args] = result._replace(entry_point=(key := object()))
        self.targetctx.insert_user_function(key, result.fndesc, [result.library])


class KernelCache(FunctionCache):
    """Before it loads a function, numba imports all that it might need to compile one, SciPy too.

    That is a third of a command's start-up, and a kernel that allocates nothing needs none of it.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
