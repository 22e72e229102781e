"""CTC decoding: from the outputs along a strip to the texts that it may say, with their probabilities."""

import re
from collections import defaultdict

import numpy as np

from glassnet.nn import Array
from glassnet.reader.symbols import NEXT, UNIT, UNKNOWN

type Chances = dict[str, float]

_NEGLIGIBLE = 1e-3  # beside the likeliest text
_BEAM = 6
_MIXED = r"[0-9]+ [0-9]{1,2}/[0-9]{1,2}"
_BARE = rf"(?:{_MIXED}|[.,]?[0-9]+(?:[-.,/:][0-9]+)*)"
_NUMBER = re.compile(rf"[<>]?[-+]?{_BARE}|\(-?{_BARE}\)")
_OWED = re.compile(r"([0-9][0-9.,]*[.,][0-9]{1,2})-")  # as accounts write a negative


def decode(probabilities: Array, alphabet: str) -> Chances:
    """Prefix beam search over (steps, 1 + alphabet). What it prunes makes the sum a little under 1."""
    letters: list[dict[str, float]] = [{} for _ in range(len(probabilities))]
    steps, symbols = np.nonzero(probabilities[:, 1:] > _NEGLIGIBLE / 2)
    for step, symbol, p in zip(
        steps.tolist(), symbols.tolist(), probabilities[steps, symbols + 1].tolist(), strict=True
    ):
        letters[step][alphabet[symbol]] = p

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

    found: Chances = defaultdict(float)
    for text, ends in beam.items():
        found[tidy(text)] += sum(ends)
    return dict(found)


def tidy(text: str) -> str:
    """Drops what leaves the value alone, as in `$12`, `52.` and `100,-`, and puts a minus in front."""
    if text.isdigit():
        return text
    text = re.sub(r"\?+", UNKNOWN, text)
    text = re.sub(rf"^([-+<>(]*){UNIT}+|{UNIT}+(?=[-)]*$)", r"\1", text)
    text = re.sub(r"(?<=[0-9])[.,:]+-?$", "", text)
    text = text if re.fullmatch(rf"\D*{_MIXED}\D*", text) else text.replace(" ", "")
    return _OWED.sub(r"-\1", text) if _OWED.fullmatch(text) else text


def average(several: list[Chances]) -> Chances:
    texts = dict.fromkeys(text for one in several for text in one)
    return {text: sum(one.get(text, 0.0) for one in several) / len(several) for text in texts}


def is_number(text: str) -> bool:
    """Whether all of `text` is a number, a date, a time or a code."""
    return _NUMBER.fullmatch(text) is not None


def number_in(text: str) -> str:
    """The number in a text that has something else too, as `12?` has. An unfilled `/25` has none."""
    if is_number(text):
        return text
    found = [part for part in _NUMBER.findall(text.replace(NEXT, "")) if not text.startswith(f"/{part}")]
    return max(found, key=len, default="")
