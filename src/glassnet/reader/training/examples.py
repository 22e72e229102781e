"""What each network learns from: patches with their maps, and rows of strips with their texts."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from random import Random

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.geometry import Grey, Rect, as_grey
from glassnet.reader.preprocess import STEP, STRIP_HEIGHT, View, stretched, strip
from glassnet.reader.segment import FARTHEST, MOST_TILT, STRIDE, Kind
from glassnet.reader.symbols import NEXT, UNKNOWN
from glassnet.reader.training import pages
from glassnet.reader.training.camera import Photo
from glassnet.reader.training.lines import Sources
from glassnet.reader.training.pens import wobbled
from glassnet.reader.training.sheet import Item

type Line = tuple[Grey, str]  # a strip, and what it says
type Cropper = Callable[[Grey, Rect, bool, View], Grey]

PATCH = 384
ROW_WIDTH = 320
ROW_SYMBOLS = 32

# A patch's targets are bytes. The last five are regression targets, from 0 to 255.
KIND, RULES, BRIGHT, TILT = range(4)  # and then the distances to the left, top, right and bottom
UNLABELLED = 4  # a kind that is neither right nor wrong
_SEEN, _GLIMPSED = (6.5, 64), (4, 90)  # heights that must be found, and that may be


def patch(sources: Sources, rng: Random) -> tuple[Grey, Grey]:
    """A picture (PATCH, PATCH) and its targets: part of one page, or several small pictures."""
    picture, targets = np.zeros((PATCH, PATCH), np.uint8), np.zeros((PATCH // STRIDE,) * 2 + (8,), np.uint8)
    of_singles, top = rng.random() < 0.22, 0 if rng.random() < 0.5 else 2 * rng.randint(0, 12)
    while top < PATCH - 48:
        left, bottom = 0 if rng.random() < 0.5 else 2 * rng.randint(0, 12), top
        while left < PATCH - 48:
            is_single = (
                of_singles or min(PATCH - left, PATCH - top) < 110 or (left > 24 and rng.random() < 0.5)
            )
            grey, own = _shown(sources, rng, PATCH - left, PATCH - top, is_single)
            rows, columns = (
                min(side // 2 * 2, room)
                for side, room in zip(grey.shape, (PATCH - top, PATCH - left), strict=True)
            )
            picture[top : top + rows, left : left + columns] = grey[:rows, :columns]
            targets[top // 2 : (top + rows) // 2, left // 2 : (left + columns) // 2] = own[
                : rows // 2, : columns // 2
            ]
            left, bottom = left + columns + 2 * rng.randint(6, 13), max(bottom, top + rows)
        top = bottom + 2 * rng.randint(6, 13)
    return picture, targets


def _shown(sources: Sources, rng: Random, width: int, height: int, is_single: bool) -> tuple[Grey, Grey]:
    kind = rng.random()
    low, high = (7, 60) if kind < 0.95 else rng.choice(((2.5, 7), (60, 200)))
    shown = (
        rng.lognormvariate(math.log(20), 0.25)
        if kind < 0.62
        else math.exp(rng.uniform(math.log(low), math.log(high)))
    )
    unit = min(max(shown * rng.uniform(1, 1.4), 16), 80)
    if is_single:
        photo = pages.single(sources, rng, unit)
    else:
        sides = [min(max(side / shown, 2.5), 34) for side in (width, height)]
        photo = pages.page(sources, rng, unit, *sides)
    photo = photo.resized(shown / photo.unit)
    grey = stretched(photo.grey)
    if not is_single and rng.random() < 0.4:  # the page's darkest and lightest tones may lie elsewhere
        gain = rng.uniform(0.35, 1)
        grey = (grey * gain + rng.uniform(24, 255) * (1 - gain)).astype(np.uint8)
    grey = np.pad(grey, [(0, side % 2) for side in grey.shape], "edge")
    return grey, maps(photo, grey.shape)


def maps(photo: Photo, shape: tuple[int, ...]) -> Grey:
    """The targets for a photo that is padded to `shape`."""
    targets = np.zeros((shape[0] // STRIDE, shape[1] // STRIDE, 8), np.uint8)
    for is_down in (False, True):
        drawn = np.zeros(targets.shape[:2], np.uint8)
        paths = [
            ((rule.points / STRIDE - 0.5) * 8).astype(np.int32)
            for rule in photo.rules
            if rule.is_down == is_down
        ]
        cv2.polylines(drawn, paths, False, 255, 1, cv2.LINE_AA, 3)
        level = np.minimum(drawn // 14, 15)  # four bits for each way
        targets[..., RULES] |= level << 4 if is_down else level
    for item in sorted(photo.items, key=lambda item: item.kind == Kind.NUMBER):
        box = item.box
        if not _GLIMPSED[0] < box.height < _GLIMPSED[1]:
            continue
        corners = box.corners / STRIDE
        left, top = corners.min(axis=0).clip(0).astype(int).tolist()
        right, bottom = (corners.max(axis=0) + 1).clip(0).astype(int).tolist()
        window = targets[top:bottom, left:right]
        y = (np.arange(top, top + window.shape[0], dtype=np.float32)[:, None] + 0.5) * STRIDE - box.y
        x = (np.arange(left, left + window.shape[1], dtype=np.float32) + 0.5) * STRIDE - box.x
        cos, sin = math.cos(box.tilt), math.sin(box.tilt)
        along, down = x * cos + y * sin, y * cos - x * sin
        reach = max(box.width / 2 - 0.26 * box.height, 0.14 * box.height, 1.3)
        core = (np.abs(along) <= reach) & (np.abs(down) <= max(0.2 * box.height, 1.3))
        seen = core.sum() * STRIDE**2 / (0.8 * reach * box.height)
        is_clear = _SEEN[0] < box.height < _SEEN[1] and seen > 0.25 and photo.shows(item)
        is_clear = is_clear and (item.is_whole or box.width > box.height >= 0.6 * photo.unit)
        distances = np.stack(
            [
                box.width / 2 + along[core],
                box.height / 2 + down[core],
                box.width / 2 - along[core],
                box.height / 2 - down[core],
            ],
            axis=1,
        )
        own = np.empty((len(distances), 8), np.uint8)
        own[:, KIND] = item.kind if is_clear else UNLABELLED
        own[:, RULES] = window[..., RULES][core]
        own[:, BRIGHT] = item.is_bright
        own[:, TILT] = round(min(max(box.tilt / MOST_TILT, -1), 1) * 127.5 + 127.5)
        own[:, TILT + 1 :] = np.log(distances.clip(1, FARTHEST)) * (255 / math.log(FARTHEST)) + 0.5
        window[core] = own
    return targets


def lines(sources: Sources, rng: Random, crop: Cropper = strip) -> Iterator[Line]:
    """Strips without end, cut from composed pages by boxes as loose as the segmenter's."""
    while True:
        unit = rng.uniform(22, 34)
        photos = [pages.page(sources, rng, unit, rng.uniform(14, 22), rng.uniform(9, 15))]
        photos += [pages.single(sources, rng, rng.uniform(20, 40)) for _ in range(14)]
        for photo in photos:
            yield from _false_alarms(photo, rng, crop)
            for item in photo.items:
                share = {Kind.NUMBER: 1, Kind.WORD: 0.6, Kind.MARK: 1}[item.kind] * (
                    0.7 if item.is_print else 1
                )
                if rng.random() > share or not _is_legible(photo, item):
                    continue
                item = _with_neighbour(item, photo.items) if rng.random() < 0.06 else item
                is_bright = item.is_bright != (rng.random() < 0.002)
                yield loose_strip(crop, photo.grey, item.box, is_bright, rng), item.label
                if item.kind == Kind.NUMBER and not item.is_print:  # far cheaper than writing another
                    yield bent(loose_strip(crop, photo.grey, item.box, is_bright, rng, 0.15), rng), item.label


def _false_alarms(photo: Photo, rng: Random, crop: Cropper) -> Iterator[Line]:
    """Boxes with no writing in them, some on a rule that looks like a 1."""
    for _ in range(int(photo.grey.size / photo.unit**2 / (300 if photo.items else 60) + rng.random())):
        height, down = photo.unit * rng.uniform(0.6, 1.6), [rule for rule in photo.rules if rule.is_down]
        x, y = (rng.uniform(0, side) for side in photo.grey.shape[::-1])
        box = Rect(x, y, height * rng.uniform(0.3, 2), height)
        if down and rng.random() < 0.4:
            x, y = rng.choice(rng.choice(down).points.tolist())
            box = Rect(x, y, height * rng.uniform(0.1, 0.5), height)
        is_clear = not any(
            abs(box.x - other.x) < (box.width + other.width) / 2
            and abs(box.y - other.y) < (height + other.height) / 2.4
            for other in (item.box for item in photo.items)
        )
        if is_clear and 0 < box.x < photo.grey.shape[1] and 0 < box.y < photo.grey.shape[0]:
            yield loose_strip(crop, photo.grey, box, rng.random() < 0.2, rng), UNKNOWN


def _is_legible(photo: Photo, item: Item) -> bool:
    box, (rows, columns) = item.box, photo.grey.shape
    across, down = box.width / 2 - 0.1 * box.height, 0.38 * box.height
    is_inside = across <= box.x <= columns - across and down <= box.y <= rows - down
    return item.is_whole and is_inside and box.height >= 9 and photo.shows(item)


def _with_neighbour(item: Item, items: list[Item]) -> Item:
    """One box around this and what follows it closely, as a segmenter's slip would make."""
    box = item.box
    for other in items:
        gap = other.box.x - other.box.width / 2 - box.x - box.width / 2
        if other.is_whole and 0.1 < gap / box.height < 1.5 and abs(other.box.y - box.y) < 0.25 * box.height:
            both = Rect.around(np.concatenate([box.corners, other.box.corners]), box.tilt)
            are_numbers = item.kind == other.kind == Kind.NUMBER
            if not are_numbers or (gap > 0.7 * box.height and min(len(item.label), len(other.label)) > 1):
                return replace(
                    item, box=both, label=(item.label + NEXT * are_numbers + other.label).replace("??", "?")
                )
    return item


def loose_strip(
    crop: Cropper, grey: Grey, box: Rect, is_bright: bool, rng: Random, distortion: float = 0.04
) -> Grey:
    slack = box.height * (0.05 if rng.random() < 0.75 else 0.12)
    left, right = (
        max(rng.gauss(0, slack), -0.14 * box.height) + rng.expovariate(12) * box.height * (rng.random() < 0.3)
        for _ in range(2)
    )
    top, bottom = (max(rng.gauss(0, slack), -0.13 * box.height) for _ in range(2))
    x, y = (np.array([right - left, bottom - top]) / 2 @ box.axes).tolist()
    tilt = box.tilt + rng.gauss(0, 0.05) * box.height / max(box.width, box.height)
    loose = Rect(box.x + x, box.y + y, max(box.width + left + right, 2), box.height + top + bottom, tilt)
    return crop(
        grey,
        loose,
        is_bright,
        View(stretch=rng.lognormvariate(0, distortion), shear=rng.gauss(0, distortion)),
    )


def bent(crop: Grey, rng: Random) -> Grey:
    """A strip as another pen might have made it."""
    crop = wobbled(crop, View.rows, rng.uniform(0.01, 0.035), rng)
    if (kind := rng.random()) < 0.4:
        change = cv2.dilate if kind < 0.2 else cv2.erode
        crop = as_grey(cv2.addWeighted(crop, 0.5, change(crop, np.ones((2, 2), np.uint8)), 0.5, 0))
    return crop


def pack(
    lines: Iterator[Line], count: int, alphabet: str, rng: Random, height: int = STRIP_HEIGHT
) -> tuple[Grey, NDArray[np.int32]]:
    """Rows of strips set end to end: pictures (count, height, ROW_WIDTH, 1) and targets (count, ROW_SYMBOLS).

    Rows of one width waste no work on padding, and give batch norm the same mix of lines at every step.
    Targets count the alphabet from 1, and are padded with -1.
    """
    pictures = np.zeros((count, height, ROW_WIDTH, 1), np.uint8)
    targets = np.full((count, ROW_SYMBOLS), -1, np.int32)
    waiting: list[Line] = []
    for picture, target in zip(pictures, targets, strict=True):
        while len(waiting) < 24:
            crop, text = next(lines)
            if (
                STEP * len(text) < crop.shape[1] <= ROW_WIDTH
                and len(text) <= ROW_SYMBOLS
                and set(text) <= set(alphabet)
            ):
                waiting.insert(rng.randint(len(waiting) // 2, len(waiting)), (crop, text))
        left, symbols, passed_over = 0, "", []
        for crop, text in waiting:
            right = left + crop.shape[1]
            if right > ROW_WIDTH or len(symbols + text) > ROW_SYMBOLS:
                passed_over.append((crop, text))
                continue
            picture[:, left:right, 0] = crop
            left, symbols = (
                right + (rng.randint(5, 9) if rng.random() < 0.9 else rng.randint(10, 32)),
                symbols + text,
            )
        target[: len(symbols)] = [alphabet.index(symbol) + 1 for symbol in symbols]
        waiting = passed_over
    return pictures, targets
