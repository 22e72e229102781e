"""Reads strips with a model, and decides what each one says and how surely."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

import numpy as np

from glassnet.errors import GlassnetError
from glassnet.model import Alphabet, Model, load_model
from glassnet.nn import Array
from glassnet.reader.sheet import View
from glassnet.reader.spelling import average, is_number, spellings
from glassnet.reader.strip import ALPHABET, HEIGHT, NOT_A_NUMBER, STEP, Grey

SHIPPED = Path(__file__).with_name("reader.safetensors")

_WIDTH_STEP = 32  # strips are padded to a multiple of this, so that few plans are made
_PLAINLY_A_WORD = 0.97
_CERTAIN = 0.997  # below this, other views are worth their time
_OTHER_VIEWS = (View(25, 0.85), View(28, 1.15, 0.15))
# The threshold is fitted on longer numbers. Of one or two digits, held-out readings are 99% right from 0.75.
_ENOUGH_IF_SHORT = 0.9

ModelSource = Model | str | os.PathLike[str] | None


@dataclass(frozen=True)
class Verdict:
    """`text` is empty for bare paper, and holds NOT_A_NUMBER for each word or doodle."""

    text: str
    confidence: float
    sure: bool
    chance_of_digits: float
    views: tuple[Array, ...] = field(default=(), repr=False)  # each view's probabilities

    def as_number(self) -> "Verdict":
        """The likeliest reading that is all number, however unlikely. It is never sure."""
        found = average([spellings(view[:, :-1]) for view in self.views])  # NOT_A_NUMBER is the last symbol
        confidence, text = max(((p, text) for text, p in found.items() if is_number(text)), default=(0.0, ""))
        return replace(self, text=text, confidence=confidence, sure=False)


def reader_model(source: ModelSource = None) -> Model:
    """The shipped reader, or the one that `source` is or names."""
    if source is None:
        return _shipped()
    model = source if isinstance(source, Model) else load_model(source)
    if model.decoder != Alphabet(ALPHABET):
        name = "This model" if source is model else source
        raise GlassnetError(f"{name} is not a reader. Use it with `predict`; `teach` makes readers.")
    return model


@cache
def _shipped() -> Model:
    return load_model(SHIPPED)


def probabilities(model: Model, strip: Grey) -> Array:
    """(steps, 1 + alphabet) along a strip. Its own width alone decides how it is padded."""
    width = strip.shape[1]
    step = max(_WIDTH_STEP, 1 << width.bit_length() - 3)
    padded = np.zeros((1, HEIGHT, -(-width // step) * step, 1), np.uint8)
    padded[0, :, :width, 0] = strip
    logits = model.runner.logits(padded)[0, 0, : width // STEP + 1]
    return model.loss.probabilities(logits / model.calibration.temperature)


def recognise(model: Model, cut: Callable[[View], Grey]) -> Verdict:
    """Reads the word that `cut` gives views of."""
    views = [probabilities(model, cut(View()))]
    found = spellings(views[0])
    if max(found.values(), default=0) < _CERTAIN and found.get(NOT_A_NUMBER, 0) < _PLAINLY_A_WORD:
        views += [probabilities(model, cut(view)) for view in _OTHER_VIEWS]
        found = average([found, *map(spellings, views[1:])])
    text = max(found, key=found.__getitem__, default="")
    confidence = min(found.get(text, 0.0), 1.0)
    is_like_tally = len(text) >= 3 and not text.strip("1")
    threshold = min(model.calibration.threshold, _ENOUGH_IF_SHORT if len(text) <= 2 else 1)
    sure = confidence >= threshold and is_number(text) and not is_like_tally
    chance_of_digits = 1 - found.get(NOT_A_NUMBER, 0.0) - found.get("", 0.0)
    return Verdict(text, confidence, sure, chance_of_digits, tuple(views))
