"""A page's ink, levelled and cleared of rules; the words on it; and the strips that are cut from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader import rules
from glassnet.reader.blobs import Blobs, find_blobs, usual_height
from glassnet.reader.ink import as_grey, shrink
from glassnet.reader.layout import REACH, Word, find_words
from glassnet.reader.strip import HEIGHT, INK_HEIGHT, MARGIN, Grey, stretch_contrast

MOST_BLOBS = 12_000  # more than a page of small print has


@dataclass(frozen=True)
class View:
    """One way of showing a word to the network. Doubtful words are shown in several."""

    rows: float = INK_HEIGHT
    stretch: float = 1.0
    shear: float = 0.0


@dataclass(frozen=True)
class Sheet:
    ink: Grey
    blobs: Blobs
    words: list[Word]
    to_picture: NDArray[np.float64]  # (2, 3): from here to the ink as it was given
    size: tuple[int, int]  # that ink's width and height
    complete: bool  # False if there was too much ink to look at all of it

    @staticmethod
    def of(ink: Grey) -> "Sheet":
        """Finds the words in ink from `ink_of`."""
        found, to_picture, size = find_blobs(ink), np.eye(2, 3), (ink.shape[1], ink.shape[0])
        ruled = rules.may_be_ruled(found)
        if (ruled or len(found.all) > 2) and (tilt := _page_tilt(found, ruled)):
            ink, to_picture = rules.levelled(ink, tilt)
            found = find_blobs(ink)
        if ruled:
            ink, found = rules.without_rules(ink, found)
        if _is_all_grain(found):
            return Sheet(ink, found, [], to_picture, size, False)
        blobs = sorted(found.all, key=lambda blob: -blob.area)[:MOST_BLOBS]
        return Sheet(ink, found, find_words(blobs, found.pen), to_picture, size, len(blobs) == len(found.all))

    def box(self, word: Word) -> NDArray[np.float64]:
        """Left, top, right and bottom in the ink as it was given."""
        corners = np.array([(x, y, 1) for x in (word.left, word.right) for y in (word.top, word.bottom)])
        turned = corners @ self.to_picture.T
        return np.concatenate([turned.min(axis=0), turned.max(axis=0)])

    def touches_edge(self, word: Word) -> bool:
        left, top, right, bottom = self.box(word).tolist()
        return bool(min(left, top, self.size[0] - right, self.size[1] - bottom) <= 1 + min(self.size) / 100)

    def lines_a_side(self, word: Word) -> bool:
        """Whether a narrow word runs down all of one side, as a shadow or the edge of a page does."""
        (left, top, right, bottom), (width, height) = self.box(word).tolist(), self.size
        return bool(
            min(left, width - right) <= 1 and bottom - top > 0.9 * height and right - left < width / 3
        )

    @cached_property
    def _is_in_a_word(self) -> NDArray[np.bool_]:
        """For each blob's label."""
        table = np.zeros(self.blobs.labels.max() + 1, bool)
        table[[blob.label for word in self.words for blob in word.blobs]] = True
        return table

    def strip(self, word: Word, view: View, bold: Sequence[tuple[int, int]] = ()) -> Grey:
        """The word as the network sees it: without its neighbours' ink, and with `bold` dots filled out."""
        reach = math.ceil(0.3 * word.height)
        left, top = max(word.left - reach, 0), max(word.top - reach, 0)
        window = np.s_[top : word.bottom + reach, left : word.right + reach]
        ink = self.ink[window]
        if self.words != [word]:
            foreign = self._is_in_a_word.copy()
            foreign[[blob.label for blob in word.blobs]] = False
            others = foreign[self.blobs.labels[window]]
            if others.any():
                ink = ink * (cv2.dilate(as_grey(others), np.ones((3, 3), np.uint8)) == 0)
        for x, y in bold:
            ink = as_grey(
                cv2.circle(ink.copy(), (x - left, y - top), max(word.height // 14, 1), int(ink.max()), -1)
            )
        box = word.left - left, word.top - top, word.right - left, word.bottom - top
        return cut_strip(ink, box, view, self.blobs.pen)


def cut_strip(ink: Grey, box: tuple[int, int, int, int], view: View, pen: float) -> Grey:
    """The strip for what lies in `box` (left, top, right, bottom), written with a `pen` so wide."""
    left, top, right, bottom = box
    scale = view.rows / (bottom - top)
    if (missing := round(1.1 / scale - pen)) >= 1:  # a hairline would fade into the paper's grain
        ink = as_grey(cv2.dilate(ink, np.ones((missing + 1, missing + 1), np.uint8)))
    small = shrink(ink, 1 / scale) if scale < 0.9 else ink
    across, down = small.shape[1] / ink.shape[1], small.shape[0] / ink.shape[0]
    width = round((right - left) * scale * view.stretch + abs(view.shear) * view.rows / 2) + 2 * MARGIN
    matrix = np.array([[scale * view.stretch / across, view.shear * scale / down, 0], [0, scale / down, 0]])
    centre = (left + right) / 2 * across - 0.5, (top + bottom) / 2 * down - 0.5
    matrix[:, 2] = ((width - 1) / 2, (HEIGHT - 1) / 2) - matrix[:, :2] @ centre
    paper = int(np.partition(small, small.size // 4, axis=None)[small.size // 4])
    return stretch_contrast(as_grey(cv2.warpAffine(small, matrix, (width, HEIGHT), borderValue=paper)))


def _is_all_grain(found: Blobs) -> bool:
    """Whether a large picture is covered in specks, as gravel or noise is and writing never is."""
    return len(found.all) > 1000 and len(found.points) > 0.3 * found.labels.size


def _page_tilt(found: Blobs, ruled: bool) -> float:
    """The tilt, where there is a long enough line or rule to tell it by."""
    width = max(blob.right for blob in found.all) - min(blob.left for blob in found.all)
    size = usual_height(found.all)
    is_grid = ruled and len(found.points) > 4 * found.pen * max(width, size)
    # A few characters show a line only if they stand together; scattered ones line up by chance.
    characters = sorted(blob for blob in found.all if blob.height > 0.3 * size or blob.width > size)
    is_close = all(after.left - before.right < REACH * size for before, after in pairwise(characters))
    is_text = width > 3 * size and (len(characters) > 5 or (is_close and len(characters) > 1))
    # A picture that is cropped to one line leaves it no room to be tilted.
    is_cropped = len(found.labels) < min(1.8 * size, 30 * found.pen)
    if is_cropped or not (is_grid or is_text):
        return 0.0
    tilt = rules.tilt_of(found.points, 1.08 if is_text else 1.3)
    # The network minds neither a slight tilt nor a short line's.
    return tilt if is_grid or width * abs(math.tan(math.radians(tilt))) > 0.3 * size else 0.0
