"""From a picture to what each network is shown. Reading and training share this."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from glassnet.data.pictures import flatten
from glassnet.reader.geometry import Grey, Rect, as_grey

MOST_PIXELS = 8_000_000  # an A4 page at 300 dots an inch
DARKEST = 24  # of a page's tones, so that the segmenter can tell black from the 0 beyond a picture's edge

STRIP_HEIGHT = 40
STEP = 4  # a strip's columns for each of the recogniser's outputs
PAPER = 48  # not 0, so that the recogniser can tell it from the padding beyond a strip's ends


@dataclass(frozen=True)
class View:
    """One way of showing a box to the recogniser. Doubtful ones are shown in several."""

    rows: float = 28  # that the box fills
    margin: int = 8  # columns to its left and right
    stretch: float = 1.0
    shear: float = 0.0


def backdrop(image: Image.Image) -> int:
    """The tone to lay a see-through picture on: black for pale ink, else white."""
    if not image.mode.endswith("A"):
        return 255
    return 0 if cv2.mean(np.asarray(image.convert("L")), np.asarray(image.getchannel("A")))[0] > 170 else 255


def tones(image: Image.Image) -> Grey:
    """An image from `open_picture` in grey, with no more than MOST_PIXELS."""
    image = flatten(image, backdrop(image))
    grey = np.asarray(image.convert("L"))
    if image.mode == "RGB" and int(grey.max()) - int(grey.min()) < 60:  # ink and paper may differ only in hue
        grey = max([grey, *map(np.asarray, image.split())], key=np.ptp)
    return resized(grey, min(math.sqrt(MOST_PIXELS / grey.size), 1))


def resized(grey: Grey, scale: float) -> Grey:
    """Halving first is several times quicker than one large step."""
    size = max(round(grey.shape[1] * scale), 1), max(round(grey.shape[0] * scale), 1)
    if size == grey.shape[::-1]:
        return grey
    while grey.shape[0] >= 2 * size[1] > 200 and grey.shape[1] >= 2 * size[0] > 200:
        rows, columns = grey.shape[0] // 2, grey.shape[1] // 2
        grey = as_grey(
            cv2.resize(grey[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
        )
    return as_grey(cv2.resize(grey, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR))


def stretched(grey: Grey) -> Grey:
    """A page as the segmenter sees it: from DARKEST to 255, unless that would only magnify noise."""
    low, high = cv2.minMaxLoc(grey)[:2]
    gain = (255 - DARKEST) / max(high - low, 16)
    return as_grey(cv2.addWeighted(grey, gain, grey, 0, 255 - gain * high))


def cut(grey: Grey, box: Rect, view: View, height: int = STRIP_HEIGHT) -> Grey:
    """A box and its surroundings, level and `height` pixels high. Paper continues past the picture's edge."""
    scale = view.rows / box.height
    width = round(box.width * scale * view.stretch + abs(view.shear) * view.rows / 2) + 2 * view.margin
    lean = np.array([[view.stretch, view.shear], [0, 1]]) * scale @ box.axes
    reach = np.abs(np.linalg.inv(lean)) @ (width / 2 + 2, height / 2 + 2) + 2
    left, top = (
        np.clip(np.array([box.x, box.y]) - reach, 0, np.array(grey.shape[::-1]) - 1).astype(int).tolist()
    )
    window = grey[top : max(int(box.y + reach[1]), top) + 1, left : max(int(box.x + reach[0]), left) + 1]
    small = resized(window, scale) if scale < 0.8 else window
    shrunk = np.array(small.shape[::-1]) / window.shape[::-1]
    matrix = lean / shrunk
    shift = np.array([width - 1, height - 1]) / 2 - matrix @ ((box.x - left, box.y - top) * shrunk - 0.5)
    paper = int(np.partition(small, small.size // 2, axis=None)[small.size // 2])
    return as_grey(
        cv2.warpAffine(small, np.column_stack([matrix, shift]), (width, height), borderValue=paper)
    )


def strip(grey: Grey, box: Rect, is_bright: bool, view: View) -> Grey:
    """A box as the recogniser sees it, rules and neighbours included: bright ink on dim paper."""
    return with_full_contrast(cut(grey, box, view), is_bright, view)


def with_full_contrast(crop: Grey, is_bright: bool, view: View) -> Grey:
    """Only what is inside the box sets the tones, since a rule beside it may be far darker than the pen."""
    ink, top = crop if is_bright else ~crop, max(round((len(crop) - view.rows) / 2), 0)
    inside = ink[top : len(crop) - top, view.margin - 1 : 1 - view.margin]
    below = np.bincount(inside.ravel(), minlength=256).cumsum()
    paper, peak = below.searchsorted((0.25 * inside.size, 0.985 * inside.size)).tolist()
    gain = (232 - PAPER) / max(peak - paper, 8)
    return as_grey(cv2.max(cv2.addWeighted(ink, gain, ink, 0, PAPER - gain * paper), 8))
