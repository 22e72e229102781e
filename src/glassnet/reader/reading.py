"""Reading one picture, one document, or a great many."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import starmap
from typing import TYPE_CHECKING, TypeVar

from glassnet.errors import GlassnetError
from glassnet.reader.results import Page

if TYPE_CHECKING:
    from PIL import Image

    from glassnet.data.pictures import Picture, PictureError
    from glassnet.reader.recogniser import ModelSource

DECODING_SIZE = 1400  # a JPEG with twice this on its shorter side is decoded at half size, and so on

PageWatcher = Callable[["Image.Image", Page], None]
Result = TypeVar("Result")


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
    for image, page in _images_and_pages(picture, model):
        yield _watched(watch, image, page)


def read_each(
    pictures: "Sequence[Picture]",
    model: "ModelSource" = None,
    watch: PageWatcher | None = None,
    *,
    processes: bool = False,
) -> "Iterator[Page | PictureError]":
    """Every page of every picture, in order and on every core. A bad file gives its error in its place.

    `processes` is quicker for many small pictures. `watch` then runs in those processes, and the calling
    script needs the `if __name__ == "__main__"` that `multiprocessing` asks for.
    """
    return map_pages(partial(_watched, watch), pictures, model, processes)


def map_pages(
    use: Callable[["Image.Image", Page], Result],
    pictures: "Sequence[Picture]",
    model: "ModelSource",
    processes: bool,
) -> "Iterator[Result | PictureError]":
    """Like `read_each`, but gives what `use` makes of each image and its reading."""
    import cv2

    from glassnet.data.workers import in_parallel, in_processes
    from glassnet.reader.recogniser import reader_model

    if processes and len(pictures) > 1:
        cv2.setNumThreads(1)  # every core has its own pictures, and OpenCV's threads would not survive a fork
    whole = partial(_whole_file, use, reader_model(model))
    for results in (in_processes if processes else in_parallel)(whole, pictures, "Reading"):
        yield from results


def _whole_file(
    use: Callable[["Image.Image", Page], Result], model: "ModelSource", picture: "Picture"
) -> "list[Result | PictureError]":
    from glassnet.data.pictures import PictureError

    results: list[Result | PictureError] = []
    try:
        results.extend(starmap(use, _images_and_pages(picture, model)))
    except PictureError as error:
        results.append(error)
    return results


def _images_and_pages(picture: "Picture", model: "ModelSource") -> "Iterator[tuple[Image.Image, Page]]":
    from glassnet.data.pictures import open_pages
    from glassnet.reader.recogniser import reader_model
    from glassnet.reader.tables.page import read_image

    reader = reader_model(model)
    file = os.fspath(picture) if isinstance(picture, str | os.PathLike) else ""
    for number, image in enumerate(open_pages(picture, at_least=DECODING_SIZE), 1):
        yield image, read_image(reader, image, file, number)


def _watched(watch: PageWatcher | None, image: "Image.Image", page: Page) -> Page:
    if watch:
        watch(image, page)
    return page
