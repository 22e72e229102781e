"""A trained network's answers, fast."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.kernels.tape import EachStep, Tape, replay, shares
from glassnet.kernels.threads import thread_count
from glassnet.nn.fused.feeding import Feeder, storable
from glassnet.nn.fused.plan import LONG, Plan, sizes
from glassnet.nn.fused.rows import Row, answering_row
from glassnet.nn.fused.site import Workspace
from glassnet.nn.network import Network
from glassnet.nn.weights import Array, Shape

PLANS_KEPT = 256  # for each thread
VALUES_PLANNED = 2**22  # in all their inputs, since a plan's tables grow with its input
# Planning for one more thread takes about as long as this many multiplications. So sharing a chunk among n
# threads takes multiplications / n + n * SHARE, which is least at the square root of their ratio.
SHARE = 10**8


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
        self._sizes = functools.lru_cache(PLANS_KEPT)(functools.partial(sizes, network))

    def logits(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        """The outputs for (inputs - mean) / std. `inputs` is (batch, ...), of any width the network takes."""
        inputs, count, shape = storable(inputs), len(inputs), inputs.shape[1:]
        output_shape, multiplications, chunk = self._sizes(shape)
        outputs = np.empty((count, *output_shape), np.float32)
        threads, is_long = thread_count(), count * multiplications > LONG
        workers = [self._worker(shape) for _ in range(max(1, min(threads, count // chunk)))]
        done = 0
        # A chunk to each thread, while they last. Then threads share a chunk at a time, and then the rest.
        for team, size in ((workers, chunk), (workers[:1], chunk), (workers[:1], count % chunk)):
            if steps := size and (count - done) // (len(team) * size):
                worthwhile = max(1, math.isqrt(size * multiplications // SHARE))
                sharers, tapes = min(threads, worthwhile) if len(team) == 1 else 1, []
                for worker in team:
                    first, done = done, done + steps * size
                    tapes += worker.tapes(inputs[first:done], outputs[first:done], size, sharers)
                replay(tapes, steps, watch=(lambda: None) if is_long else None)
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
        self._workspace, self._plans = Workspace(), dict[tuple[Shape, int], tuple[Feeder, Plan]]()

    def tapes(self, inputs: NDArray[Any], outputs: Array, chunk: int, threads: int) -> list[Tape]:
        """For each thread, a tape that does its share of one chunk at each step."""
        feeder, plan = self._plan((chunk, *inputs.shape[1:]), threads)
        order = np.arange(len(inputs), dtype=np.int32).reshape(-1, chunk)
        outputs = outputs.reshape(len(order), -1)
        tapes = [Tape() for _ in plan.tapes]
        feeder.gather(tapes[0], inputs, EachStep(order), plan.x)
        for tape, planned in zip(tapes, plan.tapes, strict=True):
            tape.extend(planned)
        for tape, share in shares(tapes, plan.y.size):
            tape.copy(values := plan.y.ravel()[share], EachStep(outputs[:, share]), values.nbytes)
        return tapes

    def _plan(self, shape: Shape, threads: int) -> tuple[Feeder, Plan]:
        if (shape, threads) not in self._plans:
            # The largest go first: they hold the most memory, and planning is the least of their cost.
            values = {key: plan.x.size for key, (_, plan) in self._plans.items()}
            while len(values) >= PLANS_KEPT or sum(values.values()) > VALUES_PLANNED:
                largest = max(values, key=values.__getitem__)
                del values[largest], self._plans[largest]
            outgrown = self._workspace.outgrown
            plan = Plan(self._row, self._workspace.array("x", shape), self._workspace, threads=threads)
            if self._workspace.outgrown > outgrown:
                self._plans.clear()  # They would keep the old buffers alive.
            replay([plan.before])
            self._plans[shape, threads] = Feeder(shape[1:], self._mean, self._std), plan
        return self._plans[shape, threads]
