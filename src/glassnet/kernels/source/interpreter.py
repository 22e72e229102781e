"""The loop that plays a tape."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from glassnet.kernels.board import ACQUIRE, ARRIVED, ASLEEP, LINE, LOCK, RELEASE, STOPPED
from glassnet.kernels.processor import TRIPLE
from glassnet.kernels.source.language import Kernel, Words, at, intrinsic
from glassnet.kernels.tape import BARRIER, WORDS

# A thread that has a core of its own arrives within about 0.1 ms, and waking from sleep takes nearly as long.
# But one that has lost its core cannot arrive at all until another makes way. So a thread's patience halves
# whenever it spins in vain, and is restored when spinning pays, which it tries in earnest now and then.
MOST_SPINS, FEWEST_SPINS, TRIAL = 4096, 32, 64
NAP = 20_000  # microseconds, after which a sleeper looks whether the run has been stopped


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
def call_on_lock(typing: Any, address: Any, lock: Any, microseconds: Any) -> Any:
    """Calls one of the board's two functions. `ACQUIRE` returns 1 if it got the lock in time."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [args[1].type] * 3)
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), [*args[1:], args[1].type(0)])

    return types.int32(types.int64, types.int64, types.int64), generate


@intrinsic
def look(typing: Any, cell: Any) -> Any:
    """Reads a value that another thread wrote, and with it all that the thread wrote before."""
    return types.int64(cell), lambda context, builder, _, args: builder.load_atomic(args[0], "seq_cst", 8)


@intrinsic
def swap(typing: Any, cell: Any, value: Any) -> Any:
    """Writes a value and returns the old one. All threads see swaps and looks happen in one order."""
    return types.int64(cell, types.int64), lambda context, builder, _, args: builder.atomic_rmw(
        "xchg", *args, "seq_cst"
    )


@intrinsic
def relax(typing: Any) -> Any:
    """Idles for some tens of nanoseconds, leaving the core to any other thread on it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for processors, name, arguments in (
            (("x86_64",), "llvm.x86.sse2.pause", []),
            (("aarch64", "arm64"), "llvm.aarch64.isb", [ir.IntType(32)(15)]),
        ):
            if TRIPLE.startswith(processors):
                kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
                builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
        return context.get_dummy_value()

    return types.void(), generate


def replay() -> Kernel:
    def kernel(tape: Words, length: int, steps: int, board: Words, thread: int, threads: int) -> None:
        barriers, patience, own = 0, MOST_SPINS, at(board, (1 + thread) * LINE)
        for step in range(steps):
            for place in range(0, length, 2 * WORDS):
                if look(at(board, STOPPED)):
                    return
                if tape[place] != BARRIER:
                    invoke(tape[place], at(tape, place), step)
                    continue
                barriers += 1
                swap(at(own, ARRIVED), barriers)
                spins, limit, other, armed = 0, patience if barriers % TRIAL else MOST_SPINS, 0, False
                while other < threads and not look(at(board, STOPPED)):
                    if look(at(board, (1 + other) * LINE + ARRIVED)) >= barriers:
                        other += 1
                    elif spins < limit:
                        spins += 1
                        relax()
                    elif armed:
                        armed = call_on_lock(board[ACQUIRE], own[LOCK], NAP) != 1
                    else:  # Look once more before sleeping: the last one may have come and seen no sleeper.
                        swap(at(own, ASLEEP), 1)
                        armed = True
                # Whoever takes a sleeper's flag releases its lock once, and that must not be left over.
                if armed and not swap(at(own, ASLEEP), 0):
                    call_on_lock(board[ACQUIRE], own[LOCK], -1)
                if spins:
                    patience = MOST_SPINS if spins < limit else max(patience // 2, FEWEST_SPINS)
                for other in range(threads):
                    theirs = at(board, (1 + other) * LINE)
                    if look(at(theirs, ASLEEP)) and swap(at(theirs, ASLEEP), 0):
                        call_on_lock(board[RELEASE], theirs[LOCK], 0)

    return kernel
