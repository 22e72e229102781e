"""What kernels are written in, beyond Numba's own: typed pointers and a few scalar operations."""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils

Floats = Annotated[Any, types.CPointer(types.float32)]
Ints = Annotated[Any, types.CPointer(types.int32)]
Words = Annotated[Any, types.CPointer(types.int64)]
Bytes = Annotated[Any, types.CPointer(types.uint8)]
type Kernel = Callable[..., None]

# Sums may be reordered, but NaN stays NaN: it is how a run that has exploded is noticed.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz", "arcp"}, "_nrt": False}

f32 = np.float32  # A bare 1.0 is a float64, and would halve the width of every vector it touches.


def inline(function: Callable[..., Any]) -> Any:
    """A helper that kernels can call."""
    return njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)(function)


def intrinsic(typer: Callable[..., Any]) -> Any:
    """An operation written in LLVM IR: `typer` maps argument types to a signature and a code generator."""
    return extending.intrinsic(typer)


@intrinsic
def at(typing: Any, pointer: Any, offset: Any) -> Any:
    """pointer + offset."""
    return pointer(pointer, types.int64), lambda context, builder, _, args: builder.gep(args[0], [args[1]])


@intrinsic
def is_null(typing: Any, pointer: Any) -> Any:
    """Whether the tape gave 0 in place of an array."""
    return types.boolean(pointer), lambda context, builder, _, args: cgutils.is_null(builder, args[0])


def write_prefetch(builder: Any, pointer: Any) -> None:
    """Asks for a cache line that will soon be read. Any address is harmless."""
    arguments = [pointer, *map(ir.IntType(32), (0, 2, 1))]  # to read, into the second cache, as data
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)


@intrinsic
def prefetch(typing: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        write_prefetch(builder, args[0])
        return context.get_dummy_value()

    return types.void(pointer), generate


@intrinsic
def from_bits(typing: Any, bits: Any) -> Any:
    """The float32 that has the bits of an int32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(types.float32))

    return types.float32(types.int32), generate


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    """The processor's square root. C's sets errno, which keeps a loop from vectorising."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [args[0].type]), args)

    return x(x), generate


@inline
def exp(x: Any) -> Any:
    """exp(x) to float32 precision, in a form that vectorises. It levels off at 40 either way."""
    x = f32(-40) if x < f32(-40) else x
    x = f32(40) if x > f32(40) else x
    twos = np.int32(x * f32(1.442695) + f32(64.5))  # exp(x) = 2^(twos - 64) exp(r), with r near 0
    r = x - f32(np.int32(twos - 64)) * f32(0.6931472)
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return series * from_bits((twos + 63) << 23)
