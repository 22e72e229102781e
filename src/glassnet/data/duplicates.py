"""Pictures that must stay on one side of a split: copies, near-copies, rotated copies and bursts."""

import itertools
import logging
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset, Indices, Split
from glassnet.data.fingerprints import (
    RESAVED,
    fingerprints,
    sketch_distances,
    sketches,
    unoriented_fingerprints,
)
from glassnet.data.rotations import rotated_pairs

log = logging.getLogger("glassnet")

type Pairs = list[tuple[int, int]]

BURST_SECONDS = 2
_NEAR = 56  # bits of 256; unrelated photos differ in about 128
_ALIKE = 0.92  # a cosine
_MOST_OF_A_CLASS = 0.8
_NAMED = 5


def find_groups(split: Split, embeddings: NDArray[np.float32] | None = None, *, warn: bool = True) -> Indices:
    """A number (n,) for each example, shared by its copies, turned or not, and by the rest of its burst.

    A backbone's `embeddings` (n, width) also find copies that were cropped. Where that would join most of a
    class, as with a fixed camera, likeness counts for less.
    """
    copies = _numbered(fingerprints(split)[:, 0])
    turned = _numbered(unoriented_fingerprints(split)) if split.inputs.ndim == 4 else copies
    if _joins_a_class(turned, split):  # such as arrows that are drawn by turning one
        turned = copies
    if split.files is None:
        return turned
    bursts, near, rotated = _bursts(split), _near_pairs(split, _NEAR), rotated_pairs(split)
    alike = [] if embeddings is None else _alike_pairs(embeddings)
    for links in (alike + rotated + near + bursts, rotated + near + bursts, near + bursts):
        if not _joins_a_class(groups := _joined(turned, links), split):
            return groups
    if warn:
        log.warning(
            "Most pictures of a class are nearly the same, or from one burst. The score may not hold for "
            "pictures from another day or place; put some of those in a test folder."
        )
    looser = (_joined(turned, links) for links in (bursts, near))
    return next((groups for groups in looser if not _joins_a_class(groups, split)), turned)


def _joins_a_class(groups: Indices, split: Split) -> bool:
    cells, counts = np.unique(split.labels.astype(np.intp) * len(split) + groups, return_counts=True)
    sizes = np.bincount(split.labels)[cells // len(split)]
    return bool(np.any(counts > np.maximum(_MOST_OF_A_CLASS * sizes, 1)))


def report_duplicates(data: Dataset) -> None:
    """Name the pictures that stand under two labels, or in two of the user's own splits."""
    if data.train.files is None:
        return
    everything = Split.joined(list(data.splits.values()))
    paths = [file.path for file in everything.files or ()]
    sides = np.repeat(np.arange(len(data.splits)), [len(split) for split in data.splits.values()])
    copies = _numbered(fingerprints(everything)[:, 0])
    firsts = np.unique(copies, return_index=True)[1][copies]
    pairs = {(int(firsts[index]), int(index)) for index in np.flatnonzero(firsts != np.arange(len(copies)))}
    near = _near_pairs(everything, RESAVED)
    if not (is_fixed_camera := len({second for _, second in near}) >= len(everything) / 2):
        pairs.update(near)
    # Under two labels, a turned copy may be just what is to be learned.
    rotated = rotated_pairs(everything) if len(data.splits) > 1 and not is_fixed_camera else []
    for sorting, suspects, fault, way_out in (
        (everything.labels, pairs, "under two labels", "Keep each under the right one."),
        (sides, pairs | {*rotated}, "in two splits", "Keep each in one."),
    ):
        if found := sorted(pair for pair in suspects if sorting[pair[0]] != sorting[pair[1]]):
            named = [f"  {paths[a]} = {paths[b]}" for a, b in found[:_NAMED]]
            more = [f"  and {len(found) - _NAMED} more"] * (len(found) > _NAMED)
            log.warning("\n".join([f"Some pictures stand {fault}. {way_out}", *named, *more]))


def _numbered(hashes: NDArray[np.uint64]) -> Indices:
    return np.unique(hashes, return_inverse=True)[1]


def _near_pairs(split: Split, limit: int) -> Pairs:
    if (sketched := sketches(split)) is None:
        return []
    return _pairs((rows, bits <= limit) for rows, bits in sketch_distances(sketched, sketched))


def _alike_pairs(embeddings: NDArray[np.float32]) -> Pairs:
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    blocks = np.array_split(np.arange(len(unit)), len(unit) // 256 + 1)
    return _pairs((rows, unit[rows] @ unit[: rows[-1] + 1].T >= _ALIKE) for rows in blocks)


def _pairs(blocks: Iterable[tuple[Indices, NDArray[np.bool_]]]) -> Pairs:
    """From rows of a matrix of matches, a few pairs for each picture: enough to link them up."""
    return [
        (other, row)
        for rows, matches in blocks
        for row, own in zip(rows.tolist(), matches, strict=True)
        for other in np.flatnonzero(own[:row])[:8].tolist()
    ]


def _bursts(split: Split) -> Pairs:
    """Pictures of one class that were taken within moments of each other."""
    timed = sorted(
        (label, file.taken, index)
        for index, (label, file) in enumerate(zip(split.labels.tolist(), split.files or (), strict=True))
        if file.taken is not None
    )
    return [
        (a[2], b[2]) for a, b in itertools.pairwise(timed) if a[0] == b[0] and b[1] - a[1] <= BURST_SECONDS
    ]


def _joined(groups: Indices, links: Pairs) -> Indices:
    """The groups, with those that hold the ends of a link made one."""
    ends = groups[np.array(links, np.intp).reshape(-1, 2).T]
    if (ends[0] == ends[1]).all():  # as in most sets, which then need not wait for SciPy to load
        return groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(links), bool), ends), shape=(len(groups),) * 2)
    components: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return components[groups]
