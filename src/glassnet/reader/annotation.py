"""Draws a reading on its picture."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from glassnet.data.pictures import flatten
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.reader.ink import backdrop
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
    for box, text, colour in [*marks, *((box, "unread", UNREAD) for box in unread)]:
        left, top, right, bottom = (round(edge * scale) for edge in box)
        height = min(max((bottom - top) * 2 // 5, 13), 36)
        font, line = ImageFont.load_default(height), max(height // 9, 1)
        draw.rectangle((left - line, top - line, right + line, bottom + line), outline=colour, width=line)
        width = draw.textlength(text, font) + 6
        x, y = max(min(left - line, canvas.width - width), 0), max(top - line - height - 2, 0)
        draw.rectangle((x, y, x + width, y + height + 2), fill=colour)
        draw.text((x + 3, y + 1 + height / 2), text, "white", font, anchor="lm")
    return canvas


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
