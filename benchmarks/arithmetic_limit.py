"""The most float32 arithmetic that this machine can do: our matrix kernel on data in the nearest cache."""

import time

from glassnet.kernels.processor import LANES, WIDEST_TILE, tile_rows
from glassnet.kernels.tape import Tape, allocate, replay
from glassnet.kernels.threads import thread_count
from glassnet.nn.fused.geometry import offsets
from glassnet.nn.fused.products import multiply

M, DEPTH, N, STEPS = 4 * tile_rows(WIDEST_TILE), 128, WIDEST_TILE * LANES, 100_000

for threads in sorted({1, thread_count()}):
    tapes = [Tape() for _ in range(threads)]
    for tape in tapes:
        a, b, c = allocate((M, DEPTH)), allocate((DEPTH, N)), allocate((M, N))
        multiply(tape, a, offsets((M, DEPTH)), offsets((DEPTH, 1)), b, c)
    replay(tapes)
    start = time.perf_counter()
    replay(tapes, STEPS)
    rate = 2 * M * DEPTH * N * STEPS * threads / (time.perf_counter() - start)
    print(f"{threads} thread(s): {rate / 1e9:.0f} GFLOP/s")
