"""Named arrays in one file: NumPy's `.npz` and MATLAB's `.mat`."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import MAX_BYTES, Examples, assemble, class_name, split_named
from glassnet.errors import GlassnetError

Arrays = dict[str, NDArray[Any]]

_INPUT_WORDS = {"x", "images", "image", "imgs", "data", "inputs", "features", "pictures"}
_LABEL_WORDS = {"y", "labels", "label", "targets", "target"}
_NAME_KEYS = ("classes", "class_names", "target_names")
_PER_CLASS = re.compile(r"(train|valid|test)(\d+)")


def load_npz(path: Path) -> Dataset:
    with _opened(path, "Save plain arrays with numpy.savez.") as file, np.lib.npyio.NpzFile(file) as archive:
        if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
            raise GlassnetError(f"{path} holds over {MAX_BYTES >> 30} GB. Use a smaller set.")
        arrays = {key: np.asarray(array) for key, array in archive.items()}
    return _from_arrays(path, arrays)


def load_mat(path: Path) -> Dataset:
    from scipy.io import loadmat

    with _opened(path, "Save it with `save -v7`; version 7.3 is not read.") as file:
        arrays = {key: _plain(array) for key, array in loadmat(file).items() if not key.startswith("__")}
    return _from_arrays(path, arrays)


def _plain(value: object) -> NDArray[Any]:
    """MATLAB keeps names in a cell each, or in rows that it pads with spaces."""
    array = np.asarray(value)
    if array.dtype == object and all(np.shape(cell) == (1,) for cell in array.flat):
        array = np.array([cell[0] for cell in array.flat])
    return np.strings.rstrip(array) if array.dtype.kind == "U" else array


@contextmanager
def _opened(path: Path, way_out: str) -> Iterator[BinaryIO]:
    with path.open("rb") as file:
        try:
            yield file
        except GlassnetError:
            raise
        except Exception as error:  # a damaged file fails in many ways, a lying one with MemoryError
            raise GlassnetError(
                f"{path} is cut short, too large or of another kind ({str(error) or 'no memory'}). {way_out}"
            ) from None


def _from_arrays(path: Path, arrays: Arrays) -> Dataset:
    parts = _by_class(path, arrays) or _by_name(path, arrays)
    if not parts:
        raise GlassnetError(
            f"{path} holds {', '.join(arrays) or 'no arrays'}, but no inputs with labels. "
            "Name them x and y, or x_train, y_train, x_test, y_test, or train0, train1... for each class."
        )
    names = next(([*map(class_name, arrays[key].flat)] for key in _NAME_KEYS if key in arrays), None)
    return assemble(parts, names)


def _by_class(path: Path, arrays: Arrays) -> dict[str, Examples]:
    """The layout of `mnist_all.mat`: train0, train1... each hold one class."""
    found: dict[str, dict[int, NDArray[Any]]] = {}
    for key, array in arrays.items():
        if (match := _PER_CLASS.fullmatch(key)) and array.size and array.ndim >= 2:
            found.setdefault(match[1], {})[int(match[2])] = array
    parts = {}
    for split, classes in found.items():
        if len({array.shape[1:] for array in classes.values()}) > 1:
            raise GlassnetError(f"{path}: the {split} arrays differ in shape. Give all examples one shape.")
        labels = np.repeat(list(classes), [len(array) for array in classes.values()])
        parts[split] = Examples(f"{path} ({split})", np.concatenate(list(classes.values())), labels)
    return parts


def _by_name(path: Path, arrays: Arrays) -> dict[str, Examples]:
    inputs: Arrays = {}
    labels: Arrays = {}
    for key, array in arrays.items():
        spaced = re.sub(r"(?i)(training|train|testing|test|validation|valid|val)", r"_\1_", key).lower()
        words = set(spaced.split("_"))
        if key not in _NAME_KEYS and words & (_LABEL_WORDS | _INPUT_WORDS):
            (labels if words & _LABEL_WORDS else inputs).setdefault(split_named(spaced) or "train", array)
    if arrays.keys() == {"arr_0", "arr_1"}:  # numpy.savez(file, x, y)
        inputs, labels = {"train": arrays["arr_0"]}, {"train": arrays["arr_1"]}
    parts = {}
    for split in (split for split in inputs if split in labels):
        x, y = inputs[split], labels[split]
        if x.ndim >= 2 and len(x) not in y.shape and x.shape[-1] == math.prod(y.shape):
            x = np.moveaxis(x, -1, 0)  # MATLAB's habit is to count examples along the last axis
        parts[split] = Examples(f"{path} ({split})", x, y)
    return parts
