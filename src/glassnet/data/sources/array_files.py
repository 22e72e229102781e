"""Named arrays: NumPy's `.npz` and `.npy`, and MATLAB's `.mat`."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import MAX_BYTES, Examples, assemble, class_name
from glassnet.data.sources.findings import doubt_orientation, labels_from, pass_over
from glassnet.data.sources.names import LABEL_WORDS, split_named, split_of_file, words
from glassnet.errors import GlassnetError

type Arrays = dict[str, NDArray[Any]]

SUFFIXES = (".npz", ".npy", ".mat")
_INPUT_WORDS = {"x", "images", "image", "imgs", "data", "inputs", "features", "pictures"}
_NAME_KEYS = ("classes", "class_names", "target_names", "label_names")
_PER_CLASS = re.compile(r"(train|valid|test)(\d+)")


def load(paths: list[Path]) -> Dataset:
    """The data set in one file, or spread over several, as in x_train.npy or train.npz."""
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise GlassnetError(f"{paths[0].parent} holds over {MAX_BYTES >> 30} GB. Use a smaller set.")
    origin, contents = paths[0] if len(paths) == 1 else paths[0].parent, {path: _read(path) for path in paths}
    arrays = _joined(contents) if len(paths) > 1 else contents[origin]
    by_class = _by_class(origin, arrays)
    parts = by_class or _by_name(origin, arrays) or _by_file(contents)
    if not parts:
        raise GlassnetError(
            f"{origin} holds {', '.join(arrays) or 'no arrays'}, but no inputs with labels. "
            "Name them x and y, or x_train, y_train, x_test, y_test, or train0, train1... for each class."
        )
    data = assemble(
        parts, next(([*map(class_name, arrays[key].flat)] for key in _NAME_KEYS if key in arrays), None)
    )
    is_flat = all(part.inputs.ndim == 2 for part in parts.values()) and data.train.inputs.ndim == 4
    if is_flat and paths[0].suffix.lower() == ".mat" and not by_class:
        doubt_orientation()
    return data


def _read(path: Path) -> Arrays:
    if path.suffix.lower() == ".mat":
        from scipy.io import loadmat

        with _opened(path, "Save it with `save -v7`; version 7.3 is not read.") as file:
            return {key: _plain(array) for key, array in loadmat(file).items() if not key.startswith("__")}
    with _opened(path, "Save plain arrays with numpy.savez.") as file:
        if path.suffix.lower() == ".npy":
            return {"arr_0": np.lib.format.read_array(file)}
        with np.lib.npyio.NpzFile(file) as archive:
            if archive.zip and sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                raise GlassnetError(f"{path} holds over {MAX_BYTES >> 30} GB. Use a smaller set.")
            return {key: np.asarray(array) for key, array in archive.items()}


def _joined(contents: dict[Path, Arrays]) -> Arrays:
    """A file's name goes to its one array, and its split to all of them."""
    arrays: Arrays = {}
    has_train = any(split_of_file(path) == "train" for path in contents)
    for path, own in contents.items():
        if has_train and len(own) > 1 and not split_of_file(path):
            pass_over(path.name, "not one of the splits")
            continue
        for key, array in _as_x_and_y(own).items():
            key = path.stem if len(own) == 1 else key
            if key not in _NAME_KEYS and not split_named(key) and (split := split_of_file(path)):
                key = f"{split}_{key}"
            if key in arrays and key not in _NAME_KEYS and {*words(key)} & (_INPUT_WORDS | LABEL_WORDS):
                raise GlassnetError(f"{path.parent} holds several data files, such as {path.name}. Name one.")
            arrays[key] = array
    return arrays


def _as_x_and_y(arrays: Arrays) -> Arrays:
    """As numpy.savez(file, x, y) leaves them."""
    return {"x": arrays["arr_0"], "y": arrays["arr_1"]} if arrays.keys() == {"arr_0", "arr_1"} else arrays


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
    for key, array in _as_x_and_y(arrays).items():
        own = set(words(key))
        if key not in _NAME_KEYS and own & (LABEL_WORDS | _INPUT_WORDS):
            (labels if own & LABEL_WORDS else inputs).setdefault(split_named(key) or "train", array)
    parts = {}
    for split in inputs:
        if split not in labels:
            pass_over(f"the {split} inputs", "no labels")
            continue
        x, y = inputs[split], labels[split]
        if x.ndim >= 2 and len(x) not in y.shape and x.shape[-1] == math.prod(y.shape):
            x = np.moveaxis(x, -1, 0)  # MATLAB's habit is to count examples along the last axis
        parts[split] = Examples(f"{path} ({split})", x, y)
    return parts


def _by_file(contents: dict[Path, Arrays]) -> dict[str, Examples]:
    """A file for each class, as Quick, Draw! has them."""
    arrays = {path: array for path, own in contents.items() for array in own.values() if len(own) == 1}
    is_class = not any(split_named(path.stem) or {*words(path.stem)} & _INPUT_WORDS for path in arrays)
    shapes = {array.shape[1:] for array in arrays.values()}
    if not (is_class and len(arrays) == len(contents) > 1 and len(shapes) == 1 and shapes != {()}):
        return {}
    labels_from("file names")
    names = [path.stem.removeprefix("full_numpy_bitmap_") for path in arrays]
    labels = np.repeat(names, [len(array) for array in arrays.values()])
    return {"train": Examples(str(next(iter(arrays)).parent), np.concatenate([*arrays.values()]), labels)}
