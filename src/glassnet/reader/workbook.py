"""From pictures of tables to a workbook in which only the highlighted cells are left to check."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import numpy as np
from PIL import Image

from glassnet.data.listing import find_pictures
from glassnet.data.pictures import Picture, PictureError
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.reader.export.blocks import Block, blocks_of
from glassnet.reader.export.book import Book, Summary
from glassnet.reader.labels import with_labels
from glassnet.reader.reading import PageWatcher, map_pages
from glassnet.reader.recogniser import ModelSource
from glassnet.reader.results import Page

Destination = str | os.PathLike[str] | BinaryIO
_Cut = tuple[str, int, list[Block]]  # a file's name, a page's number, and what is on it


def write_workbook(
    pictures: Picture | Iterable[Picture],
    out: Destination,
    model: ModelSource = None,
    *,
    replace: bool = False,
    watch: PageWatcher | None = None,
    processes: bool = False,
) -> Summary:
    """Reads pictures, or folders of them, into an .xlsx file. One that exists is kept, unless `replace`.

    A file that cannot be read is left out, and named in the summary and the workbook. `watch` and
    `processes` are as for `read_each`.
    """
    if isinstance(pictures, str | bytes | np.ndarray) or not isinstance(pictures, Iterable):
        pictures = [pictures]
    sources: list[Picture] = []
    for picture in pictures:
        sources += find_pictures([picture], pdf=True) if isinstance(picture, str | os.PathLike) else [picture]
    folders = [Path(source).absolute().parent for source in sources if isinstance(source, Path)]
    shared = os.path.commonpath(folders) if len({folder.drive for folder in folders}) == 1 else None
    return _write(map_pages(partial(_cut, shared, watch), sources, model, processes), out, replace)


def _cut(folder: str | None, watch: PageWatcher | None, image: Image.Image, page: Page) -> _Cut:
    """Takes the crops at once, so that no picture is kept. Files are named from `folder` on."""
    name = Path(page.file).absolute().relative_to(folder) if page.file and folder else page.file
    blocks = blocks_of(image, with_labels(image, page))
    if watch:
        watch(image, page)
    return str(name), page.page, blocks


def write_pages(
    pages: Iterable[tuple[Image.Image, Page]], out: Destination, *, replace: bool = False
) -> Summary:
    """As `write_workbook`, for pages that were read already, each with the image that `watch` got."""
    return _write(
        ((page.file, page.page, blocks_of(image, with_labels(image, page))) for image, page in pages),
        out,
        replace,
    )


def _write(pages: Iterable[_Cut | PictureError], out: Destination, replace: bool) -> Summary:
    def check_free() -> None:
        if isinstance(out, str | os.PathLike) and not replace and Path(out).exists():
            raise GlassnetError(
                f"{os.fspath(out)} exists already. Choose another name, or ask to replace it."
            )

    check_free()
    opened: AbstractContextManager[BinaryIO] = (
        atomic_write(Path(out)) if isinstance(out, str | os.PathLike) else nullcontext(out)
    )
    with (
        opened as file,
        TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        Book(file, scratch) as book,
    ):
        for page in pages:
            if isinstance(page, PictureError):
                book.add_error(str(page))
            else:
                book.add(*page)
        if not book.summary.pages:
            raise GlassnetError(
                " ".join(["No page could be read, so no workbook was written.", *book.summary.errors[:1]])
            )
        check_free()  # reading may have taken minutes
    return book.summary
