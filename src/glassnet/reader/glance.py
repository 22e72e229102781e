"""What a model makes of one drawing, with what it saw. For showing as somebody draws."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glassnet.data.pictures import Picture, open_picture

if TYPE_CHECKING:
    from glassnet.model import Model


@dataclass(frozen=True)
class Glance:
    text: str  # empty if there is no number
    confidence: float
    sure: bool
    chances: dict[str, float]  # of each class, or of each digit being a reader's last
    seen: NDArray[np.uint8] | None  # (height, width, channels): the network's input, for the last number


def glance(model: "Model", picture: Picture) -> Glance:
    """`model` is a reader, or a classifier of pictures."""
    from glassnet.model import Classes
    from glassnet.reader.ink import inks_of
    from glassnet.reader.layout import reading_order
    from glassnet.reader.page import as_page, survey
    from glassnet.reader.sheet import View
    from glassnet.reader.spelling import average, spellings
    from glassnet.reader.strip import DIGITS

    image = open_picture(picture)
    if isinstance(model.decoder, Classes):
        [answer] = model.predict(image)
        seen = model.preparation.prepare(image)
        return Glance(answer.label, answer.confidence, answer.sure, dict(answer.probabilities), seen)
    sheet, findings, unread = survey(model, inks_of(image))
    page, chances = as_page(sheet, findings, unread, image.info["full_size"]), dict.fromkeys(DIGITS, 0.0)
    words = [finding.word for finding in findings] or sheet.words
    if not words:
        return Glance("", 0.0, False, chances, None)
    last = reading_order(words)[-1][-1]
    if findings:
        for text, p in average([spellings(view) for view in findings[last].verdict.views]).items():
            if text[-1:] in chances:
                chances[text[-1]] += p
    return Glance(page.text, page.confidence, page.sure, chances, sheet.strip(words[last], View())[..., None])
