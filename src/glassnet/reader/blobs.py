"""Connected patches of ink."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.ink import as_grey
from glassnet.reader.strip import Grey

FAINTEST = 14  # ink must stand this far above its paper, out of 255


class Blob(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int
    area: int
    label: int
    strength: float  # its darkest point, as a share of the page's

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


@dataclass(frozen=True)
class Blobs:
    all: list[Blob]
    labels: NDArray[np.int32]  # (height, width): which blob each pixel belongs to
    points: NDArray[np.int32]  # (count, 2): x and y of every pixel of ink
    pen: float  # the usual width of a stroke
    paper: int  # the usual value where there is no ink
    level: float  # ink darker than this was counted


def find_blobs(ink: Grey, floor: float = 0) -> Blobs:
    """The patches that stand clear of the paper's grain and of `floor`, each with its fainter fringes."""
    step = min(ink.shape) // 100 + 1
    below = cv2.calcHist([ink[::step, ::step]], [0], None, [256], [0, 256]).cumsum()
    low, paper, high = below.searchsorted(np.multiply((0.1, 0.4, 0.66), below[-1])).tolist()
    grain, peak = max(paper - low, high - paper), int(ink.max())
    span = max(peak - paper, 1)
    level = paper + max(0.2 * span, min(3.5 * grain, 0.42 * span), FAINTEST / 2, floor - paper)
    seed = max(paper + max(0.33 * span, min(6 * grain, 0.6 * span), FAINTEST), level + 1)
    mask = as_grey(cv2.threshold(ink, level, 1, cv2.THRESH_BINARY)[1])
    left, top, width, height = cv2.boundingRect(mask)
    labels = np.zeros(ink.shape, np.int32)
    if not width or span < min(3.5 * (paper - low), 100):
        return Blobs([], labels, np.empty((0, 2), np.int32), 1.0, paper, level)
    window = np.s_[top : top + height, left : left + width]
    count, _ = cv2.connectedComponents(mask[window], labels[window])
    # Ink is sparse, so measuring blobs from its points is much faster than OpenCV's pass over every pixel.
    points = np.asarray(cv2.findNonZero(mask), np.int32).reshape(-1, 2)
    x, y = points.T.astype(np.intp)
    owners = labels[y, x].astype(np.intp)
    most = np.full((5, count), -max(ink.shape), np.intp)
    for row, values in zip(most, (-x, -y, x, y, ink[y, x].astype(np.intp)), strict=True):
        np.maximum.at(row, owners, values)
    areas, darkest = np.bincount(owners), most[4]
    is_strong = darkest >= seed
    kept = np.flatnonzero(is_strong)
    measures = np.vstack([most[:, kept], areas[kept], kept]).T.tolist()
    blobs = [
        Blob(-x0, -y0, x1 + 1, y1 + 1, area, label, (dark - paper) / span)
        for x0, y0, x1, y1, dark, area, label in measures
    ]
    # A stroke's area is its width times half its outline.
    inside = cv2.countNonZero(cv2.erode(mask[window], _PLUS, borderValue=0))
    pen = 2 * len(points) / max(len(points) - inside, 1)
    return Blobs(blobs, labels, points.compress(is_strong[owners], axis=0), pen, paper, level)


def usual_height(blobs: list[Blob]) -> float:
    """The height that has half of the ink in shorter blobs."""
    half = sum(blob.area for blob in blobs) / 2
    for blob in sorted(blobs, key=lambda blob: blob.height):
        if (half := half - blob.area) <= 0:
            return blob.height
    return 0.0


_PLUS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
