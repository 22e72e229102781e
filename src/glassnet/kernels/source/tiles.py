"""A tile: a small block of floats that stays in vector registers.

It is an LLVM array of portable vectors, and its operations unroll at compile time. Loads always take
whole vectors, relying on the slack behind each array; stores write only the part that is asked for.
"""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from glassnet.kernels.processor import LANES
from glassnet.kernels.source.language import intrinsic, write_prefetch

I32, I64 = ir.IntType(32), ir.IntType(64)
type Rows = Sequence[Sequence[Any]]  # a tile's vectors, row by row


class Tile(types.Type):  # type: ignore[misc]
    def __init__(self, rows: int, vectors: int, lanes: int = LANES) -> None:
        self.rows, self.vectors, self.lanes = rows, vectors, lanes
        self.vector = ir.VectorType(ir.FloatType(), lanes)
        self.block = ir.ArrayType(ir.ArrayType(self.vector, vectors), rows)
        super().__init__(f"Tile({rows}, {vectors}, {lanes})")


@register_model(Tile)
class TileModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, tile.block)


WIDTH = 16  # A strip is one cache line of channels.
AHEAD = 4096  # floats
STRIP = Tile(1, WIDTH // LANES)


class _BFloat16(ir.Type):  # type: ignore[misc]
    """llvmlite has no class for this type of LLVM's."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BFloat16)

    def __hash__(self) -> int:
        return hash(_BFloat16)


class Emitter:
    """Writes the IR for one kind of tile."""

    def __init__(self, builder: Any, tile: Tile) -> None:
        self.builder, self.tile = builder, tile

    def split(self, value: Any) -> Rows:
        """A tile's vectors. A plain float stands for a tile full of it."""
        if isinstance(value.type, ir.FloatType):
            return [[self.splat(value)] * self.tile.vectors] * self.tile.rows
        extract = self.builder.extract_value
        return [[extract(value, [r, v]) for v in range(self.tile.vectors)] for r in range(self.tile.rows)]

    def join(self, rows: Rows) -> Any:
        return cgutils.pack_array(self.builder, [cgutils.pack_array(self.builder, row) for row in rows])

    def splat(self, scalar: Any) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, self.tile.lanes), None)
        first = self.builder.insert_element(blank, scalar, I32(0))
        return self.shuffle(first, first, [0] * self.tile.lanes)

    def shuffle(self, a: Any, b: Any, picks: Sequence[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(I32, len(picks)), list(picks)))

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.builder.fadd(self.builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

    def dot_pairs(self, a: Any, b: Any, c: Any) -> Any:
        """Like `multiply_add`, but each float of `a` and `b` holds two bfloat16s, whose products both add."""
        pairs = (self.builder.bitcast(x, ir.VectorType(_BFloat16(), 2 * self.tile.lanes)) for x in (a, b))
        return self.call(f"llvm.x86.avx512bf16.dpbf16ps.{32 * self.tile.lanes}", c.type, c, *pairs)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)

    def where_greater(self, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", a, b), then, otherwise)

    def places(self, pointer: Any) -> list[Any]:
        """The address of each vector of a row that starts at `pointer`."""
        starts = (self.builder.gep(pointer, [I64(v * self.tile.lanes)]) for v in range(self.tile.vectors))
        return [self.builder.bitcast(start, self.tile.vector.as_pointer()) for start in starts]

    def load_row(self, pointer: Any) -> list[Any]:
        return [self.builder.load(place, align=4) for place in self.places(pointer)]

    def store_row(self, row: Sequence[Any], pointer: Any) -> None:
        for vector, place in zip(row, self.places(pointer), strict=True):
            self.builder.store(vector, place, align=4)

    def store_columns(self, row: Sequence[Any], pointer: Any, columns: Any) -> None:
        lanes, limit = self.tile.lanes, self.splat(self.builder.trunc(columns, I32))
        for v, (vector, place) in enumerate(zip(row, self.places(pointer), strict=True)):
            numbers = ir.Constant(limit.type, list(range(v * lanes, (v + 1) * lanes)))
            arguments = [vector, place, I32(4), self.builder.icmp_signed("<", numbers, limit)]
            self.call(f"llvm.masked.store.v{lanes}f32.p0", ir.VoidType(), *arguments)

    def smaller(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", a, b), a, b)


def operation(signature: Any, tile: Tile, write: Callable[..., Any]) -> Any:
    """What an intrinsic returns, from a function of an Emitter and the arguments' IR values."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = write(Emitter(builder, tile), *args)
        return context.get_dummy_value() if result is None else result

    return signature, generate


def _elementwise(formula: Callable[..., Any], *operands: Any) -> Any:
    tile = next(operand for operand in operands if isinstance(operand, Tile))

    def write(emit: Emitter, *values: Any) -> Any:
        rows = zip(*map(emit.split, values), strict=True)
        return emit.join([[formula(emit, *vectors) for vectors in zip(*row, strict=True)] for row in rows])

    return operation(tile(*(tile if operand == tile else types.float32 for operand in operands)), tile, write)


@intrinsic
def add(typing: Any, a: Any, b: Any) -> Any:
    return _elementwise(lambda emit, a, b: emit.builder.fadd(a, b), a, b)


@intrinsic
def subtract(typing: Any, a: Any, b: Any) -> Any:
    return _elementwise(lambda emit, a, b: emit.builder.fsub(a, b), a, b)


@intrinsic
def times(typing: Any, a: Any, b: Any) -> Any:
    return _elementwise(lambda emit, a, b: emit.builder.fmul(a, b), a, b)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _elementwise(Emitter.multiply_add, a, b, c)


@intrinsic
def where_greater(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return _elementwise(Emitter.where_greater, a, b, then, otherwise)


@intrinsic
def where_equal(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def choose(emit: Emitter, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
        return emit.builder.select(emit.builder.fcmp_ordered("==", a, b), then, otherwise)

    return _elementwise(choose, a, b, then, otherwise)


@intrinsic
def at_least(typing: Any, a: Any, floor: Any) -> Any:
    """max(a, floor), keeping NaN. A floor of 0 is ReLU, and one of minus infinity is no ReLU."""
    return _elementwise(lambda emit, a, floor: emit.where_greater(floor, a, floor, a), a, floor)


@intrinsic
def full(typing: Any, kind: Any, value: Any) -> Any:
    tile = kind.instance_type
    return operation(tile(kind, types.float32), tile, lambda emit, _, value: emit.join(emit.split(value)))


@intrinsic
def load(typing: Any, kind: Any, pointer: Any, stride: Any, rows: Any) -> Any:
    """A tile whose rows lie `stride` apart. Past `rows`, the last row is repeated."""
    tile = kind.instance_type

    def write(emit: Emitter, _: Any, pointer: Any, stride: Any, rows: Any) -> Any:
        last = emit.builder.sub(rows, I64(1))
        offsets = (emit.builder.mul(emit.smaller(I64(r), last), stride) for r in range(tile.rows))
        return emit.join([emit.load_row(emit.builder.gep(pointer, [offset])) for offset in offsets])

    return operation(tile(kind, pointer, types.int64, types.int64), tile, write)


@intrinsic
def store(typing: Any, tile: Any, pointer: Any, stride: Any, rows: Any, columns: Any) -> Any:
    """Writes at most `rows` by `columns` of a tile."""

    def write(emit: Emitter, value: Any, pointer: Any, stride: Any, rows: Any, columns: Any) -> None:
        builder, vectors = emit.builder, emit.split(value)
        starts = [builder.gep(pointer, [builder.mul(I64(r), stride)]) for r in range(tile.rows)]
        wide = builder.icmp_signed(">=", columns, I64(tile.vectors * tile.lanes))
        with builder.if_else(builder.and_(wide, builder.icmp_signed(">=", rows, I64(tile.rows)))) as (
            whole,
            part,
        ):
            with whole:
                for row, start in zip(vectors, starts, strict=True):
                    emit.store_row(row, start)
            with part:
                for r, (row, start) in enumerate(zip(vectors, starts, strict=True)):
                    with builder.if_then(builder.icmp_signed("<", I64(r), rows)):
                        emit.store_columns(row, start, columns)

    return operation(types.void(tile, pointer, types.int64, types.int64, types.int64), tile, write)


@intrinsic
def get(typing: Any, pointer: Any, offset: Any) -> Any:
    """The strip at pointer + offset."""

    def write(emit: Emitter, pointer: Any, offset: Any) -> Any:
        return emit.join([emit.load_row(emit.builder.gep(pointer, [offset]))])

    return operation(STRIP(pointer, types.int64), STRIP, write)


@intrinsic
def stream(typing: Any, pointer: Any, offset: Any) -> Any:
    """Like `get`, for a long array that is read from front to back: it also fetches ahead."""

    def write(emit: Emitter, pointer: Any, offset: Any) -> Any:
        start = emit.builder.gep(pointer, [offset])
        write_prefetch(emit.builder, emit.builder.gep(start, [I64(AHEAD)]))
        return emit.join([emit.load_row(start)])

    return operation(STRIP(pointer, types.int64), STRIP, write)


@intrinsic
def put(typing: Any, strip: Any, pointer: Any, offset: Any, columns: Any) -> Any:
    """Writes at most `columns` values of a strip at pointer + offset."""

    def write(emit: Emitter, strip: Any, pointer: Any, offset: Any, columns: Any) -> None:
        (row,), start = emit.split(strip), emit.builder.gep(pointer, [offset])
        with emit.builder.if_else(emit.builder.icmp_signed(">=", columns, I64(WIDTH))) as (whole, part):
            with whole:
                emit.store_row(row, start)
            with part:
                emit.store_columns(row, start, columns)

    return operation(types.void(STRIP, pointer, types.int64, types.int64), STRIP, write)
