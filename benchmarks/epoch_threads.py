"""What many cores would gain, estimated on one: `python benchmarks/epoch_threads.py`.

A step is written for 16 threads, and their tapes are played in turn, from barrier to barrier. On cores of
their own, each stretch would last as long as its slowest thread. The estimate leaves out the barriers'
own time, traffic between the cores and their shared memory bandwidth.
"""

import argparse
import itertools
import os
import time

import numpy as np
from epoch_engines import BATCH
from epoch_networks import NETWORKS

from glassnet.data.preparation import Preparation
from glassnet.kernels.tape import BARRIER, WORDS, Tape, replay
from glassnet.model import Classes, Model
from glassnet.nn.randomness import batch_keys
from glassnet.training import cpu_engine, optimisers
from glassnet.training.loop import LEG
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Examples

MOST_STEPS = 20


def stretches(tape):
    """The tape, cut at its barriers."""
    pieces = [Tape()]
    for call in itertools.batched(tape.words, 2 * WORDS, strict=True):
        if call[0] == BARRIER:
            pieces.append(Tape())
        else:
            pieces[-1].words.extend(call)
    return pieces


def in_turn(tapes, steps):
    """Processor seconds, shaped (steps, stretches, threads)."""
    whole, clock = Tape(), []
    whole.python(lambda: clock.append(time.thread_time()))
    for stretch in zip(*map(stretches, tapes), strict=True):
        for piece in stretch:
            whole.extend(piece)
            whole.python(lambda: clock.append(time.thread_time()))
    replay([whole], steps)
    return np.diff(np.reshape(clock, (steps, -1))).reshape(steps, -1, len(tapes))


def measure(name, threads, rounds):
    """One step's seconds: (stretches, threads) in the kernels, and the serial rest in Python."""
    os.environ["GLASSNET_THREADS"] = str(threads)
    (network, shape), recipe, rng = NETWORKS[name], Recipe(batch_size=BATCH), np.random.default_rng(0)
    layout, preparation = network.layout(shape), Preparation(shape, (128.0,), (74.0,))
    start = layout.parameters.start(), layout.state.start()
    model = Model(preparation, network, *start, Classes(tuple("0123456789")))
    steps = int(np.clip(LEG / (network.multiplications(shape) * BATCH), 1, MOST_STEPS))
    pictures = rng.integers(256, size=(steps * BATCH, *shape), dtype=np.uint8)
    source = Examples(pictures, rng.integers(10, size=len(pictures)), BATCH, seed=0)
    engine, played, serial = cpu_engine.CpuEngine(model, recipe), [], []

    def play(tapes, steps=1, watch=None):
        played.append((tapes, steps))

    cpu_engine.replay, cpu_engine.LONG, seconds = play, np.inf, []
    for _ in range(1 + rounds):
        began = time.thread_time()
        settings = optimisers.settings(recipe, np.arange(steps), 1000)
        engine.run(source.batches(0, steps), batch_keys(0, 0, steps, BATCH), settings)
        replay([Tape() for _ in played[-1][0]])  # Starting the threads is serial too.
        serial.append((time.thread_time() - began) / steps)
        seconds.append(in_turn(*played[-1]))
    return np.median(np.concatenate(seconds[1:]), axis=0), np.median(serial[1:])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--threads", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print("| network | barriers | a thread's share | slowest path | serial rest | estimated speed-up |")
    for name in options.networks:
        alone = sum(map(np.sum, measure(name, 1, options.rounds)))
        kernels, serial = measure(name, options.threads, options.rounds)
        shares, path = kernels.sum(axis=0) / alone, kernels.max(axis=1).sum() / alone
        print(
            f"| {name} | {len(kernels) - 1} | {shares.min():.1%} to {shares.max():.1%} | {path:.1%} | "
            f"{serial / alone:.1%} | {1 / (path + serial / alone):.1f}x |",
            flush=True,
        )


if __name__ == "__main__":
    main()
