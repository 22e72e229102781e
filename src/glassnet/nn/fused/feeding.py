"""The start of a plan: stored pictures become normalised floats."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import EachStep, Tape
from glassnet.nn.fused.geometry import offsets
from glassnet.nn.fused.products import multiply
from glassnet.nn.fused.site import Workspace
from glassnet.nn.weights import Array, Shape

RUN = 1024  # pixels


def storable(inputs: NDArray[Any]) -> NDArray[Any]:
    """`inputs` as kernels read them: contiguous, and uint8 or else float32."""
    return np.ascontiguousarray(inputs, np.uint8 if inputs.dtype == np.uint8 else np.float32)


class Feeder:
    """x = (picture - mean) / std, for pictures of one shape."""

    def __init__(self, shape: Shape, mean: ArrayLike, std: ArrayLike) -> None:
        pixels = min(
            math.prod(shape[:-1]), RUN
        )  # `mean` and `std` have a value for each channel, or just one.
        scale = np.ones((pixels, shape[-1])) / np.asarray(std)
        self._factors = scale.astype(np.float32), (-np.asarray(mean) * scale).astype(np.float32)

    def gather(self, tape: Tape, pictures: NDArray[Any], order: EachStep, x: Array) -> None:
        tape.call(
            kernel("feeding.gather", pictures.dtype.name),
            pictures,
            order,
            len(x),
            x[0].size,
            self._factors[0].size,
            *self._factors,
            x,
        )

    def warp(
        self,
        tape: Tape,
        pictures: NDArray[np.uint8],
        order: EachStep,
        x: Array,
        mixtures: EachStep,
        fields: Array,
        workspace: Workspace,
    ) -> None:
        """Like `gather`, but pixels come from the coordinates mixtures @ fields.

        `mixtures` is (pictures, 2, n) at each step, and `fields` is (n, height * width), from `allocate`.
        """
        count, height, width, channels = x.shape
        coordinates = workspace.spare((2 * count, height * width))
        multiply(
            tape, mixtures, offsets((2 * count, len(fields))), offsets((len(fields), 1)), fields, coordinates
        )
        scratch = workspace.array("warp", (2, height * width), np.int32)
        tape.call(
            kernel("feeding.warp", channels),
            pictures,
            order,
            count,
            height,
            width,
            *self._factors,
            x,
            coordinates,
            *scratch,
        )
