"""Runs some fused tests with forbidden memory right behind every array, so that a stray access crashes.

The processor comes from Numba's variables, and its vector registers' number and width from the arguments.
LLVM makes vectors that are too wide for it out of narrower ones.
"""

import ctypes
import mmap
import sys

import numpy as np
import pytest

from glassnet.kernels import processor, tape

processor.REGISTERS, processor.LANES = map(int, sys.argv[1:])
processor.WIDEST_TILE = 4 if processor.REGISTERS == 32 else 3
libc, plain_call = ctypes.CDLL(None), tape.Tape.call


def fenced(shape, dtype=np.float32, slack=tape.SLACK):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    fence = ((size + 4 * slack) // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    raw = np.frombuffer(mmap.mmap(-1, fence + mmap.PAGESIZE), np.uint8)
    assert libc.mprotect(ctypes.c_void_p(raw.ctypes.data + fence), ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    return raw[fence - 4 * slack - size :][:size].view(dtype).reshape(shape)


def fenced_table(argument):
    """Tables that come straight from NumPy have no slack at all."""
    if not isinstance(argument, np.ndarray) or argument.dtype != np.int32:
        return argument
    if isinstance(getattr(argument.base, "base", None), memoryview):
        return argument
    table = fenced(argument.shape, np.int32, slack=0)
    table[...] = argument
    return table


tape.allocate = fenced
tape.Tape.call = lambda self, address, *arguments: plain_call(self, address, *map(fenced_table, arguments))

from glassnet.nn.fused.site import Workspace  # noqa: E402  (It must see the new allocate.)

Workspace._carve = lambda self, size, dtype: fenced(size, dtype)
chosen = "tests/nn/test_fused.py", "-k", "odd_sizes or next_share"
sys.exit(pytest.main(["-q", "-x", "-p", "no:cacheprovider", *chosen]))
