"""The loop that plays a tape."""

from typing import Any

from llvmlite import ir
from numba import types

from glassnet.kernels.source.language import Kernel, Words, at, intrinsic
from glassnet.kernels.tape import BARRIER, LINE, WORDS

SPINS = 200_000  # About 0.1 ms. A thread that is later than that has lost its core, so the others make way.


@intrinsic
def invoke(typing: Any, address: Any, call: Any, step: Any) -> Any:
    """Calls a C function with a call's words.

    Every argument is a pointer or an int64, and in each 64-bit calling convention the caller clears the
    stack, so one signature serves kernels of any length.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, call, step = args

        def word(place: int) -> Any:
            return builder.load(builder.gep(call, [step.type(place)]))

        arguments = [builder.add(word(i), builder.mul(step, word(WORDS + i))) for i in range(1, WORDS)]
        kind = ir.FunctionType(ir.VoidType(), [step.type] * len(arguments))
        builder.call(builder.inttoptr(address, kind.as_pointer()), arguments)
        return context.get_dummy_value()

    return types.void(types.int64, call, types.int64), generate


@intrinsic
def look(typing: Any, cell: Any) -> Any:
    """Reads a value that another thread published, and with it all that the thread wrote before."""
    return types.int64(cell), lambda context, builder, _, args: builder.load_atomic(args[0], "acquire", 8)


@intrinsic
def publish(typing: Any, cell: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store_atomic(args[1], args[0], "release", 8)
        return context.get_dummy_value()

    return types.void(cell, types.int64), generate


def replay() -> Kernel:
    def kernel(
        tape: Words, length: int, steps: int, board: Words, thread: int, threads: int, pause: int
    ) -> None:
        barriers = 0
        for step in range(steps):
            for place in range(0, length, 2 * WORDS):
                if look(board):
                    return
                if tape[place] != BARRIER:
                    invoke(tape[place], at(tape, place), step)
                    continue
                barriers += 1
                publish(at(board, (1 + thread) * LINE), barriers)
                for other in range(threads):
                    spins = 0
                    while look(at(board, (1 + other) * LINE)) < barriers and not look(board):
                        spins += 1
                        if spins > SPINS:
                            invoke(pause, tape, 0)

    return kernel
