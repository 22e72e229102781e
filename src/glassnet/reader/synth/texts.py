"""What the synthetic lines say."""

import string
from random import Random

from glassnet.reader.strip import DIGITS
from glassnet.reader.synth.glyphs import OTHER_SIGNS

LIKE_DIGITS = "OoQDlIijJSsZzgqbBGTy?"  # alone, these are digits as often as not
_COMMON_LETTERS = "eeeeetttaaaooiiinnnssshhrrrddllcumwfgypb" + string.ascii_lowercase


def digits(rng: Random, count: int) -> str:
    return "".join(rng.choices(DIGITS, k=count))


def number(rng: Random) -> str:
    """A number as people write them: a count, a measurement, a sum of money, a date, a time or a code."""
    kind = rng.random()
    if kind < 0.28:
        return digits(rng, 1)
    if kind < 0.63:
        return digits(rng, rng.choice((2, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7, 8)))
    if kind < 0.68:  # doubled digits are easily read as one
        runs = rng.choices(DIGITS + "1110", k=rng.randint(1, 3))
        return "".join(digit * rng.choice((1, 2, 2, 2, 3)) for digit in runs)[:7]
    if kind < 0.79:
        thousands = rng.choice(("000", "000", digits(rng, 1) + "00", digits(rng, 2) + "0", digits(rng, 3)))
        return digits(rng, rng.randint(1, 3)) + rng.choice(("", "", ".", ".", ",")) + thousands
    if kind < 0.89:
        whole = digits(rng, rng.choice((0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3)))
        return "-" * (rng.random() < 0.2) + whole + rng.choice("..,") + digits(rng, rng.randint(1, 3))
    if kind < 0.93:
        return "-" + digits(rng, rng.randint(1, 3))
    if kind < 0.945:
        pattern = rng.choice(("0,000.00", "0.000,00", "00/00/0000", "0000-00-00", "000-0000", "00.00.0000"))
        return "".join(rng.choice(DIGITS) if place == "0" else place for place in pattern)
    separator = rng.choice("///--::.")
    return separator.join(digits(rng, rng.choice((1, 2, 2))) for _ in range(rng.randint(2, 3)))


def word(rng: Random) -> str:
    """Letters that nobody would take for a number."""
    while True:
        length = rng.choice((1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7))
        text = "".join(
            rng.choices(_COMMON_LETTERS if length > 1 else string.ascii_lowercase + OTHER_SIGNS, k=length)
        )
        text = rng.choice((text, text, text.capitalize(), text.capitalize(), text.upper()))
        if sum(letter not in LIKE_DIGITS for letter in text) >= 0.4 * length:
            return text
