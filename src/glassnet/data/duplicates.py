"""Pictures that must stay on one side of a split: copies, near-copies and bursts."""

import itertools
import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset, Indices, Split
from glassnet.data.fingerprints import RESAVED, fingerprints, sketch_distances, sketches

log = logging.getLogger("glassnet")

BURST_SECONDS = 2
_NEAR = 56  # bits of 256; unrelated photos differ in about 128
_ALIKE = 0.92  # a cosine
_NAMED = 5


def find_groups(split: Split, embeddings: NDArray[np.float32] | None = None, *, warn: bool = True) -> Indices:
    """A number (n,) for each example, shared by its copies, its near-copies and the rest of its burst.

    A backbone's `embeddings` (n, width) also find copies that were cropped or mirrored.
    Where that would join most of a class, as with a fixed camera, likeness counts for less.
    """
    copies = _copies(split)
    if split.files is None:
        return copies
    bursts, sizes = _bursts(split), np.bincount(split.labels)
    near = _near_pairs(split, _NEAR)
    alike = [] if embeddings is None else _alike_pairs(embeddings)
    for attempt, links in enumerate((alike + near + bursts, near + bursts, bursts, near, [])):  # noqa: B007
        groups = _joined(copies, links)
        cells, counts = np.unique(np.stack([split.labels, groups]), axis=1, return_counts=True)
        if np.all(counts <= np.maximum(0.8 * sizes[cells[0]], 1)):
            break
    if attempt > 1 and warn:
        log.warning(
            "Most pictures of a class are nearly the same, or from one burst. The score may not hold for "
            "pictures from another day or place; put some of those in a test folder."
        )
    return groups


def report_duplicates(data: Dataset) -> None:
    """Name the pictures that stand under two labels, or in two of the user's own splits."""
    if data.train.files is None:
        return
    everything = Split.joined(list(data.splits.values()))
    paths = [file.path for file in everything.files or ()]
    sides = np.repeat(np.arange(len(data.splits)), [len(split) for split in data.splits.values()])
    copies = _copies(everything)
    firsts = np.unique(copies, return_index=True)[1][copies]
    pairs = {(int(firsts[index]), int(index)) for index in np.flatnonzero(firsts != np.arange(len(copies)))}
    near = _near_pairs(everything, RESAVED)
    if len({second for _, second in near}) < len(everything) / 2:  # else it is a fixed camera
        pairs.update(near)
    for sorting, fault, way_out in (
        (everything.labels, "under two labels", "Keep each under the right one."),
        (sides, "in two splits", "Keep each in one."),
    ):
        if found := sorted(pair for pair in pairs if sorting[pair[0]] != sorting[pair[1]]):
            named = [f"  {paths[a]} = {paths[b]}" for a, b in found[:_NAMED]]
            more = [f"  and {len(found) - _NAMED} more"] * (len(found) > _NAMED)
            log.warning("\n".join([f"Some pictures stand {fault}. {way_out}", *named, *more]))


def _copies(split: Split) -> Indices:
    return np.unique(fingerprints(split)[:, 0], return_inverse=True)[1]


def _near_pairs(split: Split, limit: int) -> list[tuple[int, int]]:
    if (sketched := sketches(split)) is None:
        return []
    return _pairs((rows, bits <= limit) for rows, bits in sketch_distances(sketched, sketched))


def _alike_pairs(embeddings: NDArray[np.float32]) -> list[tuple[int, int]]:
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    blocks = np.array_split(np.arange(len(unit)), len(unit) // 256 + 1)
    return _pairs((rows, unit[rows] @ unit.T >= _ALIKE) for rows in blocks)


def _pairs(blocks: Iterable[tuple[Indices, NDArray[np.bool_]]]) -> list[tuple[int, int]]:
    """From rows of a matrix of matches, a few pairs for each picture: enough to link them up."""
    return [
        (other, row)
        for rows, matches in blocks
        for row, own in zip(rows.tolist(), matches, strict=True)
        for other in np.flatnonzero(own[:row])[:8].tolist()
    ]


def _bursts(split: Split) -> list[tuple[int, int]]:
    """Pictures of one class that were taken within moments of each other."""
    timed = sorted(
        (label, file.taken, index)
        for index, (label, file) in enumerate(zip(split.labels.tolist(), split.files or (), strict=True))
        if file.taken is not None
    )
    return [
        (a[2], b[2]) for a, b in itertools.pairwise(timed) if a[0] == b[0] and b[1] - a[1] <= BURST_SECONDS
    ]


def _joined(groups: Indices, links: Iterable[tuple[int, int]]) -> Indices:
    parent = list(range(len(groups)))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = group = parent[parent[group]]
        return group

    for first, second in links:
        parent[root(groups[first])] = root(groups[second])
    return np.array([root(group) for group in groups], np.intp)
