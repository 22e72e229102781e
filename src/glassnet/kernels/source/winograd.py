"""The transforms of Winograd's convolution: each block D of a picture becomes T D T^T, for a constant T."""

from typing import Any

from llvmlite import ir
from numba import types

from glassnet.kernels.processor import LANES
from glassnet.kernels.source.language import Floats, Ints, Kernel, at, intrinsic
from glassnet.kernels.source.tiles import I64, Emitter, Tile, operation

Matrix = tuple[tuple[float, ...], ...]


def transform(matrix: Matrix, direction: str) -> Kernel:
    """Between pictures (count, height, width, channels) and planes (block's size, blocks, channels).

    The direction is "from", "to", "to with ReLU" or "onto" (adding to) the pictures. `places` gives the
    offset in one picture of each pixel of each block, or -1, for which `outside` stands in.
    """
    reads = direction == "from"
    pixels = len(matrix[0] if reads else matrix) ** 2

    @intrinsic
    def transform_block(typing: Any, picture: Any, places: Any, outside: Any, planes: Any, plane: Any) -> Any:
        def write(emit: Emitter, picture: Any, places: Any, outside: Any, planes: Any, plane: Any) -> None:
            builder = emit.builder

            def in_picture(index: int) -> Any:
                offset = builder.sext(builder.load(builder.gep(places, [I64(index)])), I64)
                return builder.select(
                    builder.icmp_signed("<", offset, I64(0)), outside, builder.gep(picture, [offset])
                )

            def in_planes(index: int) -> Any:
                return builder.gep(planes, [builder.mul(I64(index), plane)])

            def combine(factors: tuple[float, ...], vectors: list[Any]) -> Any:
                terms = sorted(
                    (term for term in zip(factors, vectors, strict=True) if term[0]),
                    key=lambda term: term[0] != 1,
                )
                total = builder.fmul(emit.splat(ir.FloatType()(terms[0][0])), terms[0][1])
                for factor, vector in terms[1:]:
                    total = emit.multiply_add(emit.splat(ir.FloatType()(factor)), vector, total)
                return total

            source, target = (in_picture, in_planes) if reads else (in_planes, in_picture)
            size, half_done = len(matrix[0]), []
            for i in range(size):
                row = [emit.load_row(source(i * size + j))[0] for j in range(size)]
                half_done.append([combine(factors, row) for factors in matrix])
            for j in range(len(matrix)):
                for i, factors in enumerate(matrix):
                    result, place = (
                        combine(factors, [row[j] for row in half_done]),
                        target(i * len(matrix) + j),
                    )
                    if direction == "onto":
                        result = builder.fadd(result, emit.load_row(place)[0])
                    if direction == "to with ReLU":
                        zero = emit.splat(ir.FloatType()(0))
                        result = emit.where_greater(zero, result, zero, result)
                    emit.store_row([result], place)

        return operation(types.void(picture, places, outside, planes, types.int64), Tile(1, 1), write)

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
    ) -> None:
        for picture in range(count):
            for block in range(blocks):
                for c in range(0, channels, LANES):
                    column = at(planes, (picture * blocks + block) * channels + c)
                    transform_block(
                        at(pictures, picture * size + c), at(places, block * pixels), outside, column, plane
                    )

    return kernel
