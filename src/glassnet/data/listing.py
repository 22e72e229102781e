"""Which files in a folder are pictures, and in what order."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from glassnet.errors import GlassnetError

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".hif", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2"}
)
_SYSTEM_FOLDERS = {"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sorting key that puts "page2" before "page10", whatever their case."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def visible(folder: Path) -> list[Path]:
    """What a person would say is in the folder, in natural order."""
    entries = [path for path in folder.iterdir() if path.name[0] != "." and path.name not in _SYSTEM_FOLDERS]
    return sorted(entries, key=lambda path: natural_order(path.name))


def pictures_below(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> Iterator[Path]:
    """The pictures in a folder and in the folders below it."""
    return _walk(folder, suffixes, set())


def _walk(folder: Path, suffixes: frozenset[str], entered: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in entered:  # a link back to a folder above
        return
    entered.add(real)
    for path in visible(folder):
        if path.is_dir():
            yield from _walk(path, suffixes, entered)
        elif path.suffix.lower() in suffixes:
            yield path


def find_pictures(paths: Iterable[str | os.PathLike[str]], *, pdf: bool = False) -> list[Path]:
    """Each named file, and the pictures below each named folder (with `pdf`, PDF files too)."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            inside = list(pictures_below(path, SUFFIXES | {".pdf"} if pdf else SUFFIXES))
            if not inside:
                raise GlassnetError(f"{path} holds no pictures. Name picture files, or a folder of them.")
            found += inside
        elif path.exists():
            found.append(path)
        else:
            raise GlassnetError(f"{path} does not exist. Check its spelling.")
    return found
