"""Seconds for one epoch, beside PyTorch, torch.compile and JAX: `python benchmarks/epochs.py MNIST`.

Each engine lives in its own process and runs one untimed epoch first. Then they take turns.
"""

import argparse
import math
import multiprocessing
import statistics
import time

import numpy as np
from epoch_engines import ENGINES
from epoch_networks import NETWORKS

import glassnet

OURS, PEERS = list(ENGINES)[:2], list(ENGINES)[2:]
COLOUR_PICTURES = 6400  # An eighth of CIFAR-10's size keeps the slowest peer's turn short.


def examples(data, shape):
    """The digits; or for a larger shape in colour, three of them, padded, make one picture."""
    train = glassnet.load_data(data).train
    pictures = np.array(train.inputs)
    if shape != pictures.shape[1:]:
        planes = pictures[: 3 * COLOUR_PICTURES, ..., 0].reshape(3, -1, 28, 28).transpose(1, 2, 3, 0)
        pictures = np.pad(planes, ((0, 0), (0, shape[0] - 28), (0, shape[1] - 28), (0, 0)))
    return np.ascontiguousarray(pictures), train.labels[: len(pictures)]


def serve(connection, engine, name, data):
    network, shape = NETWORKS[name]
    epoch = ENGINES[engine](network, *examples(data, shape))
    while connection.recv():
        start = time.perf_counter()
        epoch()
        connection.send(time.perf_counter() - start)


def compare(network, engines, data, rounds):
    context, connections = multiprocessing.get_context("spawn"), {}
    for engine in engines:
        connections[engine], theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, engine, network, data), daemon=True).start()
    seconds = {engine: [] for engine in engines}
    for _ in range(1 + rounds):
        for engine, connection in connections.items():
            time.sleep(0.3)  # The last engine's threads spin for a moment after their work.
            connection.send(True)
            seconds[engine].append(connection.recv())
    for connection in connections.values():
        connection.send(False)
    return {engine: statistics.median(times[1:]) for engine, times in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    engines = [*OURS, *options.peers]
    print("| network |", " | ".join(engines), "| against the fastest in float32 | of all |")
    for network in options.networks:
        seconds = compare(network, engines, options.data, options.rounds)
        exact = min((seconds[peer] for peer in options.peers if "bf16" not in peer), default=math.nan)
        fastest = min(seconds[peer] for peer in options.peers)
        leads = f"{exact / seconds['glassnet']:.1f}x | {fastest / min(seconds[ours] for ours in OURS):.1f}x"
        print(
            f"| {network} | {' | '.join(f'{value:.3g}' for value in seconds.values())} | {leads} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
