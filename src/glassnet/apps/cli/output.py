"""Where the commands' words go: results to standard output or a file, messages to standard error."""

import io
import itertools
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from typing import TextIO

from glassnet.errors import GlassnetError
from glassnet.escaping import printable
from glassnet.files import atomic_write


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSONL = "jsonl"


SUFFIXES = {".txt": Format.TEXT, ".csv": Format.CSV, ".jsonl": Format.JSONL}


def say(message: str) -> None:
    print(*map(printable, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


class Messages(logging.Handler):
    """Shows what the library logs. It looks standard error up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def choose_format(
    asked: Format | None, out: Path | None, suffixes: Mapping[str, Format] = SUFFIXES
) -> Format:
    """The format that was asked for, else that of the output file's suffix, else text."""
    if out is None:
        return asked or Format.TEXT
    implied = suffixes.get(out.suffix.lower())
    if asked and implied and asked != implied:
        raise GlassnetError(
            f"--format {asked} does not go with {out}. Leave out --format, or rename the file."
        )
    if (chosen := asked or implied) is None:
        raise GlassnetError(f"{out} does not end in {', '.join(suffixes)}. Rename it, or give --format.")
    return chosen


def check_free(path: Path, force: bool) -> None:
    """Refuse, before any work is done, a path that cannot be written or would replace a file unasked."""
    if path.is_dir():
        raise GlassnetError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and not (force and path.is_file()):
        raise GlassnetError(f"{path} exists already. Choose another name, or add --force to replace it.")
    if path.exists():
        try:
            path.open("r+b").close()
        except PermissionError:
            raise GlassnetError(
                f"{path} is read-only, or open in another program. Close it there, or choose another name."
            ) from None
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(InterruptedError), atomic_write(path):
        raise InterruptedError  # it can be written; nothing is kept


@contextmanager
def next_free(stem: str, suffix: str) -> Iterator[Path]:
    """The first free one of stem.suffix, stem-2.suffix..., held against other runs until it is written."""
    for number in itertools.count(1):
        path = Path(f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}")
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
            break
    try:
        yield path
    finally:
        if path.exists() and path.stat().st_size == 0:
            path.unlink()


@contextmanager
def results(out: Path | None, form: Format) -> Iterator[TextIO]:
    """Standard output, or a file that appears once it is whole. Call `check_free` first."""
    if out is None:
        yield sys.stdout
        return
    with atomic_write(out) as file:
        # Excel reads CSV as UTF-8 only if it starts with a byte-order mark.
        encoding = "utf-8-sig" if form == Format.CSV else "utf-8"
        text = io.TextIOWrapper(file, encoding, errors="backslashreplace")
        try:
            yield text
        finally:
            text.detach()
    say(f"Wrote {out}")
