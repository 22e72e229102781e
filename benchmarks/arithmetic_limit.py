"""The float32 arithmetic that this machine can do at best: our matrix kernel on data that stays in the cache."""

import time

from glassnet.kernels.processor import LANES, WIDEST_TILE, tile_rows
from glassnet.kernels.tape import Tape, allocate, replay, thread_count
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
    print(
        f"{threads} thread(s): {2e-9 * M * DEPTH * N * STEPS * threads / (time.perf_counter() - start):.0f} GFLOP/s"
    )
