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


class Quantity(NamedTuple):
    value: float
    decimals: int


def decimal_signs(texts: Iterable[str]) -> set[str]:
    """The signs that a page's numbers show to be decimal points."""
    matches = (_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text) for text in texts if not is_ambiguous(text))
    return {match["point"] for match in matches if match and match["point"]}


def is_ambiguous(text: str, signs: Iterable[str] = ()) -> bool:
    """Whether it may be thousands or thousandths, as 1,250 may where no comma is known to be decimal."""
    match = _PLAIN.fullmatch(text)
    return bool(match and _GROUPED.fullmatch(text) and match["point"] not in signs)


def quantity(text: str, signs: Iterable[str] = ()) -> Quantity | None:
    """None for a code with leading zeros, a date, a time, a long number or an ambiguous one."""
    match = _PLAIN.fullmatch(text) or _GROUPED.fullmatch(text)
    if not match or is_ambiguous(text, signs):
        return None
    whole, fraction = re.sub("[.,]", "", match["whole"]), match["fraction"] or ""
    is_code = len(whole) > MOST_WHOLE_DIGITS and text.lstrip("-").isdigit()
    if is_code or not 0 < len(whole + fraction) <= _MOST_DIGITS:
        return None
    return Quantity(float(f"{'-' * text.startswith('-')}{whole}.{fraction}"), len(fraction))
