"""Keeps users' text, such as file and class names, from being obeyed by a terminal or a spreadsheet."""

import re


def printable(text: str) -> str:
    """Text from a user's file, with no character left that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def csv_text(text: str) -> str:
    """A name as a CSV cell that no spreadsheet takes for a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not re.fullmatch(r"[-+]?[\d.,]*", text) else text
