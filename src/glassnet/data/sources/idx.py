"""IDX files, gzipped or not: MNIST's format, and that of the sets modelled on it."""

import math
import re
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import MAX_BYTES, Examples, assemble
from glassnet.data.sources.names import split_named, subject
from glassnet.data.table import text_lines
from glassnet.errors import GlassnetError

_NAME = re.compile(r"(?P<set>.*?)(?P<kind>images|labels)[-._](idx\d[-._])?ubyte(\.gz)?", re.IGNORECASE)
_BEST_DEFLATION = 1032
_UNSIGNED_BYTES = b"\0\0\x08"

# Fashion-MNIST's files have MNIST's names and no class names, so it is known by how its labels begin.
_FASHION_STARTS = (bytes([9, 0, 0, 3, 0, 2, 7, 2, 5, 5, 0, 9]), bytes([9, 2, 1, 1, 6, 1, 4, 6, 5, 7, 4, 5]))
_FASHION_CLASSES = (
    *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
    *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
)


def is_idx(path: Path) -> bool:
    return _NAME.fullmatch(path.name) is not None and path.is_file()


def set_name(path: Path) -> tuple[str, ...]:
    """The same for all the files of one data set, such as EMNIST's letters."""
    return subject(_NAME.sub(r"\g<set>", path.name))


def load(paths: list[Path]) -> Dataset:
    """The data set in the IDX files among `paths`. Of a file and its `.gz`, the first is quicker."""
    sets: dict[str, dict[str, Path]] = {}
    for path in sorted(filter(is_idx, paths), key=lambda path: path.suffix == ".gz"):
        if match := _NAME.fullmatch(path.name.lower()):
            sets.setdefault(match["set"], {}).setdefault(match["kind"], path)
    parts: dict[str, Examples] = {}
    for prefix, files in sets.items():
        some = next(iter(files.values()))
        for missing in {"images", "labels"} - files.keys():
            raise GlassnetError(f"{some} has no {missing} file beside it. Put both in one folder.")
        split = split_named(prefix) or "train"
        if split in parts:
            raise GlassnetError(
                f"{some.parent} holds several IDX data sets. Name a file of one, such as {some.name}."
            )
        images = read(files["images"])
        if prefix.startswith("emnist") and images.ndim == 3:  # EMNIST stores its pictures column by column
            images = images.transpose(0, 2, 1)
        parts[split] = Examples(str(files["images"]), images, read(files["labels"]))
    is_fashion = any(part.labels[:12].tobytes() in _FASHION_STARTS for part in parts.values())
    return assemble(parts, _FASHION_CLASSES if is_fashion else emnist_classes(some))


def emnist_classes(data_file: Path) -> list[str] | None:
    """From the mapping file beside it, whose lines each have a label and its character's code."""
    match = re.match(r"emnist-[a-z]+", data_file.name)
    if match is None or not (mapping := data_file.with_name(f"{match[0]}-mapping.txt")).is_file():
        return None
    codes = re.findall(r"(?m)^\d+ +(\d{2,3})\b", "".join(text_lines(mapping)))
    return [chr(int(code)) for code in codes]


def read(path: Path) -> NDArray[np.uint8]:
    """The array in one file. It is read straight into place."""
    with path.open("rb") as raw:
        zipped = raw.read(2) == b"\x1f\x8b"
        raw.seek(0)
        if zipped:
            import gzip
        file = gzip.GzipFile(fileobj=raw) if zipped else raw
        try:
            magic = file.read(4)
            if len(magic) < 4 or not magic.startswith(_UNSIGNED_BYTES) or not 1 <= magic[3] <= 4:
                raise GlassnetError(f"{path} is not an IDX file of bytes. Download it again.")
            shape = [int.from_bytes(file.read(4), "big") for _ in range(magic[3])]
            if math.prod(shape) > MAX_BYTES:
                raise GlassnetError(f"{path} claims over {MAX_BYTES >> 30} GB of data. Use a smaller set.")
            if math.prod(shape) > path.stat().st_size * (_BEST_DEFLATION if zipped else 1):
                raise EOFError
            array = np.empty(math.prod(shape), np.uint8)
            # In pieces, since gzip makes a copy of all that is asked for at once.
            pieces = (array[start : start + 2**22] for start in range(0, array.size, 2**22))
            whole = sum(file.readinto(piece.data) for piece in pieces) == array.size and not file.read(1)
        except EOFError, OSError, zlib.error:
            whole = False
    if not whole:
        raise GlassnetError(f"{path} is damaged or cut short. Download it again.")
    return array.reshape(shape)
