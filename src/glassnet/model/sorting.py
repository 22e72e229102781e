"""Copying pictures into a folder for each answer."""

import hashlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from glassnet.data.listing import folded
from glassnet.files import atomic_write
from glassnet.model.model import Prediction

_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?")


class Sorter:
    """Sure answers go to their class's folder, and the rest to `unsure`. No file is moved or replaced."""

    def __init__(self, root: Path, classes: tuple[str, ...]) -> None:
        taken: set[str] = set()
        folders = []
        for name in (*classes, "unsure"):
            folder = next(each for each in _numbered(Path(folder_name(name))) if folded(each) not in taken)
            taken.add(folded(folder))
            folders.append(root / folder)
        self.unsure = folders.pop()
        self.folders = dict(zip(classes, folders, strict=True))
        # For each name, the files seen under it by their contents, and the numbered names still to try.
        self._namesakes: dict[Path, tuple[dict[bytes, Path], Iterator[str]]] = {}

    def not_yet_sorted(self, pictures: list[Path]) -> list[Path]:
        """Without an earlier run's copies, which are found when the sorted folders lie among the pictures."""
        ours = {folder.resolve() for folder in (*self.folders.values(), self.unsure)}
        return [path for path in pictures if path.resolve().parent not in ours] or pictures

    def copy(self, picture: Path, answer: Prediction) -> Path:
        """Where the picture now is too. One that is there already is not copied again."""
        folder = self.folders[answer.label] if answer.sure else self.unsure
        folder.mkdir(parents=True, exist_ok=True)
        namesakes, names = self._namesakes.setdefault(folder / picture.name, ({}, _numbered(picture)))
        digest = _digest(picture)
        while digest not in namesakes:
            target = folder / next(names)
            if target.is_file():
                namesakes[_digest(target)] = target
            elif not target.exists():
                _copy(picture, target)
                namesakes[digest] = target
        return namesakes[digest]


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _copy(picture: Path, target: Path) -> None:
    with picture.open("rb") as original, atomic_write(target) as copy:
        shutil.copyfileobj(original, copy)
    with suppress(OSError):  # some memory cards and network drives refuse
        os.utime(target, ns=(picture.stat().st_mtime_ns,) * 2)


def folder_name(name: str) -> str:
    """One visible folder name that every system allows, whatever the class is called."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name[:60]).strip(". ") or "_"
    return f"_{name}" if _RESERVED_ON_WINDOWS.fullmatch(name) else name


def _numbered(path: Path) -> Iterator[str]:
    return itertools.chain(
        [path.name], (f"{path.stem}-{number}{path.suffix}" for number in itertools.count(2))
    )
