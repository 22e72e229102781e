"""Pooling on its own. `corners` holds where each window starts in x, and `taps` each place in a window."""

import numpy as np

from glassnet.kernels.source.language import Floats, Ints, Kernel, f32, is_null
from glassnet.kernels.source.tiles import (
    STRIP,
    WIDTH,
    add,
    full,
    get,
    multiply_add,
    put,
    stream,
    times,
    where_equal,
    where_greater,
)


def max_pool() -> Kernel:
    """Picks from each window the x whose x * gain is largest, and notes its tap in `indices`, unless null."""

    def kernel(
        x: Floats,
        y: Floats,
        corners: Ints,
        positions: int,
        taps: Ints,
        window: int,
        channels: int,
        gain: Floats,
        indices: Floats,
    ) -> None:
        for position in range(positions):
            for c in range(0, channels, WIDTH):
                corner, factor = corners[position] + c, get(gain, c)
                best, index = stream(x, corner), full(STRIP, 0)
                for tap in range(1, window):
                    rival = stream(x, corner + taps[tap])
                    score, record = times(rival, factor), times(best, factor)
                    index = where_greater(score, record, f32(np.int32(tap)), index)
                    best = where_greater(score, record, rival, best)
                put(best, y, position * channels + c, channels - c)
                if not is_null(indices):
                    put(index, indices, position * channels + c, channels - c)

    return kernel


def max_pool_backward() -> Kernel:
    """Adds to dx, since windows may overlap."""

    def kernel(
        dx: Floats,
        dy: Floats,
        corners: Ints,
        positions: int,
        taps: Ints,
        window: int,
        channels: int,
        indices: Floats,
    ) -> None:
        for position in range(positions):
            for c in range(0, channels, WIDTH):
                slope, index = get(dy, position * channels + c), get(indices, position * channels + c)
                for tap in range(window):
                    place = corners[position] + taps[tap] + c
                    put(
                        add(get(dx, place), where_equal(index, f32(np.int32(tap)), slope, 0)),
                        dx,
                        place,
                        channels - c,
                    )

    return kernel


def average_pool() -> Kernel:
    def kernel(
        x: Floats, y: Floats, corners: Ints, positions: int, taps: Ints, window: int, channels: int
    ) -> None:
        share = f32(1 / window)
        for position in range(positions):
            for c in range(0, channels, WIDTH):
                total = full(STRIP, 0)
                for tap in range(window):
                    total = add(total, stream(x, corners[position] + taps[tap] + c))
                put(times(total, share), y, position * channels + c, channels - c)

    return kernel


def average_pool_backward() -> Kernel:
    """Adds to dx, since windows may overlap."""

    def kernel(
        dx: Floats, dy: Floats, corners: Ints, positions: int, taps: Ints, window: int, channels: int
    ) -> None:
        share = f32(1 / window)
        for position in range(positions):
            for c in range(0, channels, WIDTH):
                slope = get(dy, position * channels + c)
                for tap in range(window):
                    place = corners[position] + taps[tap] + c
                    put(multiply_add(slope, share, get(dx, place)), dx, place, channels - c)

    return kernel
