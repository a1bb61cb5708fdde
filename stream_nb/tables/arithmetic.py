"""Arithmetic that kernels need and numba lacks.

`ln` and `exp` in single precision are plain additions and multiplications. Unlike the C library's,
they run on a whole vector at once and give the same bits on every machine.
"""

import math
from typing import Any, Final

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy import float32, int32
from numpy.typing import NDArray

from stream_nb.compiling import inlined, vectorised

Reals = NDArray[np.floating[Any]]

LANES: Final = 8  # Rows of scores are a multiple of a vector register long.

_HIGHEST_CODE: Final = 2**63 - 1
_LAST_PLACE: Final = 2**32 - 1
_MANTISSA_BITS: Final = 23
_ROOT_HALF: Final = int(float32(math.sqrt(0.5)).view(int32))
_LN_2: Final = float32(math.log(2))
_LEAST_EXPONENT: Final = float32(-60)


def _ln32(x: Any) -> Any:
    # x = m 2^e with m near 1, and ln m = 2 atanh(s) with s = (m - 1) / (m + 1).
    bits = float32(x).view(int32)
    e = int32(int32(bits - _ROOT_HALF) >> _MANTISSA_BITS)
    m = int32(bits - (e << _MANTISSA_BITS)).view(float32)
    s = (m - float32(1)) / (m + float32(1))
    q = s * s
    series = float32(2) + q * (float32(2 / 3) + q * (float32(2 / 5) + q * float32(2 / 7)))
    return s * series + float32(e) * _LN_2


def ln(x: Any) -> Any:
    """The natural logarithm of a positive number, in the number's own precision."""
    return math.log(x)


def _choose_ln(x: Any) -> Any:
    return _ln32 if x == types.float32 else ln


overload(ln, jit_options={"error_model": "numpy", "forceinline": True})(_choose_ln)


@inlined
def exp(x: float32) -> float32:
    """e to a power of at most 0. It never underflows to 0."""
    x = x if x > _LEAST_EXPONENT else _LEAST_EXPONENT
    e = int32(x * float32(1 / _LN_2) - float32(0.5))
    r = x - float32(e) * _LN_2
    tail = float32(1 / 6) + r * (float32(1 / 24) + r * (float32(1 / 120) + r * float32(1 / 720)))
    series = float32(1) + r * (float32(1) + r * (float32(1 / 2) + r * tail))
    return float32(series * int32(e + 127 << _MANTISSA_BITS).view(float32))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _add_lanes(_typing: Any, out: Any, x: Any, values: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(context.get_value_type(out.dtype), LANES)
        target, source = (
            builder.bitcast(
                _address(context, builder, kind, array, arguments[3]), vector.as_pointer()
            )
            for kind, array in ((out, arguments[0]), (values, arguments[2]))
        )
        xs = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            xs = builder.insert_element(xs, arguments[1], cgutils.int32_t(lane))
        scaled = builder.fmul(xs, builder.load(source, align=1))
        builder.store(builder.fadd(builder.load(target, align=1), scaled), target, align=1)

    return types.void(out, out.dtype, values, at), generate


# One vector instruction. LLVM's own vector loops pay off only for longer rows than ours.
add_lanes = intrinsic(_add_lanes)


@vectorised
def add_scaled(out: Reals, x: Any, values: Reals) -> None:
    """out += x * values, as far as both go."""
    at, length = 0, min(len(out), len(values))
    while at + LANES <= length:
        add_lanes(out, x, values, at)
        at += LANES
    for i in range(length % LANES):
        out[at + i] += out.dtype.type(x) * values[at + i]


@vectorised
def add_logs(tallies: NDArray[np.int64], smoothing: float, x: Any, out: Reals) -> None:
    """out += x * ln(tallies + smoothing)"""
    real = out.dtype.type
    for i in range(min(len(out), len(tallies))):
        out[i] += x * ln(real(tallies[i]) + real(smoothing))


@inlined
def _rank_code(value: float32, at: int) -> int:
    """An integer that sorts like the value, and among equal values puts the first highest."""
    bits = float32(value).view(int32)
    return int(np.int64(int32(bits ^ (bits >> 31 & 0x7FFFFFFF))) << 32 | _LAST_PLACE - at)


@vectorised
def next_highest(values: Reals, after: int) -> int:
    """Where the highest value is that ranks after the one at `after`; of all, if that is -1."""
    limit = _rank_code(values[after], after) if after >= 0 else _HIGHEST_CODE
    best = -_HIGHEST_CODE
    for at in range(len(values)):
        code = _rank_code(values[at], at)
        best = max(best, code if code < limit else -_HIGHEST_CODE)
    return _LAST_PLACE - (best & _LAST_PLACE)


@vectorised
def fill(out: NDArray[Any], value: Any) -> None:
    for i in range(len(out)):
        out[i] = value


def _keep_order(_typing: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.fence("acq_rel")

    return types.void(), generate


keep_order = intrinsic(_keep_order)
"""A memory fence: a thread that sees what was written after it also sees what was before."""


def _prefetch(_typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, array, *arguments), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for_reading, keep_close, as_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, as_data])

    return types.void(array, at), generate


prefetch = intrinsic(_prefetch)
"""`prefetch(array, i)` starts loading an element, so that many cache misses overlap."""
