"""What a model stores so that any picture becomes an input like those it learned from."""

from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.columns import in_order
from glassnet.data.dataset import PictureFile, Split
from glassnet.data.drawing_style import DrawingStyle
from glassnet.data.levels import Levels
from glassnet.errors import GlassnetError

if TYPE_CHECKING:
    from glassnet.data.pictures import Picture

MAX_INPUT_PIXELS = 4096**2


@dataclass(frozen=True)
class Preparation:
    """`shape` is (height, width, channels) or (features,).

    The network sees (x - mean) / std. Both are in the inputs' own units (0 to 255 for pictures), and have
    one value or one for each place on the last axis.
    """

    shape: tuple[int, ...]
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (255.0,)
    drawing: DrawingStyle | None = None
    levels: Levels | None = None  # of the training arrays or 16-bit files, if on a scale of their own
    columns: tuple[str, ...] = ()  # the features' headings, if they had any

    def __post_init__(self) -> None:
        for name in ("mean", "std"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))

    @classmethod
    def learn(cls, inputs: NDArray[Any]) -> Preparation:
        """From training inputs: uint8 (n, height, width, channels) or float32 (n, features)."""
        sample = even_sample(inputs, 300 if inputs.ndim == 4 else 4000)
        values = sample.reshape(-1, inputs.shape[-1])
        mean = values.mean(axis=0, dtype=np.float64)
        std = np.sqrt(sum(np.square(block - mean).sum(axis=0) for block in _blocks(values)) / len(values))
        # A feature that is nearly always the same, such as a corner pixel, must not be magnified.
        if inputs.ndim == 2:
            from glassnet.data.workers import in_parallel

            ends = in_parallel(
                lambda block: (block.min(axis=0), block.max(axis=0)), _blocks(inputs), "Scaling"
            )
            std = np.maximum(std, np.ptp(np.concatenate(list(ends)), axis=0) / 8)
        std[std <= 1e-6 * np.abs(mean)] = 1
        drawing = DrawingStyle.learn(sample) if inputs.ndim == 4 and inputs.dtype == np.uint8 else None
        return cls(inputs.shape[1:], tuple(mean.tolist()), tuple(std.tolist()), drawing)

    def for_source(self, examples: Split) -> Preparation:
        """With the scale and the headings of these examples, which later ones have to be brought to."""
        levels = None if examples.levels and examples.levels.is_usual else examples.levels
        return replace(self, levels=levels, columns=examples.columns)

    @property
    def is_drawing(self) -> bool:
        """Whether the training pictures were centred pen strokes on a plain background."""
        return self.drawing is not None

    @property
    def decoding_size(self) -> int:
        """How many pixels a side `prepare` can make use of."""
        return 512 if self.drawing else 2 * max(self.shape[:2])

    def prepare(self, picture: Picture | PictureFile) -> NDArray[np.uint8]:
        """One picture as uint8 of `shape`: the whole of it resized, or a drawing redrawn in our style."""
        from PIL import Image

        from glassnet.data.pictures import open_cropped, resized

        if len(self.shape) != 3:
            raise self._wants_rows()
        source, box, levels = (
            (picture.path, picture.box, picture.levels)
            if isinstance(picture, PictureFile)
            else (picture, None, None)
        )
        image = open_cropped(source, box, at_least=self.decoding_size, levels=self.levels or levels)
        if self.drawing is None:
            return resized(image, self.shape)
        # A few pixels are enough to rule out most drawings, and resizing properly is slow.
        glimpse = resized(image.resize(self.shape[1::-1], Image.Resampling.NEAREST), self.shape)
        if self.drawing.has_our_paper(glimpse[None])[0]:
            plain = resized(image, self.shape)
            if self.drawing.suits(plain[None], exact=image.size == self.shape[1::-1])[0]:
                return plain
        from glassnet.data.redrawing import redraw

        return redraw(image, self.drawing, self.shape)

    def prepare_batch(self, pictures: object) -> NDArray[np.uint8] | None:
        """`prepare` for a uint8 array of pictures that have our size already, far faster. Otherwise None."""
        if not isinstance(pictures, np.ndarray) or pictures.dtype != np.uint8 or not pictures.size:
            return None
        if self.shape not in (pictures.shape[1:], (*pictures.shape[1:], 1)):
            return None
        batch = pictures.reshape(-1, *self.shape).copy()
        if self.drawing:
            for block in np.array_split(batch, len(batch) // 1000 + 1):
                for index in np.flatnonzero(~self.drawing.suits(block, exact=True)):
                    block[index] = self.prepare(block[index])
        return batch

    def rows(self, values: Any) -> NDArray[np.float32]:
        """One row of features or several, as float32 (n, features). Named columns are matched by name."""
        try:
            rows = np.atleast_2d(np.asarray(in_order(values, self.columns), np.float32))
        except TypeError, ValueError:
            rows = np.empty(0, np.float32)
        if rows.shape[1:] != self.shape or not np.isfinite(rows).all():
            raise self._wants_rows()
        return rows

    def _wants_rows(self) -> GlassnetError:
        return GlassnetError(
            f"This model learned from rows of {self.shape[0]} numbers. Give it such rows in Python, as an "
            "array or a data frame."
        )

    @property
    def cell(self) -> tuple[int, int]:
        """The pixels, down and across, that `embeddings` averages."""
        return max(1, self.shape[0] // 8), max(1, self.shape[1] // 8)

    def embeddings(self, inputs: NDArray[Any]) -> NDArray[np.float32]:
        """The rough layout (n, width) of prepared pictures: about 8 x 8 cells, less each channel's mean."""
        down, across = self.cell
        rows, columns = self.shape[0] // down, self.shape[1] // across
        cells = inputs[:, : rows * down, : columns * across].reshape(
            -1, rows, down, columns, across, self.shape[2]
        )
        means = np.moveaxis(cells.mean(axis=(2, 4), dtype=np.float32), 3, 1)
        return np.reshape(means - means.mean(axis=(2, 3), keepdims=True), (len(inputs), -1))

    def takes_as_is(self, inputs: NDArray[Any]) -> bool:
        """Whether these inputs (n, ...) are, as a set, already like the training set."""
        if inputs.shape[1:] != self.shape:
            return False
        return self.drawing is None or bool(
            self.drawing.suits(even_sample(inputs, 50), exact=True).mean() > 0.8
        )

    def describe(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> Preparation:
        shape = tuple(int(size) for size in description["shape"])
        mean, std = (tuple(map(float, description[key])) for key in ("mean", "std"))
        if len(shape) not in (1, 3) or min(shape) < 1 or {len(mean), len(std)} - {1, shape[-1]}:
            raise ValueError("the input's shape and its normalisation do not agree")
        if len(shape) == 3 and shape[0] * shape[1] > MAX_INPUT_PIXELS:
            raise ValueError(f"an input of {shape} is too large")
        if not np.isfinite(mean + std).all() or min(std) <= 0:
            raise ValueError("the input's normalisation is not usable")
        levels = Levels(**description["levels"]) if description.get("levels") else None
        columns = tuple(map(str, description.get("columns", ())))
        if columns and (len(columns),) != shape:
            raise ValueError("its columns do not match its input")
        if not description["drawing"]:
            return cls(shape, mean, std, levels=levels, columns=columns)
        drawing = DrawingStyle(**{key: float(value) for key, value in description["drawing"].items()})
        if not drawing.fits(shape):
            raise ValueError("its style of drawing does not fit its input")
        return cls(shape, mean, std, drawing, levels)


def _blocks(rows: NDArray[Any]) -> list[NDArray[Any]]:
    """Parts that stay in the cache from one pass over them to the next."""
    return np.array_split(rows, min(rows.size // 400_000 + 1, len(rows)))


def even_sample(inputs: NDArray[Any], count: int) -> NDArray[Any]:
    """`count` of `inputs`, spread evenly, since data is often sorted by class."""
    return np.take(inputs, np.linspace(0, len(inputs) - 1, min(len(inputs), count)).astype(int), axis=0)
