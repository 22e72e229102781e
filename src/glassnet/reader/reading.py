"""Reading one picture, one document, or a great many."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from glassnet.errors import GlassnetError
from glassnet.reader.results import Page

if TYPE_CHECKING:
    from PIL import Image

    from glassnet.data.pictures import Picture, PictureError
    from glassnet.reader.recogniser import ModelSource

DECODING_SIZE = 1400  # a JPEG with twice this on its shorter side is decoded at half size, and so on

PageWatcher = Callable[["Image.Image", Page], None]


def read(picture: "Picture", model: "ModelSource" = None) -> Page:
    """The numbers in a picture: a path, a file's bytes, a PIL image or an array.

    `model` is a reader from `teach`, or its file. For documents of several pages, use `read_pages`.
    """
    with closing(read_pages(picture, model)) as pages:  # type: ignore[type-var]
        page = next(pages)
        if next(pages, None) is not None:
            raise GlassnetError(f"{page.file or 'The document'} has several pages. Read it with read_pages.")
    return page


def read_pages(
    picture: "Picture", model: "ModelSource" = None, watch: PageWatcher | None = None
) -> Iterator[Page]:
    """Each page of a TIFF or PDF, or the one of another picture. `watch` gets each image and its reading."""
    from glassnet.data.pictures import open_pages
    from glassnet.reader.recogniser import reader_model
    from glassnet.reader.tables.page import read_image

    reader = reader_model(model)
    file = os.fspath(picture) if isinstance(picture, str | os.PathLike) else ""
    for number, image in enumerate(open_pages(picture, at_least=DECODING_SIZE), 1):
        page = read_image(reader, image, file, number)
        if watch:
            watch(image, page)
        yield page


def read_each(
    pictures: "Sequence[Picture]", model: "ModelSource" = None, watch: PageWatcher | None = None
) -> "Iterator[Page | PictureError]":
    """Every page of every picture, in order and on every core. A bad file gives its error in its place."""
    from glassnet.data.pictures import PictureError
    from glassnet.data.workers import in_parallel
    from glassnet.reader.recogniser import reader_model

    reader = reader_model(model)

    def whole(picture: "Picture") -> "list[Page | PictureError]":
        results: list[Page | PictureError] = []
        try:
            results.extend(read_pages(picture, reader, watch))
        except PictureError as error:
            results.append(error)
        return results

    for results in in_parallel(whole, pictures, "Reading"):
        yield from results
