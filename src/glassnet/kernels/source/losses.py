"""Losses over class labels. Each adds the pictures' cost and the number right to `totals`."""

import math
from typing import Any

from glassnet.kernels.source.language import Floats, Ints, Kernel, at, exp, f32, inline


@inline
def largest(values: Any, count: int) -> Any:
    best = 0
    for i in range(1, count):
        best = i if values[i] > values[best] else best
    return best


def cross_entropy() -> Kernel:
    def kernel(
        logits: Floats,
        labels: Ints,
        pictures: int,
        classes: int,
        dlogits: Floats,
        totals: Floats,
        smoothing: Floats,
    ) -> None:
        sharp, spread = f32(1) - smoothing[0], smoothing[0] / f32(classes)
        for picture in range(pictures):
            z, dz, label = at(logits, picture * classes), at(dlogits, picture * classes), labels[picture]
            answer = largest(z, classes)
            top, normaliser, total = z[answer], f32(0), f32(0)
            for c in range(classes):
                dz[c] = exp(z[c] - top)
                normaliser += dz[c]
                total += z[c] - top
            for c in range(classes):
                dz[c] = dz[c] / normaliser - spread
            dz[label] -= sharp
            totals[0] += math.log(normaliser) - sharp * (z[label] - top) - spread * total
            totals[1] += f32(answer == label)

    return kernel


def logistic() -> Kernel:
    def kernel(
        logits: Floats, labels: Ints, pictures: int, classes: int, dlogits: Floats, totals: Floats
    ) -> None:
        for picture in range(pictures):
            z, dz, label = at(logits, picture * classes), at(dlogits, picture * classes), labels[picture]
            cost = -z[label]
            for c in range(classes):
                small = exp(-abs(z[c]))
                dz[c] = (f32(1) if z[c] > f32(0) else small) / (f32(1) + small)
                cost += (z[c] if z[c] > f32(0) else f32(0)) + math.log(f32(1) + small)
            dz[label] -= f32(1)
            totals[0] += cost
            totals[1] += f32(largest(z, classes) == label)

    return kernel
