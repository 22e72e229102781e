"""What a model makes of one drawing, with what it saw. For showing as somebody draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glassnet.data.pictures import Picture, open_picture

if TYPE_CHECKING:
    from glassnet.model import Model


@dataclass(frozen=True)
class Preview:
    text: str  # empty if there is no number
    confidence: float
    sure: bool
    chances: dict[str, float]  # of each class, or of each digit being a reader's last
    seen: NDArray[np.uint8] | None  # (height, width, channels): the network's input, for the last number


def preview(model: Model, picture: Picture) -> Preview:
    """`model` is a reader, or a classifier of pictures."""
    from glassnet.model import Classes
    from glassnet.reader.page import as_page, examine
    from glassnet.reader.preprocess import View, tones
    from glassnet.reader.recogniser import strip_for
    from glassnet.reader.symbols import DIGITS

    image = open_picture(picture)
    if isinstance(model.decoder, Classes):
        [answer] = model.predict(image)
        seen = model.preparation.prepare(image)
        return Preview(answer.label, answer.confidence, answer.sure, dict(answer.probabilities), seen)
    found, chances = examine(model, tones(image)), dict.fromkeys(DIGITS, 0.0)
    if not found.all:
        return Preview("", 0.0, False, chances, None)
    last = ([finding for finding in found.all if finding.text] or found.all)[-1]
    for text, chance in last.hypotheses.numbers.items():
        if text[-1] in chances:
            chances[text[-1]] += chance
    page, mark = as_page(found, image.info["full_size"]), last.entry.mark
    seen = strip_for(model, found.grey, mark.box, mark.is_bright, View())[..., None]
    return Preview(page.text, page.confidence, page.sure, chances, seen)
