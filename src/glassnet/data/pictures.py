"""The one way in for a picture: a file, its bytes, a PIL image or an array becomes an upright 8-bit image."""

import io
import math
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from glassnet.data.levels import Levels, Span
from glassnet.errors import GlassnetError

Picture = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]

MAX_PIXELS = 260_000_000
PDF_DOTS_PER_INCH = 200
PDF_LONGEST_SIDE = 4000

# Pillow knows many more, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "TIFF", "WEBP", "AVIF", "JPEG2000")
# By EXIF orientation. Pillow's `exif_transpose` also rewrites every tag, and fails on a camera's odd one.
_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}  # by the number of channels
_pdfium_lock = threading.Lock()  # pdfium is not thread-safe, even across documents

# Pillow's own limit refuses 200-megapixel phone photos.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class PictureError(GlassnetError):
    """One picture cannot be read. A caller with many pictures reports it and goes on."""


def open_picture(
    source: Picture, *, at_least: int | None = None, name: str | None = None, levels: Levels | None = None
) -> Image.Image:
    """The picture (or its first page), upright, in mode L, LA, RGB or RGBA.

    With `at_least`, a large JPEG is decoded at a half, a quarter or an eighth of its size, and a HEIC
    from its preview, as long as both sides keep that many pixels. `info["full_size"]` is the upright width
    and height of the original, and `info["taken"]` its EXIF time as written, or None. `name` is what errors
    call the picture. An image of over 8 bits is scaled by `levels`, or else by its own `info["span"]`.
    """
    return next(open_pages(source, at_least=at_least, name=name, levels=levels))


def open_pages(
    source: Picture, *, at_least: int | None = None, name: str | None = None, levels: Levels | None = None
) -> Iterator[Image.Image]:
    """Each page of a TIFF or PDF, as `open_picture` gives it. Every other picture is one page."""
    if name is None:
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The picture"
    with explained(name):
        if isinstance(source, np.ndarray):
            yield _finished(_from_array(source, levels))
        elif isinstance(source, Image.Image):
            yield _finished(source, levels)
        elif isinstance(source, bytes | str | os.PathLike):
            # From an open file: by path, Pillow maps some TIFFs into memory and loses their orientation.
            with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
                yield from _file_pages(file, at_least, levels)
        else:
            raise PictureError(f"is a {type(source).__name__}. Give a path, bytes, a PIL image or an array.")


def open_cropped(
    source: Picture, box: tuple[int, int, int, int] | None, *, at_least: int, levels: Levels | None = None
) -> Image.Image:
    """`open_picture`, cropped to a box (left, top, right, bottom) given in the original's upright pixels."""
    image = open_picture(source, at_least=at_least, levels=levels)
    if box is None:
        return image
    width, height = image.info["full_size"]
    left, top, right, bottom = max(box[0], 0), max(box[1], 0), min(box[2], width), min(box[3], height)
    if right <= left or bottom <= top:
        raise PictureError(
            f"{source!s} is {width} x {height}, and its box {box} lies outside it. Mend the box."
        )
    if image.width < width:  # the box, not the picture, has to keep enough pixels
        needed = at_least * min(width, height) // min(right - left, bottom - top)
        image = open_picture(source, at_least=needed, levels=levels)
    scale = image.width / width
    return image.crop(
        (int(left * scale), int(top * scale), math.ceil(right * scale), math.ceil(bottom * scale))
    )


def flatten(image: Image.Image, background: int = 255) -> Image.Image:
    """An image from `open_picture` laid on plain grey (white by default), in mode L or RGB."""
    if image.mode not in ("LA", "RGBA"):
        return image
    mode = image.mode[:-1]
    page = Image.new(mode, image.size, (background,) * len(mode))
    page.paste(image, mask=image)
    page.info = dict(image.info)
    return page


def resized(image: Image.Image, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The whole of an image from `open_picture`, as (height, width, channels).

    Without a channel for it, what is see-through becomes white, or black where the rest is white and would
    vanish.
    """
    height, width, channels = shape
    if (mode := _MODES.get(channels)) is None:
        raise GlassnetError(f"No picture has this model's {channels} channels. Give it arrays of {shape}.")
    if image.mode.endswith("A") and not mode.endswith("A"):
        on_white = flatten(image)
        image = flatten(image, 0) if np.asarray(on_white).min() > 215 else on_white
    image = image if image.mode == mode else image.convert(mode)
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC)).reshape(shape)


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns whatever goes wrong with one picture into a PictureError that names it."""
    try:
        yield
    except PictureError as error:
        raise PictureError(f"{name} {error}") from None
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise PictureError(f"{name} cannot be opened: {error.strerror}.") from None
    except UnidentifiedImageError:
        raise PictureError(f"{name} is not a picture of a known kind. Save it as PNG or JPEG.") from None
    except Image.DecompressionBombError:
        raise PictureError(f"{name} has over {MAX_PIXELS // 10**6} megapixels. Scale it down.") from None
    except MemoryError:
        raise PictureError(f"{name} does not fit in memory. Scale it down.") from None
    except ImportError:  # the machine's fault, not the picture's
        raise
    except Exception as error:  # each decoder raises its own kinds on damaged data
        raise PictureError(f"{name} is damaged or cut short ({error}). Copy or save it again.") from error


def _file_pages(file: BinaryIO, at_least: int | None, levels: Levels | None) -> Iterator[Image.Image]:
    start = file.read(1024)
    file.seek(0)
    if re.match(rb"[^\0]*%PDF", start):  # Mail and web servers leave text before it, which PDF readers allow.
        yield from _pdf_pages(file)
        return
    formats: tuple[str, ...] = _FORMATS
    if start[4:8] == b"ftyp":
        import pillow_heif

        pillow_heif.register_heif_opener()
        formats = ("AVIF", "HEIF")
    with Image.open(file, formats=formats) as image:
        # The further frames of an animation or of a phone's JPEG are not pages.
        for page in range(getattr(image, "n_frames", 1) if image.format == "TIFF" else 1):
            if page:
                image.seek(page)
                if _is_preview(image):
                    continue
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            stored_size = image.size
            if at_least and image.format in ("JPEG", "MPO", "HEIF"):
                image.draft(None, (at_least, at_least))
            full_size = stored_size if image.size != stored_size else None
            # The other decoders keep buffers, or use the image again for the next page.
            yield _finished(image, levels, full_size, may_reuse=image.format in ("JPEG", "PNG"))


def _is_preview(page: Image.Image) -> bool:
    return page.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1 == 1  # type: ignore[no-any-return]


def _pdf_pages(file: BinaryIO) -> Iterator[Image.Image]:
    import pypdfium2

    with _pdfium_lock:
        try:
            document = pypdfium2.PdfDocument(file)
        except pypdfium2.PdfiumError as error:
            if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
                raise PictureError("is locked by a password. Save a copy without one.") from None
            raise
        document.init_forms()  # before any page is loaded, or a form's filled fields are not drawn
        count = len(document)
    try:
        for number in range(count):
            with _pdfium_lock:
                page = document[number]
                scale = min(PDF_DOTS_PER_INCH / 72, PDF_LONGEST_SIDE / max(page.get_size()))
                bitmap = page.render(scale=scale)
                image = _finished(bitmap.to_pil())
                bitmap.close()
                page.close()
            yield image
    finally:
        with _pdfium_lock:
            document.close()


def _finished(
    original: Image.Image,
    levels: Levels | None = None,
    full_size: tuple[int, int] | None = None,
    *,
    may_reuse: bool = False,
) -> Image.Image:
    """The image upright and 8-bit, with alpha only if some of it is see-through."""
    if 0 in original.size:
        raise PictureError("has no pixels.")
    original.load()
    orientation, taken = 1, None
    with suppress(Exception):  # damaged EXIF fails in many ways, and the pixels are no worse for it
        if exif := original.getexif():
            orientation = exif.get(ExifTags.Base.Orientation, 1)
            taken = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    image, span = _narrowed(original, levels) if original.mode[0] in "IF" else (_plain(original), None)
    if image.mode.endswith("A") and _is_opaque(image):
        image = image.convert(image.mode[:-1])
    width, height = full_size or image.size
    if orientation in _TURNS:
        image = image.transpose(_TURNS[orientation])
    elif image is original and not may_reuse:
        image = image.copy()
    image.info = {
        "full_size": (height, width) if orientation in (5, 6, 7, 8) else (width, height),
        "taken": taken,
        "span": span,
    }
    return image


def _is_opaque(image: Image.Image) -> bool:
    corner: Any = image.getpixel((0, 0))  # which nearly always settles it for a see-through canvas
    return bool(corner[-1] == 255 and image.getchannel("A").getextrema()[0] == 255)


def _narrowed(image: Image.Image, levels: Levels | None) -> tuple[Image.Image, Span]:
    """A grey image of over 8 bits in 8, and the span of its values."""
    values = _finite(np.asarray(image))
    span = float(values.min()), float(values.max())
    grey = Image.fromarray((levels or Levels.guessed(span)).tones(values))
    if "transparency" in image.info:
        grey.putalpha(Image.fromarray(values != image.info["transparency"]).convert("L"))
    return grey, span


def _plain(image: Image.Image) -> Image.Image:
    """In grey or RGB, with or without alpha."""
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(image, io.BytesIO(profile), screen, outputMode="RGB") or image
    mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return image if image.mode == mode else image.convert(mode)


def to_bytes(values: NDArray[Any], levels: Levels | None = None) -> NDArray[np.uint8]:
    """Tones of any number type as uint8. Without `levels`, their own span says what is black and white."""
    if values.dtype == np.uint8:
        return values
    values = _finite(values)
    return (levels or Levels.guessed((float(values.min()), float(values.max())))).tones(values)


def _finite(values: NDArray[Any]) -> NDArray[Any]:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0) if values.dtype.kind == "f" else values


def _from_array(array: NDArray[Any], levels: Levels | None) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (2, 3, 4))
    if not shaped or array.size == 0 or array.dtype.kind not in "buif":
        raise PictureError(
            f"is an array of {array.dtype} with shape {array.shape}. "
            "Give numbers shaped (height, width) or (height, width, channels)."
        )
    return Image.fromarray(to_bytes(array, levels))
