"""Labelled examples in memory, and how to set some of them aside."""

from collections import Counter
from collections.abc import Iterator
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.columns import places_of
from glassnet.data.levels import Levels
from glassnet.errors import GlassnetError

type Indices = NDArray[np.intp]
SPLIT_NAMES = ("train", "valid", "test")
_SHOWN_CLASSES = 20


@dataclass(frozen=True)
class PictureFile:
    """Where an example came from, so that it can be decoded again at another size."""

    path: Path
    box: tuple[int, int, int, int] | None = None  # left, top, right, bottom in the upright picture
    digest: bytes = b""  # of the file's bytes and the box
    taken: float | None = None  # the EXIF time, in seconds
    side: int = 0  # the longer one, in pixels, of the picture or its box
    aspect: float = 1  # its width over its height
    levels: Levels | None = None  # that its set shares, if it has more than 8 bits

    @property
    def key(self) -> bytes:
        """All that decides its pixels, for a cache."""
        return self.digest + (repr((self.levels.black, self.levels.white)).encode() if self.levels else b"")


@dataclass(frozen=True, eq=False)
class Split:
    """Examples and their classes.

    `inputs` is C-contiguous, and may be read-only: uint8 (n, height, width, channels), or float32
    (n, features). `labels` is int32 (n,), each an index into the data set's classes. Where the examples
    are picture files, `files` names them and `inputs` holds small copies. Where they are a table's
    features, `columns` has their headings.
    """

    inputs: NDArray[Any]
    labels: NDArray[np.int32]
    files: tuple[PictureFile, ...] | None = None
    columns: tuple[str, ...] = ()
    levels: Levels | None = None  # of the arrays or 16-bit files that the tones were made from

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, indices: Indices) -> Split:
        """A copy of the chosen examples."""
        files = None if self.files is None else tuple(self.files[index] for index in indices)
        return replace(self, inputs=self.inputs[indices], labels=self.labels[indices], files=files)

    def in_columns(self, wanted: tuple[str, ...], source: str = "The data") -> Split:
        """With these features, in this order. If either side has no headings, they go by place."""
        if not (wanted and self.columns) or wanted == self.columns:
            return self
        inputs = self.inputs.take(places_of(wanted, self.columns, source), axis=1)
        return replace(self, inputs=inputs, columns=wanted)

    def blocks(self, size: int = 1000) -> Iterator[Split]:
        """The examples, a block at a time. A backbone's features for all at once can fill the memory."""
        for start in range(0, len(self), size):
            own = slice(start, start + size)
            yield replace(
                self, inputs=self.inputs[own], labels=self.labels[own], files=self.files and self.files[own]
            )

    @staticmethod
    def joined(parts: list[Split]) -> Split:
        """The parts' examples, one after another."""
        if len(parts) == 1:
            return parts[0]
        return replace(
            parts[0],
            inputs=np.concatenate([part.inputs for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            files=tuple(file for part in parts for file in part.files or ()) or None,
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Classes and up to three splits. Data that came in one piece is all in `train`.

    Each split has `inputs`, and `labels` that are indices into `classes`.

    >>> import glassnet
    >>> data = glassnet.load_data("sample")
    >>> data.test.inputs.shape, data.classes[data.test.labels[0]]
    ((1000, 28, 28, 1), '7')
    """

    classes: tuple[str, ...]
    train: Split
    valid: Split | None = None
    test: Split | None = None
    name: str = "data"

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that it has, by name."""
        return {name: split for name in SPLIT_NAMES if (split := getattr(self, name)) is not None}

    def in_columns(self, wanted: tuple[str, ...]) -> Dataset:
        """`Split.in_columns`, for each split."""
        splits = {name: split.in_columns(wanted, self.name) for name, split in self.splits.items()}
        return Dataset(self.classes, name=self.name, **splits)

    def transposed(self) -> Dataset:
        """With each picture's rows and columns swapped."""
        if self.train.files is not None or self.train.inputs.ndim != 4:
            kind = "picture files" if self.train.files else "features"
            raise GlassnetError(
                f"--transpose is for arrays and tables of pixels; {self.name} holds {kind}. Leave it out."
            )
        swapped = {
            name: replace(split, inputs=np.ascontiguousarray(split.inputs.swapaxes(1, 2)))
            for name, split in self.splits.items()
        }
        return Dataset(self.classes, name=self.name, **swapped)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{name} {len(split):,}" for name, split in self.splits.items())
        shape = " x ".join(map(str, self.train.inputs.shape[1:]))
        return f"<Dataset {self.name}: {len(self.classes)} classes, {sizes}, each {shape}>"

    def _repr_html_(self) -> str:
        from glassnet.markup import element, strip, table

        rows = []
        for label, name in enumerate(self.classes[:_SHOWN_CLASSES]):
            counts = [f"{np.sum(split.labels == label):,}" for split in self.splits.values()]
            some = self.train.inputs[np.flatnonzero(self.train.labels == label)[:8]]
            rows.append([name, *counts, strip(some, name) if some.ndim == 4 and some.size else ""])
        rows += [["..."]] * (len(self.classes) > _SHOWN_CLASSES)
        return element("div", element("p", repr(self)[1:-1]), table(["class", *self.splits, ""], rows))


def shuffled_by_class(labels: NDArray[np.int32], among: Indices, seed: int) -> tuple[Indices, Indices]:
    """`among` class by class, each in a random order; and each one's place in its class, from 0."""
    order = np.random.default_rng(seed).permutation(among)
    order = order[np.argsort(labels[order], kind="stable")]
    return order, np.arange(len(order)) - np.searchsorted(labels[order], labels[order])


def hold_out(
    labels: NDArray[np.int32], fraction: float, seed: int = 0, groups: Indices | None = None
) -> tuple[Indices, Indices]:
    """The sorted indices of (the kept, the held out): `fraction` of each class is held out.

    A class gives at least one example and keeps at least one; a class of one keeps it. Examples with the
    same number in `groups` (n,) stay on one side.
    """
    random = np.random.default_rng([seed, 0x5917])
    sizes = np.bincount(labels)
    wanted = np.minimum(np.maximum(np.rint(sizes * fraction), fraction > 0), sizes - 1).clip(0).astype(int)
    held = np.zeros(len(labels), bool)
    if groups is None:
        for label in np.flatnonzero(wanted > 0):
            held[random.choice(np.flatnonzero(labels == label), wanted[label], replace=False)] = True
    else:
        held[_whole_groups(labels, groups, wanted.tolist(), sizes.tolist(), random)] = True
    return np.flatnonzero(~held), np.flatnonzero(held)


def _whole_groups(
    labels: NDArray[np.int32],
    groups: Indices,
    wanted: list[int],
    sizes: list[int],
    random: np.random.Generator,
) -> list[int]:
    """The members of random groups, up to the `wanted` number of each class."""
    order = np.argsort(groups, kind="stable")
    edges = [0, *(np.flatnonzero(np.diff(groups[order])) + 1).tolist(), len(groups)]
    taken: Counter[int] = Counter()
    chosen: list[int] = []
    enough = sum(wanted)

    def has_room(label: int, count: int) -> bool:
        return taken[label] + count <= wanted[label]

    def has_none(label: int, count: int) -> bool:  # a class whose groups are all too large still gives one
        return not taken[label] and wanted[label] > 0 and count < sizes[label]

    for admits in (has_room, has_none):
        if admits is has_none and all(taken[label] for label, count in enumerate(wanted) if count):
            break
        for group in random.permutation(len(edges) - 1).tolist():
            members = order[edges[group] : edges[group + 1]]
            counts = Counter(labels[members].tolist())
            if all(admits(label, count) for label, count in counts.items()):
                taken.update(counts)
                chosen += members.tolist()
            if admits is has_room and len(chosen) == enough:
                return chosen
    return chosen
