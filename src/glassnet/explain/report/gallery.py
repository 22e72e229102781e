"""The report's small pictures, and the confusion matrix that leads to them."""

import base64
import io
from dataclasses import dataclass

import numpy as np

from glassnet.data import Split
from glassnet.explain.examples import example_name
from glassnet.explain.labels import Suspects
from glassnet.explain.mistakes import Mistakes
from glassnet.explain.tiles import as_rgb

_LISTED, _MOST_IN_CELL = 24, 48
_MOST_PHOTOS, _MOST_SMALL = 500, 1500  # in all the cells together, which keeps the page to a few megabytes
_PHOTO_SIDE = 112


@dataclass(frozen=True)
class Card:
    source: str  # a data address
    label: str
    answer: str
    confidence: float
    name: str


@dataclass(frozen=True)
class Cell:
    label: str
    answer: str
    count: int
    strength: float  # of its colour, from 0 to 1
    cards: list[Card]


def data_address(content: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(content).decode()}"


def error_cards(mistakes: Mistakes) -> list[Card]:
    return [_answer_card(mistakes, index) for index in mistakes.errors[:_LISTED]]


def suspect_cards(suspects: Suspects) -> list[Card]:
    split = suspects.data.train
    return [
        Card(_thumbnail(split, n), label, other, p, example_name(split, n))
        for n, label, other, p in suspects.worst(min(suspects.likely, _LISTED))
    ]


def matrix(mistakes: Mistakes) -> list[list[Cell]]:
    """A wrong cell starts with its most confident errors, and a right one with its least confident
    answers."""
    examples, classes, shown = mistakes.score.examples, mistakes.score.classes, mistakes.busiest
    counts = mistakes.confusion[np.ix_(shown, shown)]
    room = _MOST_PHOTOS if _is_photo(examples) else _MOST_SMALL
    each = max(n for n in range(1, _MOST_IN_CELL + 1) if n == 1 or np.minimum(counts, n).sum() <= room)
    worst = max(1, int((counts - np.diag(counts.diagonal())).max()))

    def cell(own: int, other: int) -> Cell:
        members = np.flatnonzero((examples.labels == own) & (mistakes.answers == other))
        order = np.argsort(mistakes.confidences[members] * (1 if own == other else -1), kind="stable")
        strength = len(members) / (max(1, mistakes.confusion[own].sum()) if own == other else worst)
        cards = [_answer_card(mistakes, index) for index in members[order[:each]]]
        return Cell(classes[own], classes[other], len(members), strength, cards)

    return [[cell(own, other) for other in shown] for own in shown]


def _answer_card(mistakes: Mistakes, index: int) -> Card:
    examples, classes = mistakes.score.examples, mistakes.score.classes
    label, answer = classes[examples.labels[index]], classes[mistakes.answers[index]]
    return Card(
        _thumbnail(examples, index),
        label,
        answer,
        float(mistakes.confidences[index]),
        example_name(examples, index),
    )


def _is_photo(split: Split) -> bool:
    return split.inputs.size > 32 * 32 * len(split)


def _thumbnail(split: Split, index: int) -> str:
    from PIL import Image

    from glassnet.data.pictures import flatten, open_cropped

    example, form = split.inputs[index], "jpeg" if _is_photo(split) else "png"
    image = Image.fromarray(example[..., 0] if example.shape[2:] == (1,) else as_rgb(example))
    if split.files and _is_photo(split):  # The split holds only a small square copy.
        image = flatten(open_cropped(split.files[index].path, split.files[index].box, at_least=_PHOTO_SIDE))
    image.thumbnail((_PHOTO_SIDE, _PHOTO_SIDE))
    with io.BytesIO() as file:
        image.save(file, form, comment=b"", icc_profile=None)  # Pillow would pass on the picture's own
        return data_address(file.getvalue(), form)
