"""A trained network's answers, fast."""

import dataclasses
import functools
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.kernels.tape import EachStep, Tape, allocate, replay
from glassnet.kernels.threads import thread_count
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.conv import Conv
from glassnet.nn.fused.batch_norm import ends_linear, scale_and_shift
from glassnet.nn.fused.feeding import Feeder, storable
from glassnet.nn.fused.plan import Plan, chunk_size
from glassnet.nn.fused.site import Workspace
from glassnet.nn.layer import Layer
from glassnet.nn.network import Network
from glassnet.nn.weights import Array, Shape

PLANS_KEPT = 128  # for each thread


class Runner:
    """Takes a copy of the weights. Several threads may call it at once.

    A picture's logits are the same, to the bit, whatever else is in its batch.
    """

    def __init__(
        self, network: Network, parameters: Array, state: Array, mean: ArrayLike = 0.0, std: ArrayLike = 1.0
    ) -> None:
        self._network, self._parameters, self._state = network, parameters.copy(), state.copy()
        self._mean, self._std = mean, std
        self._idle: list[_Worker] = []
        self._sizes = functools.lru_cache(PLANS_KEPT)(functools.partial(_sizes, network))

    def logits(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        """The outputs for (inputs - mean) / std. `inputs` is (batch, ...), of any width the network takes."""
        inputs, count, shape = storable(inputs), len(inputs), inputs.shape[1:]
        chunk, output_shape = self._sizes(shape)
        outputs, order = np.empty((count, *output_shape), np.float32), np.arange(count, dtype=np.int32)
        threads = max(1, min(thread_count(), count // chunk))
        workers = [self._worker(shape) for _ in range(threads)]
        done = 0
        for team in (workers, workers[:1]):  # Whole chunks on every thread, then on one, then the rest.
            steps = (count - done) // (len(team) * chunk)
            done += _play(team, inputs, order[done:], outputs[done:], steps, chunk)
        _play(workers[:1], inputs, order[done:], outputs[done:], 1, count - done)
        self._idle += workers
        return outputs

    def _worker(self, shape: Shape) -> _Worker:
        try:
            return self._idle.pop()
        except IndexError:
            return _Worker(
                *_folded(self._network, self._parameters, self._state, shape), self._mean, self._std
            )


class _Worker:
    """One thread's buffers and plans."""

    def __init__(
        self, network: Network, parameters: Array, state: Array, mean: ArrayLike, std: ArrayLike
    ) -> None:
        workspace = Workspace()

        @functools.lru_cache(PLANS_KEPT)
        def prepare(shape: Shape) -> tuple[Feeder, Plan]:
            plan = Plan(network, parameters, state, workspace.array("x", shape), workspace)
            replay([plan.before])
            return Feeder(shape[1:], mean, std), plan

        self.prepare = prepare


def _play(
    workers: list[_Worker],
    inputs: NDArray[Any],
    order: NDArray[np.int32],
    outputs: Array,
    steps: int,
    chunk: int,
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
        replay(tapes, steps)
    return count


def _sizes(network: Network, shape: Shape) -> tuple[int, Shape]:
    layout = network.layout(shape)
    return chunk_size(layout), layout.output_shape


def _folded(network: Network, parameters: Array, state: Array, shape: Shape) -> tuple[Network, Array, Array]:
    """The same function, with each batch normalisation merged into the linear layer before it."""
    layout = network.layout(shape)
    layers: list[Layer] = []
    arrays: list[dict[str, Array]] = []
    for index, layer in enumerate(network.layers):
        own = layout.parameters.of_layer(parameters, index) | layout.state.of_layer(state, index)
        if type(layer) is BatchNorm and ends_linear(layers):
            scale, shift = scale_and_shift(layer, own)
            arrays[-1] = {"W": arrays[-1]["W"] * scale, "b": arrays[-1].get("b", 0) * scale + shift}
            if isinstance(layers[-1], Conv):
                layers[-1] = dataclasses.replace(layers[-1], bias=True)
        else:
            layers.append(layer)
            arrays.append(own)

    network = Network(*layers)
    layout, flats = network.layout(shape), []
    for packing in (layout.parameters, layout.state):
        flats.append(allocate(packing.size))
        for (index, name), place in packing.slices.items():
            flats[-1][place] = arrays[index][name].ravel()
    return network, flats[0], flats[1]
