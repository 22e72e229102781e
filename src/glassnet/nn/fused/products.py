"""Calls to the matrix kernels, with tiles chosen to fit."""

from glassnet.kernels.native import kernel
from glassnet.kernels.processor import LANES, WIDEST_TILE, tile_rows
from glassnet.kernels.tape import EachStep, Tape, allocate
from glassnet.nn.fused.geometry import Table
from glassnet.nn.fused.site import NO_FLOOR
from glassnet.nn.weights import Array


def tile_vectors(columns: int, window: int = 1) -> int:
    """The width of the tile that covers `columns` in the least time, if its rows come `window` at a time."""

    def cycles_per_row(vectors: int) -> float:
        rows = tile_rows(vectors) // window * window
        # Two multiply-adds and two loads issue in a cycle, and a result takes four cycles to be ready.
        cycles = max(rows * vectors / 2, (rows + vectors + 1) / 2, 4) + 0.5
        return -(-columns // (vectors * LANES)) * cycles / rows

    return min((v for v in range(1, WIDEST_TILE + 1) if tile_rows(v) >= window), key=cycles_per_row)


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
) -> None:
    """c = max(A b + bias, floor), or c += A b, where A[i, k] is a's value at rows[i] + depths[k]."""
    m, depth = len(rows), len(depths)
    n = c.size // m
    start, stride = (c, n) if add else (allocate(n) if bias is None else bias, 0)
    tape.call(
        kernel("products.multiply", tile_vectors(n)), a, rows, depths, b, c, m, depth, n, start, stride, floor
    )


def transpose(tape: Tape, source: Array, target: Array) -> None:
    """From (count, m, n) to (count, n, m). Either may be a view with gaps, but not along its last axis."""
    strides = [(array.strides[1] // 4, array.strides[0] // 4) for array in (source, target)]
    tape.call(kernel("moving.transpose"), source, *strides[0], target, *strides[1], *source.shape)
