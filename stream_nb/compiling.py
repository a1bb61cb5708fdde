"""The one way that kernels are compiled and cached.

This reaches into numba in a few places, which is why pyproject.toml bounds its version.
"""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent
_IMPORT = re.compile(rb"^from stream_nb\.([\w.]+) import (\w*)", re.MULTILINE)


@cache
def _source_digest(module: str) -> int:
    """Checksum of a module and of the modules that it imports from this package."""
    path = _ROOT.joinpath(*module.split(".")).with_suffix(".py")
    source = path.read_bytes() if path.is_file() else b""
    names = [name for found in _IMPORT.findall(source) for name in (found[0], b".".join(found))]
    imported = [_source_digest(name.decode()) for name in names if not name.endswith(b".")]
    return zlib.crc32(source + repr(imported).encode())


def _compile(function: F, **options: Any) -> F:
    # numba notices only changes to a kernel's own file. It names cache files after the function,
    # so a name that carries the imports' checksum keeps a changed callee from going unnoticed.
    digest = _source_digest(function.__module__.removeprefix("stream_nb."))
    function.__qualname__ += f"_{digest:08x}"
    compiled = numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    # numba would compile a function again for every constant that it is called with.
    for_call = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: for_call([*map(types.unliteral, args)], kws)
    return cast(F, compiled)


def kernel(function: F) -> F:
    """A function that Python calls: bounds checked, and cached on disk.

    Kernels allocate nothing; their wrappers own the arrays. That lets numba leave out reference
    counting, which otherwise costs more than the arithmetic.
    """
    compiled: Any = _compile(function, boundscheck=True, _nrt=False)
    with suppress(RuntimeError):  # No cache folder is writable: compile at every start.
        compiled.enable_caching()
        # numba would first load its whole compiler and SciPy, which a finished kernel never calls.
        compiled._cache.load_overload = compiled._cache._load_overload
    return cast(F, compiled)


def step(function: F) -> F:
    """A function that only kernels call, bounds checked."""
    return _compile(function, boundscheck=True, _nrt=False, no_cpython_wrapper=True)


def inlined(function: F) -> F:
    """A step that is called for every byte or feature, where a call would cost more than it."""
    return _compile(
        function, boundscheck=True, _nrt=False, no_cpython_wrapper=True, forceinline=True
    )


def vectorised(function: F) -> F:
    """A step that loops over whole slices. It indexes nothing by data, so it has no checks."""
    return _compile(
        function, boundscheck=False, _nrt=False, no_cpython_wrapper=True, forceinline=True
    )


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
