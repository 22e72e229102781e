"""Examples that a caller holds already: (x, y), or such a pair for each split."""

import os
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from glassnet.data.columns import headings_of, in_order
from glassnet.data.dataset import Dataset, PictureFile
from glassnet.data.sources.arrays import Examples, assemble, class_name
from glassnet.data.sources.names import split_named
from glassnet.errors import GlassnetError

type Pair = tuple[Any, Any]

_SPLITS = {2: ("train", "test"), 3: ("train", "valid", "test")}


def load(given: object) -> Dataset:
    pairs = _by_split(given)
    first = pairs.get("train", next(iter(pairs.values())))[0]
    if not headings_of(first) and isinstance(next(iter(first), None), str | os.PathLike):
        return _from_files(pairs)
    columns = headings_of(first)
    parts = {
        split: Examples("x" if len(pairs) == 1 else f"The {split} split's x", _inputs(x, columns), _labels(y))
        for split, (x, y) in pairs.items()
    }
    return assemble(parts, columns=columns)


def _is_pair(given: object) -> TypeGuard[Pair]:
    return isinstance(given, tuple | list) and len(given) == 2 and all(map(_is_several, given))


def _is_several(part: object) -> bool:
    return isinstance(part, Sized) and not isinstance(part, str) and getattr(part, "ndim", 1) > 0


def _by_split(given: object) -> dict[str, Pair]:
    if isinstance(given, tuple | list) and len(given) in _SPLITS and all(map(_is_pair, given)):
        return dict(zip(_SPLITS[len(given)], given, strict=True))
    if _is_pair(given):
        return {"train": given}
    if isinstance(given, Mapping) and given and all(map(_is_pair, given.values())):
        pairs = {split: pair for name, pair in given.items() if (split := split_named(str(name)))}
        if len(pairs) == len(given):
            return pairs
    raise GlassnetError(
        f"This {type(given).__name__} is no data set. Give a name, a path, or examples with their labels: "
        '(x, y), or {"train": (x, y), "valid": ..., "test": ...}.'
    )


def _inputs(x: Any, columns: tuple[str, ...]) -> NDArray[Any]:
    for heading in headings_of(x):
        if heading in columns and np.asarray(x[heading]).dtype.kind not in "buif":
            raise GlassnetError(f"The column {heading!r} holds more than numbers. Leave it out of x.")
    try:
        return np.asarray(in_order(x, columns))
    except ValueError:
        raise GlassnetError(
            "The examples in x differ in shape. Give them one shape, or give the pictures' paths."
        ) from None


def _labels(y: Any) -> NDArray[Any]:
    labels = np.asarray(y)
    if labels.dtype != object:
        return labels
    for number, label in enumerate(labels.flat, 1):
        if not isinstance(label, str | int | np.integer):
            raise GlassnetError(
                f"Example {number} has the label {label!r}. Give it a class, or leave it out."
            )
    return labels.astype(str)


def _from_files(pairs: Mapping[str, Pair]) -> Dataset:
    from glassnet.data.sources import picture_files

    listed = []
    for split, (paths, y) in pairs.items():
        if (labels := _labels(y)).shape != (len(paths),):
            raise GlassnetError(f"There are {len(paths):,} paths, but labels of shape {labels.shape}.")
        for path, label in zip(paths, labels.tolist(), strict=True):
            listed.append(
                picture_files.Listed(split, class_name(label), PictureFile(Path(path).expanduser()))
            )
    return picture_files.load(listed)
