"""A list of kernel calls, replayed for many steps without returning to Python."""

import array
import ctypes
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glassnet.kernels.board import LINE, STOPPED, new_board
from glassnet.kernels.native import kernel

WORDS = 17  # of a call: the kernel's address, then its arguments
BARRIER = 0  # in place of an address
LINE_FLOATS = 16  # float32 values in a cache line. Two threads should never write to the same line.
SLACK = 128  # values past an array's end that a kernel may touch, since it moves whole vectors

_Callback = ctypes.CFUNCTYPE(None)
_Replay = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 6)
_FIRST = np.zeros(1, np.int32)
_NEVER_STOPPED = np.zeros(LINE, np.int64)
_this_thread = threading.local()


def allocate(shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line and have slack behind them."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 4 * SLACK + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def allocate_copy(values: NDArray[Any], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    copy = allocate(values.shape, dtype)
    copy[...] = values
    return copy


class EachStep(NamedTuple):
    """An argument that is `rows[step]`."""

    rows: NDArray[Any]


class Counting(NamedTuple):
    """An argument that is `first + step * stride`."""

    first: int
    stride: int


type Argument = NDArray[Any] | EachStep | Counting | float


class Tape:
    def __init__(self) -> None:
        self.words = array.array("q")  # for each call, its words at step 0, then what each step adds to them
        self.calls_python = False
        self._alive: list[object] = []  # whatever the words point to

    def call(self, address: int, *arguments: Argument) -> None:
        """Arrays go as pointers to their first value, floats as pointers to a float32, ints as they are."""
        assert len(arguments) < WORDS
        words = [address] + [0] * (2 * WORDS - 1)
        for place, argument in enumerate(arguments, 1):
            if type(argument) is int:  # the commonest, and planning is little else than this loop
                words[place] = argument
                continue
            if isinstance(argument, EachStep):
                argument = argument.rows
                words[WORDS + place] = argument.strides[0]
            elif isinstance(argument, Counting):
                argument, words[WORDS + place] = argument
            elif isinstance(argument, float | np.floating):
                self._alive.append(number := ctypes.c_float(argument))
                argument = ctypes.addressof(number)
            if isinstance(argument, np.ndarray):
                self._alive.append(argument)
                argument = argument.ctypes.data
            words[place] = int(argument)
        self.words.extend(words)

    def zero(self, target: NDArray[Any]) -> None:
        self.call(kernel("moving.zero"), target, target.nbytes)

    def copy(self, source: Argument, target: Argument, byte_count: int) -> None:
        self.call(kernel("moving.copy_rows", False), source, target, _FIRST, 1, 0, byte_count)

    def take(self, source: NDArray[Any], order: EachStep, target: NDArray[Any]) -> None:
        """target[:] = source[order]."""
        width = source[:1].nbytes
        self.call(kernel("moving.copy_rows", False), source, target, order, len(target), width, width)

    def barrier(self) -> None:
        """Wait here until every thread has come this far."""
        self.call(BARRIER)

    def python(self, function: Callable[[], None]) -> None:
        """A call back into Python. If it raises, every thread stops and `replay` raises the same."""

        def guarded() -> None:
            try:
                function()
            except BaseException as error:
                _this_thread.abandon(error)

        self._alive.append(callback := _Callback(guarded))
        self.calls_python = True
        self.call(_address(callback))

    def repeat(self, inner: Tape, steps: int) -> None:
        """Plays a finished tape, without barriers, for steps of its own."""
        self._alive.append(inner)
        self.call(kernel("interpreter.replay"), *inner.words.buffer_info(), steps, _NEVER_STOPPED)

    def extend(self, other: Tape) -> None:
        self.words += other.words
        self.calls_python |= other.calls_python
        self._alive.append(other)


def shares(tapes: Sequence[Tape], count: int, unit: int = 1) -> Iterator[tuple[Tape, slice]]:
    """Deals `count` pieces of work out to threads' tapes, in whole units. All wait before and after it."""
    if len(tapes) == 1:
        yield tapes[0], slice(0, count)
        return
    units = -(-count // unit)
    cuts = (min(count, units * thread // len(tapes) * unit) for thread in range(len(tapes) + 1))
    for tape, (first, stop) in zip(tapes, itertools.pairwise(cuts), strict=True):
        tape.barrier()
        if first < stop:
            yield tape, slice(first, stop)
        tape.barrier()


def in_parts(tape: Tape, share: slice, few: int) -> Iterator[tuple[Tape, Counting, int]]:
    """Has `tape` do its share `few` pieces at a time.

    Gives a tape to write a part's calls on, with the part's first piece and its number of pieces.
    """
    whole, rest = divmod(length(share), few)
    for first, count, times in ((share.start, few, whole), (share.stop - rest, rest, 1)):
        if count and times:
            yield (inner := Tape()), Counting(first, count), count
            tape.repeat(inner, times)


def length(share: slice) -> int:
    return int(share.stop - share.start)


def replay(tapes: Sequence[Tape], steps: int = 1, watch: Callable[[], None] | None = None) -> None:
    """Runs each tape `steps` times, each on a thread of its own.

    The caller's thread plays the first, and hears no Ctrl-C meanwhile. Given `watch`, it plays none and calls
    that ten times a second instead. If anything is raised, the others stop after their current call.
    """
    interpreter = _Replay(kernel("interpreter.replay"))
    errors: list[BaseException] = []

    def abandon(error: BaseException) -> None:
        errors.append(error)
        board[0, STOPPED] = 1

    def play(thread: int) -> None:
        _this_thread.abandon = abandon
        interpreter(*tapes[thread].words.buffer_info(), steps, board.ctypes.data, thread, len(tapes))

    helpers = [threading.Thread(target=play, args=(thread,)) for thread in range(not watch, len(tapes))]
    with new_board(len(tapes)) as board, ExitStack() as stack:
        if any(tape.calls_python for tape in tapes):
            stack.enter_context(_blas().limit(limits=1))
        try:
            for helper in helpers:
                helper.start()
                stack.callback(helper.join)
            if not watch:
                play(0)
            for helper in helpers:
                while watch and helper.is_alive():
                    watch()
                    helper.join(0.1)
        except BaseException as error:
            abandon(error)
    if errors:
        raise errors[0]


def _address(callback: Any) -> int:
    return ctypes.c_void_p.from_buffer(callback).value or 0


@functools.cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
