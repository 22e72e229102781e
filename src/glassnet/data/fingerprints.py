"""Short stand-ins for examples, to recognise copies. Model files store them: never change a formula."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Indices, Split

RESAVED = 24  # bits in which a scaled or recompressed copy's sketch may differ from the original's
_SKETCH_SIDE = 64


def fingerprints(split: Split) -> NDArray[np.uint64]:
    """(n, 1): a hash of each input. For picture files (n, 2): one of the file too."""
    rows = split.inputs.reshape(len(split), -1).view(np.uint8)
    words = rows.view(f"<u{next(size for size in (8, 4, 2, 1) if rows.shape[1] % size == 0)}")
    columns = [np.einsum("ij,j->i", words, _factors(words.shape[1]))]
    if split.files is not None:
        columns.append(np.array([int.from_bytes(file.digest[:8], "little") for file in split.files], "u8"))
    return np.stack(columns, axis=1)


def unoriented_fingerprints(split: Split) -> NDArray[np.uint64]:
    """(n,): a hash of each picture that is the same when it is mirrored, or turned by quarters."""
    factors = _factors(split.inputs[0].size).reshape(split.inputs.shape[1:])
    factors = factors + factors[::-1]
    factors = factors + factors[:, ::-1]
    if split.inputs.shape[1] == split.inputs.shape[2]:
        factors = factors + factors.swapaxes(0, 1)
    values = split.inputs.reshape(len(split), -1)
    hashes: NDArray[np.uint64] = np.einsum("ij,j->i", values.view(f"u{values.itemsize}"), factors.ravel())
    return hashes


def _factors(count: int) -> NDArray[np.uint64]:
    factors = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed: NDArray[np.uint64] = (factors ^ factors >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed | np.uint64(1)


def sketches(split: Split) -> NDArray[np.uint8] | None:
    """(n, 32): the signs of each photo's 16 x 16 lowest frequencies. Tiny pictures, such as digits, are alike
    without being copies, and have none."""
    if split.files is None or split.inputs.shape[1:3] != (_SKETCH_SIDE,) * 2:
        return None
    waves = np.cos(np.pi / _SKETCH_SIDE * np.outer(np.arange(1, 17), np.arange(_SKETCH_SIDE) + 0.5))
    across = np.repeat(waves.T, split.inputs.shape[3], axis=0)  # which also adds up the channels
    signs = [(waves @ picture.reshape(_SKETCH_SIDE, -1) @ across).ravel() > 0 for picture in split.inputs]
    return np.packbits(signs, axis=1)


def in_each_orientation(sketched: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    """As they are, mirrored, and turned by quarters. A flip negates the odd waves."""
    signs = np.unpackbits(sketched, axis=1).reshape(-1, 16, 16)
    is_odd = np.arange(1, 17, dtype=np.uint8) % 2
    for own, down, across in itertools.product((signs, signs.swapaxes(1, 2)), (0, 1), (0, 1)):
        yield np.packbits((own ^ down * is_odd[:, None] ^ across * is_odd).reshape(-1, 256), axis=1)


def sketch_distances(
    some: NDArray[np.uint8], others: NDArray[np.uint8]
) -> Iterator[tuple[Indices, NDArray[np.float32]]]:
    """For a block of `some` at a time, its indices and the bits (block, others) in which sketches differ."""
    signs = np.unpackbits(others, axis=1).astype(np.float32) - 0.5
    for start in range(0, len(some), 256):
        block = np.unpackbits(some[start : start + 256], axis=1).astype(np.float32) - 0.5
        yield np.arange(start, start + len(block)), signs.shape[1] / 2 - 2 * block @ signs.T


def concealed(sketched: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """(n, 16): one half of each sketch, XOR the other. A sketch shows its photo's outlines; this shows none.

    Sketches that differ in a few bits still do.
    """
    return sketched[:, :16] ^ sketched[:, 16:]


@dataclass(frozen=True, eq=False)
class Learned:
    """What a model remembers of its training examples: their sorted fingerprints, photos' concealed sketches,
    and one hash of which example had which label in its latest run."""

    fingerprints: NDArray[np.uint64]
    sketches: NDArray[np.uint8] | None = None
    labelling: NDArray[np.uint64] | None = None

    def __post_init__(self) -> None:
        if self.fingerprints.ndim != 1 or self.fingerprints.dtype != np.uint64 or not self.fingerprints.size:
            raise ValueError("its fingerprints are malformed")
        if self.sketches is not None and (
            self.sketches.shape[1:] != (16,) or self.sketches.dtype != np.uint8
        ):
            raise ValueError("its sketches are malformed")

    @classmethod
    def of(cls, split: Split, kept: Indices | slice = slice(None)) -> Learned:
        own, hashes = sketches(split), fingerprints(split)[kept]
        if own is not None:
            own = concealed(own[kept])
            # A fixed camera takes different pictures with one sketch. Such a sketch proves nothing.
            twins = np.concatenate([(bits <= RESAVED).sum(axis=1) for _, bits in sketch_distances(own, own)])
            own = own[twins <= 2] if np.mean(twins > 1) < 0.5 else None
        labelling = hashes[:, 0] @ (2 * split.labels[kept, None].astype(np.uint64) + 1)
        return cls(np.sort(hashes, axis=None), own, labelling)

    def __or__(self, other: Learned) -> Learned:
        both = [each for each in (self.sketches, other.sketches) if each is not None]
        sketched = np.unique(np.concatenate(both), axis=0) if both else None
        return Learned(np.union1d(self.fingerprints, other.fingerprints), sketched, other.labelling)

    def includes(self, split: Split) -> NDArray[np.bool_]:
        """Which of the split's examples (n,) were learned from, or are copies of such."""
        theirs = fingerprints(split)
        found = np.asarray(
            (self.fingerprints.take(self.fingerprints.searchsorted(theirs), mode="clip") == theirs).any(
                axis=1
            )
        )
        if self.sketches is not None and (sketched := sketches(split)) is not None:
            for oriented in in_each_orientation(sketched):
                for rows, bits in sketch_distances(concealed(oriented), self.sketches):
                    found[rows] |= (bits <= RESAVED).any(axis=1)
        return found
