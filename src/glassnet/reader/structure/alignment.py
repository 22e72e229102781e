"""Rows and columns that only the writing shows."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from glassnet.reader.segment import Kind
from glassnet.reader.structure.dewarp import Flat


def lines(marks: Sequence[Flat]) -> list[list[Flat]]:
    """From the top, each from the left.

    A mark joins the line of the nearest one that stands level with it.
    """
    found: list[list[Flat]] = []
    for mark in sorted(marks, key=lambda mark: (not mark.is_clear, mark.left)):
        best, nearest = None, 1.0
        for line in found:
            if abs(line[-1].y - mark.y) > 2 * max(mark.height, line[-1].height):
                continue
            near = line[-3:]
            height = max(mark.height, sum(other.height for other in near) / len(near))
            off = abs(sum(other.y for other in near) / len(near) - mark.y) / (0.62 * height)
            is_stacked = any(
                min(mark.right, o.right) - max(mark.left, o.left) > 0.5 * min(mark.width, o.width)
                for o in near
            )
            if off < nearest and not is_stacked:
                best, nearest = line, off
        if best is None:
            found.append([mark])
        else:
            best.append(mark)
    return sorted((sorted(line) for line in found), key=middle)


def rows_of(marks: Sequence[Flat]) -> list[list[Flat]]:
    """Lines, but one that stands much closer to the next than full ones do is a stray part of it."""
    found = lines(marks)
    usual = float(np.quantile([*map(len, found)], 0.75)) if found else 0
    full = [middle(line) for line in found if len(line) > usual / 2]
    pitch = float(np.median(np.diff(full))) if len(full) > 2 else 0
    while len(found) > 1:
        gaps = np.diff([*map(middle, found)])
        shares = np.array([min(len(a), len(b)) for a, b in pairwise(found)]) / usual
        gaps /= np.where(shares > 0.75, 0.3, np.where(shares > 0.25, 0.55, 0.8))  # the fewer, the further
        if gaps[at := int(gaps.argmin())] >= pitch:
            break
        found[at : at + 2] = [sorted(found[at] + found[at + 1])]
    return found


def middle(line: Sequence[Flat]) -> float:
    return sorted(mark.y for mark in line)[len(line) // 2]


def phrases(line: Sequence[Flat]) -> list[list[Flat]]:
    """A line, parted at its wide gaps and between numbers."""
    found: list[list[Flat]] = []
    for mark in line:
        last = found[-1][-1] if found else None
        is_prose = last and Kind.WORD in (last.mark.kind, mark.mark.kind)
        if last and is_prose and mark.left - last.right < 0.9 * min(mark.height, last.height):
            found[-1].append(mark)
        else:
            found.append([mark])
    return found


def are_two(first: Flat, second: Flat) -> bool:
    """Whether neighbours are plainly not parts of one number or one phrase."""
    if first.is_number and second.is_number:
        return not (first.is_narrow and second.is_narrow)
    gap = (second.left - first.right) / max(first.height, second.height)
    return (first.is_number or second.is_number) and gap > 1.2


def gutters(rows: Sequence[Sequence[Flat]]) -> list[float]:
    """Where a gap runs down between the phrases of rows with numbers. A few may reach across it."""
    spans = [
        (phrase[0].left + slack, phrase[-1].right - slack, index)
        for index, row in enumerate(rows)
        for phrase in phrases(row)
        if (slack := min(0.2, 0.3 * phrase[0].width))
    ]
    if not spans:
        return []
    left, right, row = np.transpose(spans)
    edges = np.unique(np.concatenate([left, right]))
    middles = (edges[1:] + edges[:-1]) / 2
    depth = np.searchsorted(np.sort(left), middles) - np.searchsorted(np.sort(right), middles)
    cuts: list[float] = []
    peak, start = (
        int(depth[0]),
        0,
    )  # the deepest since the last cut, and where the lowest stretch since then starts
    for index, own in enumerate(depth.tolist()):
        low = int(depth[start])
        if start < index and low <= 0.25 * min(peak, own) and own > low:
            stretch = np.flatnonzero(depth[start:index] == low) + start
            widest = stretch[np.diff(edges)[stretch].argmax()]
            cuts.append(float(middles[widest]))
            peak, start = own, index
        elif own >= peak or own < low:
            peak, start = max(peak, own), index
    # Two neighbouring columns that never both hold something in one row are one ragged column.
    centres, kept = (left + right) / 2, [-np.inf]
    for cut, after in pairwise([*cuts, np.inf]):
        before, beyond = (centres > kept[-1]) & (centres < cut), (centres > cut) & (centres < after)
        if (
            set(row[before]) & set(row[beyond])
            or left[beyond].min(initial=np.inf) - right[before].max(initial=-np.inf) > 2.5
        ):
            kept.append(cut)
    return kept[1:]
