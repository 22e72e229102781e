"""The end of a step: add up the threads' sums, and move the parameters."""

from typing import Any

from glassnet.kernels.source.language import Floats, Kernel, f32, inline, sqrt


@inline
def flushed(value: Any) -> Any:
    """A dead unit's moments fade towards subnormal numbers, which many processors handle very slowly."""
    return f32(0) if abs(value) < f32(1e-30) else value


def update(adaptive: bool, threads: int) -> Kernel:
    """Momentum, or AdamW if adaptive, over `count` parameters. The step's squared length is added to `moved`.

    `settings` is a row of training.optimisers.settings. `decays` is 1 for matrices and 0 for the rest.
    """

    def kernel(
        sums: Floats,
        stride: int,
        batch: int,
        parameters: Floats,
        velocity: Floats,
        power: Floats,
        count: int,
        settings: Floats,
        decays: int,
        moved: Floats,
    ) -> None:
        rate, momentum, beta2, epsilon = settings[0], settings[1], settings[2], settings[3]
        l2, decay = settings[4] * f32(decays), settings[5] * f32(decays)
        share, squares = f32(1 / batch), f32(0)
        for i in range(count):
            total = sums[i]
            for thread in range(1, threads):
                total += sums[thread * stride + i]
            gradient = total * share + l2 * parameters[i]
            direction = velocity[i] = flushed(momentum * velocity[i] + gradient)
            if adaptive:
                mean_square = power[i] = flushed(beta2 * power[i] + (f32(1) - beta2) * gradient * gradient)
                direction /= sqrt(mean_square) + epsilon
            step = rate * direction + decay * parameters[i]
            parameters[i] = flushed(parameters[i] - step)
            squares += step * step
        moved[0] += squares

    return kernel


def blend() -> Kernel:
    """Moves `average` the share `rate` of the way to the batch's mean of the threads' sums."""

    def kernel(
        sums: Floats, stride: int, threads: int, batch: int, average: Floats, count: int, rate: Floats
    ) -> None:
        for i in range(count):
            total = f32(0)
            for thread in range(threads):
                total += sums[thread * stride + i]
            average[i] += rate[0] * (total / f32(batch) - average[i])

    return kernel
