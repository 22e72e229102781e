"""Finding the picture that a table's cell names, however little of its path the cell gives."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from glassnet.data.listing import folded, is_picture_name
from glassnet.data.sources.folder import Folder
from glassnet.data.sources.names import CONTAINER_WORDS, split_named, words

_DEEPEST = 4  # parts of a path that are compared, from its end
_LIST_FOLDERS = frozenset({"meta", "metadata", "annotations", "labels", "lists", "splits", "csv"})
_PICTURE_WORDS = CONTAINER_WORDS | {"pictures", "photos", "pics", "jpg", "jpeg", "png"}


class Pictures:
    """Where tables' pictures may lie. Nothing is listed until a cell is not a plain path."""

    def __init__(self, root: Path, find_all: Callable[[], list[Path]]) -> None:
        self.root, self._find_all = root, find_all
        self._indexes: dict[str | None, PictureIndex] = {}

    @classmethod
    def near(cls, table: Path) -> Pictures:
        """Beside the table, or in folders named for pictures. Its folder may well be all of Downloads."""
        homes = [table.parent]
        if table.parent.resolve().name.lower() in _LIST_FOLDERS:
            homes.append(table.parent.resolve().parent)

        def find_all() -> list[Path]:
            found = []
            for home in map(Folder, homes):
                found += home.pictures
                for folder in home.folders:
                    is_for_pictures = not _PICTURE_WORDS.isdisjoint(words(folder.name))
                    if is_for_pictures or split_named(folder.name) or folder.name == table.stem:
                        found += folder.all_pictures()
            return found

        return cls(table.parent, find_all)

    @cached_property
    def _all(self) -> list[Path]:
        return self._find_all()

    def index(self, split: str | None = None) -> PictureIndex:
        """Of them all, or of those in the folders of one split."""
        if split not in self._indexes:
            own = (path for path in self._all if split is None or self.split_of(path) == split)
            self._indexes[split] = PictureIndex(own)
        return self._indexes[split]

    def split_of(self, path: Path) -> str | None:
        """The split that the folders around a file speak of."""
        parts, root = path.parts, self.root.parts
        below = parts[len(root) : -1] if parts[: len(root)] == root else parts[-3:-1]
        return next(filter(None, map(split_named, reversed(below))), None)


class PictureIndex:
    """Letter case, the form of accents, the suffix and a number's leading zeros need not match the disk's."""

    def __init__(self, pictures: Iterable[Path]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Path]] = {}
        for path in pictures:
            parts = _parts(str(path))
            for start in range(len(parts)):
                self._by_ending.setdefault(parts[start:], []).append(path)
        self._folders = {ending[0] for ending in self._by_ending if len(ending) > 1}

    def matches(self, cell: str) -> list[Path]:
        """The pictures whose paths end as the cell does. Folders of another machine are passed over."""
        parts = _parts(cell)
        for start, part in enumerate(parts):
            if found := self._by_ending.get(parts[start:]):
                name = folded(cell.replace("\\", "/").rpartition("/")[2])
                if len(found) > 1:
                    found = [
                        path for path in found if name in (folded(path.name), folded(path.stem))
                    ] or found
                return found
            if (
                part in self._folders and start == len(parts) - 2
            ):  # cats/1.jpg is missing, and is not dogs/1.jpg
                break
        return []


def _parts(path: str) -> tuple[str, ...]:
    *folders, name = folded(path).replace("\\", "/").split("/")[-_DEEPEST:]
    stem = name.rpartition(".")[0] if is_picture_name(name) else name.removesuffix(".0")  # as pandas has ids
    return (
        *(folder for folder in folders if folder.strip(".")),
        stem.lstrip("0") if stem.isdigit() else stem or "/",
    )
