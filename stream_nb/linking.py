"""Where our kernels depart from numba's ways. This file relies on its internals.

By itself numba optimises every function with all that it calls, and makes machine code of it, so a
step deep in a kernel is translated once for each level above it. Only kernels ever run.
"""

# mypy: allow-subclassing-any

import ctypes
from typing import Any, Final

from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

# numba's choice is to release the GIL always or never. Getting it back from a busy thread takes up
# to 5 ms, which only a long call can afford. So ours release it if this is set, and clear it.
IS_LONG: Final = ctypes.c_int32()
binding.add_symbol("stream_nb_is_long", ctypes.addressof(IS_LONG))
_GIL: Final = """
@stream_nb_is_long = external global i32
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)

define linkonce_odr ptr @Maybe_SaveThread() {
      %flag = load i32, ptr @stream_nb_is_long
      %is_long = icmp ne i32 %flag, 0
      br i1 %is_long, label %yes, label %no
yes:  store i32 0, ptr @stream_nb_is_long
      %thread = call ptr @PyEval_SaveThread()
      ret ptr %thread
no:   ret ptr null
}

define linkonce_odr void @Maybe_RestoreThread(ptr %thread) {
      %was_saved = icmp ne ptr %thread, null
      br i1 %was_saved, label %yes, label %no
yes:  call void @PyEval_RestoreThread(ptr %thread)
      ret void
no:   ret void
}
"""


class _StepCode(JITCodeLibrary):
    """It stays LLVM's intermediate code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCode(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for name in ("SaveThread", "RestoreThread"):
            self._final_module.get_function(f"PyEval_{name}").name = f"Maybe_{name}"
        self._final_module.link_in(binding.parse_assembly(_GIL))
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
