"""A folder's contents, listed once and only when they are needed."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from glassnet.data.listing import is_picture_name, visible_entries


class Folder:
    """`folders`, `pictures` and other `files`, each in natural order, without hidden files and clutter."""

    def __init__(self, path: Path, real_path_chain: tuple[Path, ...] = ()) -> None:
        self.path = path
        self._chain = real_path_chain or (path.resolve(),)
        self.name = path.name if real_path_chain else self._chain[0].name

    @cached_property
    def _contents(self) -> tuple[list[Folder], list[Path], list[Path]]:
        folders: list[Folder] = []
        pictures: list[Path] = []
        files: list[Path] = []
        for entry in visible_entries(self.path):
            path = self.path / entry.name
            if not entry.is_dir():
                (pictures if is_picture_name(entry.name) else files).append(path)
            elif (real := path.resolve()) not in self._chain:  # else a link back to a folder above
                folders.append(Folder(path, (*self._chain, real)))
        return folders, pictures, files

    @property
    def folders(self) -> list[Folder]:
        return self._contents[0]

    @property
    def pictures(self) -> list[Path]:
        return self._contents[1]

    @property
    def files(self) -> list[Path]:
        return self._contents[2]

    @property
    def count(self) -> int:
        """How many pictures lie in it and below it."""
        return len(self.pictures) + sum(folder.count for folder in self.folders)

    def walk(self) -> Iterator[Folder]:
        yield self
        for folder in self.folders:
            yield from folder.walk()

    def all_pictures(self) -> list[Path]:
        return [path for folder in self.walk() for path in folder.pictures]

    def levels(self, depth: int) -> Iterator[list[Folder]]:
        """Itself, then its folders, then theirs..."""
        level = [self]
        for _ in range(depth):
            yield level
            level = [inner for folder in level for inner in folder.folders]
