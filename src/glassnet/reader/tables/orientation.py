"""Which way up writing lies, judged by how well a sample of it reads each way."""

import math
from collections.abc import Sequence

import numpy as np

from glassnet.model import Model
from glassnet.reader.layout import Word
from glassnet.reader.recogniser import probabilities
from glassnet.reader.results import Box
from glassnet.reader.sheet import Sheet, View, cut_strip
from glassnet.reader.spelling import is_number, spellings
from glassnet.reader.strip import Grey

_SAMPLE = 20
_CLEAR = 3.0  # the lead in `_merit` that settles it


def leads(model: Model, sheet: Sheet, words: Sequence[Word]) -> list[float]:
    """For 0 to 3 quarter turns anticlockwise, how much better the words read so than as they are.

    A lead of 1 is clear. A way is given up as soon as it is far behind, so an upright page costs little.
    """
    merits, open_ways = np.zeros(4), {0, 1, 2, 3}
    # Steps of the golden ratio spread the first few over the whole page.
    for index in np.argsort(np.arange(1, len(words) + 1) * 0.618 % 1)[:_SAMPLE].tolist():
        patch = _patch(sheet, words[index])
        for turns in open_ways:
            merits[turns] += _merit(model, np.ascontiguousarray(np.rot90(patch, turns)), sheet.blobs.pen)
        floor = max(merits[0] - 1.3 * _CLEAR, merits.max() - 2.5 * _CLEAR)
        open_ways = {turns for turns in open_ways if merits[turns] > floor}
        if len(open_ways) == 1:
            break
    return [float(lead) for lead in (merits - merits[0]) / _CLEAR]


def turned_back(box: Box, turns: int, size: tuple[int, int]) -> Box:
    """A box in a picture that was turned anticlockwise, on the picture of `size` as it was before."""
    (left, top, right, bottom), (width, height) = box, size
    return (
        box,
        (width - bottom, left, width - top, right),
        (width - right, height - bottom, width - left, height - top),
        (top, height - right, bottom, height - left),
    )[turns]


def _patch(sheet: Sheet, word: Word) -> Grey:
    ink = sheet.ink[word.top : word.bottom, word.left : word.right]
    return np.pad(ink, 2, constant_values=sheet.blobs.paper)


def _merit(model: Model, patch: Grey, pen: float) -> float:
    """The count of nines in the best reading's probability. Sticks and rings say nothing of the way up."""
    height, width = patch.shape
    if not height / 3 < width < 12 * height:
        return 0.0
    strip = cut_strip(patch, (2, 2, width - 2, height - 2), View(), pen)
    found = spellings(probabilities(model, strip))
    best = max((p for text, p in found.items() if is_number(text) and text not in ("0", "1")), default=0.0)
    return -math.log10(max(1 - best, 0.002))
