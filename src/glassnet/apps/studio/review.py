"""The Read tab: pages, what was read on them, and the user's corrections.

An upload stays as it came in pages/. Each of its pages has a JPEG and a JSON file in readings/. The JSON's
`entries` are the numbers and the unread ink; an entry's `checked` is what the user says that it is.
"""

import functools
import threading
import time
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from PIL import Image

from glassnet.apps.studio.images import jpeg, stored_name
from glassnet.apps.studio.project import Missing, Project, read_json, write_bytes, write_json
from glassnet.data.pictures import PictureError, flatten, open_picture
from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.reader import Number, Page, read_pages
from glassnet.reader.corrections import LABELS, label_rows, save_correction
from glassnet.reader.labels import with_labels
from glassnet.reader.preprocess import backdrop
from glassnet.reader.results import Cell, Doubt, Table

Reading = dict[str, Any]
_MARGIN = 0.2  # around a number's box in its crop, as a share of the box's shorter side


class Review:
    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, threading.RLock()
        self._corrections = project.root / "corrections"

    def readings(self) -> list[Reading]:
        """In the order in which they were added."""
        with self._lock:
            found = [read_json(path) for path in self._project.entries("readings") if path.suffix == ".json"]
        return sorted(found, key=lambda reading: (reading["added"], reading["page"]))

    def examples(self) -> int:
        """How many corrected pictures there are to teach from."""
        return sum(path.suffix == ".png" for path in self._project.entries("corrections"))

    def add(self, name: str, content: bytes, reader: Model) -> None:
        """Reads an upload. One that was added before keeps its readings and their corrections."""
        file, added = stored_name(name, content), time.time()

        def keep(image: Image.Image, page: Page) -> None:
            key = f"{file}-{page.page}"
            path = self._project.root / "readings" / f"{key}.json"
            reading = {"id": key, "name": name, "file": file, "added": added, "size": image.info["full_size"]}
            page = with_labels(image, page)
            shown = jpeg(flatten(image, backdrop(image)), 92)
            with self._lock:
                if not (self._project.root / "pages" / file).exists():
                    write_bytes(self._project.root / "pages" / file, content)
                if not path.exists():
                    write_bytes(path.with_suffix(".jpg"), shown)
                    write_json(path, reading | _described(page))

        try:
            for _ in read_pages(content, reader, keep):
                pass
        except PictureError as error:
            raise GlassnetError(str(error).replace("The picture", name, 1)) from None

    def remove(self, key: str) -> None:
        """Its corrections stay, to teach from."""
        with self._lock:
            path = self._path(key)
            file = read_json(path)["file"]
            is_last = sum(reading["file"] == file for reading in self.readings()) == 1
            upload = [each for each in self._project.entries("pages") if is_last and each.name == file]
            self._project.discard(path, path.with_suffix(".jpg"), *upload)

    def check(self, key: str, index: int, text: str) -> dict[str, Any]:
        """Records what an entry really is, and keeps it to teach from. No text means that it is no number."""
        rows = label_rows(text) if text.strip() else ("",)
        if rows is None or len(rows) > 1:
            raise GlassnetError(
                f"{text!r} is not a number. Use digits and . , - / : ( ) < > only, or leave it empty."
            )
        with self._lock:
            path = self._path(key)
            reading = read_json(path)
            entry = _entry(reading, index)
            if rows[0]:
                entry["lesson"] = save_correction(self._corrections, self.crop(key, index), rows[0]).name
            elif name := entry.pop("lesson", None):  # as project folders store it
                self._withdraw(name)
            entry["checked"] = rows[0]
            write_json(path, reading)
        return entry

    def picture(self, key: str) -> Path:
        return self._project.find("readings", f"{key}.jpg")

    def crop(self, key: str, index: int) -> Image.Image:
        """An entry's part of its page, upright."""
        with self._lock:
            reading = read_json(self._path(key))
        image = _decoded(self.picture(key))
        left, top, right, bottom = (
            edge * image.width / reading["size"][0] for edge in _entry(reading, index)["box"]
        )
        margin = 2 + _MARGIN * min(right - left, bottom - top)
        box = (
            max(left - margin, 0),
            max(top - margin, 0),
            min(right + margin, image.width),
            min(bottom + margin, image.height),
        )
        return image.crop(box).rotate(90 * reading["turns"], expand=True)

    def pages(self) -> list[Page]:
        """Each page as the user has corrected it."""
        return list(map(_corrected, self.readings()))

    def pictured_pages(self) -> Iterator[tuple[Image.Image, Page]]:
        for reading in self.readings():
            image = open_picture(self.picture(reading["id"]))
            image.info["full_size"] = tuple(reading["size"])
            yield image, _corrected(reading)

    def _path(self, key: str) -> Path:
        return self._project.find("readings", f"{key}.json")

    def _withdraw(self, name: str) -> None:
        table = self._corrections / LABELS
        if table.exists():
            lines = table.read_bytes().splitlines(keepends=True)
            write_bytes(table, b"".join(line for line in lines if not line.startswith(f"{name},".encode())))
        self._project.discard(*(path for path in self._project.entries("corrections") if path.name == name))


@functools.lru_cache(2)
def _decoded(path: Path) -> Image.Image:
    return open_picture(path)


def _entry(reading: Reading, index: int) -> dict[str, Any]:
    if not 0 <= index < len(reading["entries"]):
        raise Missing(f"{reading['name']} has no entry {index}. Reload the page.")
    entry: dict[str, Any] = reading["entries"][index]
    return entry


def _described(page: Page) -> Reading:
    unread = {"text": "", "confidence": 0, "sure": False}
    entries = [
        asdict(number) | {"reasons": [doubt.reason for doubt in number.doubts]} for number in page.numbers
    ]
    entries += [
        unread | {"row": c.row, "column": c.column, "box": c.box} for c in page.unread_cells if not c.is_label
    ]
    entries += [unread | {"row": None, "column": None, "box": box} for box in page.unread]
    return {
        "page": page.page,
        "turns": page.turns,
        "tables": [asdict(table) for table in page.tables],
        "entries": [entry | {"checked": None} for entry in entries],
    }


def _corrected(reading: Reading) -> Page:
    entries = [entry | {"box": tuple(entry["box"])} for entry in reading["entries"]]
    settled = {(entry["row"], entry["column"]) for entry in entries if entry["checked"] is not None}
    tables = []
    for table in reading["tables"]:
        cells = (
            Cell(**cell | {"box": tuple(cell["box"]), "lines": tuple(map(tuple, cell.get("lines", ())))})
            for cell in table["unread"]
        )
        tables.append(
            Table(**table | {"unread": tuple(c for c in cells if (c.row, c.column) not in settled)})
        )
    numbers: list[Number] = []
    loose: list[Number] = []
    for entry in entries:
        is_checked = entry["checked"] is not None
        if text := entry["checked"] if is_checked else entry["text"]:
            trust = (
                (1.0, True, ())
                if is_checked
                else (entry["confidence"], entry["sure"], tuple(map(Doubt, entry.get("doubts", ()))))
            )
            number = Number(text, entry["row"] or 0, entry["column"] or 0, entry["box"], *trust)
            (numbers if number.row else loose).append(number)
    # Ink that the reader gave no place goes below the rest, so that no other number changes its cell.
    last = max([0, *(n.row for n in numbers), *(table.first_row + table.rows - 1 for table in tables)])
    numbers.sort(key=lambda number: (number.row, number.column))
    numbers += [replace(number, row=row, column=1) for row, number in enumerate(loose, last + 1)]
    unread = tuple(entry["box"] for entry in entries if entry["row"] is None and entry["checked"] is None)
    return Page(reading["name"], reading["page"], tuple(numbers), unread, tuple(tables), reading["turns"])
