"""Cuts a page into the blocks of cells that a workbook stacks, with the crops that need an eye."""

import io
from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np
from PIL import Image

from glassnet.reader.export.crops import upright_crop
from glassnet.reader.export.values import Quantity, decimal_signs, is_ambiguous, quantity
from glassnet.reader.results import Box, Number, Page

CROP_SIZE = 120, 36  # at most, in the screen's pixels
_TALLEST = 24  # the writing in one
DETAIL = 2  # a crop's pixels for each of those, so that zooming in shows more


class Status(Enum):
    SURE = "sure"
    UNSURE = "unsure"
    UNREAD = "unread"
    LABEL = "label"


@dataclass(frozen=True)
class Filling:
    status: Status
    content: Quantity | str = ""
    crop: bytes = b""  # a JPEG
    doubts: tuple[str, ...] = ()

    @property
    def crop_width(self) -> int:
        return Image.open(io.BytesIO(self.crop)).width // DETAIL if self.crop else 0

    @property
    def needs_checking(self) -> bool:
        return self.status in (Status.UNSURE, Status.UNREAD)


@dataclass(frozen=True)
class Block:
    """A table, or what stands outside the tables. Blocks with one `title` are stacked."""

    title: str
    rows: int
    columns: int
    cells: dict[tuple[int, int], Filling]  # by row and column, from 1


OTHER_NUMBERS = "Other numbers"
THOUSANDS = "thousands"  # a doubt of the workbook alone, which must choose a value for 1,250


def blocks_of(image: Image.Image, page: Page) -> list[Block]:
    """`image` is the page's, from `open_pages`."""
    signs = decimal_signs(number.text for number in page.numbers if number.sure)

    def filling(number: Number) -> Filling:
        content = quantity(number.text, signs) or number.text
        if number.sure and not is_ambiguous(number.text, signs):
            return Filling(Status.SURE, content)
        return Filling(
            Status.UNSURE, content, _crop(image, number.box, page.turns), number.doubts or (THOUSANDS,)
        )

    blocks, before = [], 0
    for table in page.tables:
        cells = {}
        for cell in table.unread:
            crop = b"" if cell.sure else _crop(image, cell.box, page.turns)
            cells[cell.row - before, cell.column] = (
                Filling(Status.LABEL, cell.text, crop) if cell.is_label else Filling(Status.UNREAD, "?", crop)
            )
        cells |= {
            (n.row - before, n.column): filling(n) for n in page.numbers if 0 < n.row - before <= table.rows
        }
        # Without rules, the same form has as many rows as were filled in.
        title = f"{table.rows} rows x {table.columns} columns" if table.ruled else f"{table.columns} columns"
        blocks.append(Block(title, table.rows, table.columns, cells))
        before += table.rows
    cells = {
        (number.row - before, number.column): filling(number)
        for number in page.numbers
        if number.row > before
    }
    for row, box in enumerate(page.unread, max(cells, default=(0, 0))[0] + 1):
        cells[row, 1] = Filling(Status.UNREAD, "?", _crop(image, box, page.turns))
    if cells:
        blocks.append(Block(OTHER_NUMBERS, max(cells)[0], max(column for _, column in cells), cells))
    return blocks


def _crop(image: Image.Image, box: Box, turns: int) -> bytes:
    """The writing in a box, as a small JPEG."""
    part, height = upright_crop(image, box, turns)
    part = part.convert("L")
    zoom = DETAIL * min(CROP_SIZE[0] / part.width, CROP_SIZE[1] / part.height, _TALLEST / max(height, 1))
    tones = np.asarray(part.resize((max(round(part.width * zoom), 1), max(round(part.height * zoom), 1))))
    darkest, paper = int(tones.min()), int(np.median(tones[::3, ::3]))
    gain = 255 / max(paper - darkest, 1)
    if paper - darkest > int(tones.max()) - paper:  # dark writing: whiten its paper, in shadow too
        tones = cv2.convertScaleAbs(tones, alpha=gain, beta=-gain * darkest)
    file = io.BytesIO()
    Image.fromarray(tones).save(file, "JPEG", quality=70, optimize=True, dpi=(96 * DETAIL,) * 2)
    return file.getvalue()
