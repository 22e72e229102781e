"""Learning from a few answers about many pictures: what to ask next, and what to guess for the rest.

The settings were chosen on piles of MNIST's and Fashion-MNIST's pictures.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from glassnet.data.dataset import Indices
from glassnet.nn import Array
from glassnet.training.transfer_taps import START

CLUSTERS = 20  # whose centres are asked about first
_DIMENSIONS = 128
_NEIGHBOURS = 10
_FROM_NEIGHBOURS, _ROUNDS = 0.5, 8
_RIDGE = 0.1


def coordinates(sample: Array, blocks: Iterable[Array], columns: Mapping[str, slice]) -> Array:
    """A short unit vector for each picture, from a backbone's features: of a sample, and of all in blocks."""
    centre, variance = sample.mean(axis=0, dtype=np.float32), sample.var(axis=0, dtype=np.float32)

    def weighed(features: Array) -> Array:
        """Each feature gets about the same spread, and each tap the same length."""
        taps = (columns[tap] for tap in START)
        spreads = ((own, np.sqrt(variance[own] + 0.1 * variance[own].mean() + 1e-12)) for own in taps)
        return np.hstack([normalize((features[:, own] - centre[own]) / spread) for own, spread in spreads])

    with np.errstate(invalid="ignore"):  # Copies of one picture have no variance to explain.
        pca = PCA(min(_DIMENSIONS, len(sample)), svd_solver="randomized", random_state=0).fit(weighed(sample))
    return smoothed(normalize(np.concatenate([pca.transform(weighed(block)) for block in blocks])))


def smoothed(points: Array) -> Array:
    """Each point moves towards its neighbours, so that an answer spreads along the pile's dense parts."""
    graph = kneighbors_graph(points, min(_NEIGHBOURS, len(points) - 1), mode="distance")
    graph.data = (1 - graph.data**2 / 2).clip(0) ** 3  # from distances to cosines
    graph, moved = normalize(graph + graph.T, "l1"), points
    for _ in range(_ROUNDS):
        moved = (1 - _FROM_NEIGHBOURS) * points + _FROM_NEIGHBOURS * (graph @ moved)
    return np.asarray(normalize(moved), np.float32)


def cluster_centres(points: Array) -> list[int]:
    """The picture at the heart of each cluster, the largest cluster's first."""
    count = min(CLUSTERS, len(np.unique(points, axis=0)))
    clusters = KMeans(count, n_init=3, random_state=0).fit(points)
    order = np.argsort(-np.bincount(clusters.labels_, minlength=count), kind="stable")
    return list(dict.fromkeys((clusters.cluster_centers_[order] @ points.T).argmax(axis=1).tolist()))


def class_scores(points: Array, answered: Indices, labels: NDArray[np.int32]) -> tuple[Array, Array]:
    """A ridge regression's scores for all points (n, classes), and for each answer when it is left out."""
    x, targets = points[answered], np.eye(labels.max() + 1, dtype=np.float32)[labels]
    targets -= 1 / targets.shape[1]
    pulls = np.linalg.solve(x.T @ x + _RIDGE * np.eye(x.shape[1], dtype=np.float32), x.T)
    scores, leverage = points @ (pulls @ targets), np.einsum("ij,ji->i", x, pulls)[:, None]
    return scores, (scores[answered] - leverage * targets) / (1 - leverage)


def by_doubt(points: Array, answered: Indices, labels: NDArray[np.int32]) -> Indices:
    """All points, from the closest call between two classes. With no two, from the least like any answer."""
    if not labels.any():
        return np.argsort((points @ points[answered].T).max(axis=1, initial=-1), kind="stable")
    second, first = np.sort(class_scores(points, answered, labels)[0], axis=1)[:, -2:].T
    return np.argsort(first - second, kind="stable")


def unalike(points: Array, candidates: list[int], count: int) -> list[int]:
    """The first `count` candidates. One answer settles a picture's neighbours too, so they go last."""
    chosen: list[int] = []
    covered: set[int] = set()
    for candidate in candidates:
        if len(chosen) < count and candidate not in covered:
            chosen.append(candidate)
            covered.update(np.argsort(-(points @ points[candidate]))[:_NEIGHBOURS].tolist())
    return list(dict.fromkeys(chosen + candidates))[:count]
