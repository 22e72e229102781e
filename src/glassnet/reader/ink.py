"""Strips for readers whose files ask for "ink": how much darker than the paper around it each pixel is."""

import math

import cv2
import numpy as np

from glassnet.reader.geometry import Grey, Rect, as_grey
from glassnet.reader.preprocess import View, cut

HEIGHT = 32
_ROWS, _MARGIN, _PAPER = 25, 5, 32
_CLOSE = View(rows=72, margin=40)  # what the paper is judged in


def ink_strip(grey: Grey, box: Rect, is_bright: bool, view: View) -> Grey:
    """The writing in a box, without its paper, its rules and its neighbours."""
    close = cut(grey, Rect(box.x, box.y, box.width, box.height), _CLOSE, 128)
    close = ~close if is_bright else close
    paper = cv2.morphologyEx(close, cv2.MORPH_CLOSE, np.ones((41, 41), np.uint8))
    ink = as_grey(cv2.divide(cv2.subtract(paper, close), paper, scale=255))
    inside = np.s_[32:-32, _CLOSE.margin : -_CLOSE.margin]
    for line in ((1, ink.shape[1] - 8), (120, 1)):
        ink = as_grey(cv2.subtract(ink, cv2.morphologyEx(ink, cv2.MORPH_OPEN, np.ones(line, np.uint8))))
    _, parts, _, centres = cv2.connectedComponentsWithStats(as_grey(ink > 0.35 * ink[inside].max()))
    is_own = (np.abs(centres - np.array(ink.shape[::-1]) / 2) < (ink.shape[1] / 2 - 32, 46)).all(axis=1)
    is_own[0], is_other = False, ~is_own
    is_other[0] = False
    ink[cv2.dilate(as_grey(is_other[parts]), np.ones((5, 5), np.uint8)) > 0] = 0
    left, top, width, height = cv2.boundingRect(as_grey(is_own[parts]))
    tight = (
        Rect.between(left, top, left + width, top + height)
        if height > 20
        else Rect.between(40, 28, ink.shape[1] - 40, 100)
    )
    if (
        missing := round(max(1.1 * tight.height / _ROWS - _pen(is_own[parts]), 0))
    ) >= 1:  # a hairline would fade away
        ink = as_grey(cv2.dilate(ink, np.ones((missing + 1,) * 2, np.uint8)))
    strip = cut(ink, tight, View(_ROWS * view.rows / View.rows, _MARGIN, view.stretch, view.shear), HEIGHT)
    below = np.bincount(strip.ravel(), minlength=256).cumsum()
    floor, peak = below.searchsorted((0.35 * strip.size, 0.99 * strip.size)).tolist()
    gain = (255 - _PAPER) / max(peak - floor, 8)
    return as_grey(cv2.addWeighted(strip, gain, strip, 0, _PAPER - gain * floor))


def _pen(mask: np.typing.NDArray[np.bool_]) -> float:
    """The strokes' width: their area over half their outline."""
    outline = np.count_nonzero(np.diff(mask, axis=0)) + np.count_nonzero(np.diff(mask, axis=1))
    return 2.5 * np.count_nonzero(mask) / outline if outline else math.inf
