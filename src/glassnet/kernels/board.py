"""The memory through which threads that play tapes wait for each other, and are stopped."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

LINE = 8  # int64 values in a cache line. The board's first line is shared, and then each thread has one.
STOPPED, ACQUIRE, RELEASE = range(3)  # a flag, and the addresses of two functions on locks
ARRIVED, ASLEEP, LOCK = range(3)  # how many barriers it has reached, a flag, and the lock that it sleeps on

# The interpreter's own locks are the one way to sleep that every system has, and they need no GIL.
_python = ctypes.pythonapi
_allocate = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", _python))
_acquire = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(("PyThread_acquire_lock", _python))
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyThread_free_lock", _python))
_FUNCTIONS = [
    ctypes.cast(function, ctypes.c_void_p).value or 0
    for function in (_python.PyThread_acquire_lock_timed, _python.PyThread_release_lock)
]


@contextmanager
def new_board(threads: int) -> Iterator[NDArray[np.int64]]:
    """Every thread must have finished with it by the end of the block."""
    board = np.zeros((1 + threads, LINE), np.int64)
    board[0, ACQUIRE], board[0, RELEASE] = _FUNCTIONS
    locks = [_allocate() for _ in range(threads)]
    for line, lock in zip(board[1:], locks, strict=True):
        _acquire(lock, 0)
        line[LOCK] = lock
    yield board  # After an error the locks are left alone, since a thread may not have been joined.
    for lock in locks:
        _free(lock)
