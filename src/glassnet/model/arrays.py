"""Arrays of pictures as callers have them, in the order and on the scale that a model learned from."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.levels import Levels
from glassnet.data.pixel_order import picture_view, row_view
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.data.pictures import Picture


def as_pictures(given: object, preparation: Preparation) -> NDArray[np.uint8] | list[Picture]:
    """One picture or several, as a list or as tones (n, height, width, channels)."""
    from PIL import Image

    def is_file(thing: object) -> bool:
        return isinstance(thing, str | bytes | os.PathLike | Image.Image)

    def is_array(thing: object) -> bool:
        return hasattr(thing, "__array__") and not is_file(thing) and np.asarray(thing).dtype.kind in "buif"

    def one(picture: Any) -> Picture:
        if not is_array(picture) or (batch := _batch(np.asarray(picture)[None], preparation)) is None:
            return picture  # type: ignore[no-any-return]
        return np.asarray(_tones(batch, preparation)[0])

    if is_array(given):
        array = np.asarray(given)
        batch = _batch(array[None] if _is_one(array, preparation.shape) else array, preparation)
        return [array] if batch is None else _tones(batch, preparation)
    return list(map(one, given if isinstance(given, Iterable) and not is_file(given) else [given]))


def as_inputs(given: object, preparation: Preparation) -> NDArray[Any]:
    """Pictures of the model's own size (n, height, width, channels), with black at 0 and white at 255."""
    array = np.asarray(given)
    batch = _batch(array, preparation) if array.dtype.kind in "buif" else None
    if batch is None or batch.shape[1:] != preparation.shape:
        raise GlassnetError(
            f"The network takes numbers shaped {('n', *preparation.shape)}, not {array.dtype} {array.shape}. "
            "Use predict, which takes any picture."
        )
    if batch.dtype == np.uint8 or not batch.size:
        return batch
    if preparation.levels:
        _check_scale(batch, preparation.levels)
        return preparation.levels.scaled(batch)
    low, high = float(batch.min()), float(batch.max())
    if low > -0.25 and high < 2:  # Noise and resizing overshoot a little.
        return np.asarray(batch * np.float32(255))
    if -high / 8 <= low and high < 384:
        return batch
    raise GlassnetError(f"The values run from {low:.3g} to {high:.3g}. Give tones from 0 to 255, or 0 to 1.")


def _is_one(array: NDArray[Any], shape: tuple[int, ...]) -> bool:
    if array.ndim != 3:
        return array.ndim < 3 and not (array.ndim == 2 and array.shape[1] == np.prod(shape))
    if array.shape == shape or (*array.shape[1:], 1) == shape:
        return array.shape == shape
    return bool(array.shape[2] <= 4 or len(array) == shape[2])  # the channels come last, or first


def _batch(array: NDArray[Any], preparation: Preparation) -> NDArray[Any] | None:
    """(n, height, width, channels), from any order that `train` takes. None if these are no pictures."""
    if array.shape[1:] == preparation.shape:
        return array
    if array.ndim == 2 and array.shape[1] == np.prod(preparation.shape) and len(array):
        return row_view(array, preparation.shape)(array)
    return picture_view(array)(array) if array.ndim in (3, 4) else None


def _tones(batch: NDArray[Any], preparation: Preparation) -> NDArray[np.uint8]:
    from glassnet.data.pictures import to_bytes

    if batch.dtype == np.uint8 or not batch.size:
        return batch.astype(np.uint8, copy=False)
    if preparation.levels is None:
        return to_bytes(batch)
    _check_scale(batch, preparation.levels)
    return preparation.levels.tones(batch)


def _check_scale(batch: NDArray[Any], levels: Levels) -> None:
    low, high, some = float(batch.min()), float(batch.max()), levels.scaled(batch[:: len(batch) // 100 + 1])
    far = np.abs(some - 128) > 3 * 255
    are_fractions = 0 <= low < high <= 1 and levels.white - levels.black > 255
    if not np.isfinite([low, high]).all() or are_fractions or far.mean() > 0.05:
        raise GlassnetError(
            f"The values run from {low:.3g} to {high:.3g}, but the model learned from arrays on a scale of "
            f"{levels.black:.3g} to {levels.white:.3g}. Give them on that scale."
        )
