"""Redrawing someone's drawing in a training set's style: polarity, crop, pen width, size and centre.

The whole picture is only ever handled as bytes. Fractions begin once it is cropped to its ink.
"""

from functools import reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glassnet.data.drawing_style import DrawingStyle, Floats, middle, pen_widths
from glassnet.data.pictures import flatten

Plane = NDArray[Any]  # (height, width); OpenCV does not declare its results' types

_WORKING_SIDE = 512
_FINE = 4  # strokes are reshaped at this many times the input's resolution
_LEAST_CONTRAST = 12
_INK_FROM, _STROKE_FROM = 0.2, 0.44  # shares of the full contrast

# The paper is judged on a grid of pixels, as a sum of these terms.
_GRID = 48
_Y, _X = (np.indices((_GRID, _GRID), np.float32).reshape(2, -1) + 0.5) * (2 / _GRID) - 1
_TERMS = np.stack([np.ones_like(_X), _X, _Y, _X * _X, _X * _Y, _Y * _Y])
_CORNERS = np.flatnonzero(np.abs(_X) + np.abs(_Y) >= 1.5)  # even a tight crop has paper there


def redraw(image: Image.Image, style: DrawingStyle, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The drawing in an image from `open_picture`, as uint8 (height, width, 1). A blank one stays blank."""
    contrast = _contrast(_channels(image))
    if contrast.max() < _LEAST_CONTRAST:
        placed = np.zeros(shape[:2], np.float32)
    else:
        placed = _centred(_with_our_pen(_main_strokes(contrast), style), style, shape)
    tones = np.rint(style.background + placed * (style.ink - style.background))
    return np.asarray(tones[..., None], np.uint8)


def _channels(image: Image.Image) -> list[Plane]:
    """The channels that show the drawing, at no more than the working size."""
    if image.mode.endswith("A"):
        alpha = image.getchannel("A")
        opacity = np.asarray(alpha)
        is_painted = opacity > opacity.max() // 2
        is_sheet = np.count_nonzero(is_painted) >= is_painted.size / 4
        painted = np.asarray(image.convert("L"))[is_painted] if is_sheet else None
        image = alpha if painted is None or painted.std() < 30 else flatten(image, int(middle(painted)))
    if max(image.size) > _WORKING_SIDE:
        image = image.reduce(-(-max(image.size) // _WORKING_SIDE))
    return [np.asarray(channel) for channel in image.split()]


def _contrast(channels: list[Plane]) -> Plane:
    """How far each pixel is from the paper's colour there, from 0 to 255, whatever the colours."""
    return reduce(cv2.max, map(cv2.absdiff, channels, _paper(channels), strict=True))


def _paper(channels: list[Plane]) -> list[Plane]:
    """The paper's colour in each channel: a smooth surface, as photos are lit unevenly."""
    grids = [cv2.resize(each, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT) for each in channels]
    colours = np.array(grids, np.float32).reshape(len(channels), -1)
    paper = np.array([[middle(corners)] for corners in colours[:, _CORNERS]], np.float32)
    for _ in range(3):
        misses = np.abs(colours - paper).max(axis=0)
        if (usual_miss := middle(misses[_CORNERS])) == 0:  # a plain canvas
            return [np.full_like(each, tone) for each, tone in zip(channels, paper[:, 0], strict=True)]
        terms = _TERMS * (misses <= 2.5 * usual_miss + 1)  # the least squares of the paper's pixels alone
        paper = np.linalg.lstsq(terms @ terms.T, terms @ colours.T, rcond=1e-6)[0].T @ _TERMS
    surfaces = np.rint(paper.clip(0, 255)).astype(np.uint8).reshape(-1, _GRID, _GRID)
    return [cv2.resize(surface, channels[0].shape[::-1]) for surface in surfaces]


def _main_strokes(contrast: Plane) -> Floats:
    """The ink from 0 to 1, without specks, or lines along the picture's edge, cropped to its box."""
    strong = contrast[contrast > contrast.max() // 2]
    full = float(np.sort(strong, kind="stable")[len(strong) * 3 // 4])
    strokes = (contrast > int(_STROKE_FROM * full)).view(np.uint8)
    count, blobs = cv2.connectedComponents(strokes)
    if count > 2:
        margin = max(1, min(contrast.shape) // 25)
        areas, inner = (
            np.bincount(blobs[part][strokes[part].view(bool)], minlength=count)
            for part in (np.s_[:], np.s_[margin:-margin, margin:-margin])
        )
        if (is_inside := inner > areas / 4).any():
            areas *= is_inside
        strokes = (areas > 0.06 * areas.max()).take(np.asarray(blobs, np.int32)).view(np.uint8)
    left, top, width, height = cv2.boundingRect(strokes)
    box = np.s_[top : top + height, left : left + width]
    with_soft_edges = contrast[box] * cv2.dilate(strokes[box], np.ones((3, 3), np.uint8))
    shares = (np.arange(256, dtype=np.float32) / full - _INK_FROM) / (1 - _INK_FROM)
    return np.asarray(cv2.LUT(with_soft_edges, shares.clip(0, 1)))


def _with_our_pen(ink: Floats, style: DrawingStyle) -> Floats:
    """The cropped ink at `_FINE` times the style's size, its strokes brought to the style's pen."""
    size, pen = style.size * _FINE, style.pen * _FINE
    own_pen = float(pen_widths(_framed(ink, 1))) * size / max(ink.shape)
    scale = (size - _FINE / 2 - min(_growth(own_pen, pen), size / 2)) / max(ink.shape)
    width, height = (max(1, round(side * scale)) for side in ink.shape[::-1])
    scaled = np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.BILINEAR))
    stroke = _framed((scaled > min(0.5, 0.4 * own_pen) * scaled.max()).view(np.uint8), int(pen) + 1)
    outwards = _growth(float(pen_widths(stroke.astype(np.float32))), pen) / 2
    if outwards > 0:
        shares = 1 + outwards - cv2.distanceTransform(1 - stroke, cv2.DIST_L2, 5)
    else:
        shares = outwards + cv2.distanceTransform(stroke, cv2.DIST_L2, 5)
    return np.asarray(shares.clip(0, 1))


def _growth(own_pen: float, pen: float) -> float:
    """Thinning is held back: it breaks the parts of a stroke that are thinner than the rest."""
    return max(pen - own_pen, -own_pen / 3)


def _framed(plane: Plane, margin: int) -> Plane:
    return cv2.copyMakeBorder(plane, margin, margin, margin, margin, cv2.BORDER_CONSTANT)


def _centred(fine: Floats, style: DrawingStyle, shape: tuple[int, ...]) -> Floats:
    """The ink at the input's resolution, with its centre where the style has it."""
    if style.by_mass:
        moments = cv2.moments(fine)
        row, column = (moments[key] / (moments["m00"] + 1e-6) for key in ("m01", "m10"))
    else:
        left, top, width, height = cv2.boundingRect((fine > 0.5).view(np.uint8))
        row, column = top + (height - 1) / 2, left + (width - 1) / 2
    top, left = (
        round(own + 0.5 - (ours + 0.5) * _FINE) for own, ours in ((row, style.row), (column, style.column))
    )
    window = Image.fromarray(fine).crop((left, top, left + shape[1] * _FINE, top + shape[0] * _FINE))
    return np.asarray(window.reduce(_FINE))
