"""Recognising a training set of drawings, and measuring how they were made."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_FAINT = 0.25  # the share of full ink at which a pixel starts to count towards a shape's box
_WIDEST_PEN = 0.2  # of the shape's size: MNIST's digits measure 0.14, Fashion-MNIST's clothes 0.26


class Shapes(NamedTuple):
    """Measures of n pictures of ink, in pixels. Centres are (n, 2), row then column; the rest are (n,)."""

    size: Floats  # the longer side of the box around the ink
    pen: Floats
    mass_centre: Floats
    box_centre: Floats


def measure(ink: Floats) -> Shapes:
    """`ink` is (n, height, width), from 0 (background) to 1."""
    mass = ink.sum(axis=(1, 2)) + np.float32(1e-6)
    marked = ink > _FAINT
    sides, mass_centre, box_centre = [], [], []
    for across in (2, 1):
        inked = np.asarray(marked.any(axis=across))
        length = inked.shape[1]
        first, last = inked.argmax(axis=1), length - 1 - inked[:, ::-1].argmax(axis=1)
        sides.append(last - first + 1)
        box_centre.append((first + last) / 2)
        mass_centre.append(ink.sum(axis=across) @ np.arange(length, dtype=np.float32) / mass)
    return Shapes(np.maximum(*sides), pen_widths(ink), np.stack(mass_centre, 1), np.stack(box_centre, 1))


def pen_widths(ink: Floats) -> Floats:
    """How wide (...) the strokes in (..., height, width) are, in pixels."""
    # A stroke's area is its width times its length, and its outline is twice its length.
    down, right = ink[..., 1:, :-1] - ink[..., :-1, :-1], ink[..., :-1, 1:] - ink[..., :-1, :-1]
    outline = np.sqrt(down * down + right * right).sum(axis=(-2, -1)) + np.float32(1e-6)
    return np.asarray(2 * ink.sum(axis=(-2, -1)) / outline)


def border(pictures: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The outermost pixels (n, count, ...) of pictures (n, height, width, ...)."""
    return np.concatenate([pictures[:, 0], pictures[:, -1], pictures[:, :, 0], pictures[:, :, -1]], axis=1)


@dataclass(frozen=True)
class DrawingStyle:
    """How a set of drawings was made. Tones are 0 to 255; lengths and places are in the input's pixels."""

    background: float
    ink: float
    size: float
    pen: float
    row: float
    column: float
    by_mass: float  # 1 if the centre of mass lies at (row, column), 0 if the centre of the box does

    @classmethod
    def learn(cls, pictures: NDArray[np.uint8]) -> DrawingStyle | None:
        """The style of (n, height, width, channels), if they are centred strokes on a plain background."""
        side = min(pictures.shape[1:3])
        if pictures.shape[3] != 1 or side < 12:
            return None
        tones = pictures[..., 0]
        edge = border(tones)
        background = float(np.bincount(edge.ravel()).argmax())
        if np.mean(np.abs(edge - np.float32(background)) < 25) < 0.9:
            return None
        peaks = tones.max(axis=(1, 2)) if background < 128 else tones.min(axis=(1, 2))
        ink = middle(peaks)
        if abs(ink - background) < 64:
            return None
        inked = _ink(tones, background, ink)
        shapes, silhouettes = measure(inked), measure((inked > _FAINT / 2).astype(np.float32))
        size, pen = middle(shapes.size), middle(shapes.pen)
        by_mass = shapes.mass_centre.std(axis=0).sum() < shapes.box_centre.std(axis=0).sum()
        centres = shapes.mass_centre if by_mass else shapes.box_centre
        if (
            middle(silhouettes.pen) > _WIDEST_PEN * size
            or centres.std(axis=0).max() > 0.05 * side
            or shapes.size.std() > size / 6
        ):
            return None
        row, column = centres.mean(axis=0).tolist()
        return cls(background, ink, size, pen, row, column, float(by_mass))

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether pictures of this shape can be drawn in this style."""
        tones, lengths = (self.background, self.ink), (self.size, self.pen, self.row, self.column)
        are_tones = all(0 <= tone <= 255 for tone in tones) and self.background != self.ink
        return shape[2:] == (1,) and are_tones and all(0 < length <= max(shape) for length in lengths)

    def has_our_paper(self, pictures: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """Which of (n, height, width, 1) are mostly this style's background."""
        faintest = self.background + 0.02 * (self.ink - self.background)
        is_paper = pictures < faintest if self.ink > self.background else pictures > faintest
        return np.asarray(is_paper.mean(axis=(1, 2, 3)) > 0.5)

    def suits(self, pictures: NDArray[np.uint8], *, exact: bool) -> NDArray[np.bool_]:
        """Which of (n, height, width, 1) are in this style already.

        Those that came at exactly the input's size are probably from the same source, and get more leeway.
        """
        ink = _ink(pictures[..., 0], self.background, self.ink)
        shapes = measure(ink)
        centres = shapes.mass_centre if self.by_mass else shapes.box_centre
        leeway = 2 if exact else 1
        fits: NDArray[np.bool_] = (
            self.has_our_paper(pictures)
            & (ink.max(axis=(1, 2)) > 0.8)
            & (np.abs(shapes.size / self.size - 1) <= 0.11 * leeway)
            & (np.abs(np.log(shapes.pen / self.pen + 1e-6)) < 0.4 * leeway)
            & (np.abs(centres - (self.row, self.column)).max(axis=1) < 0.04 * leeway * self.size)
        )
        return fits


def _ink(tones: NDArray[np.uint8], background: float, ink: float) -> Floats:
    return np.clip((tones - np.float32(background)) / np.float32(ink - background), 0, 1)


def middle(values: NDArray[np.generic]) -> float:
    """The median, in a tenth of `np.median`'s time and without its import of `numpy.ma`."""
    return float(np.sort(values)[len(values) // 2])
