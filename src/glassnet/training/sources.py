"""Where batches come from. A source is indexed by step, so a resumed run gets the same batches."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Batches:
    """Several steps' batches, of one size and shape. An array that is handed over again must not change."""

    inputs: NDArray[Any]  # uint8 or float32, (examples, ...)
    targets: NDArray[Any]  # (examples, ...), as the loss takes them
    order: NDArray[np.integer[Any]]  # which examples make each batch: (steps, batch)


class Source(Protocol):
    @property
    def steps_per_epoch(self) -> int: ...

    @property
    def batch_size(self) -> int: ...

    def batches(self, step: int, most: int) -> Batches:
        """The batches from `step` on: at least one, and no more than `most`."""
        ...


class Examples:
    """A data set, shuffled anew in each epoch. An epoch is `indices`, which may repeat, or else all of it."""

    def __init__(
        self,
        inputs: NDArray[Any],
        targets: NDArray[Any],
        batch_size: int | Literal["full"],
        seed: int,
        indices: NDArray[np.integer[Any]] | None = None,
    ) -> None:
        self._inputs, self._targets, self._seed = inputs, targets, seed
        self._indices = (
            np.arange(len(inputs), dtype=np.int32) if indices is None else indices.astype(np.int32)
        )
        count = len(self._indices)
        self.batch_size = count if batch_size == "full" else min(batch_size, count)
        self.steps_per_epoch = -(-count // self.batch_size)
        self._epoch, self._order = -1, self._indices

    def batches(self, step: int, most: int) -> Batches:
        epoch, batch = divmod(step, self.steps_per_epoch)
        if self.steps_per_epoch == 1:  # A full batch is the same in any order, so it is shuffled only once.
            epoch = 0
        if epoch != self._epoch:
            self._epoch, self._order = (
                epoch,
                np.random.default_rng([self._seed, epoch]).permutation(self._indices),
            )
        rest = self._order[batch * self.batch_size :]
        size = min(self.batch_size, len(rest))
        steps = min(most, len(rest) // size)
        return Batches(self._inputs, self._targets, rest[: steps * size].reshape(steps, size))


class Features(Examples):
    """A backbone's features are kept as float16. An engine gets a few batches at a time as float32."""

    def batches(self, step: int, most: int) -> Batches:
        some = super().batches(step, min(most, 256 // self.batch_size + 1))
        rows = some.order.ravel()
        order = np.arange(len(rows)).reshape(some.order.shape)
        return Batches(some.inputs[rows].astype(np.float32), some.targets[rows], order)
