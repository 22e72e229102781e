"""What a reading becomes in a spreadsheet: a number if it is a plain quantity, else text as written."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MOST_WHOLE_DIGITS = 9  # more, with no separator, make a phone or account number
_MOST_DIGITS = 15  # a spreadsheet keeps no more

_PLAIN = re.compile(r"-?(?P<whole>0|[1-9]\d*|)(?:(?P<point>[.,])(?P<fraction>\d+))?")
_GROUPED = re.compile(
    r"-?(?P<whole>[1-9]\d{0,2}(?P<group>[.,])\d{3}(?:(?P=group)\d{3})*)"
    r"(?:(?!(?P=group))(?P<point>[.,])(?P<fraction>\d+))?"
)
_FRACTION = re.compile(r"-?(?:(?P<whole>\d{1,9}) )?(?P<above>\d{1,3})/(?P<below>[1-9]\d{0,2})")
_LONE_FRACTIONS = ("1/2", "1/4", "3/4")  # any other may be a date or a mark


class Quantity(NamedTuple):
    value: float
    decimals: int


class Fraction(Quantity):
    """One that is shown as a fraction."""


def decimal_signs(texts: Iterable[str]) -> set[str]:
    """The signs that a page's numbers show to be decimal points."""
    matches = (_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text) for text in texts if not is_ambiguous(text))
    return {match["point"] for match in matches if match and match["point"]}


def is_ambiguous(text: str, signs: Iterable[str] = ()) -> bool:
    """Whether it may be thousands or thousandths, as 1,250 may where no comma is known to be decimal."""
    text = text.strip("()+")
    match = _PLAIN.fullmatch(text)
    return bool(match and _GROUPED.fullmatch(text) and match["point"] not in signs)


def quantity(text: str, signs: Iterable[str] = ()) -> Quantity | None:
    """None for a code with leading zeros, a date, a time, a long number or an ambiguous one."""
    if bracketed := re.fullmatch(r"\(([^-].*)\)", text):  # as accounts write a negative
        return quantity(f"-{bracketed[1]}", signs)
    if fraction := _FRACTION.fullmatch(text):
        value = int(fraction["whole"] or 0) + int(fraction["above"]) / int(fraction["below"])
        is_plain = fraction["whole"] and int(fraction["above"]) < int(fraction["below"])
        return (
            Fraction(-value if text[0] == "-" else value, 0) if is_plain or text in _LONE_FRACTIONS else None
        )
    text = text.removeprefix("+")
    match = _PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)
    if not match or is_ambiguous(text, signs):
        return None
    whole, decimals = re.sub("[.,]", "", match["whole"]), match["fraction"] or ""
    is_code = len(whole) > MOST_WHOLE_DIGITS and text.lstrip("-").isdigit()
    if is_code or not 0 < len(whole + decimals) <= _MOST_DIGITS:
        return None
    return Quantity(float(f"{'-' * text.startswith('-')}{whole}.{decimals}"), len(decimals))
