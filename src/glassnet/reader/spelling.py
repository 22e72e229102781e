"""From the network's outputs along a strip to the texts that it may say, with their probabilities."""

import re
from collections import defaultdict

import numpy as np

from glassnet.nn import Array
from glassnet.reader.strip import ALPHABET, NOT_A_NUMBER, SEPARATORS

Spellings = dict[str, float]

_NEGLIGIBLE = 1e-3  # beside the likeliest text
_BEAM = 6
_NUMBER = re.compile(r"-?[.,]?[0-9]+([-.,/:][0-9]+)*")


def spellings(probabilities: Array) -> Spellings:
    """CTC's prefix beam search over (steps, 1 + alphabet). What it prunes makes the sum a little under 1."""
    letters: list[dict[str, float]] = [{} for _ in range(len(probabilities))]
    steps, symbols = np.nonzero(probabilities[:, 1:] > _NEGLIGIBLE / 2)
    for step, symbol, p in zip(
        steps.tolist(), symbols.tolist(), probabilities[steps, symbols + 1].tolist(), strict=True
    ):
        letters[step][ALPHABET[symbol]] = p

    # For each text so far: the probability of its paths that end in a blank, and of those that do not.
    beam, likeliest = {"": [1.0, 0.0]}, 1.0
    for blank, choices in zip(probabilities[:, 0].tolist(), letters, strict=True):
        if not choices:
            likeliest *= blank
            for ends in beam.values():
                ends[:] = (ends[0] + ends[1]) * blank, 0.0
            continue
        floor = _NEGLIGIBLE * likeliest * max(blank, *choices.values())
        grown = {text: [(a + b) * blank, b * choices.get(text[-1:], 0.0)] for text, (a, b) in beam.items()}
        for text, (closed, still_open) in beam.items():
            for letter, p in choices.items():
                p *= closed if letter == text[-1:] else closed + still_open  # a repeat needs a blank between
                if (longer := text + letter) in grown:
                    grown[longer][1] += p
                elif p > floor:
                    grown[longer] = [0.0, p]
        ranked = sorted([(a + b, text) for text, (a, b) in grown.items()], reverse=True)
        likeliest = ranked[0][0]
        beam = {text: grown[text] for p, text in ranked[:_BEAM] if p >= floor}

    found: Spellings = defaultdict(float)
    for text, ends in beam.items():
        found[tidy(text)] += sum(ends)
    return dict(found)


def tidy(text: str) -> str:
    """Drops the marks that close a number (`52.`, `100,-`), and counts several words in a row as one."""
    if text.isdigit():
        return text
    if "/" in (text[:1], text[-1:]):
        text = re.sub(r"^/(?=[0-9])|(?<=[0-9])/$", "1", text)  # no number starts or ends with a slash
    if NOT_A_NUMBER not in text:
        return text.rstrip(SEPARATORS).lstrip("/:")
    return re.sub(r"\?+", NOT_A_NUMBER, NOT_A_NUMBER.join(map(tidy, text.split(NOT_A_NUMBER))))


def average(several: list[Spellings]) -> Spellings:
    texts = dict.fromkeys(text for one in several for text in one)
    return {text: sum(one.get(text, 0.0) for one in several) / len(several) for text in texts}


def is_number(text: str) -> bool:
    """Whether all of `text` is a number, a date, a time or a code."""
    return _NUMBER.fullmatch(text) is not None
