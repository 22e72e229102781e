"""Copying pictures into a folder for each answer."""

import hashlib
import itertools
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from glassnet.data.listing import UNSURE, folded, pictures_below, visible
from glassnet.files import atomic_write
from glassnet.model.model import Prediction

JOURNAL = ".glassnet-sorted.jsonl"
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\..*)?")


class Sorter:
    """Sure answers go to their class's folder, and the rest to `unsure`. Each picture has one place.

    A hidden journal lists the copies that were made. Such a copy follows a new answer, unless the user has
    moved or edited it. No file is deleted or replaced. `counts` says how many were "copied", "moved", "there"
    already, or "kept" where the user put them.
    """

    def __init__(self, root: Path, classes: tuple[str, ...]) -> None:
        taken: set[str] = set()
        folders = []
        for name in (UNSURE, *classes):
            folder = next(each for each in _numbered(Path(folder_name(name))) if folded(each) not in taken)
            taken.add(folded(folder))
            folders.append(root / folder)
        self.root, self.unsure = root, folders.pop(0)
        self.folders = dict(zip(classes, folders, strict=True))
        self.counts: Counter[str] = Counter()
        self._copies = _read_journal(root)
        self._originals: set[Path] = set()
        self._names: dict[Path, Iterator[str]] = {}

    def not_yet_sorted(self, pictures: list[Path]) -> list[Path]:
        """Without an earlier run's copies, which are found when the sorted folders lie among the pictures."""
        folders = {*self.folders.values(), self.unsure, *(path.parent for path in self._copies)}
        ours = {folder.resolve() for folder in folders}
        new = [path for path in pictures if path.resolve().parent not in ours]
        self._originals = {path.resolve() for path in new}
        return new or pictures

    def copy(self, picture: Path, answer: Prediction) -> Path:
        """Where the picture now is too."""
        folder = self.folders[answer.label] if answer.sure else self.unsure
        place = self._places.get(digest := _digest(picture))
        if place and (place.is_relative_to(folder) or self._copies.get(place) != digest):
            self.counts["there" if place.is_relative_to(folder) else "kept"] += 1
            return place
        target = self._free_path(folder, picture)
        self._note(target, digest)  # first, so that no copy is ever taken for the user's
        if place:
            place.rename(target)
            self._note(place, None)
            with suppress(OSError):
                place.parent.rmdir()  # only if it is empty
        else:
            _copy(picture, target)
        self.counts["moved" if place else "copied"] += 1
        self._places[digest] = target
        return target

    @cached_property
    def _places(self) -> dict[str, Path]:
        """Where each picture is, by its contents. An edited copy still stands for its original."""
        folders = filter(Path.is_dir, visible(self.root)) if self.root.is_dir() else ()
        files = {path: None for folder in folders for path in pictures_below(folder)}
        files |= dict.fromkeys(filter(Path.is_file, self._copies))
        places = {}
        for path in (path for path in files if path.resolve() not in self._originals):
            digest, copied = _digest(path), self._copies.get(path)
            if copied and copied != digest:
                places[self._copies.pop(path)] = path
            elif path.parent == self.unsure:  # whoever put it there wants it sorted
                self._copies[path] = digest
            if digest not in places or path not in self._copies:  # the user's choice goes first
                places[digest] = path
        return places

    def _free_path(self, folder: Path, picture: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        names = self._names.setdefault(folder / picture.name, _numbered(picture))
        return next(folder / name for name in names if not os.path.lexists(folder / name))

    def _note(self, path: Path, digest: str | None) -> None:
        if digest:
            self._copies[path] = digest
        with (self.root / JOURNAL).open("a", encoding="ascii") as journal:
            journal.write("\n" + json.dumps([path.parent.name, path.name, digest]))


def _read_journal(root: Path) -> dict[Path, str]:
    """The digest of each copy, as it was made."""
    copies = {}
    with suppress(FileNotFoundError):
        for line in (root / JOURNAL).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a line that was cut short
                folder, name, digest = json.loads(line)
                if all(part == Path(part).name and part not in ("", "..") for part in (folder, name)):
                    copies[root / folder / name] = digest
    return {path: digest for path, digest in copies.items() if isinstance(digest, str)}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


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
