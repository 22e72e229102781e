"""What all array-like sources share: raw arrays, checked and turned into a Dataset."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset, Split
from glassnet.data.levels import Levels
from glassnet.data.listing import composed, natural_order
from glassnet.data.pixel_order import picture_view
from glassnet.errors import GlassnetError

MAX_BYTES = 16 * 2**30
MAX_CLASSES = 10_000


class Examples(NamedTuple):
    """Inputs (n, ...) and labels (n,) as a file holds them. `origin` is what errors call them."""

    origin: str
    inputs: NDArray[Any]
    labels: NDArray[Any]


def assemble(
    parts: Mapping[str, Examples], names: Sequence[str] | None = None, columns: tuple[str, ...] = ()
) -> Dataset:
    """One Dataset from examples by split.

    `names` gives the classes of labels 0, 1, 2 (or 1, 2, 3)... and `columns` the headings of rows' values.
    """
    if len(parts) == 1:
        parts = {"train": next(iter(parts.values()))}
    if "train" not in parts:
        raise GlassnetError(f"{next(iter(parts.values())).origin} comes with no training split. Add one.")
    parts = {split: _checked(part) for split, part in parts.items()}
    classes, labels = _number_labels(parts, names)
    inputs, levels = _as_inputs(parts, columns)
    columns = columns if inputs["train"].ndim == 2 else ()
    splits = {split: Split(inputs[split], labels[split], columns=columns, levels=levels) for split in parts}
    return Dataset(classes, name="data", **splits)


def _checked(part: Examples) -> Examples:
    origin, inputs, labels = part
    if labels.ndim == 2 and 1 in labels.shape:
        labels = labels.ravel()
    elif labels.ndim == 2 and np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all():
        labels = labels.argmax(axis=1)
    if inputs.dtype.kind not in "buif" or not 2 <= inputs.ndim <= 4 or inputs.size == 0:
        raise GlassnetError(
            f"{origin} holds {inputs.dtype} of shape {inputs.shape}. "
            "It needs numbers shaped (n, height, width), (n, height, width, channels) or (n, features)."
        )
    if labels.shape != (len(inputs),):
        raise GlassnetError(
            f"{origin} has {len(inputs):,} examples, but labels of shape {labels.shape}. Give each one label."
        )
    if inputs.dtype.kind == "f" and not np.isfinite(inputs).all():
        first = np.argmin(np.isfinite(inputs).reshape(len(inputs), -1).all(axis=1)) + 1
        raise GlassnetError(f"{origin}: example {first} has a missing or infinite value. Fill it in.")
    if labels.dtype.kind == "f":
        if not (np.isfinite(labels) & (labels == np.rint(labels))).all():
            raise GlassnetError(f"{origin} has labels that are not whole numbers. A label names a class.")
        labels = labels.astype(np.int64)
    return Examples(origin, inputs, labels)


def _number_labels(
    parts: Mapping[str, Examples], names: Sequence[str] | None
) -> tuple[tuple[str, ...], dict[str, NDArray[np.int32]]]:
    found = {split: np.unique(part.labels, return_inverse=True) for split, part in parts.items()}
    values = {split: found[split][0].tolist() for split in parts}
    used = {value for some in values.values() for value in some}
    first = 1 if names and len(names) in used and 0 not in used else 0  # MATLAB and R count from 1
    given = dict(enumerate(names or (), first))
    named = {split: [given.get(value) or class_name(value) for value in values[split]] for split in parts}
    present = {name for some in named.values() for name in some}
    if len(present) > MAX_CLASSES:
        raise GlassnetError(
            f"{parts['train'].origin} has {len(present):,} different labels; the limit is {MAX_CLASSES:,}. "
            "Check that the labels name classes."
        )
    ordered = [name for name in dict.fromkeys(names or ()) if name in present]
    classes = (*ordered, *sorted(present.difference(ordered), key=natural_order))
    number = {name: index for index, name in enumerate(classes)}
    return classes, {
        split: np.array([number[name] for name in named[split]], np.int32)[found[split][1]] for split in parts
    }


def class_name(value: object) -> str:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return composed(text).replace("\N{NO-BREAK SPACE}", " ")


def _as_inputs(
    parts: Mapping[str, Examples], columns: tuple[str, ...]
) -> tuple[dict[str, NDArray[Any]], Levels | None]:
    """uint8 pictures where all splits hold tones in a picture's shape; float32 rows otherwise."""
    first = parts["train"]
    for part in parts.values():
        if part.inputs.shape[1:] != first.inputs.shape[1:]:
            raise GlassnetError(
                f"{part.origin} has examples of shape {part.inputs.shape[1:]}, but {first.origin} has "
                f"{first.inputs.shape[1:]}. Give all splits one shape."
            )
    as_pictures = picture_view(first.inputs, columns)
    arrays = {split: as_pictures(part.inputs) for split, part in parts.items()}
    if arrays["train"].ndim == 4 and all(array.dtype == np.uint8 for array in arrays.values()):
        return {split: np.ascontiguousarray(array) for split, array in arrays.items()}, None
    levels = Levels.spanning(list(arrays.values()))
    is_tones = levels.black >= 0 and levels.white <= 255
    if arrays["train"].ndim == 2 or (first.inputs.ndim == 2 and not is_tones):
        return {split: np.ascontiguousarray(part.inputs, np.float32) for split, part in parts.items()}, None
    return {split: levels.tones(array) for split, array in arrays.items()}, levels
