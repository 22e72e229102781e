"""Which files in a folder are pictures, and in what order."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from glassnet.errors import GlassnetError

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".heic", ".heif", ".hif", ".pbm", ".pgm", ".ppm", ".pnm", ".jp2"}
)
UNSURE = "unsure"  # the folder for pictures that a model could not sort
_CLUTTER = {"__MACOSX", "Icon\r", "__pycache__", "@eaDir"} | {
    *("$RECYCLE.BIN", "System Volume Information", "Thumbs.db", "desktop.ini")
}


def is_picture_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES and "://" not in name


def composed(name: str) -> str:
    """One spelling for accents. macOS often writes a letter and its accent apart, and others as one."""
    return unicodedata.normalize("NFC", name)


def folded(name: str) -> str:
    """The same for all the names that macOS or Windows would take for one."""
    return composed(name.casefold())


def natural_order(name: str) -> tuple[list[str | int], str]:
    """A sorting key that puts "page2" before "page10", whatever their case."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def visible(folder: Path) -> list[Path]:
    """What a person would say is in the folder, in natural order."""
    return [folder / entry.name for entry in visible_entries(folder)]


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    entries = [entry for entry in os.scandir(folder) if entry.name[0] != "." and entry.name not in _CLUTTER]
    return sorted(entries, key=lambda entry: natural_order(entry.name))


def pictures_below(folder: Path, suffixes: frozenset[str] = SUFFIXES) -> Iterator[Path]:
    """The pictures in a folder and in the folders below it."""
    return _walk(folder, suffixes, set())


def _walk(folder: Path, suffixes: frozenset[str], entered: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in entered:  # a link back to a folder above
        return
    entered.add(real)
    for entry in visible_entries(folder):
        path = folder / entry.name
        if entry.is_dir():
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
