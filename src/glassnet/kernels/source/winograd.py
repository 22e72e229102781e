"""The transforms of Winograd's convolution: a block D becomes T D U^T, for constant matrices T and U."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from glassnet.kernels.source.language import Floats, Ints, Kernel, at, intrinsic, write_prefetch
from glassnet.kernels.source.tiles import I64, Emitter, Tile, operation

Matrix = tuple[tuple[float, ...], ...]


def transform(down: Matrix, across: Matrix, direction: str, lanes: int, ragged: bool) -> Kernel:
    """Between pictures (count, height, width, channels) and planes (block's size, blocks, channels).

    The direction is "from" the pictures, "to" them as max(result + bias, floor), or "onto" them, adding.
    `places` gives the offset in one picture of each pixel of each block, or -1, for which `outside` stands
    in. If `ragged`, the channels do not fill whole vectors.
    """
    reads = direction == "from"
    inputs, outputs = len(down[0]) * len(across[0]), len(down) * len(across)
    pixels = inputs if reads else outputs

    def write(
        emit: Emitter,
        picture: Any,
        size: Any,
        places: Any,
        outside: Any,
        planes: Any,
        plane: Any,
        columns: Any,
        bias: Any,
        floor: Any,
    ) -> None:
        builder = emit.builder

        def in_picture(index: int) -> Any:
            offset = builder.sext(builder.load(builder.gep(places, [I64(index)])), I64)
            pixel = builder.gep(picture, [offset])
            write_prefetch(builder, builder.gep(pixel, [size]))  # the same pixel of the next picture
            return builder.select(builder.icmp_signed("<", offset, I64(0)), outside, pixel)

        def in_planes(index: int) -> Any:
            return builder.gep(planes, [builder.mul(I64(index), plane)])

        source, target = (in_picture, in_planes) if reads else (in_planes, in_picture)
        rows = (range(start, start + len(across[0])) for start in range(0, inputs, len(across[0])))
        half_done = [_apply(emit, across, [emit.load_row(source(i))[0] for i in row]) for row in rows]
        (shift,), floor = emit.load_row(bias), emit.splat(floor)
        for j, column in enumerate(zip(*half_done, strict=True)):
            for i, result in enumerate(_apply(emit, down, list(column))):
                place = target(i * len(across) + j)
                if direction == "onto":
                    result = builder.fadd(result, emit.load_row(place)[0])
                if direction == "to":
                    result = builder.fadd(result, shift)
                    result = emit.where_greater(floor, result, floor, result)
                if ragged and not reads:  # In a plane, what spills over is overwritten by the next block.
                    emit.store_columns([result], place, columns)
                else:
                    emit.store_row([result], place)

    @intrinsic
    def transform_block(
        typing: Any,
        picture: Any,
        size: Any,
        places: Any,
        outside: Any,
        planes: Any,
        plane: Any,
        columns: Any,
        bias: Any,
        floor: Any,
    ) -> Any:
        signature = types.void(
            picture, types.int64, places, outside, planes, types.int64, types.int64, bias, floor
        )
        return operation(signature, Tile(1, 1, lanes), write)

    def kernel(
        pictures: Floats,
        count: int,
        size: int,
        channels: int,
        places: Ints,
        blocks: int,
        outside: Floats,
        planes: Floats,
        plane: int,
        bias: Floats,
        floor: Floats,
    ) -> None:
        for picture in range(count):
            for block in range(blocks):
                for c in range(0, channels, lanes):
                    transform_block(
                        at(pictures, picture * size + c),
                        size,
                        at(places, block * pixels),
                        outside,
                        at(planes, (picture * blocks + block) * channels + c),
                        plane,
                        channels - c,
                        at(bias, c),
                        floor[0],
                    )

    return kernel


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
