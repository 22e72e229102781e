"""Keeps users' text, such as file and class names, from being obeyed by a terminal, shell or spreadsheet."""

import re
import shlex
import sys


def printable(text: str) -> str:
    """Text from a user's file, with no character left that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def csv_text(text: str) -> str:
    """A name as a CSV cell that no spreadsheet takes for a formula."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if is_formula and not re.fullmatch(r"[-+]?[\d.,]*", text) else text


def command_line(*words: object) -> str:
    """A command to paste into this system's shell. Double quotes serve both cmd.exe and PowerShell."""
    if sys.platform != "win32":
        return shlex.join(map(str, words))
    return " ".join(word if re.fullmatch(r"[\w.:/\\=-]+", word) else f'"{word}"' for word in map(str, words))
