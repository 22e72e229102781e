"""From a list of labelled picture files to a Dataset that holds a small copy of each."""

import hashlib
import json
import logging
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from glassnet.data.cache import Cache
from glassnet.data.dataset import SPLIT_NAMES, Dataset, PictureFile, Split
from glassnet.data.levels import Levels, Span
from glassnet.data.listing import composed, folded, natural_order
from glassnet.data.pictures import PictureError, explained, open_cropped, resized
from glassnet.data.sources.findings import pass_over
from glassnet.data.wording import counted
from glassnet.data.workers import in_parallel
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")

SMALL_SIDE = 64
MAX_PICTURES = 100_000  # looking for near-copies takes time with the square of their number
_COPY = b"2"  # begins each key in the cache, and changes with the form of the entries
_WORTH_CACHING = 100_000  # bytes; a smaller file decodes about as quickly as its copy is looked up


class Listed(NamedTuple):
    split: str
    label: str
    file: PictureFile


class _Copy(NamedTuple):
    file: PictureFile
    pixels: NDArray[np.uint8]
    span: Span | None  # of its values, if it has more than 8 bits


def load(listed: list[Listed]) -> Dataset:
    """Broken pictures are named and left out. Small pictures keep their size; others become 64 x 64."""
    if len(listed) > MAX_PICTURES:
        raise GlassnetError(f"There are {len(listed):,} pictures; the limit is {MAX_PICTURES:,}. Use fewer.")
    entries, copies = [], []
    with Cache("small-copies") as cache:
        results = in_parallel(lambda entry: _small_copy(entry.file, cache), listed, "Opening pictures")
        for entry, result in zip(listed, results, strict=True):
            if isinstance(result, PictureError):
                log.warning("Left out: %s", result)
            else:
                entries.append(Listed(entry.split, composed(entry.label), result.file))
                copies.append(result)
        levels, copies = _on_one_scale(copies, cache)
    if not entries:
        raise GlassnetError(f"None of the {len(listed):,} pictures could be read. See the messages above.")
    if len(entries) < len(listed):
        pass_over(counted(len(listed) - len(entries), "picture"), "unreadable, and named above")
    if len({entry.split for entry in entries}) == 1:
        entries = [entry._replace(split="train") for entry in entries]
    elif not any(entry.split == "train" for entry in entries):
        raise GlassnetError(f"{entries[0].file.path.parent} comes with no training pictures. Add some.")

    labels = _spelled_as_in_training(entries)
    classes = tuple(sorted(set(labels), key=natural_order))
    number = {name: index for index, name in enumerate(classes)}
    size, count = Counter(copy.pixels.shape[:2] for copy in copies).most_common(1)[0]
    channels = max(copy.pixels.shape[2] for copy in copies)
    shape = (*(size if count > len(copies) / 2 else (SMALL_SIDE,) * 2), channels)
    splits = {}
    for name in SPLIT_NAMES:
        if chosen := [index for index, entry in enumerate(entries) if entry.split == name]:
            splits[name] = Split(
                np.stack([_in_shape(copies[index].pixels, shape) for index in chosen]),
                np.array([number[labels[index]] for index in chosen], np.int32),
                tuple(copies[index].file for index in chosen),
                levels=levels,
            )
    return Dataset(classes, name="data", **splits)


def _on_one_scale(copies: list[_Copy], cache: Cache) -> tuple[Levels | None, list[_Copy]]:
    """By itself, a dim 16-bit picture would pass for one of fewer bits, and come out as bright as any."""
    if not (levels := Levels.shared_by([copy.span for copy in copies])):
        return None, copies

    def shared(copy: _Copy) -> _Copy:
        if not copy.span:
            return copy
        file = replace(copy.file, levels=levels)
        again = copy._replace(file=file) if Levels.guessed(copy.span) == levels else _small_copy(file, cache)
        if isinstance(again, PictureError):
            raise again
        return again

    return levels, list(in_parallel(shared, copies, "Opening pictures"))


def _spelled_as_in_training(entries: list[Listed]) -> list[str]:
    """`test/Cats` is the class `train/cats`, unless training has a `Cats` too."""
    trained = {entry.label for entry in entries if entry.split == "train"}
    spelling = {folded(label): label for label in sorted(trained)}
    return [label if label in trained else spelling.get(folded(label), label) for _, label, _ in entries]


def _in_shape(copy: NDArray[np.uint8], shape: tuple[int, ...]) -> NDArray[np.uint8]:
    if copy.shape == shape:
        return copy
    return resized(Image.fromarray(copy[..., 0] if copy.shape[2] == 1 else copy), shape)


def _small_copy(file: PictureFile, cache: Cache) -> _Copy | PictureError:
    try:
        with explained(str(file.path)), file.path.open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256")
            is_large = opened.tell() > _WORTH_CACHING
        digest.update(repr(file.box).encode())
        file = replace(file, digest=digest.digest()[:16])
        if is_large and (kept := cache.get(_COPY + file.key)):
            facts, pixels = kept.split(b"\n", 1)
            shape, known, span = json.loads(facts)
            copy = np.frombuffer(pixels, np.uint8).reshape(shape)
            return _Copy(replace(file, **known), copy, span and tuple(span))
        image = open_cropped(file.path, file.box, at_least=2 * SMALL_SIDE, levels=file.levels)
    except PictureError as error:
        return error
    size = image.size[::-1] if max(image.size) <= SMALL_SIDE else (SMALL_SIDE, SMALL_SIDE)
    copy = resized(image, (*size, 1 if image.mode.startswith("L") else 3))
    if (copy == copy[..., :1]).all():  # grey, though saved in colour
        copy = copy[..., :1].copy()
    side = max(np.subtract(file.box[2:], file.box[:2]).tolist() if file.box else image.info["full_size"])
    known = {"taken": _seconds(image.info["taken"]), "side": side, "aspect": image.width / image.height}
    if is_large:
        facts = json.dumps([copy.shape, known, image.info["span"]]).encode()
        cache.put(_COPY + file.key, facts + b"\n" + copy.tobytes())
    return _Copy(replace(file, **known), copy, image.info["span"])


def _seconds(exif_time: object) -> float | None:
    try:
        return datetime.strptime(str(exif_time)[:19], "%Y:%m:%d %H:%M:%S").replace(tzinfo=UTC).timestamp()
    except ValueError:  # none, or the blanks and zeros of a camera whose clock was never set
        return None
