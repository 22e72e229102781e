"""Keeps corrected pictures in the folder format that `teach` takes."""

import csv
import hashlib
import io
import re
from pathlib import Path

from glassnet.data.pictures import Picture, open_picture
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.reader.decoding import is_number

LABELS = "labels.csv"
_HEADER = "file,label"


def numbers_of(row: str) -> list[str]:
    """A space parts numbers, except before a small fraction, as in 2 1/4."""
    return re.split(r" (?![1-9]/(?:[2-9]|10|16)(?: |$))", row)


def label_rows(label: str) -> tuple[str, ...] | None:
    """A label's rows, each numbers with one space between them; None if it holds anything else."""
    plain = label.replace("\N{MINUS SIGN}", "-").removeprefix("'").replace("\n", "|")
    rows = tuple(" ".join(row.split()) for row in plain.split("|"))
    return rows if all(is_number(number) for row in rows for number in numbers_of(row)) else None


def save_correction(folder: Path, picture: Picture, label: str) -> Path:
    """Adds a picture and its label to `folder`. If it is saved twice, `teach` takes the later label."""
    if (rows := label_rows(label)) is None:
        raise GlassnetError(f"{label!r} is not a number. Use digits and . , - / : ( ) < > only.")
    table = folder / LABELS
    earlier = table.read_bytes() if table.exists() else f"{_HEADER}\n".encode()
    if not earlier.decode("utf-8-sig", "replace").startswith((f"{_HEADER}\n", f"{_HEADER}\r")):
        raise GlassnetError(f"{table} does not start with {_HEADER!r}. Keep corrections in another folder.")
    image, row = open_picture(picture), io.StringIO()
    path = folder / f"{hashlib.sha256(image.tobytes()).hexdigest()[:12]}.png"
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        image.save(file, "PNG")
    csv.writer(row, lineterminator="\n").writerow([path.name, "|".join(rows)])
    with atomic_write(table) as file:
        file.write(earlier.rstrip(b"\r\n") + b"\n" + row.getvalue().encode())
    return path
