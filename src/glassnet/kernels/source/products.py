"""The matrix product behind dense layers and convolutions, forward and backward.

A is never laid out as a matrix: A[i, k] is a[rows[i] + depths[k]]. With a table of window corners and
a table of places in the window, that is a convolution. With the tables swapped it is the gradient of
its weights.
"""

from typing import Any

from numba import types
from numba.core import cgutils

from glassnet.kernels.processor import LANES, tile_rows
from glassnet.kernels.source.language import (
    Floats,
    Ints,
    Kernel,
    at,
    from_bits,
    intrinsic,
    is_null,
    write_prefetch,
)
from glassnet.kernels.source.tiles import (
    I64,
    WIDTH,
    Emitter,
    Tile,
    at_least,
    load,
    operation,
    store,
    where_greater,
)

DEPTH = 256  # rows of B that are used up at a time, so that they stay in the cache


@intrinsic
def add_products(
    typing: Any,
    tile: Any,
    a: Any,
    rows: Any,
    count: Any,
    depths: Any,
    depth: Any,
    b: Any,
    stride: Any,
    ahead: Any,
    paired: Any,
) -> Any:
    """tile + A B, for `count` rows of A. This is the innermost loop of training.

    Each turn also fetches a cache line from `ahead` on, unless that is None. Unless `paired` is None, each
    float of A and B holds two bfloat16s that follow each other in depth.
    """
    fetches, product = (
        ahead != types.none,
        Emitter.multiply_add if paired == types.none else Emitter.dot_pairs,
    )

    def write(
        emit: Emitter,
        value: Any,
        a: Any,
        rows: Any,
        count: Any,
        depths: Any,
        depth: Any,
        b: Any,
        stride: Any,
        ahead: Any,
        _: Any,
    ) -> Any:
        builder = emit.builder

        def entry(table: Any, index: Any) -> Any:
            return builder.sext(builder.load(builder.gep(table, [index])), I64)

        last = builder.sub(count, I64(1))
        starts = [builder.gep(a, [entry(rows, emit.smaller(I64(r), last))]) for r in range(tile.rows)]
        sums = cgutils.alloca_once_value(builder, value)
        with cgutils.for_range(builder, depth) as loop:
            offset = entry(depths, loop.index)
            b_row = emit.load_row(builder.gep(b, [builder.mul(loop.index, stride)]))
            if fetches:
                write_prefetch(builder, builder.gep(ahead, [builder.mul(loop.index, I64(WIDTH))]))
            updated = []
            for start, row in zip(starts, emit.split(builder.load(sums)), strict=True):
                factor = emit.splat(builder.load(builder.gep(start, [offset])))
                updated.append([product(emit, factor, *pair) for pair in zip(b_row, row, strict=True)])
            builder.store(emit.join(updated), sums)
        return builder.load(sums)

    return operation(
        tile(tile, a, rows, types.int64, depths, types.int64, b, types.int64, ahead, paired), tile, write
    )


@intrinsic
def pool_rows(typing: Any, tile: Any, kind: Any, rows: Any) -> Any:
    """The largest of each group of rows, and the bits of the entry of `rows` that it came from."""
    pooled = kind.instance_type
    window = tile.rows // pooled.rows

    def write(emit: Emitter, value: Any, _: Any, rows: Any) -> Any:
        builder, vectors, best, indices = emit.builder, emit.split(value), [], []
        for r, row in enumerate(vectors):
            origin = emit.splat(
                builder.bitcast(builder.load(builder.gep(rows, [I64(r)])), tile.vector.element)
            )
            if r % window == 0:
                best.append(list(row))
                indices.append([origin] * tile.vectors)
                continue
            for v, vector in enumerate(row):
                indices[-1][v] = emit.where_greater(vector, best[-1][v], origin, indices[-1][v])
                best[-1][v] = emit.where_greater(vector, best[-1][v], vector, best[-1][v])
        return cgutils.pack_array(builder, [emit.join(best), emit.join(indices)])

    return operation(types.UniTuple(pooled, 2)(tile, kind, rows), tile, write)


def multiply(vectors: int, bfloat16: bool) -> Kernel:
    """c = max(bias + A B, floor), or with `add` c += A B, for `count` sets of matrices, each a step on.

    The rows of B and c are `n` long, and their first `columns` are done.
    """
    height, width = tile_rows(vectors), vectors * LANES
    kind, paired = Tile(height, vectors), bfloat16 or None

    def kernel(
        a: Floats,
        rows: Ints,
        depths: Ints,
        b: Floats,
        c: Floats,
        m: int,
        depth: int,
        n: int,
        bias: Floats,
        add: int,
        floor: Floats,
        count: int,
        a_step: int,
        b_step: int,
        c_step: int,
        columns: int,
    ) -> None:
        lowest = floor[0]
        block = max(depth if depth < 2 * DEPTH else DEPTH, 1)
        for _ in range(count):
            # The next set's weights, or else the next block of B, are fetched meanwhile.
            coming, extent = (at(c, c_step), c_step) if add else (at(b, b_step), b_step)
            fetched = 0
            so_far, stride = (c, n) if add else (bias, 0)
            for k in range(0, depth, block):
                if count == 1:
                    coming, extent, fetched = (
                        at(b, min(k + block, depth) * n),
                        block * n * (k + block < depth),
                        0,
                    )
                for j in range(0, columns, width):
                    for i in range(0, m, height):
                        tile = load(kind, at(so_far, i * stride + j), stride, m - i)
                        tile = add_products(
                            tile,
                            a,
                            at(rows, i),
                            m - i,
                            at(depths, k),
                            min(block, depth - k),
                            at(b, k * n + j),
                            n,
                            at(coming, min(fetched, extent)),
                            paired,
                        )
                        fetched += block * WIDTH
                        if k + block >= depth:
                            tile = at_least(tile, lowest)
                        store(tile, at(c, i * n + j), n, m - i, columns - j)
                so_far, stride = c, n
            a, b, c = at(a, a_step), at(b, b_step), at(c, c_step)

    return kernel


def multiply_pooled(vectors: int, window: int) -> Kernel:
    """y = max(bias + A B, floor), pooled over each `window` rows of A, without ever storing the product.

    `indices`, unless null, is shaped like y. It gets the largest value's entry of `rows`, or -1 at the floor.
    """
    windows, width = tile_rows(vectors) // window, vectors * LANES
    kind, pooled = Tile(windows * window, vectors), Tile(windows, vectors)

    def kernel(
        a: Floats,
        rows: Ints,
        depths: Ints,
        b: Floats,
        y: Floats,
        m: int,
        depth: int,
        n: int,
        bias: Floats,
        floor: Floats,
        indices: Floats,
    ) -> None:
        lowest = floor[0]
        for j in range(0, n, width):
            start = load(kind, at(bias, j), 0, 1)
            for i in range(0, m, windows):
                corners = at(rows, i * window)
                tile = add_products(
                    start, a, corners, (m - i) * window, depths, depth, at(b, j), n, None, None
                )
                best, origins = pool_rows(tile, pooled, corners)
                # Partial stores are slow on AVX2. A lone strip may spill into rows that are written later,
                # but not past the last, where another thread's begin.
                columns = width if n <= width <= (m - i - windows) * n else n - j
                store(at_least(best, lowest), at(y, i * n + j), n, m - i, columns)
                if not is_null(indices):
                    origins = where_greater(best, lowest, origins, from_bits(-1))
                    store(origins, at(indices, i * n + j), n, m - i, columns)

    return kernel
