"""The one way that kernels are compiled and cached."""

import re
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent
_IMPORT = re.compile(r"^from stream_nb\.([\w.]+) import ([\w, ]*)", re.MULTILINE)


@cache
def _source_digest(module: str) -> int:
    """Checksum of a module and of the modules that it imports from this package."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_text(encoding="utf-8") if path.is_file() else ""
    imported = [
        _source_digest(name)
        for package, names in _IMPORT.findall(source)
        for name in (package, *(f"{package}.{name}" for name in re.findall(r"\w+", names)))
    ]
    return zlib.crc32(f"{source}{imported}".encode())


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A step's code is optimised and made machine code only as a part of its kernel.

    Left to itself, numba does both again at every level of calls, which doubles the compiling.
    """

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # It keeps a copy, for the callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _StepCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _StepLibrary(self.state.targetctx.codegen(), "step")
        return super().define_pipelines()


def _compile(function: F, **options: Any) -> F:
    # Kernels allocate nothing; their wrappers own the arrays. That lets numba leave out reference
    # counting (`_nrt`), which otherwise costs more than the arithmetic.
    compiler = numba.njit(error_model="numpy", no_cfunc_wrapper=True, _nrt=False, **options)
    return cast(F, compiler(function))


def _step(function: F, **options: Any) -> F:
    compiled = cast(
        Any, _compile(function, no_cpython_wrapper=True, pipeline_class=_StepCompiler, **options)
    )
    # Else each constant that is passed to it would be a type of its own, and compile it again.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda types, named: typed(
        [*map(numba.types.unliteral, types)], named
    )
    return cast(F, compiled)


def kernel(function: F) -> F:
    """A function that Python calls: bounds checked, cached on disk, and free of the GIL."""
    # numba notices only changes to a kernel's own file. It names cache files after the function,
    # so a name that carries the imports' checksum keeps a changed callee from going unnoticed.
    digest = _source_digest(function.__module__.removeprefix("stream_nb."))
    function.__qualname__ += f"_{digest:08x}"
    try:
        return _compile(function, boundscheck=True, nogil=True, cache=True)
    except RuntimeError:  # No cache folder is writable: compile at every start.
        return _compile(function, boundscheck=True, nogil=True)


def step(function: F) -> F:
    """A function that only kernels call, bounds checked."""
    return _step(function, boundscheck=True)


def inlined(function: F) -> F:
    """A step that is called for every byte or feature, where a call would cost more than it."""
    return _step(function, boundscheck=True, forceinline=True)


def vectorised(function: F) -> F:
    """A step that loops over whole slices. It indexes nothing by data, so it has no checks."""
    return _step(function, boundscheck=False, forceinline=True)


def variables(*numbers: int) -> list[int]:
    """Constants to pass to steps. For each plain integer, numba would compile the step again."""
    return list(numbers)


def with_fixed_types(compiled: F) -> F:
    """A kernel for a caller whose arguments always have the same types.

    numba works out the types on every call, which for nested tuples of arrays takes longer than
    routing a ticket.
    """
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(F, call)


def is_cached(compiled: Any) -> bool:
    """Whether a kernel will load from disk, rather than compile."""
    folder = compiled.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*{compiled.py_func.__qualname__}-*.nbc"))
