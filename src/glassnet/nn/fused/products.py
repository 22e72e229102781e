"""Calls to the matrix kernels, with tiles chosen to fit."""

import functools
from typing import cast

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES, WIDEST_TILE, tile_rows
from glassnet.kernels.tape import EachStep, Tape, allocate
from glassnet.nn.fused.geometry import Table
from glassnet.nn.fused.site import NO_FLOOR
from glassnet.nn.weights import Array

ROWS = 24  # Every tile's height divides it.


def whole_tiles(rows: int) -> int:
    """`rows`, rounded down so as to fill tiles of any height, but to no less than one."""
    return max(1, rows // ROWS) * ROWS


def tile_vectors(m: int, columns: int, window: int = 1) -> int:
    """The width of the tile that covers (m, columns) in the least time, if rows come `window` at a time."""
    fitting = (vectors for vectors in range(1, WIDEST_TILE + 1) if tile_rows(vectors) >= window)
    return min(fitting, key=lambda vectors: _cycles(m, columns, vectors, window))


def _cycles(m: int, columns: int, vectors: int, window: int = 1) -> float:
    rows = tile_rows(vectors) // window * window
    # Two multiply-adds and two loads issue in a cycle, and a result takes four cycles to be ready.
    each = max(rows * vectors / 2, (rows + vectors + 1) / 2, 4) + 0.5
    return -(-columns // (vectors * LANES)) * -(-m // rows) * each


@functools.lru_cache(1024)
def _bands(m: int, n: int) -> list[tuple[int, int, int]]:
    """The first column, the count of columns and the tile of each band. A ragged edge may get its own."""
    wide = n - n % (WIDEST_TILE * LANES)
    whole, parted = (
        [(first, count, tile_vectors(m, count)) for first, count in bands if count]
        for bands in ([(0, n)], [(0, wide), (wide, n - wide)])
    )
    cycles = [sum(_cycles(m, count, vectors) for _, count, vectors in bands) for bands in (whole, parted)]
    return parted if cycles[1] < 0.95 * cycles[0] else whole


def multiply(
    tape: Tape,
    a: Array | EachStep,
    rows: Table,
    depths: Table,
    b: Array,
    c: Array,
    bias: Array | None = None,
    floor: float = NO_FLOOR,
    add: bool = False,
    stacked: int = 0,
    bfloat16: bool = False,
) -> None:
    """c = max(A b + bias, floor), or c += A b, where A[i, k] is a's value at rows[i] + depths[k].

    If `stacked` gives c's columns, each row of `a`, `b` and `c` holds a matrix, and all are multiplied.
    With `bfloat16`, each float of `a` and `b` holds two values, of neighbouring depths.
    """
    n = stacked or c.size // len(rows)
    stack = (len(c), *(cast(Array, x).strides[0] // 4 for x in (a, b, c))) if stacked else (1, 0, 0, 0)
    bias = zeros(n) if bias is None else bias
    for first, columns, vectors in _bands(len(rows), n):
        own_b, own_c, own_bias = (array[..., first:] for array in (b, c, bias))
        sizes = len(rows), len(depths), n
        tape.call(
            _multipliers(bfloat16)[vectors],
            a,
            rows,
            depths,
            own_b,
            own_c,
            *sizes,
            own_bias,
            add,
            floor,
            *stack,
            columns,
        )


@functools.lru_cache(256)
def zeros(count: int) -> Array:
    """To read, never to write."""
    return allocate(count)


@functools.cache
def _multipliers(bfloat16: bool) -> dict[int, int]:
    """The kernel for each width of tile. All come at once, so that a new batch size never has to compile."""
    return {vectors: kernel("products.multiply", vectors, bfloat16) for vectors in range(1, WIDEST_TILE + 1)}


def transpose(tape: Tape, source: Array, target: Array) -> None:
    """From (count, m, n) to (count, n, m). Either may be a view with gaps, but not along its last axis."""
    strides = [(array.strides[1] // 4, array.strides[0] // 4) for array in (source, target)]
    tape.call(kernel("moving.transpose"), source, *strides[0], target, *strides[1], *source.shape)
