"""A trained network's answers, fast."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.kernels.tape import EachStep, Tape, replay
from glassnet.kernels.threads import thread_count
from glassnet.nn.fused.feeding import Feeder, storable
from glassnet.nn.fused.plan import LONG, Plan, chunk_size
from glassnet.nn.fused.rows import Row, answering_row
from glassnet.nn.fused.site import Workspace
from glassnet.nn.network import Network
from glassnet.nn.weights import Array, Shape

PLANS_KEPT = 128  # for each thread
VALUES_PLANNED = 2**22  # in all their inputs, since a plan's tables grow with its input


class Runner:
    """Takes a copy of the weights. Several threads may call it at once.

    A picture's logits are the same, to the bit, whatever else is in its batch.
    """

    def __init__(
        self, network: Network, parameters: Array, state: Array, mean: ArrayLike = 0.0, std: ArrayLike = 1.0
    ) -> None:
        self._network, self._parameters, self._state = network, parameters.copy(), state.copy()
        self._mean, self._std = mean, std
        self._row: Row = ()
        self._idle: list[_Worker] = []
        self._sizes = functools.lru_cache(PLANS_KEPT)(functools.partial(_sizes, network))

    def logits(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        """The outputs for (inputs - mean) / std. `inputs` is (batch, ...), of any width the network takes."""
        inputs, count, shape = storable(inputs), len(inputs), inputs.shape[1:]
        chunk, output_shape, multiplications = self._sizes(shape)
        outputs, order = np.empty((count, *output_shape), np.float32), np.arange(count, dtype=np.int32)
        threads = max(1, min(thread_count(), count // chunk))
        workers = [self._worker(shape) for _ in range(threads)]
        done = 0
        for team in (workers, workers[:1]):  # Whole chunks on every thread, then on one, then the rest.
            steps = (count - done) // (len(team) * chunk)
            done += _play(
                team, inputs, order[done:], outputs[done:], steps, chunk, count * multiplications > LONG
            )
        _play(workers[:1], inputs, order[done:], outputs[done:], 1, count - done)
        self._idle += workers
        return outputs

    def _worker(self, shape: Shape) -> _Worker:
        try:
            return self._idle.pop()
        except IndexError:
            self._row = self._row or answering_row(self._network, shape, self._parameters, self._state)
            return _Worker(self._row, self._mean, self._std)


class _Worker:
    """One thread's buffers and plans."""

    def __init__(self, row: Row, mean: ArrayLike, std: ArrayLike) -> None:
        self._row, self._mean, self._std = row, mean, std
        self._workspace, self._plans = Workspace(), dict[Shape, tuple[Feeder, Plan]]()

    def prepare(self, shape: Shape) -> tuple[Feeder, Plan]:
        if shape not in self._plans:
            if len(self._plans) >= PLANS_KEPT or sum(map(math.prod, self._plans)) > VALUES_PLANNED:
                self._plans.clear()
            plan = Plan(self._row, self._workspace.array("x", shape), self._workspace)
            replay([plan.before])
            self._plans[shape] = Feeder(shape[1:], self._mean, self._std), plan
        return self._plans[shape]


def _play(
    workers: list[_Worker],
    inputs: NDArray[Any],
    order: NDArray[np.int32],
    outputs: Array,
    steps: int,
    chunk: int,
    is_long: bool = False,
) -> int:
    """Has each worker answer `steps` chunks. Returns how many pictures that makes."""
    shape, count = (len(workers), steps, chunk), len(workers) * steps * chunk
    if count:
        tapes = [Tape() for _ in workers]
        shares = order[:count].reshape(shape), outputs[:count].reshape(*shape, -1)
        for worker, tape, own_order, own_outputs in zip(workers, tapes, *shares, strict=True):
            feeder, plan = worker.prepare((chunk, *inputs.shape[1:]))
            feeder.gather(tape, inputs, EachStep(own_order), plan.x)
            tape.extend(plan.tape)
            tape.copy(plan.y, EachStep(own_outputs), plan.y.nbytes)
        replay(tapes, steps, watch=(lambda: None) if is_long and steps > 1 else None)
    return count


def _sizes(network: Network, shape: Shape) -> tuple[int, Shape, int]:
    return chunk_size(network, shape), network.layout(shape).output_shape, network.multiplications(shape)
