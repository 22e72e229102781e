"""What a stage works with. A stage is to a run of layers what `Layer.forward` is to one layer, except that
it writes kernel calls on a tape instead of computing."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from glassnet.kernels.tape import SLACK, Tape, allocate
from glassnet.nn.activations import ReLU
from glassnet.nn.fused.rows import Node, Row
from glassnet.nn.layer import Layer, Weights
from glassnet.nn.pooling import MaxPool
from glassnet.nn.randomness import Keys
from glassnet.nn.weights import Array, Shape

NO_FLOOR = -math.inf  # Kernels end in max(y, floor), so a floor of 0 is a ReLU for free.
LARGE = 2**20  # values
SLAB = 2**25  # bytes. NumPy asks for huge pages for so much, and what is never touched costs nothing.
_FLOAT = np.dtype(np.float32)


class Workspace:
    """One thread's buffers. They outlive a plan, so that plans for other sizes and widths share them."""

    def __init__(self) -> None:
        self._buffers: dict[Hashable, NDArray[Any]] = {}
        self._free = allocate(0, np.uint8)
        self._held: list[Array] = []
        self.outgrown = 0  # how many large buffers have made way for larger ones

    def __contains__(self, key: Hashable) -> bool:
        return (key, _FLOAT) in self._buffers

    def array(self, key: Hashable, shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        key = key, np.dtype(dtype)
        size, old = math.prod(shape), self._buffers.get(key, ())
        if len(old) < size or size == 0:
            # Fresh memory is slow to touch, and the next page to read may be a little larger than this one.
            capacity = 2 * size if size > LARGE else max(size, 2 * len(old))
            self.outgrown += len(old) > LARGE
            self._buffers[key] = self._carve(capacity, np.dtype(dtype))
        return self._buffers[key][:size].reshape(shape)

    def spare(self, shape: Shape, *in_use: Array) -> Array:
        """A buffer for a value that is soon used up. Reusing a few of them keeps the cache warm."""
        busy, nothing = [*in_use, *self._held], np.zeros(0)
        buffers = (self._buffers.get((number, _FLOAT), nothing) for number in itertools.count())
        free = (
            n for n, buffer in enumerate(buffers) if not any(np.may_share_memory(buffer, b) for b in busy)
        )
        return self.array(next(free), shape)

    @contextmanager
    def holding(self, *arrays: Array) -> Iterator[None]:
        """Meanwhile, `spare` hands out none of these."""
        before, self._held = self._held, [*self._held, *arrays]
        yield
        self._held = before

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
    keeps_dy: bool = False  # whether they leave it alone after all
    backward_onto: Callable[[Array, Array], Array] | None = None  # The same, but adds dx to a given array.


@dataclass(frozen=True)
class Team:
    """The threads that take a step together. Each has a plan, and all plans have the same barriers."""

    thread: int = 0
    threads: int = 1
    group: range = range(1)  # the threads that share batch normalisation's statistics with this one
    workspace: Workspace = field(default_factory=Workspace)  # for what they share


@dataclass(frozen=True)
class Learning:
    """What a plan needs to train, as well as answer."""

    keys: Keys  # not yet folded with any layer's path
    bfloat16: bool = False  # whether products may round their inputs
    team: Team = field(default_factory=Team)


@dataclass(frozen=True)
class Site:
    """A place in a network."""

    workspace: Workspace
    learning: Learning | None
    before: Tape = field(default_factory=Tape)  # played once in each step, before its chunks
    tapes: tuple[Tape, ...] = field(default_factory=lambda: (Tape(),))  # one for each thread on this chunk
    after: Tape = field(default_factory=Tape)
    row: Row = ()
    index: int = 0
    inputs: Shape = ()  # what the layer here is given, for the whole chunk
    wants_dx: bool = False

    @property
    def tape(self) -> Tape:
        """For work that is not dealt out in `shares`."""
        return self.tapes[0]

    @property
    def node(self) -> Node:
        return self.row[self.index]

    @cached_property
    def shape(self) -> Shape:
        """Of the output of the layer here, for the whole chunk."""
        return self.inputs[0], *self.node.layer.output_shape(self.inputs[1:])

    @property
    def weights(self) -> Weights:
        return self.node.weights

    @property
    def gradients(self) -> Weights:
        return self.node.gradients

    def kept(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """A buffer that belongs to this layer. It starts as zeros."""
        return self.workspace.array((self.node.path, name), shape, dtype)

    def has_kept(self, name: str) -> bool:
        return (self.node.path, name) in self.workspace

    def shared(self, name: str, shape: Shape) -> Array:
        """Like `kept`, but the whole team gets the same one."""
        assert self.learning
        team = self.learning.team
        return team.workspace.array((self.node.path, name, team.threads), shape)

    def saved(self, name: str, shape: Shape, *in_use: Array) -> Array:
        """A buffer that lasts until the backward pass, if there is to be one."""
        return self.kept(name, shape) if self.learning else self.workspace.spare(shape, *in_use)

    def dx(self, x: Array, dy: Array, onto: Array | None = None) -> Array:
        """An array for a backward pass to add to: `onto`, or else zeros."""
        if onto is not None:
            return onto
        dx = self.workspace.spare(x.shape, dy)
        if self.wants_dx:
            self.tape.zero(dx)
        return dx

    def followed_by(self, *kinds: type[Layer]) -> bool:
        return tuple(type(node.layer) for node in self.row[self.index + 1 :][: len(kinds)]) == kinds

    def pooling_ahead(self) -> tuple[MaxPool | None, bool]:
        """The max pooling that comes next, and whether a ReLU comes with it, in either order."""
        relu_first = self.followed_by(ReLU, MaxPool)
        if not (relu_first or self.followed_by(MaxPool)):
            return None, False
        pool = self.row[self.index + 1 + relu_first].layer
        assert isinstance(pool, MaxPool)
        return pool, relu_first or self.followed_by(MaxPool, ReLU)
