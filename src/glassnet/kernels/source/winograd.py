"""The transforms of Winograd's convolution: a block D becomes T D U^T, for constant matrices T and U."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from glassnet.kernels.source.language import Floats, Kernel, Words, at, intrinsic, write_prefetch
from glassnet.kernels.source.tiles import I32, I64, Emitter, Tile, operation

type Matrix = tuple[tuple[float, ...], ...]
I16 = ir.IntType(16)


def to_planes(down: Matrix, across: Matrix, lanes: int, formats: tuple[str, ...]) -> Kernel:
    """From pictures to planes (block's size, blocks, channels), once for each of one or two formats.

    "floats" are as they are. The others put two bfloat16s in each float's place: of neighbouring "channels",
    or of neighbouring "blocks".
    """

    def write(block: _Block) -> None:
        emit, builder = block.emit, block.emit.builder
        rows = [[block.pixel(i, j) for j in range(len(across[0]))] for i in range(len(down[0]))]
        for i, j, result in _transformed(emit, down, across, rows):
            for planes, kind in zip(block.planes, formats, strict=False):
                _store(
                    block,
                    result,
                    builder.gep(planes, [builder.mul(I64(i * len(across) + j), block.plane)]),
                    kind,
                )

    return _over_blocks(write, len(down[0]), len(across[0]), lanes, formats)


def to_pictures(down: Matrix, across: Matrix, lanes: int, adds: bool, ragged: bool) -> Kernel:
    """From planes of floats to pictures, which become max(result + bias, floor), or else grow by the result.

    If `ragged`, the channels do not fill whole vectors.
    """

    def write(block: _Block) -> None:
        emit, builder, n = block.emit, block.emit.builder, len(across[0])
        planes = [
            builder.gep(block.planes[0], [builder.mul(I64(p), block.plane)]) for p in range(len(down[0]) * n)
        ]
        (shift,), floor = emit.load_row(block.bias), emit.splat(block.floor)
        for i, j, result in _transformed(
            emit, down, across, [planes[p : p + n] for p in range(0, len(planes), n)]
        ):
            pixel = block.pixel(i, j)
            result = builder.fadd(result, emit.load_row(pixel)[0] if adds else shift)
            if not adds:
                result = emit.where_greater(floor, result, floor, result)
            if ragged:
                emit.store_columns([result], pixel, block.channels)
            else:
                emit.store_row([result], pixel)

    return _over_blocks(write, len(down), len(across), lanes, ("floats",))


class _Block:
    """The IR values that locate one vector of channels, in one block."""

    def __init__(self, emit: Emitter, arguments: Any) -> None:
        self.emit, values = emit, cgutils.unpack_tuple(emit.builder, arguments)
        self._pictures, self._rows, self._columns, self._outside, self._ahead = values[:5]
        *self.planes, self.plane, self.number, self.channels, self.bias, self.floor = values[5:]

    def pixel(self, i: int, j: int) -> Any:
        builder = self.emit.builder
        offset = builder.add(
            *(builder.load(builder.gep(t, [I64(n)])) for t, n in ((self._rows, i), (self._columns, j)))
        )
        pixel = builder.gep(self._pictures, [offset])
        if i < 4 and j < 4:  # The rest belong to other blocks too.
            write_prefetch(builder, builder.gep(pixel, [self._ahead]))
        return builder.select(builder.icmp_signed("<", offset, I64(0)), self._outside, pixel)


def _over_blocks(
    write: Callable[[_Block], None], height: int, width: int, lanes: int, formats: tuple[str, ...]
) -> Kernel:
    """The kernel does `count` blocks, from number `first` in reading order, with `per_row` in each row.

    A block's pixel (i, j) lies at the sum of its row of `rows` at i and its row of `columns` at j. Where that
    is negative, `outside` stands in. `ahead` leads from a pixel to one that will soon be needed.
    Planes lie `plane` floats apart, and the blocks in one `stride` values apart.
    """
    block_shift, other_block_shift = (int(kind == "blocks") for kind in (formats[0], formats[-1]))
    channel_shift, other_channel_shift = (int(kind == "channels") for kind in (formats[0], formats[-1]))

    @intrinsic
    def transform_block(typing: Any, arguments: Any) -> Any:
        return operation(
            types.void(arguments), Tile(1, 1, lanes), lambda emit, value: write(_Block(emit, value))
        )

    def kernel(
        pictures: Floats,
        channels: int,
        rows: Words,
        columns: Words,
        per_row: int,
        first: int,
        count: int,
        outside: Floats,
        ahead: int,
        planes: Floats,
        other_planes: Floats,
        plane: int,
        stride: int,
        bias: Floats,
        floor: Floats,
    ) -> None:
        row, column = divmod(first, max(per_row, 1))
        for block in range(count):
            for c in range(0, channels, lanes):
                transform_block(
                    (
                        at(pictures, c),
                        at(rows, row * height),
                        at(columns, column * width),
                        outside,
                        ahead,
                        at(planes, ((block >> block_shift) * stride + c) >> channel_shift),
                        at(other_planes, ((block >> other_block_shift) * stride + c) >> other_channel_shift),
                        plane,
                        block,
                        channels - c,
                        at(bias, c),
                        floor[0],
                    )
                )
            row, column = (row + 1, 0) if column + 1 == per_row else (row, column + 1)

    return kernel


def _store(block: _Block, vector: Any, place: Any, kind: str) -> None:
    """What spills past a block's channels is overwritten by the next block. Pairs need whole vectors."""
    emit, builder, lanes = block.emit, block.emit.builder, block.emit.tile.lanes
    if kind == "floats":
        emit.store_row([vector], place)
        return
    # A bfloat16 is the upper half of a float32, so rounding is adding half of the last place that is kept.
    rounded = builder.add(builder.bitcast(vector, ir.VectorType(I32, lanes)), emit.splat(I32(0x8000)))
    halves = ir.VectorType(I16, 2 * lanes)
    if kind == "channels":
        uppers = emit.shuffle(builder.bitcast(rounded, halves), halves(None), range(1, 2 * lanes, 2))
        builder.store(uppers, builder.bitcast(place, uppers.type.as_pointer()), align=2)
        return
    # An even block fills the lower halves and clears the upper ones, which an odd block then fills.
    is_odd, bits = builder.trunc(block.number, ir.IntType(1)), ir.IntType(2 * lanes)
    value = builder.bitcast(
        builder.lshr(rounded, emit.splat(builder.select(is_odd, I32(0), I32(16)))), halves
    )
    mask = builder.select(is_odd, bits(int("10" * lanes, 2)), bits(-1))
    mask = builder.bitcast(mask, ir.VectorType(ir.IntType(1), 2 * lanes))
    emit.call(f"llvm.masked.store.v{2 * lanes}i16.p0", ir.VoidType(), value, place, I32(4), mask)


def _transformed(
    emit: Emitter, down: Matrix, across: Matrix, rows: list[list[Any]]
) -> Iterator[tuple[int, int, Any]]:
    """Each element (i, j) of down @ block @ across^T, for the addresses of a block's elements."""
    half_done = [_apply(emit, across, [emit.load_row(place)[0] for place in row]) for row in rows]
    for j, column in enumerate(zip(*half_done, strict=True)):
        for i, result in enumerate(_apply(emit, down, list(column))):
            yield i, j, result


def _apply(emit: Emitter, matrix: Matrix, vectors: list[Any]) -> list[Any]:
    """matrix @ vectors. Neighbouring rows or columns that differ only in signs share their work."""
    builder, factors = emit.builder, np.array(matrix)

    def butterfly(a: Any, b: Any) -> list[Any]:
        return [builder.fadd(a, b), builder.fsub(a, b)]

    def fold_twins(lines: Any) -> list[int]:
        twins = [i for i in range(len(lines) - 1) if (abs(lines[i]) == abs(lines[i + 1])).all()]
        for i in twins:
            lines[i : i + 2] = (lines[i] + lines[i + 1]) / 2, (lines[i] - lines[i + 1]) / 2
        return twins

    def combine(row: Any) -> Any:
        terms = [
            (emit.splat(ir.FloatType()(row[i])), vectors[i])
            for i in np.argsort(row != 1, stable=True)
            if row[i]
        ]
        total = builder.fmul(*terms[0])
        for term in terms[1:]:
            total = emit.multiply_add(*term, total)
        return total

    for i in fold_twins(factors.T):
        vectors[i : i + 2] = butterfly(*vectors[i : i + 2])
    twins = fold_twins(factors)
    results = [combine(row) for row in factors]
    for i in twins:
        results[i : i + 2] = butterfly(*results[i : i + 2])
    return results
