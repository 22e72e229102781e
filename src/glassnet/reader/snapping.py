"""Fits a box to its own strokes, and to a bare 1 or a minus that stands next to it."""

from dataclasses import replace

import cv2
import numpy as np

from glassnet.reader.geometry import Grey, Points, Rect, as_floats, as_grey
from glassnet.reader.preprocess import resized
from glassnet.reader.segment import Kind, Mark

_HEIGHT = 32  # pixels, at which the ink is looked at
_NEAR = 0.7  # box heights


def snapped(grey: Grey, marks: list[Mark]) -> list[Mark]:
    found = list(marks)
    places = np.array([(m.box.x, m.box.y, m.box.width, m.box.height) for m in marks]).reshape(-1, 4)
    is_clear = np.array([mark.is_clear for mark in marks], bool)
    for index, mark in enumerate(marks):
        if len(marks) < 4 or (mark.kind == Kind.NUMBER and is_clear[index]):
            is_near = (
                np.abs(places[:, :2] - places[index, :2])
                < places[:, 2:] + places[index, 2:] + mark.box.height
            ).all(axis=1)
            others = [found[other].box for other in np.flatnonzero(is_near & is_clear) if other != index]
            found[index] = _fitted(mark, *_strokes(grey, mark, others))
    return found


def _fitted(mark: Mark, strokes: list[Points], are_all: bool) -> Mark:
    """A box shrinks only if its strokes are all the ink in it, and keeps room for a faint point."""
    if not strokes:
        return mark
    box, points = mark.box, np.concatenate(strokes)
    tight = Rect.around(points, box.tilt)
    if not are_all or tight.height < 0.55 * box.height:
        return replace(mark, box=Rect.around(np.concatenate([points, box.corners]), box.tilt))
    starts, ends = np.transpose(
        sorted((float(x.min()), float(x.max())) for s in strokes for x in [s @ box.axes[0]])
    )
    second, widest = np.sort([0, 0, *(starts[1:] - np.maximum.accumulate(ends)[:-1])])[-2:] / tight.height
    width = max(tight.width, min(box.width, tight.width + 0.2 * tight.height)) + 1
    has_gap = bool(len(strokes) > 2 and widest > max(0.55, 2.2 * second))
    return replace(mark, box=replace(tight, width=width, height=tight.height + 1), has_gap=has_gap)


def _strokes(grey: Grey, mark: Mark, others: list[Rect]) -> tuple[list[Points], bool]:
    """The pixels of each patch of ink that is the mark's own, and whether its box holds no other."""
    box, corners = mark.box, mark.box.corners
    reach = box.height * np.array([_NEAR + 0.6, 0.9])
    left, top = (corners.min(axis=0) - reach).clip(0).astype(int).tolist()
    right, bottom = (corners.max(axis=0) + reach).clip(0).astype(int).tolist()
    if not (window := grey[top:bottom, left:right]).size:
        return [], False
    small = resized(window, min(_HEIGHT / box.height, 1))
    pixel = np.divide(window.shape, small.shape)[::-1]
    inside = np.zeros_like(small)
    cv2.fillConvexPoly(inside, ((corners - (left, top)) / pixel - 0.5).round().astype(np.int32), 1)
    ink = small if mark.is_bright else ~small
    if not len(tones := np.sort(ink[inside > 0])):
        return [], False
    paper, peak = int(tones[len(tones) // 4]), int(tones[-1 - len(tones) // 70])
    is_ink = ink > paper + 0.45 * max(peak - paper, 8)
    count, labels, stats, centres = cv2.connectedComponentsWithStats(as_grey(is_ink))
    if count > 30 + 8 * box.width / box.height:  # patterned paper
        return [], False
    shares = np.bincount(labels[inside > 0].astype(np.intp), minlength=count) / np.maximum(stats[:, 4], 1)
    own, are_all = [], True
    for label in range(1, count):
        x, y, width, height, _ = stats[label].tolist()
        # Rules, shadows and neighbours run on out of sight.
        runs_on = min(x, y) == 0 or x + width == small.shape[1] or y + height == small.shape[0]
        centre, (across, down) = centres[label] * pixel + (left, top), pixel * (width, height) / box.height
        along, under = np.abs(box.axes @ (centre - (box.x, box.y))) / box.height
        is_beside = along - across / 2 < box.width / box.height / 2 + _NEAR and under < 0.4 and not runs_on
        is_one, is_minus = 0.6 < down < 1.9 and across < 0.8, down < 0.25 < across < 0.9 and centre[0] < box.x
        is_free = is_beside and (is_one or is_minus) and not any(other.holds(*centre) for other in others)
        if is_free or (shares[label] > (0.75 if runs_on else 0.4) and down < 2.2):
            points = cv2.findNonZero(as_grey(labels[y : y + height, x : x + width] == label)).reshape(-1, 2)
            own.append(as_floats(np.add(points, (x + 0.5, y + 0.5)) * pixel + (left, top)))
        elif shares[label] * stats[label, 4] > 3:
            are_all = False
    return own, are_all
