"""A CSV file that lists pictures: `file,label`, and optionally a box to crop to and a split."""

import itertools
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from glassnet.data.dataset import PictureFile
from glassnet.data.listing import folded, is_picture_name, visible
from glassnet.data.sources.arrays import SPLIT_WORDS
from glassnet.data.sources.picture_files import Listed
from glassnet.data.table import ASIDE_HEADINGS, LABEL_HEADINGS, Table, column_named, headings
from glassnet.errors import GlassnetError

_CORNERS = (("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"), ("xmin", "ymin", "xmax", "ymax"))
_CORNER_AND_SIZE = (("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height"))
_SPLIT_HEADINGS = ("split", "set", "subset")
_PICTURE_FOLDERS = ("", "images", "pictures", "photos")


def _file_column(cells: list[str]) -> int | None:
    return next((column for column, cell in enumerate(cells) if is_picture_name(cell)), None)


def lists_pictures(table: Table) -> bool:
    return any(_file_column(cells) is not None for _, cells in table.rows(0, 5))


def read(table: Table, split: str = "train") -> list[Listed]:
    """The pictures listed, by paths from the file's own folder. `split` is for rows that name none."""
    if not lists_pictures(table):
        raise GlassnetError(f"{table.path} names no picture files. Give each row a file and a label.")
    rows = list(table.rows())
    start, file = next(
        (row, found) for row, (_, cells) in enumerate(rows) if (found := _file_column(cells)) is not None
    )
    header = headings(rows[start - 1][1]) if start else []
    label, box, is_sized = _columns(table.path, header, file, len(rows[start][1]))
    split_column = column_named(header, _SPLIT_HEADINGS)
    find = _finder([table.path.parent / name for name in (*_PICTURE_FOLDERS, table.path.stem)])
    listed = []
    for number, own in rows[start:]:
        place = f"{table.path}, line {number}"
        cells = own + [""] * (len(header) + 6)
        if headings(own) == header:  # two files were joined
            continue
        if not cells[file] or not cells[label]:
            raise GlassnetError(f"{place} needs both a file and a label. Fill it in, or remove the row.")
        if header and len(own) > len(header):
            raise GlassnetError(f"{place} has more cells than the header. Quote any that hold a comma.")
        path = find(cells[file].replace("\\", "/"))
        word = (cells[split_column].lower() if split_column is not None else "") or split
        if word not in SPLIT_WORDS:
            raise GlassnetError(f"{place}: {word!r} is not a split. Write train, valid or test.")
        corners = _box(place, [cells[column] for column in box], is_sized)
        listed.append(Listed(SPLIT_WORDS[word], cells[label], PictureFile(path, corners)))
    return listed


def _finder(folders: list[Path]) -> Callable[[str], Path]:
    """Finds a name in the first folder that has it, whatever its letter case and form of accents."""

    @cache
    def contents(folder: Path) -> dict[str, Path]:
        return {folded(path.name): path for path in visible(folder)} if folder.is_dir() else {}

    def respelled(path: Path) -> Path:
        if path == path.parent or path.exists():
            return path
        return contents(respelled(path.parent)).get(folded(path.name), path)

    def find(name: str) -> Path:
        paths = [folder / name for folder in folders]
        return next(filter(Path.exists, itertools.chain(paths, map(respelled, paths))), paths[0])

    return find


def _columns(path: Path, header: list[str], file: int, width: int) -> tuple[int, list[int], bool]:
    """The label's column, the box's columns, and whether the box ends with a size instead of a corner."""
    if not header and file <= 1 and width in (2, 3, 6):
        return 1 - file, [2, 3, 4, 5], False
    names = next((names for names in _CORNERS + _CORNER_AND_SIZE if set(names) <= set(header)), ())
    joined = column_named(header, ("box", "bbox"))
    box = [header.index(name) for name in names] if joined is None else [joined]
    others = [
        "" if column in (file, *box) or heading in _SPLIT_HEADINGS + ASIDE_HEADINGS else heading
        for column, heading in enumerate(header)
    ]
    label = column_named(others, LABEL_HEADINGS)
    if label is None and sum(map(bool, others)) == 1:
        label = others.index(max(others))
    if label is None:
        raise GlassnetError(f"{path} does not show which column holds the labels. Head it 'label'.")
    return label, box, joined is None and names in _CORNER_AND_SIZE


def _box(place: str, cells: list[str], is_sized: bool) -> tuple[int, int, int, int] | None:
    filled = [cell for cell in cells if cell]
    if not filled:
        return None
    parts = re.split(r"[\s,;]+", filled[0].strip("[]()")) if len(filled) == 1 else filled
    try:
        left, top, right, bottom = (round(float(part.replace(",", "."))) for part in parts)
    except ValueError, OverflowError:
        left = top = right = bottom = 0
    if is_sized:
        right, bottom = left + right, top + bottom
    if right - left < 2 or bottom - top < 2:
        raise GlassnetError(
            f"{place}: {' '.join(filled)!r} is not a box. Give left,top,right,bottom in pixels."
        )
    return left, top, right, bottom
