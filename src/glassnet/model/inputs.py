"""From pictures to a network's inputs, for training, testing and predicting alike."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import PictureFile, Split
from glassnet.data.preparation import Preparation
from glassnet.data.workers import in_parallel, in_processes
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.backbones import Backbone
    from glassnet.data.pictures import Picture, PictureError

_JOB = "Looking at pictures"


def each_input(
    pictures: Sequence[Picture | PictureFile],
    preparation: Preparation,
    backbone: Backbone | None,
    processes: bool,
) -> Iterator[NDArray[Any] | PictureError]:
    """Each picture's input, or the reason why it cannot be read."""
    one = partial(_input, preparation, backbone)
    if backbone or not processes:  # a backbone's work is not Python's, so threads share it well
        return in_parallel(one, pictures, _JOB)
    if preparation.drawing:
        import cv2

        cv2.setNumThreads(1)  # its threads would not survive a fork
    return in_processes(one, pictures, _JOB)


def _input(
    preparation: Preparation, backbone: Backbone | None, picture: Picture | PictureFile
) -> NDArray[Any] | PictureError:
    from glassnet.data.pictures import PictureError

    try:
        prepared = preparation.prepare(picture)
    except PictureError as error:
        return error
    return backbone.features(prepared) if backbone else prepared


def split_inputs(split: Split, preparation: Preparation, backbone: Backbone | None) -> NDArray[Any]:
    """The inputs (n, ...) for a split. Examples that already suit the model are not copied."""
    split, levels, is_stale = split.in_columns(preparation.columns), preparation.levels, False
    if split.levels and split.files is None:
        split = replace(split, inputs=split.levels.retoned(split.inputs, levels), levels=None)
    elif split.levels and split.files and levels != preparation.for_source(split).levels:
        is_stale = True  # Its 16-bit files were decoded on another scale than the model's.
        split = replace(split, files=tuple(replace(f, levels=f.levels and levels) for f in split.files))
    if backbone:
        return backbone_features(split, backbone)
    if preparation.takes_as_is(split.inputs) and not is_stale:
        return split.inputs
    prepared = in_parallel(preparation.prepare, _pictures(split, preparation.shape), _JOB)
    return np.fromiter(prepared, np.dtype((np.uint8, preparation.shape)), len(split))


def backbone_features(split: Split, backbone: Backbone) -> NDArray[np.float16]:
    """(n, width). They are cached by the pictures' contents, so only new pictures take time."""
    import hashlib

    from glassnet.data.cache import Cache

    preparation, identity = Preparation(backbone.shape), backbone.identity

    def one(picture: NDArray[Any] | PictureFile) -> NDArray[Any]:
        if isinstance(picture, PictureFile):
            key = identity + picture.key
        else:
            key = identity + hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).digest()
        if kept := cache.get(key):
            return np.frombuffer(kept, np.float16)
        features = backbone.features(preparation.prepare(picture))
        cache.put(key, features.tobytes())
        return features

    with Cache("features") as cache:
        features = in_parallel(one, _pictures(split, backbone.shape), _JOB)
        return np.fromiter(features, np.dtype((np.float16, backbone.width)), len(split))


def backbone_embeddings(split: Split, backbone: Backbone) -> NDArray[np.float32]:
    return np.concatenate(
        [backbone.embeddings(backbone_features(block, backbone)) for block in split.blocks()]
    )


def _pictures(split: Split, shape: tuple[int, ...]) -> Sequence[NDArray[Any] | PictureFile]:
    if split.inputs.ndim != 4 or len(shape) != 3:
        raise GlassnetError(
            f"The data's examples have shape {split.inputs.shape[1:]}, but the model takes {shape}. "
            "Give it data of that kind."
        )
    return split.files or list(split.inputs)
