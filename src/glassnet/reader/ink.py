"""From a picture to its ink: how much darker than the paper around it each pixel is."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glassnet.data.pictures import flatten
from glassnet.reader.strip import Grey

WORKING_PIXELS = 4_000_000  # an A4 page at 200 dots per inch
_TINY = 40  # pictures up to this size are all digit, with no room for shadows


def as_grey(array: NDArray[np.generic]) -> Grey:
    """OpenCV's results, whose type it does not declare."""
    return np.asarray(array, np.uint8)


def shrink(picture: Grey, factor: float) -> Grey:
    """Averages a picture down. Halving first is several times faster than one large step."""
    size = max(round(picture.shape[1] / factor), 1), max(round(picture.shape[0] / factor), 1)
    while picture.shape[0] >= 4 * size[1] and picture.shape[1] >= 4 * size[0]:
        picture = _halve(picture)
    return as_grey(cv2.resize(picture, size, interpolation=cv2.INTER_AREA))


def backdrop(image: Image.Image) -> int:
    """The tone to lay a see-through picture on: black for pale ink, else white."""
    if not image.mode.endswith("A"):
        return 255
    return 0 if cv2.mean(np.asarray(image.convert("L")), np.asarray(image.getchannel("A")))[0] > 170 else 255


def tones(image: Image.Image) -> Grey:
    """An image from `open_picture` in grey, at no more than the working size."""
    image = flatten(image, backdrop(image))
    grey = np.asarray(image.convert("L"))
    if image.mode == "RGB" and int(grey.max()) - int(grey.min()) < 60:  # ink and paper may differ only in hue
        grey = max([grey, *map(np.asarray, image.split())], key=np.ptp)
    excess = math.sqrt(grey.size / WORKING_PIXELS)
    return shrink(grey, excess) if excess > 1 else grey


def inks_of(image: Image.Image) -> Iterator[Grey]:
    """The ink of an image from `open_picture`; and then, if that is in doubt, the other way round."""
    return map(ink_of, polarities(tones(image)))


def polarities(grey: Grey) -> list[Grey]:
    """The picture with dark ink on light paper. Where that is in doubt, both ways round, likeliest first."""
    low, high = cv2.minMaxLoc(grey)[:2]
    step = max(grey.shape) // 128 + 1
    sample = grey[::step, ::step]
    border = np.concatenate([sample[0], sample[-1], sample[:, 0], sample[:, -1]])
    edge = (int(np.partition(border, len(border) // 2)[len(border) // 2]) - low) / max(high - low, 1)
    if edge > 0.9:
        return [grey]
    if _is_canvas(~grey) and np.count_nonzero(sample == low) > 0.6 * sample.size:
        return [~grey]
    bright = as_grey(sample > (low + high) / 2)
    side = max(min(sample.shape) // 3, max(sample.shape) // 6, 9)
    has_paper = cv2.blur(bright * 100, (side, side), borderType=cv2.BORDER_CONSTANT).max() > 85
    if edge < 0.5 and (not has_paper or max(grey.shape) <= _TINY):
        return [~grey] if edge < 0.05 and max(grey.shape) <= _TINY else [~grey, grey]
    return [grey, ~grey]


def ink_of(grey: Grey) -> Grey:
    """0 for paper in light or shadow, and for a desk or a scan's black margin; up to 255 for strokes."""
    if max(grey.shape) <= _TINY or _is_canvas(grey):
        return as_grey(grey.max() - grey)
    reach = max(10 * 2 ** _stroke_octave(grey), 15, max(grey.shape) // 60)
    factor = reach // 24 + 1
    small = grey if factor == 1 else shrink(grey, factor)
    paper = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((reach // factor | 1,) * 2, np.uint8))
    brightest = cv2.minMaxLoc(small)[1]
    if cv2.minMaxLoc(paper)[0] < 0.3 * brightest:
        paper = _without_brinks(as_grey(paper), reach // factor | 1, brightest)
    if factor > 1:
        # Shrinking blurred the edges of dark areas; without this they would come back as lines.
        paper = cv2.resize(cv2.erode(paper, np.ones((3, 3), np.uint8)), grey.shape[::-1])
    # Shadow scales paper and ink alike, so divide; but not by so little that a black margin's noise counts.
    light = cv2.max(paper, max(0.45 * brightest, 1))
    return as_grey(cv2.divide(cv2.subtract(paper, grey), light, scale=255))


def _without_brinks(paper: Grey, size: int, brightest: float) -> Grey:
    """Blacks out the paper's edge beside a dark desk or margin, where its own shadow looks like strokes."""
    square = np.ones((size, size), np.uint8)
    darkest, lightest = cv2.erode(paper, square), cv2.dilate(paper, square)
    return as_grey(np.where((darkest < 0.3 * brightest) & (darkest < lightest // 3), 0, paper))


def _is_canvas(grey: Grey) -> bool:
    """Whether the paper is one exact tone on every side, as in a drawing program."""
    paper = grey.max()
    sides = grey[0], grey[-1], grey[:, 0], grey[:, -1]
    return all(np.count_nonzero(side == paper) > 0.7 * len(side) for side in sides)


def _stroke_octave(grey: Grey) -> int:
    """The strongest strokes are up to 4 * 2**octave pixels wide."""
    square = np.ones((5, 5), np.uint8)
    contrasts: list[float] = []
    while min(grey.shape) >= 10 and max(grey.shape) >= 20:
        # Shadows are broader than strokes, so a broad thing must be clearly darker to win.
        framed = cv2.copyMakeBorder(grey, 3, 3, 3, 3, cv2.BORDER_REPLICATE)  # a dark margin is no stroke
        contrasts.append(
            int(cv2.morphologyEx(framed, cv2.MORPH_BLACKHAT, square).max()) * 0.9 ** len(contrasts)
        )
        grey = _halve(grey)
    return max(
        (octave for octave, found in enumerate(contrasts) if found >= 0.88 * max(contrasts)), default=0
    )


def _halve(picture: Grey) -> Grey:
    rows, columns = picture.shape[0] // 2, picture.shape[1] // 2
    return as_grey(
        cv2.resize(picture[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
    )
