"""The shapes that the reader's steps hand on."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Grey = NDArray[np.uint8]
type Floats = NDArray[np.float32]
type Points = NDArray[np.float32]  # (count, 2): x to the right and y down


@dataclass(frozen=True, slots=True)
class Rect:
    """A tilted rectangle, by its centre. Pixel 0 runs from 0 to 1. `tilt` is clockwise, in radians."""

    x: float
    y: float
    width: float
    height: float
    tilt: float = 0.0

    @staticmethod
    def between(left: float, top: float, right: float, bottom: float) -> Rect:
        return Rect((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)

    @staticmethod
    def around(points: Points, tilt: float) -> Rect:
        """The smallest one of this tilt that holds the points."""
        axes = _axes(tilt)
        along = points @ axes.T
        low, high = along.min(axis=0), along.max(axis=0)
        x, y = ((low + high) / 2 @ axes).tolist()
        width, height = (high - low).tolist()
        return Rect(x, y, width, height, tilt)

    @property
    def axes(self) -> Floats:
        """(2, 2): the directions along its width and down its height."""
        return _axes(self.tilt)

    @property
    def corners(self) -> Points:
        """Clockwise from the top left."""
        half = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (self.width / 2, self.height / 2)
        return as_floats(half @ self.axes + (self.x, self.y))

    def scaled(self, factor: float) -> Rect:
        return Rect(self.x * factor, self.y * factor, self.width * factor, self.height * factor, self.tilt)

    def moved(self, across: float, down: float) -> Rect:
        return Rect(self.x + across, self.y + down, self.width, self.height, self.tilt)

    def holds(self, x: float, y: float) -> bool:
        cos, sin, x, y = math.cos(self.tilt), math.sin(self.tilt), x - self.x, y - self.y
        return abs(x * cos + y * sin) <= self.width / 2 and abs(y * cos - x * sin) <= self.height / 2


def _axes(tilt: float) -> Floats:
    cos, sin = math.cos(tilt), math.sin(tilt)
    return np.array([[cos, sin], [-sin, cos]], np.float32)


def as_grey(array: NDArray[np.generic]) -> Grey:
    """OpenCV's results, whose type it does not declare."""
    return np.asarray(array, np.uint8)


def as_floats(array: ArrayLike) -> Floats:
    return np.asarray(array, np.float32)
