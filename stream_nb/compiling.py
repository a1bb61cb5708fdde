"""The one way that kernels are compiled and cached."""

import logging
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Final, cast

import numba

from stream_nb.linking import IS_LONG, KernelCache, KernelCompiler, Step, StepCompiler

log = logging.getLogger(__name__)


_ROOT = Path(__file__).parent
_IMPORT = re.compile(r"^from stream_nb\.([\w.]+) import ([\w, ]*)", re.MULTILINE)
# Kernels allocate nothing; their callers own the arrays. That lets numba leave out reference
# counting (`_nrt`), which otherwise costs more than the arithmetic.
_OPTIONS: Final = {
    "nopython": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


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


def _step[F: Callable[..., Any]](function: F, **options: bool) -> F:
    all_options = {**_OPTIONS, "no_cpython_wrapper": True, **options}
    return cast(F, Step(function, targetoptions=all_options, pipeline_class=StepCompiler))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A function that Python calls: bounds checked, and cached on disk."""
    # numba notices only changes to a kernel's own file. It names cache files after the function,
    # so a name that carries the imports' checksum keeps a changed callee from going unnoticed.
    digest = _source_digest(function.__module__.removeprefix("stream_nb."))
    function.__qualname__ += f"_{digest:08x}"
    compiler = numba.jit(pipeline_class=KernelCompiler, boundscheck=True, nogil=True, **_OPTIONS)
    compiled = compiler(function)
    with suppress(RuntimeError):  # No cache folder is writable: compile at every start.
        compiled._cache = KernelCache(function)
    return cast(F, compiled)


def step[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call, bounds checked."""
    return _step(function, boundscheck=True)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """A step that is called for every byte or feature, where a call would cost more than it."""
    return _step(function, boundscheck=True, forceinline=True)


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """A step that loops over whole slices. It indexes nothing by data, so it has no checks."""
    return _step(function, boundscheck=False, forceinline=True)


def with_fixed_types[F: Callable[..., Any]](compiled: F) -> F:
    """A kernel for a caller whose arguments always have the same types.

    numba works out the types on every call, which for nested tuples of arrays takes longer than
    routing a ticket.
    """
    entry_point = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            if not _is_cached(compiled):
                _announce_compiling()
            entry_point = cast(Any, compiled).compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(F, call)


def release_gil() -> None:
    """Let other threads run during the next kernel call. That pays from about 0.3 ms on."""
    IS_LONG.value = 1


@cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine. That takes under a minute, and is kept for later runs.")


def _is_cached(compiled: Any) -> bool:
    """Whether a kernel will load from disk, rather than compile."""
    folder = compiled.stats.cache_path
    return bool(folder) and any(Path(folder).glob(f"*{compiled.py_func.__qualname__}-*.nbc"))
