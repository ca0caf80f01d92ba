"""The Gram matrix of columns that are held as 16-bit integers.

Columns come in panels of 16, and rows in tiles. `packed[tile, panel, pair, column]` is an int32
that holds one column's values in two neighbouring rows, so that one instruction multiplies two
pairs and adds the products: vpdpwssd with VNNI, vpmaddwd without, and whatever LLVM finds
elsewhere. A value is its integer times `units[tile, column]`.

Sums within a tile are exact. They cannot overflow if each column's squares add up to less than
2³¹, since no sum of products can then be larger (Cauchy-Schwarz).
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel
from fastelm._kernels.vectors import HAS_AVX512, shuffle, splat

PANEL = 16
GROUP = 4  # panels whose rows of the Gram matrix are filled together, and so stay in cache


# A block of sums fills half of AVX2's registers, or three quarters of AVX-512's.
_LANES, _BLOCK_ROWS, _BLOCK_PANELS = (16, 8, 3) if HAS_AVX512 else (8, 4, 1)
_CACHE_LINE = 8  # float64 values
_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _multiply_pairs(builder: Any, first: Any, second: Any) -> Any:
    """The pattern that LLVM turns into one instruction."""
    halves, products = ir.VectorType(ir.IntType(16), 2 * _LANES), ir.VectorType(_I32, 2 * _LANES)
    both = builder.mul(
        *(builder.sext(builder.bitcast(v, halves), products) for v in (first, second))
    )
    return builder.add(*(shuffle(builder, both, range(start, 2 * _LANES, 2)) for start in (0, 1)))


def _prefetch(builder: Any, address: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_reading, nearest_cache, is_data = _I32(0), _I32(3), _I32(1)
    builder.call(
        function, [builder.bitcast(address, cgutils.voidptr_t), for_reading, nearest_cache, is_data]
    )


def _lower_block(n_panels: int, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    packed, units, gram = (
        context.make_array(kind)(context, builder, value)
        for kind, value in zip(signature.args[:3], arguments[:3], strict=True)
    )
    tile, row, panel = arguments[3:]
    _, panels_in_tile, n_pairs, _ = cgutils.unpack_tuple(builder, packed.shape)
    size = builder.mul(panels_in_tile, _I64(PANEL))
    integers, reals = ir.VectorType(_I32, _LANES), ir.VectorType(ir.DoubleType(), _LANES)

    def at(base: Any, *offsets: Any) -> Any:
        for offset in offsets:
            base = builder.gep(base, [_I64(offset) if isinstance(offset, int) else offset])
        return base

    def vector_at(kind: Any, base: Any, *offsets: Any) -> Any:
        return builder.bitcast(at(base, *offsets), kind.as_pointer())

    panel_size = builder.mul(n_pairs, _I64(PANEL))
    tile_start = at(packed.data, builder.mul(tile, builder.mul(size, n_pairs)))
    row_panel, in_panel = builder.udiv(row, _I64(PANEL)), builder.urem(row, _I64(PANEL))
    left = at(tile_start, builder.mul(row_panel, panel_size), in_panel)
    columns = range(0, n_panels * PANEL, _LANES)
    rights = [
        at(
            tile_start,
            builder.mul(builder.add(panel, _I64(column // PANEL)), panel_size),
            column % PANEL,
        )
        for column in columns
    ]
    first_column = builder.mul(panel, _I64(PANEL))
    targets = [
        at(gram.data, builder.mul(builder.add(row, _I64(i)), size), first_column)
        for i in range(_BLOCK_ROWS)
    ]
    sums = [[cgutils.alloca_once_value(builder, integers(None)) for _ in columns] for _ in targets]

    for target in targets:  # they will have come from memory by the time that the sums are done
        for column in range(0, n_panels * PANEL, _CACHE_LINE):
            _prefetch(builder, at(target, column))

    with cgutils.for_range(builder, n_pairs) as loop:
        offset = builder.mul(loop.index, _I64(PANEL))
        vectors = [builder.load(vector_at(integers, right, offset), align=4) for right in rights]
        for i, slots in enumerate(sums):
            pair = splat(builder, builder.load(at(left, offset, i)), _LANES)
            for slot, vector in zip(slots, vectors, strict=True):
                builder.store(
                    builder.add(builder.load(slot), _multiply_pairs(builder, pair, vector)), slot
                )

    tile_units, fused = at(units.data, builder.mul(tile, size)), ("contract",)
    for i, (target, slots) in enumerate(zip(targets, sums, strict=True)):
        row_unit = splat(builder, builder.load(at(tile_units, row, i)), _LANES)
        for column, slot in zip(columns, slots, strict=True):
            unit = builder.load(vector_at(reals, tile_units, first_column, column), align=8)
            term = builder.fmul(
                builder.fmul(builder.sitofp(builder.load(slot), reals), unit), row_unit, flags=fused
            )
            place = vector_at(reals, target, column)
            builder.store(
                builder.fadd(builder.load(place, align=8), term, flags=fused), place, align=8
            )
    return context.get_dummy_value()


def _block_adder(n_panels: int) -> Callable[..., None]:
    def add_block(
        packed: Array, units: Array, gram: Array, tile: int, row: int, panel: int
    ) -> None:
        """Add one tile's products of a few columns from `row` on with those of whole panels."""
        values = packed[tile].view(np.int16).reshape(*packed.shape[1:], 2).astype(np.int64)
        by_column = values.transpose(0, 2, 1, 3).reshape(len(gram), -1)
        rows, columns = (
            slice(row, row + _BLOCK_ROWS),
            slice(PANEL * panel, PANEL * (panel + n_panels)),
        )
        sums = by_column[rows] @ by_column[columns].T
        gram[rows, columns] += sums * units[tile, columns] * units[tile, rows, None]

    def typer(packed: Any, units: Any, gram: Any, tile: Any, row: Any, panel: Any) -> Any:
        return types.none(packed, units, gram, types.int64, types.int64, types.int64)

    type_callable(add_block)(lambda context: typer)
    lower_builtin(add_block, types.VarArg(types.Any))(partial(_lower_block, n_panels))
    return add_block


_add_narrow_block, _add_wide_block = _block_adder(1), _block_adder(_BLOCK_PANELS)


@kernel
def add_products(
    packed: Array, units: Array, gram: Array, padding: int, first: int, stop: int
) -> None:
    """Add the products of all the tiles to the panels of `gram` on and above its diagonal.

    The first `padding` columns are zeros. Only the rows of the panels from `first`, a multiple of
    GROUP, up to `stop` are done, so that threads can share `gram`.
    """
    n_tiles, n_panels = packed.shape[:2]
    first_row = padding - padding % _BLOCK_ROWS
    for group in range(first, min(stop, n_panels), GROUP):
        panel = group
        while panel < n_panels:
            is_wide = _BLOCK_PANELS > 1 and group + GROUP - 1 <= panel <= n_panels - _BLOCK_PANELS
            rows = range(
                max(first_row, PANEL * group), PANEL * min(group + GROUP, panel + 1), _BLOCK_ROWS
            )
            for tile in range(n_tiles):
                for row in rows:
                    if is_wide:
                        _add_wide_block(packed, units, gram, tile, row, panel)
                    else:
                        _add_narrow_block(packed, units, gram, tile, row, panel)
            panel += _BLOCK_PANELS if is_wide else 1
