"""Draws a reading on its picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from glassnet.data.pictures import flatten
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.reader.preprocess import backdrop
from glassnet.reader.results import Page

SURE, UNSURE, UNREAD = "#00794d", "#d43f00", "#8a2be2"
_SIDES = (500, 2400)  # the longer side is brought within these, so that labels can be read


def annotated(image: Image.Image, page: Page) -> Image.Image:
    """An image from `open_picture` with each number boxed and spelled out. Unsure ones end in `?`."""
    zoom = min(max(max(image.size), _SIDES[0]), _SIDES[1]) / max(image.size)
    size = max(round(image.width * zoom), 1), max(round(image.height * zoom), 1)
    canvas = flatten(image, backdrop(image)).convert("RGB").resize(size, Image.Resampling.BICUBIC)
    draw, scale = ImageDraw.Draw(canvas), canvas.width / image.info["full_size"][0]
    marks = [(n.box, n.text if n.sure else f"{n.text} ?", SURE if n.sure else UNSURE) for n in page.numbers]
    unread = [*page.unread, *(cell.box for cell in page.unread_cells if not cell.is_label)]
    marks += [(box, "unread", UNREAD) for box in unread]
    boxes = np.array([box for box, _, _ in marks]).reshape(-1, 4) * scale
    for (left, top, right, bottom), (_, text, colour) in zip(boxes.tolist(), marks, strict=True):
        height = round(min(max((bottom - top) / 3, 13), 32))
        font, line = ImageFont.load_default(height), max(height // 9, 1)
        outline = left - line, top - line, right + line, bottom + line
        draw.rectangle(outline, outline=colour, width=line)
        tag = _place_for((draw.textlength(text, font) + 6, height + 2), outline, boxes, canvas.size)
        draw.rectangle(tag, fill=colour)
        draw.text((tag[0] + 3, (tag[1] + tag[3]) / 2), text, "white", font, anchor="lm")
    return canvas


def _place_for(
    size: tuple[float, float], box: Sequence[float], boxes: NDArray[np.float64], room: tuple[int, int]
) -> list[float]:
    """Where a tag hides the least writing: above its box, or else to its right, below it or to its left."""
    left, top, right, bottom = box
    corners = np.array([(left, top - size[1]), (right, top), (left, bottom), (left - size[0], top)])
    corners = np.maximum(np.minimum(corners, np.subtract(room, size)), 0)[:, None]
    shared = np.minimum(corners + size, boxes[:, 2:]) - np.maximum(corners, boxes[:, :2])
    x, y = corners[shared.clip(0).prod(axis=2).sum(axis=1).argmin(), 0].tolist()
    return [x, y, x + size[0], y + size[1]]


class Annotator:
    """Saves each page that it is called with in `folder`, under a name that no other page has."""

    def __init__(self, folder: Path, files: Sequence[Path], replace: bool = False) -> None:
        self._folder, self._stems = folder, {}
        taken = {file.stem.casefold() for file in files if file.parent.resolve() == folder.resolve()}
        for file in files:
            stem, count = f"{file.stem}-read", 1
            while stem.casefold() in taken:
                stem = f"{file.stem}-{(count := count + 1)}-read"
            taken.add(stem.casefold())
            self._stems[str(file)] = stem
            if not replace and (path := self._path(str(file), 1)).exists():
                raise GlassnetError(
                    f"{path} exists already. Choose another folder, or add --force to replace it."
                )
        folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, image: Image.Image, page: Page) -> None:
        with atomic_write(self._path(page.file, page.page)) as file:
            annotated(image, page).save(file, "JPEG", quality=88, subsampling=0)

    def _path(self, file: str, page: int) -> Path:
        return self._folder / f"{self._stems[file]}{f'-page-{page}' if page > 1 else ''}.jpg"
