"""From pictures to a network's inputs, for training, testing and predicting alike."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import PictureFile, Split
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.backbones import Backbone
    from glassnet.data.pictures import Picture, PictureError


def as_list(pictures: "Picture | Iterable[Picture]", shape: tuple[int, ...]) -> "list[Picture]":
    """One picture, several, or an array with pictures along its first axis, as a list."""
    from PIL import Image

    if isinstance(pictures, np.ndarray):
        if pictures.ndim <= 2 and pictures.shape[-1:] == (np.prod(shape),):  # pictures as flat rows
            return list(pictures.reshape(-1, *shape))
        is_one = pictures.ndim <= 2 or (pictures.ndim == 3 and pictures.shape[2] <= 4)
        return [pictures] if is_one else list(pictures)
    return [pictures] if isinstance(pictures, str | bytes | os.PathLike | Image.Image) else list(pictures)


def each_input(
    pictures: "Sequence[Picture | PictureFile]", preparation: Preparation, backbone: "Backbone | None"
) -> "Iterator[NDArray[Any] | PictureError]":
    """Each picture's input, or the reason why it cannot be read."""
    from glassnet.data.pictures import PictureError
    from glassnet.data.workers import in_parallel

    def one(picture: "Picture | PictureFile") -> "NDArray[Any] | PictureError":
        try:
            prepared = preparation.prepare(picture)
        except PictureError as error:
            return error
        return backbone.features(prepared) if backbone else prepared

    return in_parallel(one, pictures, "Looking at pictures")


def split_inputs(split: Split, preparation: Preparation, backbone: "Backbone | None") -> NDArray[Any]:
    """The inputs (n, ...) for a split. Examples that already suit the model are not copied."""
    if backbone is None and preparation.takes_as_is(split.inputs):
        return split.inputs
    if split.inputs.ndim != 4 or len(preparation.shape) != 3:
        raise GlassnetError(
            f"The data's examples have shape {split.inputs.shape[1:]}, but the model takes "
            f"{preparation.shape}. Give it data like that which it learned from."
        )
    shape, dtype = ((backbone.width,), np.float32) if backbone else (preparation.shape, np.uint8)
    inputs = np.empty((len(split), *shape), dtype)
    for index, result in enumerate(each_input(split.files or list(split.inputs), preparation, backbone)):
        if isinstance(result, GlassnetError):
            raise result
        inputs[index] = result
    return inputs
