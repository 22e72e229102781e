"""Random distortions, as coordinates: for each pixel of a new picture, where to look in the old one.

Every distortion is a weighted sum of a few fixed fields, so a batch's coordinates are one matrix product.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.nn.randomness import Keys, uniform
from glassnet.nn.weights import Shape

BUMPS = 4  # along each side, for elastic distortion


@dataclass(frozen=True)
class Augmentation:
    """The most of each distortion, either way. Each picture draws its own, afresh at every step.

    >>> import glassnet
    >>> turned = glassnet.Augmentation(shift=0.1, rotate=10)
    >>> model = glassnet.train("sample", "softmax", epochs=1, augmentation=turned)
    """

    shift: float = 0.0  # a share of the picture's size
    rotate: float = 0.0  # degrees
    scale: float = 0.0  # a share, down and across separately
    elastic: float = 0.0  # how far the smooth bends move a pixel, as a share of the picture's size
    flip: bool = False  # left to right, half of the time

    def __post_init__(self) -> None:
        if not all(0 <= share < 1 for share in (self.shift, self.scale, self.elastic, self.rotate / 181)):
            raise GlassnetError(f"{self} needs shares from 0 up to 1, and 0 to 180 degrees.")

    def fields(self, shape: Shape) -> NDArray[np.float32]:
        """1, the row and the column from the centre, then any bumps: (fields, height * width)."""
        height, width = shape[:2]
        down, across = np.mgrid[:height, :width] - (np.array([height, width]) - 1)[:, None, None] / 2
        fields = [np.ones_like(down), down, across]
        if self.elastic:
            centres = np.linspace(-0.5, 0.5, BUMPS)
            distances = [
                (down / height - y) ** 2 + (across / width - x) ** 2 for y in centres for x in centres
            ]
            fields += [np.exp(-distance * 2 * (BUMPS - 1) ** 2) for distance in distances]
        return np.array(fields, np.float32).reshape(len(fields), -1)

    def mixtures(self, keys: Keys, shape: Shape) -> NDArray[np.float32]:
        """How much of each field makes a picture's rows and its columns: (*keys.shape, 2, fields)."""
        size = np.array(shape[:2], np.float32)
        draws = 2 * uniform(keys, 2 * (3 + BUMPS**2 * bool(self.elastic))).reshape(*keys.shape, 2, -1) - 1
        shift = draws[..., 0] * self.shift * size
        if not (self.rotate or self.scale or self.elastic):
            shift = shift.round()  # Whole pixels keep the picture sharp.
        stretch = 1 + draws[..., 1] * self.scale
        if self.flip:
            stretch[..., 1] *= np.where(draws[..., 1, 2] < 0, -1, 1)
        angle = draws[..., 0, 2] * np.float32(np.radians(self.rotate))

        mixtures: NDArray[np.float32] = draws * (self.elastic * size)[:, None]
        mixtures[..., 0] = (size - 1) / 2 + shift
        mixtures[..., 1] = stretch * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        mixtures[..., 2] = stretch * np.stack([-np.sin(angle), np.cos(angle)], axis=-1)
        return mixtures
