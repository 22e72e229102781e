"""Calls to the matrix kernels, with tiles chosen to fit."""

import functools

import numpy as np

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES, WIDEST_TILE, tile_rows
from glassnet.kernels.tape import EachStep, Tape, allocate
from glassnet.nn.fused.geometry import Table
from glassnet.nn.fused.site import NO_FLOOR
from glassnet.nn.weights import Array


def tile_vectors(m: int, columns: int, window: int = 1) -> int:
    """The width of the tile that covers (m, columns) in the least time, if rows come `window` at a time."""

    def cycles_in_all(vectors: int) -> float:
        rows = tile_rows(vectors) // window * window
        # Two multiply-adds and two loads issue in a cycle, and a result takes four cycles to be ready.
        cycles = max(rows * vectors / 2, (rows + vectors + 1) / 2, 4) + 0.5
        return -(-columns // (vectors * LANES)) * -(-m // rows) * cycles

    return min((v for v in range(1, WIDEST_TILE + 1) if tile_rows(v) >= window), key=cycles_in_all)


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
) -> None:
    """c = max(A b + bias, floor), or c += A b, where A[i, k] is a's value at rows[i] + depths[k].

    If `stacked` gives c's columns, each row of `a`, `b` and `c` holds a matrix, and all are multiplied.
    """
    n = stacked or c.size // len(rows)
    stack = (len(c), np.shape(a)[1], b.shape[1], c.shape[1]) if stacked else (1, 0, 0, 0)
    bias = allocate(n) if bias is None else bias
    tape.call(
        _multipliers()[tile_vectors(len(rows), n)],
        a,
        rows,
        depths,
        b,
        c,
        len(rows),
        len(depths),
        n,
        bias,
        add,
        floor,
        *stack,
    )


@functools.cache
def _multipliers() -> dict[int, int]:
    """The kernel for each width of tile. All come at once, so that a new batch size never has to compile."""
    return {vectors: kernel("products.multiply", vectors) for vectors in range(1, WIDEST_TILE + 1)}


def transpose(tape: Tape, source: Array, target: Array) -> None:
    """From (count, m, n) to (count, n, m). Either may be a view with gaps, but not along its last axis."""
    strides = [(array.strides[1] // 4, array.strides[0] // 4) for array in (source, target)]
    tape.call(kernel("moving.transpose"), source, *strides[0], target, *strides[1], *source.shape)
