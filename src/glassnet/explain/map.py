"""The data as the network sees it, laid out in two dimensions."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet import nn
from glassnet.arguments import checked
from glassnet.data import Dataset, Split
from glassnet.errors import GlassnetError
from glassnet.explain.mistakes import Mistakes, find_mistakes
from glassnet.explain.surface import layer_input
from glassnet.explain.tiles import Rgb, as_rgb
from glassnet.explain.view import INK, Panel, View, literal
from glassnet.model import Model
from glassnet.model.inputs import backbone_embeddings
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS, _FEWEST_POINTS = 5000, 6
_MOST_NAMES, _MOST_DIMENSIONS = 20, 50
_TILE = 48  # pixels
_TAG_SIZE = (0.2, 0.06)  # of a class's name, as shares of the map's width and height
_ALARM = (220, 30, 30)


@dataclass(frozen=True, eq=False, repr=False)
class Map(View):
    """`points`, (n, 2) from 0 to 1, are the places of `examples`. `wrong` marks the mistakes."""

    points: Array
    examples: Split
    wrong: NDArray[np.bool_]
    classes: tuple[str, ...]
    seen_by: str  # the part of the model whose outputs are mapped
    source: str

    @property
    def agreement(self) -> float:
        """The share of examples whose nearest neighbour on the map is of their own class."""
        from scipy.spatial import KDTree

        nearest = KDTree(self.points).query(self.points, 2)[1][:, 1]
        return float(np.mean(self.examples.labels[nearest] == self.examples.labels))

    def panels(self) -> list[Panel]:
        dots = Panel("The map, coloured by label", str(self), self._draw_dots, 4.9)
        alt = "The same map, with an example drawn at each place. Mistakes have a red frame."
        pictures = Panel("What lies where", alt, self._draw_pictures, 4.9)
        return [dots, pictures] if self.examples.inputs.ndim == 4 else [dots]

    def _draw_dots(self, axes: Axes) -> None:
        from matplotlib import colormaps

        labels, size = self.examples.labels, np.clip(12_000 / len(self.points), 4, 30)
        palette = colormaps["tab10" if len(self.classes) <= 10 else "tab20"]
        colours = palette(labels % palette.N)
        axes.scatter(self.points[:, 0], self.points[:, 1], s=size, c=colours, linewidths=0, alpha=0.7)
        x, y = self.points[self.wrong].T
        axes.scatter(x, y, s=55, c=colours[self.wrong], marker="X", edgecolors=INK, linewidths=0.7)
        counts, tag = np.bincount(labels), {"boxstyle": "round,pad=0.2", "facecolor": "white", "alpha": 0.85}
        taken = np.empty((0, 2))
        for label in np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_NAMES)]:
            own = self.points[labels == label]
            covers = (np.abs(own[:, None] - taken) < _TAG_SIZE).all(axis=2).any(axis=1)
            x, y = own[np.lexsort([np.linalg.norm(own - np.median(own, axis=0), axis=1), covers])[0]]
            taken = np.vstack([taken, [x, y]])
            name, box = literal(self.classes[label]), tag | {"edgecolor": palette(label % palette.N)}
            axes.text(x, y, name, ha="center", va="center", weight="bold", bbox=box, in_layout=False)
        _frame(axes, "a cross is a mistake, in its label's colour")

    def _draw_pictures(self, axes: Axes) -> None:
        """Each square of a grid shows one of its examples: a mistake, if it has any."""
        across = int(np.clip(1.1 * np.sqrt(len(self.points)), 8, 22))
        sheet = np.full((across, across, _TILE, _TILE, 3), 255, np.uint8)
        cells = np.rint(self.points * (across - 1)).astype(int)
        shown = {tuple(cells[index]): index for index in np.argsort(self.wrong, kind="stable")}
        for (column, row), index in shown.items():
            sheet[-1 - row, column] = _tile(self.examples.inputs[index], bool(self.wrong[index]))
        edge = 0.5 / (across - 1)
        axes.imshow(np.hstack(list(np.hstack(list(sheet)))), extent=(-edge, 1 + edge, -edge, 1 + edge))
        _frame(axes, "a red frame is a mistake", edge)

    def __str__(self) -> str:
        return (
            f"{len(self.points):,} examples from {self.source}, placed near those that {self.seen_by} finds "
            f"alike (by t-SNE, so long distances mean little). {self.agreement:.0%} lie beside one of their "
            f"own class, and the model gets {self.wrong.sum():,} wrong."
        )


def _frame(axes: Axes, note: str, edge: float = 0.04) -> None:
    limits = -edge, 1 + edge
    axes.set(xlim=limits, ylim=limits, xticks=[], yticks=[], aspect=1, anchor="N")
    axes.set_xlabel(note, size=9)
    axes.spines[:].set_visible(False)


def _tile(example: NDArray[Any], is_wrong: bool) -> Rgb:
    from PIL import Image, ImageOps

    rim = 5 if is_wrong else 1
    inside = ImageOps.pad(Image.fromarray(as_rgb(example)), (_TILE - 2 * rim, _TILE - 2 * rim), color="white")
    return np.asarray(ImageOps.expand(inside, rim, _ALARM if is_wrong else "white"))


@checked
def data_map(model: Model, data: Dataset, *, points: int = 1000, seed: int = 0) -> Map:
    """Maps up to `points` of the examples that `find_mistakes` scores, chosen at random."""
    return map_of(model, find_mistakes(model, data), points, seed)


def map_of(model: Model, mistakes: Mistakes, points: int, seed: int = 0) -> Map:
    score = mistakes.score
    if not min(points, score.count) >= _FEWEST_POINTS or points > MOST_POINTS:
        raise GlassnetError(
            f"A map holds {_FEWEST_POINTS} to {MOST_POINTS:,} examples. {points:,} were asked for, and "
            f"{score.source} has {score.count:,}."
        )
    chosen = np.sort(np.random.default_rng(seed).permutation(score.count)[:points])
    examples = score.examples.take(chosen)
    seen_by, embeddings = _embeddings(model, examples)
    wrong = mistakes.answers[chosen] != examples.labels
    return Map(_flattened(embeddings, seed), examples, wrong, score.classes, seen_by, score.source)


def _embeddings(model: Model, examples: Split) -> tuple[str, Array]:
    weighted = [index for index, specs in enumerate(model.layout.parameters.specs) if specs]
    if len(weighted) > 1 and isinstance(model.network.layers[weighted[-1]], nn.Dense):
        return "the last hidden layer", layer_input(model, model.inputs_of(examples), weighted[-1])
    logits = model.logits_of(examples)
    if not model.backbone:
        return "the output layer", logits
    # The embedding alone knows nothing of what training taught, and two classes' logits lie on a line.
    parts = logits - logits.mean(axis=1, keepdims=True), backbone_embeddings(examples, model.backbone)
    alike = [part / (np.sqrt(part.var(axis=0).sum()) or 1) for part in parts]
    return f"the output layer, with its backbone {model.backbone.name},", np.hstack(alike)


def _flattened(embeddings: Array, seed: int) -> Array:
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE

    if not np.isfinite(embeddings).all() or not np.ptp(embeddings, axis=0).any():
        raise GlassnetError(
            "The model sees all these examples as the same, so there is no map. Train it anew."
        )
    seed %= 2**32
    if min(embeddings.shape) > _MOST_DIMENSIONS:
        embeddings = PCA(_MOST_DIMENSIONS, random_state=seed).fit_transform(embeddings)
    start = "pca" if embeddings.shape[1] > 1 else "random"
    layout = TSNE(perplexity=min(30, len(embeddings) / 4), max_iter=500, init=start, random_state=seed)
    points = layout.fit_transform(embeddings)
    return np.asarray((points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9))
