"""What PP-OCR's recogniser makes of a doubtful box. It learned from other writing, so it errs elsewhere."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.reader.decoding import Chances, decode, is_number, number_in
from glassnet.reader.geometry import Floats, Grey
from glassnet.reader.preprocess import View, cut, with_full_contrast
from glassnet.reader.segment import Mark
from glassnet.reader.symbols import DIGITS, UNIT, UNKNOWN

_HEIGHT, _VIEW = 48, View(rows=34, margin=5)
_PADDING = 10  # of bare paper at each end
# What each of its characters counts as. Any other is left out, as if it had been told to expect a number.
_ALIKE = {
    "": " _|'\"",
    **{symbol: symbol for symbol in DIGITS + "/:()<>+"},
    **{".": ".·•。", ",": ",，", "-": "-−–—", UNIT: "$€£¥%°"},  # noqa: RUF001
}
_SYMBOLS = "".join(_ALIKE)


@dataclass(frozen=True)
class Pooling:
    """The powers of the two opinions in their product, and the least that the second counts for."""

    first: float = 1.0
    second: float = 0.6
    floor: float = 0.03


@dataclass(frozen=True)
class Opinion:
    chances: Chances  # of each text, if the box holds a number
    is_number: float  # the chance that it does


def second_opinion(grey: Grey, mark: Mark) -> Opinion:
    session, columns, counts_as = pp_ocr()
    ink = with_full_contrast(cut(grey, mark.box, _VIEW, _HEIGHT), mark.is_bright, _VIEW)
    paper = np.pad(ink, ((0, 0), (_PADDING, _PADDING + -ink.shape[1] % 8)), constant_values=np.median(ink))
    picture = np.tile(1 - paper / np.float32(127.5), (1, 3, 1, 1))
    along = session.run(None, {"x": picture})[0][0][:, columns] @ counts_as
    kept = along.sum(axis=1, keepdims=True)
    return Opinion(decode(along / kept, _SYMBOLS), float(kept.prod()))


def pooled(first: Chances, second: Opinion, pooling: Pooling = Pooling()) -> Chances:
    """The first opinion, with the chances of its numbers shared out anew. Signs are its alone to judge."""
    by_digits: Chances = defaultdict(float)
    by_points: Chances = defaultdict(float)
    for text, chance in second.chances.items():
        by_digits[_digits(text)] += chance
        by_points[_unsigned(text)] += chance
    unseen = max(1 - sum(first.values()), 1e-3)
    first = _completed(first, second, unseen)
    others = {text: chance for text, chance in first.items() if not number_in(text)}
    scores = {
        text: chance**pooling.first
        * (pooling.floor + (by_digits[_digits(text)] + by_points[_unsigned(text)]) / 2) ** pooling.second
        for text, chance in first.items()
        if text not in others
    }
    total = sum(scores.values()) + unseen**pooling.first * pooling.floor**pooling.second
    return others | {text: (1 - sum(others.values())) * score / total for text, score in scores.items()}


def _completed(first: Chances, second: Opinion, unseen: float) -> Chances:
    """With the numbers that only the second sees. What the first took for a strange sign may be a digit."""
    found: Chances = defaultdict(float, first)
    known = set(map(_digits, first))
    for number, chance in second.chances.items():
        if chance > 0.2 and is_number(number):
            found[number] += unseen / 5 * (_digits(number) not in known)
            for text, own in first.items():
                pattern = re.sub(r"[^0-9?]", "", text).replace(UNKNOWN, "[0-9]+")
                if UNKNOWN in text and re.fullmatch(pattern, _digits(number)):
                    found[number] += (share := own * chance * second.is_number / 2)
                    found[text] -= share
    return {text: chance for text, chance in found.items() if chance > 0}


def _unsigned(text: str) -> str:
    return re.sub("[^0-9.]", "", text.replace(",", "."))


def _digits(text: str) -> str:
    return re.sub("[^0-9]", "", text)


@cache
def pp_ocr() -> tuple[Any, list[int], Floats]:
    """The model that rapidocr ships, opened by itself: importing rapidocr would take longer than most pages.

    With it come the outputs that count, and a matrix from those to the blank and our symbols.
    """
    from glassnet.backbones.runtime import open_session

    session = open_session(
        max(Path(str(distribution("rapidocr").locate_file("rapidocr/models"))).glob("*_rec_*.onnx"))
    )
    characters = ["", *session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]
    ours = {character: index for index, alike in enumerate(_ALIKE.values()) for character in alike} | {"": 0}
    columns = [column for column, character in enumerate(characters) if character in ours]
    return (
        session,
        columns,
        np.eye(len(_ALIKE), dtype=np.float32)[[ours[characters[column]] for column in columns]],
    )
