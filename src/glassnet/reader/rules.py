"""The page's own lines: how far it is tilted, and which ink is ruling rather than writing."""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.blobs import Blob, Blobs, find_blobs, usual_height
from glassnet.reader.ink import as_grey
from glassnet.reader.strip import Grey

MOST_TILT = 19  # degrees


def tilt_of(points: NDArray[np.int32], gain: float) -> float:
    """The angle in degrees, clockwise, along which the ink falls into the sharpest rows.

    It is 0 unless they are sharper by `gain` than level rows.
    """
    count = min(len(points), 2500, 600 + len(points) // 16)
    x, y = points[np.linspace(0, len(points) - 1, count).astype(int)].T.astype(np.float32, order="C")
    x -= x.mean()
    scaled = np.stack([y, x]) / max(float(np.ptp(x)) / 250, 1.5)

    def sharpness(angles: NDArray[np.float64]) -> NDArray[np.float64]:
        turns = np.radians(angles, dtype=np.float32)
        rows = np.column_stack([np.cos(turns), -np.sin(turns)]) @ scaled
        rows -= rows.min()
        size = int(rows.max()) + 2
        rows += size * np.arange(len(angles), dtype=np.float32)[:, None]
        counts = np.bincount(rows.astype(np.intp).ravel(), minlength=size * len(angles))
        return np.asarray((counts.reshape(-1, size) ** 2.0).sum(axis=1))

    angles = np.arange(-MOST_TILT, MOST_TILT + 1.0)
    coarse = sharpness(angles)
    if abs(angles[coarse.argmax()]) == MOST_TILT:  # still rising there, so it is no peak
        return 0.0
    angles = angles[coarse.argmax()] + np.linspace(-0.8, 0.8, 9)
    fine = sharpness(angles)
    return float(angles[fine.argmax()]) if fine.max() > gain * coarse[MOST_TILT] else 0.0


def levelled(ink: Grey, tilt: float) -> tuple[Grey, NDArray[np.float64]]:
    """The ink turned level on a canvas that holds all of it, and the (2, 3) matrix that leads back."""
    height, width = ink.shape
    cos, sin = math.cos(math.radians(tilt)), abs(math.sin(math.radians(tilt)))
    size = round(width * cos + height * sin), round(height * cos + width * sin)
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1)
    turn[:, 2] += (size[0] - width) / 2, (size[1] - height) / 2
    return as_grey(cv2.warpAffine(ink, turn, size)), np.asarray(cv2.invertAffineTransform(turn), np.float64)


def may_be_ruled(found: Blobs) -> bool:
    """Whether any blob is far longer than the pen is wide, and is not just a lone digit."""
    longest = max((max(blob.width, blob.height) for blob in found.all), default=0)
    is_lone = len(found.all) == 1 and longest < 0.9 * min(found.labels.shape)
    if (
        is_lone
        and found.all[0].width < 1.8 * found.all[0].height
        and len(found.points) < 3 * found.pen * longest
    ):
        return False
    return longest > max(18 * found.pen, 0.12 * max(found.labels.shape), 40)


def without_rules(ink: Grey, found: Blobs) -> tuple[Grey, Blobs]:
    """The ink without its upright rules, and the blobs that are left when the level ones go too.

    Level rules stay for the network, which knows an underline from a crossing-out. A long straight stroke is
    a rule only beside writing that is much smaller: alone, it may be a 1.
    """
    height, width = ink.shape
    trial = max(min(height, width) // 8, round(14 * found.pen), 24)
    across, down = _level_runs(ink, found, trial), _upright_runs(ink, found, trial)
    lines = cv2.max(across, down)
    if cv2.minMaxLoc(lines)[1] <= found.level:
        return ink, found
    # Faint ruling comes and goes along its length, so whatever is left of it is best shut out by its tone.
    tone, peak = cv2.mean(lines, as_grey(lines > 0))[0], int(ink.max())
    floor = 1.25 * tone if tone < 0.38 * peak else 0
    rest = find_blobs(as_grey(cv2.subtract(ink, lines)))
    writing, rulings = _writing_and_rulings(ink, found, rest)
    size = usual_height(writing)
    lengths = 3 * size, 1.9 * size
    if not size:
        lengths = (
            max(0.8 * width, 30 * found.pen),
            max(0.95 * height, 30 * found.pen) * (1 + (height > 2.5 * width)),
        )
    across, down = (
        _level_runs(ink, found, max(lengths[0], 24)),
        _upright_runs(ink, found, max(lengths[1], 24)),
    )
    if max(cv2.minMaxLoc(across)[1], cv2.minMaxLoc(down)[1]) <= found.level:
        return ink, found
    if size and cv2.minMaxLoc(across)[1] > found.level:
        down = as_grey(cv2.max(down, _box_sides(ink, found, across, size)))
    large_digits = set()
    for blob in found.all:
        is_large = blob.height > 1.2 * size and blob.label not in rulings
        if is_large and (_bends(blob, found) or _stands_among(blob, writing)):
            large_digits.add(blob.label)
            own = found.labels[blob.window] == blob.label
            across[blob.window][own] = down[blob.window][own] = 0
    gap = 2 * round(found.pen) + 5
    upright_gone = erase(ink, down, (1, gap), found.paper)
    rest = find_blobs(erase(upright_gone, across, (gap, 1), found.paper), floor)
    kept = []
    for blob in rest.all:
        if _is_stub(blob, rest, ink, down, upright=True):
            own = rest.labels[blob.window] == blob.label
            if found.labels[blob.window][own].max() in large_digits:
                kept.append(blob)
            else:
                upright_gone[blob.window][own] = found.paper
        elif not _is_stub(blob, rest, ink, across, upright=False):
            kept.append(blob)
    # What is left of a rule between two digits would pass for a faint point.
    is_kept, on_rules = np.zeros(rest.labels.max() + 1, bool), np.flatnonzero(down)
    is_kept[[blob.label for blob in rest.all]] = True
    upright_gone.flat[on_rules[~is_kept[rest.labels.ravel()[on_rules]]]] = found.paper
    return upright_gone, replace(rest, all=kept)


def _box_sides(ink: Grey, found: Blobs, across: Grey, size: float) -> Grey:
    """Upright lines that are little taller than the writing, but run from one level rule to another."""
    sides = _upright_runs(ink, found, max(round(1.2 * size), 12))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(as_grey(sides > found.level))
    is_side = np.zeros(count, np.uint8)
    for label, (x, y, width, height, _) in enumerate(stats.tolist()[1:], 1):
        ruled = across[y : y + height, x : x + width].max(axis=1) > found.level
        is_side[label] = ruled[: height // 4].any() and ruled[-(height // 4) :].any()
    return as_grey(sides * is_side[np.asarray(labels, np.intp)])


def _is_stub(blob: Blob, found: Blobs, ink: Grey, runs: Grey, upright: bool) -> bool:
    """Whether a blob is a scrap of a rule: thin, in line with one, and not much darker than it."""
    length, thickness = (blob.height, blob.width) if upright else (blob.width, blob.height)
    at_the_side = (
        upright and min(blob.left, ink.shape[1] - blob.right) <= 1
    )  # whatever is beyond the last rule
    if thickness > max(1.5 * found.pen, 3) + min(0.1 * length, found.pen) and not (
        at_the_side and thickness < 5 * found.pen
    ):
        return False
    dx, dy = (1, 6) if upright else (6, 0)
    near = runs[max(blob.top - dy, 0) : blob.bottom + dy, max(blob.left - dx, 0) : blob.right + dx]
    return bool(int(near.max()) * 1.7 > ink[blob.window].max())


def _writing_and_rulings(ink: Grey, found: Blobs, rest: Blobs) -> tuple[list[Blob], set[int]]:
    """The characters among the `rest` that long lines leave, and the labels of `found`'s ruling."""
    parents, left_of_parent = {}, dict.fromkeys((blob.label for blob in found.all), 0)
    for blob in rest.all:
        own = rest.labels[blob.window] == blob.label
        parents[blob.label] = label = int(found.labels[blob.window][own].max())
        left_of_parent[label] = left_of_parent.get(label, 0) + blob.area
    whole, faintest, writing = {blob.label: blob for blob in found.all}, 0.45 * int(ink.max()), []
    rulings = {blob.label for blob in found.all if _is_ruling(blob, left_of_parent[blob.label], found)}
    for blob in rest.all:
        too_slight = blob.height < max(3.5 * rest.pen, 9) or blob.width > 8 * blob.height
        if too_slight or parents[blob.label] not in whole or ink[blob.window].max() < faintest:
            continue
        parent = whole[parents[blob.label]]
        if parent.height < 1.3 * blob.height and parent.width < 1.3 * blob.width + 2:
            is_character = blob.width > 0.12 * blob.height
        else:
            is_character = parent.label in rulings and _bends(blob, rest)
        if is_character:
            writing.append(blob)
    for frame in found.all:
        if left_of_parent[frame.label] < 0.5 * frame.area and any(_encloses(frame, blob) for blob in writing):
            rulings.add(frame.label)
    return writing, rulings


def _stands_among(stick: Blob, writing: list[Blob]) -> bool:
    """Whether characters of its own height are beside it: then it is a 1, however small the print is."""
    slack = 0.3 * stick.height
    return stick.width < stick.height and any(
        max(abs(blob.top - stick.top), abs(blob.bottom - stick.bottom)) < slack
        and stick.height < 1.4 * blob.height
        and 0 < max(blob.left - stick.right, stick.left - blob.right) < 1.3 * stick.height
        for blob in writing
    )


def _encloses(frame: Blob, blob: Blob) -> bool:
    return (
        frame.left < blob.left
        and frame.top < blob.top
        and frame.right > blob.right
        and frame.bottom > blob.bottom
    )


def _is_ruling(blob: Blob, left_over: int, found: Blobs) -> bool:
    """Whether a blob with long straight lines in it is more than one large digit."""
    height, width = found.labels.shape
    spans_page = blob.width > 0.9 * width or blob.height > 0.97 * height
    is_grid = blob.area > 3.6 * found.pen * max(blob.width, blob.height) and left_over < 0.5 * blob.area
    return blob.width > 1.8 * blob.height or is_grid or (spans_page and left_over < 0.7 * blob.area)


def _bends(blob: Blob, found: Blobs) -> bool:
    """A stick fills its convex hull; a character does not."""
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(as_grey(found.labels[blob.window] == blob.label))))
    return blob.width > 0.3 * blob.height and hull > max(1.3 * blob.area, 0.3 * blob.width * blob.height)


def _upright_runs(ink: Grey, found: Blobs, length: float) -> Grey:
    return as_grey(cv2.transpose(_level_runs(as_grey(cv2.transpose(ink)), found, length)))


def _level_runs(ink: Grey, found: Blobs, length: float) -> Grey:
    """The ink that lies in level runs of this length, a little widened."""
    length, slack = round(length), 2 * round(found.pen / 4) + 3
    if length > ink.shape[1]:
        return np.zeros_like(ink)
    # Along a run, every few pixels tell as much as all of them.
    step = max(length // 24, 1)
    thick = cv2.dilate(ink, np.ones((slack, min(step, 3) | 1), np.uint8))[:, step // 2 :: step]
    bar = np.ones((1, length // step | 1), np.uint8)
    runs = cv2.dilate(cv2.erode(thick, bar, borderValue=0), np.ones((1, bar.size + 2), np.uint8))
    runs = cv2.threshold(runs, (found.paper + found.level) / 2, 0, cv2.THRESH_TOZERO)[1]
    wide = cv2.resize(runs, ink.shape[::-1], interpolation=cv2.INTER_NEAREST)
    # A run is as dark as its faintest part, so allow for the rest of it.
    return as_grey(cv2.convertScaleAbs(wide, alpha=1.35))


def erase(ink: Grey, runs: Grey, gap: tuple[int, int], paper: int) -> Grey:
    """Takes runs out of the ink, and mends the strokes that crossed them."""
    erased = as_grey(cv2.bitwise_and(ink, cv2.compare(ink, runs, cv2.CMP_GT)))
    bridged = cv2.morphologyEx(erased, cv2.MORPH_CLOSE, np.ones(np.maximum(gap, 3), np.uint8))
    return as_grey(cv2.min(ink, cv2.max(bridged, paper)))
