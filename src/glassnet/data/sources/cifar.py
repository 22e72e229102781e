"""CIFAR-10 and CIFAR-100, and the sets modelled on them: batches of 32 x 32 pictures, binary or pickled."""

import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import MAX_BYTES, Examples, assemble, class_name
from glassnet.data.sources.names import split_named
from glassnet.data.table import text_lines
from glassnet.errors import GlassnetError

_BATCH = re.compile(r"(?i)(data_batch_\d+|(test|val|valid)_batch(_\d+)?|train|test)(\.bin)?")
_NAME_LISTS = ("batches.meta.txt", "fine_label_names.txt", "batches.meta", "meta")
_PLANES = (3, 32, 32)
_VALUES = 3 * 32 * 32


def is_batch(path: Path) -> bool:
    return _BATCH.fullmatch(path.name) is not None


def load(paths: list[Path]) -> Dataset:
    """The data set in the batches among `paths`. Where both versions are there, the binary one."""
    batches = list(filter(is_batch, paths))
    batches = [path for path in batches if path.suffix] or batches
    if sum(path.stat().st_size for path in batches) > MAX_BYTES:
        raise GlassnetError(f"{batches[0].parent} holds over {MAX_BYTES >> 30} GB. Use a smaller set.")
    by_split: dict[str, list[Path]] = {}
    for path in batches:
        by_split.setdefault(split_named(path.name) or "train", []).append(path)
    parts = {}
    for split, files in by_split.items():
        rows, labels = zip(*((_binary if path.suffix else _pickled)(path) for path in files), strict=True)
        pictures = np.empty((sum(map(len, rows)), 32, 32, 3), np.uint8)
        for channel in range(3):  # several times as quick as moving the axis
            np.concatenate(
                [some.reshape(-1, *_PLANES)[:, channel] for some in rows], out=pictures[..., channel]
            )
        parts[split] = Examples(str(files[0]), pictures, np.concatenate(labels))
    return assemble(parts, _class_names(paths))


def _binary(path: Path) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """Each picture follows its label. In CIFAR-100's train.bin and test.bin, a coarse label comes first."""
    content = np.fromfile(path, np.uint8)
    for label_bytes in (1,) if "batch" in path.name.lower() else (2, 1):
        if content.size and content.size % (_VALUES + label_bytes) == 0:
            rows = content.reshape(-1, _VALUES + label_bytes)
            return rows[:, label_bytes:], rows[:, label_bytes - 1]
    raise GlassnetError(f"{path} is cut short, or is no batch of 32 x 32 pictures. Download it again.")


def _pickled(path: Path) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    batch = _plain_values(path)
    rows, labels = batch.get("data"), batch.get("fine_labels", batch.get("labels"))
    if not isinstance(rows, np.ndarray) or rows.dtype != np.uint8 or rows.shape[1:] != (_VALUES,):
        raise _unreadable(path, "it holds no rows of 32 x 32 pictures")
    labels = labels.ravel().tolist() if isinstance(labels, np.ndarray) else labels
    if not isinstance(labels, list) or len(labels) != len(rows) or {*map(type, labels)} != {int}:
        raise _unreadable(path, "it has no number for each picture's class")
    return rows, np.array(labels)


def _class_names(paths: list[Path]) -> list[str] | None:
    by_name = {path.name.lower(): path for path in paths}
    if (path := next((by_name[name] for name in _NAME_LISTS if name in by_name), None)) is None:
        return None
    if path.suffix.lower() == ".txt":
        return [class_name(line.strip()) for line in text_lines(path) if line.strip()]
    meta = _plain_values(path)
    names = meta.get("fine_label_names", meta.get("label_names"))
    return [class_name(name) for name in names] if isinstance(names, list) else None


class _Call:
    """Stands for whatever a pickle asks NumPy to build. It only keeps the arguments."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def array(self) -> NDArray[Any]:
        if self.state is None:  # as protocol 5 writes it
            content, kind, shape, order = self.arguments[:4]
        else:
            _, shape, kind, is_fortran, content = self.state
            order = "F" if is_fortran else "C"
        if (code := class_name(kind.arguments[0])) not in ("u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8"):
            raise ValueError(f"it holds an array of {code}")
        dtype = np.dtype(code).newbyteorder(">" if class_name(kind.state[1]) == ">" else "<")
        return np.frombuffer(content, dtype).reshape(shape, order=order)


class _Unpickler(pickle.Unpickler):
    """It imports nothing and runs nothing that the file names."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "numpy" and name in (
            "_reconstruct",
            "_frombuffer",
            "ndarray",
            "dtype",
        ):
            return lambda *arguments: _Call(*arguments)
        if (module, name) == ("_codecs", "encode"):  # how protocol 2 spells bytes
            return lambda text, _: str.encode(text, "latin-1")
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")


def _plain_values(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        try:
            return {
                class_name(key): value.array() if isinstance(value, _Call) else value
                for key, value in _Unpickler(file, encoding="bytes").load().items()
            }
        except Exception as error:  # a damaged pickle fails in many ways, a lying one with MemoryError
            raise _unreadable(path, str(error) or "it is damaged") from None


def _unreadable(path: Path, cause: str) -> GlassnetError:
    return GlassnetError(f"{path} is not a plain batch of CIFAR: {cause}. Download the binary version.")
