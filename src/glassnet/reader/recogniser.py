"""Reads boxes, each cut from the page with its surroundings, as texts with probabilities."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from glassnet.errors import GlassnetError
from glassnet.model import Alphabet, Model, load_model
from glassnet.nn import Array
from glassnet.reader.decoding import Chances, average, decode, number_in
from glassnet.reader.geometry import Grey, Rect
from glassnet.reader.ink import ink_strip
from glassnet.reader.preprocess import STEP, View, strip
from glassnet.reader.second_opinion import pooled, second_opinion
from glassnet.reader.segment import Kind, Mark
from glassnet.reader.symbols import DIGITS, UNKNOWN

SHIPPED = Path(__file__).with_name("recogniser.safetensors")

_CROPS = {"raw": strip, "ink": ink_strip}
_WIDTH_STEP = 32  # strips are padded to a multiple of this, so that few plans are made
_LONGEST = 60  # heights; anything longer is squeezed
_CERTAIN = 0.99  # below this, other views are worth their time
_NEEDS_NO_SECOND = 0.98
_OTHER_VIEWS = (View(25, 10, 0.95), View(30, 9, 1.12, 0.12))

type ModelSource = Model | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Hypotheses:
    """What a box may say. UNKNOWN in a text stands for a word, a doodle or a strange sign."""

    chances: Chances

    @property
    def text(self) -> str:
        return max(self.chances, key=self.chances.__getitem__, default="")

    @property
    def confidence(self) -> float:
        return max(self.numbers.values(), default=0)

    @property
    def is_strange(self) -> bool:
        """Whether it may well have something beside its number."""
        return sum(chance for text, chance in self.chances.items() if number_in(text) not in ("", text)) > 0.1

    @property
    def numbers(self) -> Chances:
        """The chance of each number, with or without something strange beside it."""
        found: Chances = defaultdict(float)
        for text, chance in self.chances.items():
            found[number_in(text)] += chance
        for text in [text for text in found if re.fullmatch(r"[^.,]*\.[0-9]{1,2}\)?", text)]:
            # Either sign gives the same value, so the likelier one speaks for both.
            unlikelier, likelier = sorted((text, text.replace(".", ",")), key=found.__getitem__)
            if found[likelier] > 2 * found[unlikelier]:
                found[likelier] += found.pop(unlikelier)
        return {text: min(chance, 1.0) for text, chance in found.items() if text and chance}


def reader_model(source: ModelSource = None) -> Model:
    """The shipped recogniser, or the one that `source` is or names."""
    if source is None:
        return _shipped()
    model = source if isinstance(source, Model) else load_model(source)
    decoder = model.decoder
    if not (isinstance(decoder, Alphabet) and decoder.crops in _CROPS and decoder.symbols.startswith(DIGITS)):
        name = "This model" if source is model else source
        raise GlassnetError(f"{name} is not a reader. Use it with `predict`; `teach` makes readers.")
    return model


@cache
def _shipped() -> Model:
    return load_model(SHIPPED)


def alphabet(model: Model) -> Alphabet:
    assert isinstance(model.decoder, Alphabet)
    return model.decoder


def strip_for(model: Model, grey: Grey, box: Rect, is_bright: bool, view: View) -> Grey:
    """A box, prepared as the model's file says."""
    squeeze = min(_LONGEST * box.height / box.width, 1)
    return _CROPS[alphabet(model).crops](
        grey, box, is_bright, View(view.rows, view.margin, view.stretch * squeeze, view.shear)
    )


def probabilities(model: Model, strips: Sequence[Grey]) -> list[Array]:
    """(steps, 1 + alphabet) along each strip. Its own width alone decides how it is padded."""
    alike = defaultdict(list)
    for index, (_, width) in enumerate(each.shape for each in strips):
        step = max(_WIDTH_STEP, 1 << width.bit_length() - 3)
        alike[-(-width // step) * step].append(index)
    found: dict[int, Array] = {}
    for width, indices in alike.items():
        batch = np.zeros((len(indices), strips[0].shape[0], width, 1), np.uint8)
        for padded, index in zip(batch, indices, strict=True):
            padded[:, : strips[index].shape[1], 0] = strips[index]
        along = model.loss.probabilities(model.runner.logits(batch)[:, 0] / model.calibration.temperature)
        found |= {
            index: own[: strips[index].shape[1] // STEP + 1]
            for index, own in zip(indices, along, strict=True)
        }
    return [found[index] for index in range(len(strips))]


def recognise(model: Model, grey: Grey, marks: Sequence[Mark]) -> list[Hypotheses]:
    """The network's own opinion of each mark and, where that is doubtful, a second one."""
    return [
        Hypotheses(pooled(own.chances, second_opinion(grey, mark)))
        if wants_second_opinion(model, mark, own)
        else own
        for mark, own in zip(*first_opinions(model, grey, marks), strict=True)
    ]


def wants_second_opinion(model: Model, mark: Mark, own: Hypotheses) -> bool:
    """A reader that wants its ink cleaned gives the answers that it was taught with, and no others."""
    may_be_number = sum(own.numbers.values()) > 0.1 or (mark.kind == Kind.NUMBER and mark.is_clear)
    return may_be_number and own.confidence < _NEEDS_NO_SECOND and alphabet(model).crops == "raw"


def first_opinions(model: Model, grey: Grey, marks: Sequence[Mark]) -> tuple[list[Mark], list[Hypotheses]]:
    """Each mark as it reads best, and what it may say.

    A doubtful one's answer is the mean of several views.
    """
    best, found = list(marks), read_once(model, grey, marks)
    # The segmenter may have cut an end off, or taken white on a middling tone for dark on light.
    doubtful = [i for i, own in enumerate(found) if marks[i].kind == Kind.NUMBER and own.confidence < 0.9]
    others = [(i, wider) for i in doubtful if (wider := _widened(marks[i], marks))]
    others += [
        (i, replace(marks[i], is_bright=not marks[i].is_bright))
        for i in doubtful
        if found[i].confidence < 0.3
    ]
    for (index, other), own in zip(others, read_once(model, grey, [mark for _, mark in others]), strict=True):
        if own.confidence > max(found[index].confidence + 0.15, 0.5):
            best[index], found[index] = other, own

    doubtful = [
        i for i, own in enumerate(found) if own.confidence < _CERTAIN and own.chances.get(UNKNOWN, 0) < 0.97
    ]
    views = (read_once(model, grey, [best[i] for i in doubtful], view) for view in _OTHER_VIEWS)
    for index, *again in zip(doubtful, *views, strict=True):
        found[index] = Hypotheses(average([own.chances for own in (found[index], *again)]))
    return best, found


def read_once(model: Model, grey: Grey, marks: Sequence[Mark], view: View = View()) -> list[Hypotheses]:  # noqa: B008
    strips = [strip_for(model, grey, mark.box, mark.is_bright, view) for mark in marks]
    return [Hypotheses(decode(along, alphabet(model).symbols)) for along in probabilities(model, strips)]


def _widened(mark: Mark, marks: Sequence[Mark]) -> Mark | None:
    """With room for one more digit at each end, unless another mark is there."""
    box = replace(mark.box, width=mark.box.width + mark.box.height)
    ends = (box.corners[:2] + box.corners[:1:-1]) / 2
    is_free = not any(other.box.holds(x, y) for x, y in ends.tolist() for other in marks)
    return replace(mark, box=box) if is_free else None
