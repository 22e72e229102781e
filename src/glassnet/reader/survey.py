"""Finds how large a page's writing is, and segments the page at the size that suits the network best."""

import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from glassnet.reader.geometry import Grey, as_grey
from glassnet.reader.preprocess import resized
from glassnet.reader.segment import Kind, Mark, Segmentation, segment
from glassnet.reader.snapping import snapped
from glassnet.reader.tilt import levelled

# Heights of writing in pixels: the segmenter's best, those near enough to it, and all that it can find.
_BEST, _GOOD, _SEEN = 21, (16, 30), (8, 56)
_STEP = 3  # between the sizes of a survey
_SURVEY_PIXELS, _MOST_PIXELS = 500_000, 6_000_000


@dataclass(frozen=True)
class Survey:
    """A first look at a picture, at each of several scales. `marks` are from the scales that suit them."""

    grey: Grey
    levels: dict[float, Segmentation]
    marks: list[Mark]


def survey(grey: Grey) -> Survey:
    levels = _levels(grey)
    scales, marks = sorted(levels, reverse=True), list[Mark]()
    for scale in scales:
        least, most = 0 if scale == scales[0] else 11, math.inf if scale == scales[-1] else 13 * _STEP
        finer = [mark.box for mark in marks if mark.strength > 0.8]
        for mark in levels[scale].marks:
            # From far enough away, a table looks like a digit.
            inside = sum(mark.box.holds(box.x, box.y) and box.height < mark.box.height / 3 for box in finer)
            if least <= mark.box.height * scale < most and inside < 4:
                marks.append(mark)
    return Survey(grey, levels, marks)


def segmented(seen: Survey) -> Segmentation:
    """The page at its best scale, with whatever is too large or too small to be found there."""
    unit = usual_height(seen.marks) or _BEST / max(seen.levels)
    best = min(_BEST / unit, math.sqrt(_MOST_PIXELS / seen.grey.size))
    scale = next((scale for scale in seen.levels if _GOOD[0] <= unit * scale <= _GOOD[1]), best)
    found = levelled(seen.levels.get(scale) or segment(seen.grey, scale), unit)
    marks = list(found.marks)
    for other in sorted(seen.marks, key=lambda mark: -mark.strength):
        if other.strength > 0.85 and not _SEEN[0] < other.box.height * scale < _SEEN[1]:
            marks += [other] * (not any(_share_ink(other, mark) for mark in marks if mark.is_clear))
    return replace(found, marks=snapped(seen.grey, marks))


def _share_ink(a: Mark, b: Mark) -> bool:
    return a.box.holds(b.box.x, b.box.y) or b.box.holds(a.box.x, a.box.y)


def usual_height(marks: list[Mark]) -> float:
    """Midway between the small and the large writing, numbers above all. A large mark outweighs specks."""
    if not marks:
        return 0
    heights = np.array([mark.box.height for mark in marks])
    weights = heights * [mark.strength**4 * (0.03 + mark.kinds[Kind.NUMBER - 1]) for mark in marks]
    return float(np.sqrt(np.quantile(heights, (0.2, 0.7), weights=weights, method="inverted_cdf").prod()))


def _levels(grey: Grey) -> dict[float, Segmentation]:
    """The picture at several sizes, from the smallest up to one at which nothing is left to explain."""
    finest = min(math.sqrt(_SURVEY_PIXELS / grey.size), max(1, min(72 / max(grey.shape), 1.5)))
    count = 1 + max(int(math.log(max(grey.shape) * finest / 28, _STEP)), 0)
    levels, small = {}, resized(grey, finest)
    for scale in (finest / _STEP**level for level in reversed(range(count))):
        levels[scale] = segment(small, scale / finest).scaled(1 / finest)
        marks = levels[scale].marks
        is_plain = marks and all(mark.strength > 0.9 and mark.box.height * scale > 10 for mark in marks)
        if is_plain and scale < finest and _explain(marks, small, finest):
            return levels
    # If something is there but nothing was found, it may all be small print.
    if finest < 0.7 and np.ptp(small) > 16 and not any(level.marks for level in levels.values()):
        levels[min(_STEP * finest, 1)] = segment(grey, min(_STEP * finest, 1))
    return levels


def _explain(marks: list[Mark], grey: Grey, scale: float) -> bool:
    """Whether the marks hold all of a picture's edges, and those are few enough to be theirs alone."""
    edges = as_grey(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
    edges = as_grey(edges > 0.15 * edges.max())
    strokes, _, stats, _ = cv2.connectedComponentsWithStats(edges)
    if strokes < 2 or 2.5 * stats[1:, cv2.CC_STAT_HEIGHT].max() < scale * max(
        mark.box.height for mark in marks
    ):
        return False  # from far away, a block of small writing looks like one number
    for box in (mark.box.scaled(scale) for mark in marks):
        wider = replace(box, width=box.width + 0.4 * box.height, height=1.4 * box.height)
        cv2.fillConvexPoly(edges, wider.corners.round().astype(np.int32), 0)
    return not edges.any() and strokes <= sum(6 * mark.box.width / mark.box.height + 3 for mark in marks)
