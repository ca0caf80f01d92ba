"""The most integer products that one core can make: the kernel's arithmetic, with no memory."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from fastelm._kernels.integer_gram import _LANES, _multiply_pairs
from fastelm._kernels.vectors import splat

_CHAINS = 13  # enough to hide the latency, and few enough for AVX2's registers
PRODUCTS_A_STEP = 2 * _LANES * _CHAINS


@intrinsic
def _chains(typing_context: Any, n_steps: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(32)
        seed = builder.trunc(arguments[0], word)
        factor, *starts = (
            splat(builder, builder.add(seed, word(i)), _LANES) for i in range(_CHAINS + 1)
        )
        slots = [cgutils.alloca_once_value(builder, start) for start in starts]
        with cgutils.for_range(builder, arguments[0]):
            for slot in slots:  # each sum is its own next operand, so nothing can be hoisted
                total = builder.load(slot)
                builder.store(builder.add(total, _multiply_pairs(builder, total, factor)), slot)
        for slot in slots:
            factor = builder.xor(factor, builder.load(slot))
        set_bits = builder.ctpop(builder.bitcast(factor, ir.IntType(32 * _LANES)))
        return builder.trunc(set_bits, ir.IntType(64))  # every lane is used

    return numba.int64(numba.int64), lower


@numba.njit
def multiply_in_registers(n_steps: int) -> int:
    return _chains(n_steps)
