"""Which way up a page lies: the one in which a sample of its numbers reads best."""

from dataclasses import dataclass

import numpy as np

from glassnet.model import Model
from glassnet.reader.geometry import Grey
from glassnet.reader.recogniser import read_once
from glassnet.reader.segment import Kind
from glassnet.reader.survey import Survey, survey

_SAMPLE = 24  # marks
_FEWEST = 4  # with fewer, a picture is taken to be upright
_LOPSIDED = "23457"  # these are no digits, or other ones, upside down
_PLAINLY_UPRIGHT, _LEAD = 0.45, 1.35


@dataclass(frozen=True)
class Upright:
    survey: Survey
    turns: int = 0  # the quarter turns, anticlockwise, that were needed
    is_sure: bool = True


def upright(model: Model, grey: Grey) -> Upright:
    first = survey(grey)
    if sum(mark.is_clear for mark in first.marks) < _FEWEST:
        return Upright(first)
    quality, count = _legibility(model, first)
    if quality > _PLAINLY_UPRIGHT:
        return Upright(first)
    surveys = [first, *(survey(np.ascontiguousarray(np.rot90(grey, turns))) for turns in (1, 2, 3))]
    others = [_legibility(model, other) for other in surveys[1:]]
    # Most pictures are upright, and letters or strange digits show a few of ours any way up.
    scores = [
        _LEAD * quality * count**0.5 + 0.4,
        *(own * many**0.5 * (own * many > 2.5) for own, many in others),
    ]
    second, best = np.argsort(scores)[-2:].tolist()
    return Upright(surveys[best], best, not best or scores[best] > 1.15 * scores[second])


def _legibility(model: Model, seen: Survey) -> tuple[float, int]:
    """The share of its numbers that plainly have a lopsided digit, and how many numbers it has."""
    numbers = [mark for mark in seen.marks if mark.kind == Kind.NUMBER and mark.is_clear]
    sample = numbers[:: len(numbers) // _SAMPLE + 1]
    chances = [
        max(
            (
                chance
                for text, chance in own.chances.items()
                if text.strip("?") == text and set(text) & set(_LOPSIDED)
            ),
            default=0,
        )
        for own in read_once(model, seen.grey, sample)
    ]
    return sum(chance**3 for chance in chances) / max(len(sample), 1), len(numbers)
