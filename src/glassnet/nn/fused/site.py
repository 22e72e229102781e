"""What a stage works with. A stage is to a run of layers what `Layer.forward` is to one layer, except that
it writes kernel calls on a tape instead of computing."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glassnet.kernels.tape import SLACK, Tape, allocate
from glassnet.nn.activations import ReLU
from glassnet.nn.layer import Layer, Run, Weights
from glassnet.nn.pooling import MaxPool
from glassnet.nn.weights import Array, Shape

NO_FLOOR = -math.inf  # Kernels end in max(y, floor), so a floor of 0 is a ReLU for free.
SLAB = (
    2**25
)  # bytes. NumPy asks for huge pages for so large an array, and what is never touched costs nothing.


class Workspace:
    """One thread's buffers. They outlive a plan, so that plans for other sizes and widths share them."""

    def __init__(self) -> None:
        self._buffers: dict[Hashable, NDArray[Any]] = {}
        self._free = allocate(0, np.uint8)

    def array(self, key: Hashable, shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        key = key, np.dtype(dtype)
        size, old = math.prod(shape), self._buffers.get(key, ())
        if len(old) < size or size == 0:
            self._buffers[key] = self._carve(max(size, 2 * len(old)), np.dtype(dtype))
        return self._buffers[key][:size].reshape(shape)

    def spare(self, shape: Shape, *in_use: Array) -> Array:
        """A buffer for a value that is soon used up. Reusing a few of them keeps the cache warm."""
        candidates = (self.array(("spare", number), shape) for number in range(len(in_use) + 1))
        return next(
            spare for spare in candidates if all(not np.may_share_memory(spare, busy) for busy in in_use)
        )

    def _carve(self, size: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        needed = (size * dtype.itemsize // 64 + 1) * 64 + 4 * SLACK
        if len(self._free) < needed:
            self._free = allocate(max(needed, SLAB), np.uint8)
        piece, self._free = np.split(self._free, [needed])
        return piece[: size * dtype.itemsize].view(dtype)


class Stage(NamedTuple):
    layers: int  # how many it stands for
    y: Array
    backward: Callable[[Array], Array]  # Writes the calls from dy, which they may overwrite, to dx.


@dataclass(frozen=True)
class Site:
    """A place in a network."""

    layers: tuple[Layer, ...]
    index: int
    shape: Shape  # of the output of the layer here, for the whole chunk
    weights: Weights
    gradients: Weights  # A stage adds to these, and to run.observed once for each picture.
    run: Run  # Its keys are not yet folded with the index.
    wants_dx: bool
    workspace: Workspace
    before: Tape  # played once in each step, before its chunks
    tape: Tape
    after: Tape

    def kept(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """A buffer that belongs to this layer. It starts as zeros."""
        return self.workspace.array((self.index, name), shape, dtype)

    def saved(self, name: str, shape: Shape, *in_use: Array) -> Array:
        """A buffer that lasts until the way back, if there is to be one."""
        return self.kept(name, shape) if self.run.training else self.workspace.spare(shape, *in_use)

    def followed_by(self, *kinds: type[Layer]) -> bool:
        return tuple(map(type, self.layers[self.index + 1 :][: len(kinds)])) == kinds

    def pooling_ahead(self) -> tuple[MaxPool | None, bool]:
        """The max pooling that comes next, and whether a ReLU comes with it, in either order."""
        relu_first = self.followed_by(ReLU, MaxPool)
        if not (relu_first or self.followed_by(MaxPool)):
            return None, False
        pool = self.layers[self.index + 1 + relu_first]
        assert isinstance(pool, MaxPool)
        return pool, relu_first or self.followed_by(MaxPool, ReLU)
