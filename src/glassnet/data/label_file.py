"""A folder's labels.csv, kept up to date as its pictures are labelled."""

import csv
import io
from pathlib import Path

from glassnet.data.listing import composed
from glassnet.data.table import Table, headings
from glassnet.errors import GlassnetError
from glassnet.escaping import csv_text
from glassnet.files import atomic_write

_HEADER = ["file", "label"]


class LabelFile:
    """It is read again whenever it has changed, so that edits made in another program are kept."""

    def __init__(self, folder: Path) -> None:
        found = (path for path in folder.iterdir() if path.name.lower() == "labels.csv")
        self.path = next(found, folder / "labels.csv")
        self._rows: dict[str, tuple[str, str]] = {}  # by `key`
        self._content = b""

    def labels(self) -> dict[str, str]:
        """By the `key` of each picture's path."""
        if (content := self.path.read_bytes() if self.path.exists() else b"") != self._content:
            self._rows, self._content = self._read() if content else {}, content
        return {name: label for name, (_, label) in self._rows.items()}

    def set(self, labels: dict[str, str | None]) -> None:
        """By each picture's path from the folder. None removes its row."""
        self.labels()
        rows = dict(self._rows)
        for name, label in labels.items():
            if label is None:
                rows.pop(key(name), None)
            else:  # With ./ before it, no name is taken for a formula or a comment.
                rows[key(name)] = name if name[0].isalnum() else f"./{name}", _checked(label)
        text = io.StringIO()
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([_HEADER, *rows.values()])
        content = text.getvalue().encode("utf-8-sig")  # the mark tells Excel the encoding
        with atomic_write(self.path) as file:
            file.write(content)
        self._rows, self._content = rows, content

    def _read(self) -> dict[str, tuple[str, str]]:
        table = Table.read(self.path)
        rows = [cells for _, cells in table.rows()]
        if table.title_lines or headings(rows[0]) != _HEADER or any(len(cells) > 2 for cells in rows):
            raise GlassnetError(
                f"{self.path} is not just the two columns file,label, so writing it again could lose "
                "something. Rename it, or give it that form."
            )
        return {key(cells[0]): (cells[0], cells[1]) for cells in rows[1:] if len(cells) == 2}


def key(name: str) -> str:
    """The same for a path as any system spells it."""
    return composed(name.replace("\\", "/").removeprefix("./"))


def _checked(label: str) -> str:
    label = composed(label.strip())
    if not (label and label.isprintable()) or csv_text(label) != label:
        raise GlassnetError(f"{label!r} cannot name a class. Give a word that does not begin like a formula.")
    return label
