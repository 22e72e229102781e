"""From the network's outputs along a strip to the texts that it may say, with their probabilities."""

import re
from collections import defaultdict

import numpy as np

from glassnet.nn import Array
from glassnet.reader.strip import ALPHABET, NOT_A_NUMBER, SEPARATORS

Spellings = dict[str, float]

_NEGLIGIBLE = 1e-4
_BEAM = 10
_NUMBER = re.compile(r"-?[.,]?[0-9]+([-.,/:][0-9]+)*")


def spellings(probabilities: Array) -> Spellings:
    """CTC's prefix beam search over (steps, 1 + alphabet). What it prunes makes the sum a little under 1."""
    options: list[list[tuple[int, float]]] = [[] for _ in probabilities]
    steps, symbols = np.nonzero(probabilities > _NEGLIGIBLE)
    for step, symbol, p in zip(
        steps.tolist(), symbols.tolist(), probabilities[steps, symbols].tolist(), strict=True
    ):
        options[step].append((symbol, p))

    # For each text so far: the probability of its paths that end in a blank, and of those that do not.
    beam = {"": [1.0, 0.0]}
    for choices in options:
        grown: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        for text, (closed, still_open) in beam.items():
            for symbol, p in choices:
                if symbol == 0:
                    grown[text][0] += (closed + still_open) * p
                elif text.endswith(letter := ALPHABET[symbol - 1]):
                    grown[text][1] += still_open * p
                    grown[text + letter][1] += closed * p
                else:
                    grown[text + letter][1] += (closed + still_open) * p
        floor = _NEGLIGIBLE * max(map(sum, grown.values()), default=0)
        likely = [item for item in grown.items() if item[1][0] + item[1][1] > floor]
        beam = dict(sorted(likely, key=lambda item: -sum(item[1]))[:_BEAM] if len(likely) > _BEAM else likely)

    found: Spellings = defaultdict(float)
    for text, ends in beam.items():
        found[tidy(text)] += sum(ends)
    return dict(found)


def tidy(text: str) -> str:
    """Drops the marks that close a number (`52.`, `100,-`), and counts several words in a row as one."""
    if text.isdigit():
        return text
    text = re.sub(r"^/(?=[0-9])|(?<=[0-9])/$", "1", text)  # no number starts or ends with a slash
    parts = (part.rstrip(SEPARATORS).lstrip("/:") for part in text.split(NOT_A_NUMBER))
    return re.sub(r"\?+", NOT_A_NUMBER, NOT_A_NUMBER.join(parts))


def average(several: list[Spellings]) -> Spellings:
    texts = dict.fromkeys(text for one in several for text in one)
    return {text: sum(one.get(text, 0.0) for one in several) / len(several) for text in texts}


def is_number(text: str) -> bool:
    """Whether all of `text` is a number, a date, a time or a code."""
    return _NUMBER.fullmatch(text) is not None
