"""Choosing the examples and the class that a view is about."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data import Dataset, Split
from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.model.evaluation import in_classes

_MOST_THROUGH_BACKBONE = 256


def training_split(model: Model, data: Dataset) -> Split:
    """The training examples, labelled with the model's class numbers."""
    return in_classes(model.classes, data.classes, data.train, data.name)


def training_sample(model: Model, data: Dataset, most: int) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The network's inputs and the labels of up to `most` training examples, always the same ones."""
    split, most = training_split(model, data), min(most, _MOST_THROUGH_BACKBONE) if model.backbone else most
    split = split.take(np.sort(np.random.default_rng(0).permutation(len(split))[:most]))
    return model.inputs_of(split), split.labels


def class_number(classes: Sequence[str], name: str) -> int:
    if str(name) not in classes:
        more = ", ..." if len(classes) > 12 else ""
        raise GlassnetError(f"There is no class {name!r}. The classes are {', '.join(classes[:12])}{more}.")
    return classes.index(str(name))


def example_name(split: Split, index: int) -> str:
    """How to find an example again: its file, with the folder that it is in, or its number."""
    return "/".join(split.files[index].path.parts[-2:]) if split.files else f"#{index}"
