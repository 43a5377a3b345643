"""Arithmetic that kernels share."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from stream_topcat.jit import step

Array = NDArray[Any]
Record = Any
"""One element of a structured array."""
Key = Any
"""An unsigned 64-bit hash."""

# Casts for kernels. `i64` also keeps a constant from being a type of its own, which would be compiled apart.
f32: Any = np.float32
i64: Any = np.int64
u32: Any = np.uint32
u64: Any = np.uint64


@step
def mix(key: Key, value: Any) -> Key:
    """The hash of a sequence with one more value. It is never 0, which marks a free slot."""
    mixed = (u64(key) ^ u64(value) * u64(0xC2B2AE3D27D4EB4F)) * u64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> u64(32)) * u64(0xD6E8FEB86659FD93)
    return mixed ^ mixed >> u64(29) | u64(1)


@step
def mix_all(key: Key, values: Array) -> Key:
    key = u64(key)
    for value in values:
        key = mix(key, value)
    return mix(key, len(values))


@step
def rough_log2(x: Any) -> Any:
    """Read off the float's bits: exact at powers of two, linear between them, and never 0.09 out."""
    return f32(f32(x).view(np.int32) - (127 << 23)) * f32(2.0**-23)


@intrinsic
def _prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]`, so that the cache misses of an offer's features overlap."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + [cgutils.int32_t] * 3)
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data
        return context.get_dummy_value()

    return types.void(array, types.intp), generate


prefetch: Any = _prefetch
