"""Explicit vectors of 64 bytes, two registers or four numbers, where LLVM would not vectorise.

LLVM maps them to whatever registers the processor has. With the JIT off they are NumPy arrays.
They are never bounds-checked, so arrays must be padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import Function
from fastelm._kernels.targets import own_target

Vector: TypeAlias = Any
VECTOR_BYTES = 64
HAS_AVX512 = "avx512bw" in own_target().enabled
TWO_REGISTERS = 128 if HAS_AVX512 else 64  # in bytes
_ROUND32 = 1.5 * 2.0**23  # adding it leaves the nearest integer in the low bits of a float32


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int | None = None) -> None:
        self.element, self.lanes = element, lanes or 8 * VECTOR_BYTES // element.bitwidth
        super().__init__(f"vector({element}, {self.lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        element = manager.lookup(kind.element).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _compiled_as(
    lowering: Callable[..., Any], result: Callable[[Any], Any]
) -> Callable[[Function], Function]:
    """Give a function machine code; `result` maps its first argument's type to its own."""

    def register(function: Function) -> Function:
        def typer(first: Any, second: Any = None, third: Any = None) -> Any:
            return result(first)

        type_callable(function)(lambda context: typer)
        lower_builtin(function, types.VarArg(types.Any))(lowering)
        return function

    return register


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}{kind.element.intrinsic_name}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, vectors)


def shuffle(builder: Any, vector: Any, lanes: Any) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(vector, vector, order)


def splat(builder: Any, scalar: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    return shuffle(builder, builder.insert_element(blank, scalar, ir.IntType(32)(0)), [0] * lanes)


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    pointer = context.get_value_type(signature.return_type).as_pointer()
    return builder.load(builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer), align=1)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    pointer = builder.bitcast(
        builder.gep(array.data, [arguments[1]]), arguments[2].type.as_pointer()
    )
    builder.store(arguments[2], pointer, align=1)
    return context.get_dummy_value()


def _repeat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return splat(builder, arguments[0], signature.return_type.lanes)


def _round_pairs(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    words = context.get_value_type(signature.return_type)
    shift = ir.Constant(arguments[0].type, [_ROUND32] * words.count)
    low, high = (
        builder.bitcast(builder.fadd(v, shift, flags=("contract",)), words) for v in arguments
    )
    low = builder.and_(low, ir.Constant(words, [0xFFFF] * words.count))
    return builder.or_(low, builder.shl(high, ir.Constant(words, [16] * words.count)))


def _arithmetic(function: Callable[..., Any], instruction: str) -> None:
    def typer(first: Any, second: Any) -> Any:
        return first if isinstance(first, _VectorType) and first == second else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(signature.return_type.element, types.Integer):
            return getattr(builder, instruction.removeprefix("f"))(*arguments)
        return getattr(builder, instruction)(*arguments, flags=("contract",))

    type_callable(function)(lambda context: typer)
    lower_builtin(function, _VectorType, _VectorType)(lower)


def _zeros(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.get_constant_null(signature.return_type)


def _add_scaled(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    sums, factor, vector = arguments
    return _call(builder, "fmuladd", splat(builder, factor, vector.type.count), vector, sums)


def _add_sizes(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    sums, weights, vector = arguments
    return _call(builder, "fmuladd", weights, _call(builder, "fabs", vector), sums)


def _where_bits(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value, bits = arguments
    lanes = signature.return_type.lanes
    mask = builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))
    zeros = context.get_constant_null(signature.return_type)
    return builder.select(mask, splat(builder, value, lanes), zeros)


def _half(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    words, shift = arguments
    lanes, sixteen = words.type.count, ir.Constant(words.type, [16] * words.type.count)
    shift = splat(builder, builder.trunc(shift, words.type.element), lanes)
    halves = builder.ashr(builder.shl(words, builder.sub(sixteen, shift)), sixteen)
    return builder.sitofp(halves, context.get_value_type(signature.return_type))


def _larger(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)


def _count_below(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector, value = arguments
    lanes = vector.type.count
    is_below = builder.fcmp_ordered("<", vector, splat(builder, value, lanes))
    bits = builder.bitcast(is_below, ir.IntType(lanes))
    return builder.ctpop(builder.zext(bits, context.get_value_type(signature.return_type)))


def _total(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (vector,) = arguments
    while (half := vector.type.count // 2) >= 1:
        halves = (shuffle(builder, vector, range(start, start + half)) for start in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, ir.IntType(32)(0))


@_compiled_as(_load, lambda array: _VectorType(array.dtype))
def load(array: Array, start: int) -> Vector:
    """Return the vector at a flat position of a C-ordered array."""
    return array.ravel()[start : start + VECTOR_BYTES // array.itemsize]


@_compiled_as(_zeros, lambda array: _VectorType(array.dtype))
def zeros_for(array: Array) -> Vector:
    return np.zeros(VECTOR_BYTES // array.itemsize, array.dtype)


def _two_registers(array: Any) -> _VectorType:
    return _VectorType(array.dtype, 8 * TWO_REGISTERS // array.dtype.bitwidth)


@_compiled_as(_load, _two_registers)
def load_two_registers(array: Array, start: int) -> Vector:
    return array.ravel()[start : start + TWO_REGISTERS // array.itemsize]


@_compiled_as(_zeros, _two_registers)
def two_zero_registers(array: Array) -> Vector:
    return np.zeros(TWO_REGISTERS // array.itemsize, array.dtype)


@_compiled_as(_add_scaled, lambda sums: sums)
def add_scaled(sums: Vector, factor: Any, vector: Vector) -> Vector:
    """`factor` is a scalar of the vectors' own type."""
    return sums + factor * vector


@_compiled_as(_add_sizes, lambda sums: sums)
def add_sizes(sums: Vector, weights: Vector, vector: Vector) -> Vector:
    return sums + weights * abs(vector)


@_compiled_as(_total, lambda vector: vector.element)
def total(vector: Vector) -> Any:
    return vector.sum()


@_compiled_as(_count_below, lambda vector: types.intp)
def count_below(vector: Vector, value: Any) -> int:
    return int(np.count_nonzero(vector < value))


@_compiled_as(_store, lambda array: types.none)
def store(array: Array, start: int, vector: Vector) -> None:
    array.ravel()[start : start + len(vector)] = vector


@_compiled_as(_repeat, _VectorType)
def repeated(value: Any) -> Vector:
    return np.full(VECTOR_BYTES // value.itemsize, value)


@_compiled_as(_load, lambda array: _VectorType(array.dtype, 4))
def load_four(array: Array, start: int) -> Vector:
    return array.ravel()[start : start + 4].copy()


@_compiled_as(_repeat, lambda value: _VectorType(value, 4))
def four(value: Any) -> Vector:
    return np.full(4, value)


@_compiled_as(_where_bits, _VectorType)
def where_bits(value: Any, bits: Any) -> Vector:
    """Return an int32 in the lanes whose bit of a uint16 is set, and 0 in the others."""
    return value * (bits >> np.arange(16) & 1).astype(np.int32)


@_compiled_as(_half, lambda words: _VectorType(types.float32))
def half_at(words: Vector, shift: int) -> Vector:
    """Return the int16 that starts at bit 0 or 16 of each int32, as float32."""
    return (words >> shift).astype(np.int16).astype(np.float32)


@_compiled_as(_larger, lambda first: first)
def larger(first: Vector, second: Vector) -> Vector:
    return np.maximum(first, second)


@_compiled_as(_round_pairs, lambda low: _VectorType(types.int32))
def round_pairs(low: Vector, high: Vector) -> Vector:
    """Round two float32 vectors to int16, and join them lane by lane as int32."""
    return np.rint(np.column_stack([low, high])).astype(np.int16).view(np.int32)[:, 0]


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")
