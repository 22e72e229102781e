"""How far a page is tilted, by its rules or by the way its writing lines up."""

from dataclasses import replace

import numpy as np

from glassnet.reader.segment import MOST_TILT, Segmentation

_LONG = 2.5  # heights; a mark of this width shows its own tilt
_SAMPLE = 400  # marks


def levelled(found: Segmentation, unit: float) -> Segmentation:
    """With the page's tilt given to each mark that is too short to show its own."""
    tilt = _by_rules(found, unit)
    if tilt is None and (tilt := _by_alignment(found, unit)) is None:
        return found
    marks = [
        mark if mark.box.width > _LONG * mark.box.height else replace(mark, box=replace(mark.box, tilt=tilt))
        for mark in found.marks
    ]
    return replace(found, marks=marks)


def _by_rules(found: Segmentation, unit: float) -> float | None:
    x, y = np.reshape([rule[-1] - rule[0] for rule in found.across], (-1, 2)).T
    if np.count_nonzero(is_long := x > 5 * unit) < 4:
        return None
    return float(np.quantile(np.arctan2(y, x)[is_long], 0.5, weights=x[is_long], method="inverted_cdf"))


def _by_alignment(found: Segmentation, unit: float) -> float | None:
    """The tilt at which most pairs of marks stand level, or one above the other."""
    boxes = [mark.box for mark in found.marks if mark.is_clear][:_SAMPLE]
    if len(boxes) < 4:
        return None
    x, y, width, own = np.array([(box.x / unit, box.y / unit, box.width / unit, box.tilt) for box in boxes]).T
    first, second = np.nonzero(np.triu(np.hypot(x - x[:, None], y - y[:, None]) < 20, 1))
    across, down, wider = x[second] - x[first], y[second] - y[first], (width[second] - width[first]) / 2
    tilts = np.linspace(-0.8, 0.8, 65)[:, None] * MOST_TILT
    along, under = (
        across * np.cos(tilts) + down * np.sin(tilts),
        down * np.cos(tilts) - across * np.sin(tilts),
    )
    # A column may line up by its left ends, its middles or its right ends.
    columns = np.max(
        [np.exp(-np.square((along + way * wider) / 0.3)).sum(axis=1) for way in (-1, 0, 1)], axis=0
    )
    long_marks = np.exp(-np.square((tilts - own[width > _LONG]) / 0.06)).sum(axis=1)
    scores = np.exp(-np.square(under / 0.25)).sum(axis=1) + columns / 2 + long_marks
    # A few scattered digits line up by chance.
    return float(tilts[scores.argmax(), 0]) if scores.max() > 1.1 * scores[len(scores) // 2] + 1.5 else None
