"""Pictures on their way in from the page, and out to it."""

import hashlib
import io
from typing import Any

from numpy.typing import NDArray
from PIL import Image

from glassnet.apps.studio.project import plain_stem
from glassnet.data.listing import SUFFIXES
from glassnet.explain.report.gallery import data_address


def stored_name(name: str, content: bytes) -> str:
    """What an upload is called on disk. The same file gets the same name, and no other file gets it."""
    suffix = "." + name.rpartition(".")[2].lower()
    suffix = suffix if suffix in (*SUFFIXES, ".pdf") else ".png"  # Decoding goes by the content.
    return f"{plain_stem(name)}-{hashlib.sha256(content).hexdigest()[:10]}{suffix}"


def jpeg(image: Image.Image, quality: int = 85) -> bytes:
    with io.BytesIO() as file:
        image.save(file, "JPEG", quality=quality, subsampling=0)
        return file.getvalue()


def inline(pixels: NDArray[Any]) -> str:
    """uint8 (height, width, channels) as a data address, made quickly rather than small."""
    with io.BytesIO() as file:
        Image.fromarray(pixels).save(file, "PNG", compress_level=0)
        return data_address(file.getvalue(), "png")
