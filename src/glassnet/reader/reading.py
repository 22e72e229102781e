"""Reading one picture, one document, or a great many."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, Any

from glassnet.errors import GlassnetError
from glassnet.reader.results import Page

if TYPE_CHECKING:
    from PIL import Image

    from glassnet.data.pictures import Picture, PictureError
    from glassnet.model import Model
    from glassnet.reader.recogniser import ModelSource

DECODING_SIZE = 1400  # a JPEG with twice this on its shorter side is decoded at half size, and so on

type PageWatcher = Callable[[Image.Image, Page], None]
type PageUser[Result] = Callable[[Image.Image, Page], Result]


def read(picture: Picture, model: ModelSource = None) -> Page:
    """The numbers in a picture: a path, a file's bytes, a PIL image or an array.

    `model` is a reader from `teach`, or its file. For documents of several pages, use `read_pages`.
    """
    with closing(read_pages(picture, model)) as pages:  # type: ignore[type-var]
        page = next(pages)
        if next(pages, None) is not None:
            raise GlassnetError(f"{page.file or 'The document'} has several pages. Read it with read_pages.")
    return page


def read_pages(
    picture: Picture, model: ModelSource = None, watch: PageWatcher | None = None
) -> Iterator[Page]:
    """Each page of a TIFF or PDF, or the one of another picture. `watch` gets each image and its reading."""
    from glassnet.reader.recogniser import reader_model

    for page in _whole_file(partial(_watched, watch), reader_model(model), picture, map):
        if isinstance(page, GlassnetError):
            raise page
        yield page


def read_each(
    pictures: Sequence[Picture],
    model: ModelSource = None,
    watch: PageWatcher | None = None,
    *,
    processes: bool = False,
) -> Iterator[Page | PictureError]:
    """Every page of every picture, in order and on every core. A bad file gives its error in its place.

    `processes` is quicker for many small pictures. `watch` then runs in those processes, and the calling
    script needs the `if __name__ == "__main__"` that `multiprocessing` asks for.
    """
    return map_pages(partial(_watched, watch), pictures, model, processes)


def map_pages[Result](
    use: PageUser[Result],
    pictures: Sequence[Picture],
    model: ModelSource,
    processes: bool,
) -> Iterator[Result | PictureError]:
    """Like `read_each`, but gives what `use` makes of each image and its reading."""
    import cv2

    from glassnet.data.workers import in_parallel, in_processes, on_threads
    from glassnet.reader.recogniser import reader_model

    if len(pictures) == 1:  # a long document has every core too
        yield from _whole_file(use, reader_model(model), pictures[0], on_threads)
        return
    if processes:
        cv2.setNumThreads(1)  # every core has its own pictures, and OpenCV's threads would not survive a fork
    listed = partial(_listed, use, reader_model(model))
    for results in (in_processes if processes else in_parallel)(listed, pictures, "Reading"):
        yield from results


def _listed[Result](use: PageUser[Result], model: Model, picture: Picture) -> list[Result | PictureError]:
    return list(_whole_file(use, model, picture, map))


def _whole_file[Result](
    use: PageUser[Result], model: Model, picture: Picture, mapping: Callable[..., Iterator[Any]]
) -> Iterator[Result | PictureError]:
    """What `use` makes of each page that can be opened, and then the error, if there was one."""
    from glassnet.data.pictures import PictureError, open_pages
    from glassnet.reader.page import read_image

    file, errors = os.fspath(picture) if isinstance(picture, str | os.PathLike) else "", []

    def opened() -> Iterator[tuple[int, Image.Image]]:
        try:
            yield from enumerate(open_pages(picture, at_least=DECODING_SIZE), 1)
        except PictureError as error:
            errors.append(error)

    yield from mapping(lambda page: use(page[1], read_image(model, page[1], file, page[0])), opened())
    yield from errors


def _watched(watch: PageWatcher | None, image: Image.Image, page: Page) -> Page:
    if watch:
        watch(image, page)
    return page
