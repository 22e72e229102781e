"""Seconds for one epoch, beside PyTorch, torch.compile and JAX: `python benchmarks/epochs.py MNIST`.

Each engine lives in its own process and runs one untimed epoch first. Then they take turns.
"""

import argparse
import multiprocessing
import statistics
import time

import numpy as np
from epoch_engines import ENGINES, NETWORKS

import glassnet

COLOUR_PICTURES = 6400  # A tenth of CIFAR-10's size keeps the slowest peer's turn short.


def serve(connection, engine, network, data):
    train = glassnet.load_data(data).train
    pictures, labels = np.array(train.inputs), train.labels
    if network.startswith("batch norm"):  # Three digits, padded to 32 x 32, make one colour picture.
        planes = pictures[: 3 * COLOUR_PICTURES, ..., 0].reshape(3, -1, 28, 28).transpose(1, 2, 3, 0)
        pictures = np.ascontiguousarray(np.pad(planes, ((0, 0), (2, 2), (2, 2), (0, 0))))
    epoch = ENGINES[engine](network, pictures, labels[: len(pictures)])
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
    parser.add_argument("--peers", nargs="+", choices=list(ENGINES)[1:], default=list(ENGINES)[1:])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print("| network | glassnet |", " | ".join(options.peers), "| against the fastest |")
    for network in options.networks:
        ours, *peers = compare(network, ["glassnet", *options.peers], options.data, options.rounds).values()
        cells = " | ".join(f"{seconds:.3g}" for seconds in (ours, *peers))
        print(f"| {network} | {cells} | {min(peers) / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
