"""A table that lists pictures by path or id, with their labels, and optionally a box and a split."""

import itertools
import re
from functools import cached_property
from pathlib import Path

from glassnet.data.dataset import PictureFile
from glassnet.data.listing import folded, is_picture_name
from glassnet.data.sources.arrays import class_name
from glassnet.data.sources.findings import pass_over
from glassnet.data.sources.names import is_part, split_named, splits_named, subject
from glassnet.data.sources.picture_files import Listed
from glassnet.data.sources.picture_index import Pictures
from glassnet.data.table import (
    LABEL_HEADINGS,
    SPLIT_HEADINGS,
    Rows,
    column_named,
    headings,
    is_aside,
    number_in,
)
from glassnet.data.wording import counted
from glassnet.errors import GlassnetError

_CORNERS = (("x1", "y1", "x2", "y2"), ("left", "top", "right", "bottom"), ("xmin", "ymin", "xmax", "ymax"))
_CORNER_AND_SIZE = (("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height"))
_MEASURES = ("width", "height", "text", "caption", "url")
_WIDEST = 600  # columns, with one for each class; more are pixels
_GLANCE = 30  # rows

type Labels = list[str | None]


def read(table: Rows) -> list[Listed]:
    """The labelled pictures of a table that stands alone."""
    if (listed := PictureTable.find(table, Pictures.near(table.path))) is None:
        raise GlassnetError(f"{table.path} names no picture files. Give each row a file and a label.")
    return listed.labelled()


class PictureTable:
    def __init__(self, table: Rows, pictures: Pictures, start: int, file: int) -> None:
        self.path, self._pictures, self._file = table.path, pictures, file
        rows = list(table.rows())
        above = [cells for _, cells in rows[:start]]  # the header, and perhaps a title or a row of units
        self._titles = max(above, key=lambda cells: sum(cell[:1].isalpha() for cell in cells), default=[])
        self._header = headings(self._titles)
        # Where two files were joined, the header comes again.
        self._rows = [(number, cells) for number, cells in rows[start:] if cells != self._titles]
        self.split = split_named(table.path.stem) or pictures.split_of(table.path)

    @classmethod
    def find(cls, table: Rows, pictures: Pictures) -> PictureTable | None:
        """None if no column names pictures."""
        rows = [cells for _, cells in itertools.islice(table.rows(), _GLANCE)]
        for start, cells in enumerate(rows[:5]):
            if (
                file := next((at for at, cell in enumerate(cells) if is_picture_name(cell)), None)
            ) is not None:
                return cls(table, pictures, start, file)
        if (file := _id_column(rows, pictures)) is None:
            return None
        has_header = not pictures.index().matches("".join(rows[0][file : file + 1]))
        return cls(table, pictures, int(has_header), file)

    @property
    def is_predictions(self) -> bool:
        return {"confidence", "sure"} <= set(self._header)

    def labelled(self) -> list[Listed]:
        if not (listed := self.listed()):
            raise self.unclear()
        return listed

    def unclear(self) -> GlassnetError:
        return GlassnetError(f"{self.path} does not show which column holds the labels. Head it 'label'.")

    def listed(self) -> list[Listed]:
        """The pictures that have a label; none if the table has no labels at all."""
        for number, cells in self._rows:
            if self._header and len(cells) > len(self._header):
                raise self._fault(number, "has more cells than the header. Quote any that hold a comma")
        splits, labels = self._splits(), self._labels()
        paths = self._paths(splits, labels)
        if labels is None and (labels := _folder_labels(paths)) is None:
            return []
        if not any(splits):
            splits = self._folder_splits(paths, labels)
        listed = []
        for (number, _), path, label, split, box in zip(
            self._rows, paths, labels, splits, self._boxes(), strict=True
        ):
            if label:
                listed.append(Listed(split or "train", class_name(label), PictureFile(path, box)))
            elif label is not None and split in (None, "train") and any(labels):
                raise self._fault(number, "needs both a file and a label. Fill it in, or remove the row")
        if listed and len(listed) < len(paths):
            pass_over(f"{counted(len(paths) - len(listed), 'row')} of {self.path.name}", "no one label")
        return listed

    def _column(self, at: int) -> list[str]:
        return [cells[at] if at < len(cells) else "" for _, cells in self._rows]

    def _fault(self, number: int, fault: str) -> GlassnetError:
        return GlassnetError(f"{self.path}, line {number} {fault}.")

    @cached_property
    def _split_column(self) -> int | None:
        return column_named(self._header, (*SPLIT_HEADINGS, "is_valid"))

    def _splits(self) -> list[str | None]:
        if self._split_column is None:
            return [self.split] * len(self._rows)
        cells = self._column(self._split_column)
        if self._header[self._split_column] == "is_valid":  # as fastai has it
            return ["valid" if _flag(cell) else "train" for cell in cells]
        splits = splits_named(cells)
        for (number, _), cell in zip(self._rows, cells, strict=True):
            if cell and not splits[cell]:
                raise GlassnetError(
                    f"{self.path}, line {number}: {cell!r} is not a split. Write train, valid or test."
                )
        return [splits[cell] or self.split for cell in cells]

    def _folder_splits(self, paths: list[Path], labels: Labels) -> list[str | None]:
        """As the pictures' folders say, if they speak of training and more. A train may be a vehicle."""
        splits = [self._pictures.split_of(path) for path in paths]
        is_class = any(label and split_named(label) for label in set(labels))
        return splits if "train" in splits and not is_class else [None] * len(paths)

    def _labels(self) -> Labels | None:
        """None if no column holds them. A row that is marked for several classes, or none, has None."""
        if not self._header:
            width = len(self._rows[0][1])
            if width == 1:
                return None
            if self._file > 1 or width not in (2, 3, 6):
                raise self.unclear()
            return [*self._column(1 - self._file)]
        others = {
            at: heading
            for at, heading in enumerate(self._header)
            if at not in (self._file, self._split_column)
        }
        if "label" not in others.values() and (marked := self._one_hot(list(others))):
            return marked
        others = {at: name for at, name in others.items() if at not in self._box_columns[0]}
        label = column_named([others.get(at, "") for at in range(len(self._header))], LABEL_HEADINGS)
        if label is not None and (self._header[label] != "name" or self._repeats(label)):
            return [*self._column(label)]
        candidates = [at for at, name in others.items() if not is_aside(name) and name not in _MEASURES]
        if len(candidates) > 1:
            raise self.unclear()
        return [*self._column(candidates[0])] if candidates else None

    def _repeats(self, at: int) -> bool:
        """Whether a column could hold classes, rather than a name for each picture."""
        cells = self._column(at)
        return len(cells) < 10 or len(set(cells)) < len(cells)

    def _one_hot(self, columns: list[int]) -> Labels | None:
        """From a column for each class, as in Roboflow's _classes.csv."""
        flags = {at: [_flag(cell) for cell in self._column(at)] for at in columns}
        flags = {at: own for at, own in flags.items() if own.count(None) <= len(own) / 5}
        if len(flags) < 2 or any(not is_aside(self._header[at]) for at in columns if at not in flags):
            return None
        for at, own in flags.items():
            if None in own and column_named(self._header, LABEL_HEADINGS) is None:
                raise self._fault(
                    self._rows[own.index(None)][0],
                    f"has neither 0 nor 1 for {self._titles[at]!r}. Mend or remove that row",
                )
        names = [self._titles[at] for at in flags]
        marked = [list(itertools.compress(names, row)) for row in zip(*flags.values(), strict=True)]
        several = [number for (number, _), own in zip(self._rows, marked, strict=True) if len(own) > 1]
        if len(several) > len(marked) / 10:
            if column_named(self._header, LABEL_HEADINGS) is not None:
                return None
            raise self._fault(
                several[0], "marks several classes, and a picture can have one. Add a column headed 'label'"
            )
        return [own[0] if len(own) == 1 and own[0].lower() != "unlabeled" else None for own in marked]

    def _paths(self, splits: list[str | None], labels: Labels | None) -> list[Path]:
        cells = [cell.replace("\\", "/") for cell in self._column(self._file)]
        for (number, _), cell in zip(self._rows, cells, strict=True):
            if not cell:
                raise self._fault(number, "needs both a file and a label. Fill it in, or remove the row")
        paths = [self.path.parent / cell for cell in cells]
        lost: dict[str | None, list[int]] = {}
        for row, path in enumerate(paths):
            if not (is_picture_name(path.name) and path.is_file()):
                lost.setdefault(splits[row], []).append(row)
        for split, rows in lost.items():
            # Splits often count their pictures alike, so that 1.jpg is in each.
            index = self._pictures.index(split or "train")
            if sum(bool(index.matches(cells[row])) for row in rows) < len(rows) / 2:
                index = self._pictures.index()
            for row in rows:
                found = index.matches(cells[row]) or [paths[row]]
                paths[row] = self._the_one(found, row, labels[row] if labels else None)
        return paths

    def _the_one(self, found: list[Path], row: int, label: str | None) -> Path:
        if len(found) > 1:
            found = [path for path in found if folded(path.parent.name) == folded(label or "")] or found
            found = [path for path in found if path.is_relative_to(self.path.parent)] or found
            found = [path for path in found if len(path.parts) == min(len(each.parts) for each in found)]
        if len(found) > 1:
            raise self._fault(
                self._rows[row][0], f"may mean {found[0]} or {found[1]}. Give the picture's folder and suffix"
            )
        return found[0]

    @cached_property
    def _box_columns(self) -> tuple[list[int], bool]:
        """The box's columns, and whether it ends with a size instead of a corner."""
        if not self._header:
            return [2, 3, 4, 5], False
        if (joined := column_named(self._header, ("box", "bbox"))) is not None:
            return [joined], False
        names = next((names for names in _CORNERS + _CORNER_AND_SIZE if set(names) <= set(self._header)), ())
        # Among the letters of an alphabet, x and y are classes.
        return ([] if "z" in self._header else [*map(self._header.index, names)]), names in _CORNER_AND_SIZE

    def _boxes(self) -> list[tuple[int, int, int, int] | None]:
        columns, is_sized = self._box_columns
        return [
            _box(f"{self.path}, line {number}", [cells[at] for at in columns if at < len(cells)], is_sized)
            for number, cells in self._rows
        ]


def _flag(cell: str) -> bool | None:
    if (word := cell.lower()) in ("", "true", "false"):
        return word == "true"
    return {0.0: False, 1.0: True}.get(number) if (number := number_in(cell)) is not None else None


def _id_column(rows: list[list[str]], pictures: Pictures) -> int | None:
    """The column that names pictures without their suffix."""
    body = rows[1:] or rows
    if not body or len(body[-1]) > _WIDEST:
        return None
    columns = [list(column) for column in itertools.islice(itertools.zip_longest(*body, fillvalue=""), 4)]
    found = [
        at
        for at, cells in enumerate(columns)
        if len(set(cells)) > len(cells) / 2
        and sum(bool(pictures.index().matches(cell)) for cell in cells) > len(cells) / 2
    ]
    header = headings(rows[0]) + [""] * 4
    found = [at for at in found if header[at] not in LABEL_HEADINGS or header[at] == "name"]
    # Measurements with a running number may lie beside 1.jpg and 2.jpg by chance.
    if sum(any(number_in(cell) not in (None, 0, 1) for cell in cells) for cells in columns) > 2:
        found = [at for at in found if not columns[at][0].isdigit()]
    # Not pandas' index, nor a running number beside the real ids.
    return max(found, key=lambda at: (not columns[at][0].isdigit(), bool(header[at])), default=None)


def _folder_labels(paths: list[Path]) -> Labels | None:
    """A bare list, such as Food-101's train.txt, leaves the classes to the folders."""
    names = {path.parent.name for path in paths}
    if len(names) < 2 or any(is_part(name) or not (subject(name) or name.isdigit()) for name in names):
        return None
    return [path.parent.name for path in paths]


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
