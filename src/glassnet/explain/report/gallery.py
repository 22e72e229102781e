"""The report's small pictures, and the confusion matrix that leads to them."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from glassnet.data import Dataset, Split
from glassnet.explain.examples import example_name
from glassnet.explain.labels import Suspects
from glassnet.explain.mistakes import Mistakes
from glassnet.explain.tiles import as_rgb

_LISTED, _MOST_IN_CELL = 24, 48
_MOST_PHOTOS, _MOST_SMALL = 400, 1500  # in all the cells together, which keeps the page to a few megabytes
_LISTED_SIDE, _SIDE_IN_CELL = 400, 200  # pixels; a photo is shown small until it is chosen


@dataclass(frozen=True)
class Card:
    source: str  # a data address
    label: str
    answer: str
    confidence: float
    name: str
    split: str  # of a picture file, where the data has several


@dataclass(frozen=True)
class Cell:
    label: str
    answer: str
    count: int
    strength: float  # of its colour, from 0 to 1
    cards: list[Card]


def data_address(content: bytes, form: str) -> str:
    return f"data:image/{form};base64,{base64.b64encode(content).decode()}"


def error_cards(mistakes: Mistakes, data: Dataset) -> list[Card]:
    splits = _splits_of_files(data)
    return [_answer_card(mistakes, index, splits, _LISTED_SIDE) for index in mistakes.errors[:_LISTED]]


def suspect_cards(suspects: Suspects) -> list[Card]:
    train, splits = suspects.data.train, _splits_of_files(suspects.data)
    return [
        _card(train, index, label, other, confidence, splits, _LISTED_SIDE)
        for index, label, other, confidence in suspects.worst(min(suspects.likely, _LISTED))
    ]


def matrix(mistakes: Mistakes, data: Dataset) -> list[list[Cell]]:
    """A wrong cell starts with its most confident errors, and a right one with its least confident
    answers."""
    examples, classes, shown = mistakes.score.examples, mistakes.score.classes, mistakes.busiest
    counts = mistakes.confusion[np.ix_(shown, shown)]
    splits = _splits_of_files(data)
    most = _MOST_PHOTOS if _is_photo(examples) else _MOST_SMALL
    each = max(n for n in range(1, _MOST_IN_CELL + 1) if n == 1 or np.minimum(counts, n).sum() <= most)
    worst = max(1, int((counts - np.diag(counts.diagonal())).max()))

    def cell(own: int, other: int) -> Cell:
        members = np.flatnonzero((examples.labels == own) & (mistakes.answers == other))
        order = np.argsort(mistakes.confidences[members] * (1 if own == other else -1), kind="stable")
        strength = len(members) / (max(1, mistakes.confusion[own].sum()) if own == other else worst)
        cards = [_answer_card(mistakes, index, splits, _SIDE_IN_CELL) for index in members[order[:each]]]
        return Cell(classes[own], classes[other], len(members), strength, cards)

    return [[cell(own, other) for other in shown] for own in shown]


def _splits_of_files(data: Dataset) -> dict[Path, str]:
    splits = data.splits if len(data.splits) > 1 else {}
    return {file.path: name for name, split in splits.items() for file in split.files or ()}


def _answer_card(mistakes: Mistakes, index: int, splits: dict[Path, str], side: int) -> Card:
    examples, classes = mistakes.score.examples, mistakes.score.classes
    label, answer = classes[examples.labels[index]], classes[mistakes.answers[index]]
    return _card(examples, index, label, answer, float(mistakes.confidences[index]), splits, side)


def _card(
    examples: Split,
    index: int,
    label: str,
    answer: str,
    confidence: float,
    splits: dict[Path, str],
    side: int,
) -> Card:
    split = splits.get(examples.files[index].path, "") if examples.files else ""
    return Card(
        _thumbnail(examples, index, side), label, answer, confidence, example_name(examples, index), split
    )


def _is_photo(split: Split) -> bool:
    return split.inputs.size > 32 * 32 * len(split)


def _thumbnail(split: Split, index: int, side: int = _LISTED_SIDE) -> str:
    from PIL import Image

    from glassnet.data.pictures import flatten, open_cropped

    example, form = split.inputs[index], "jpeg" if _is_photo(split) else "png"
    image = Image.fromarray(example[..., 0] if example.shape[2:] == (1,) else as_rgb(example))
    if split.files and _is_photo(split):  # The split holds only a small square copy.
        image = flatten(open_cropped(split.files[index].path, split.files[index].box, at_least=side))
    image.thumbnail((side, side))
    with io.BytesIO() as file:
        image.save(file, form, comment=b"", icc_profile=None)  # Pillow would pass on the picture's own
        return data_address(file.getvalue(), form)
