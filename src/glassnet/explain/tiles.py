"""Small pictures, laid out in rows within one panel."""

import functools
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.explain.view import DIVERGING, PANEL_WIDTH, Panel, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Rgb = NDArray[np.uint8]  # (height, width, 3)


def as_rgb(example: NDArray[Any]) -> Rgb:
    """A picture (height, width, channels) as it is, or a row of numbers folded into a square."""
    if example.ndim == 1:
        return diverging(folded(example))
    return np.repeat(example[..., :1], 3, axis=2) if example.shape[2] < 3 else example[..., :3]


def folded(values: NDArray[Any]) -> NDArray[Any]:
    """A vector as the rows of a near-square, padded with zeros."""
    across = math.ceil(math.sqrt(len(values)))
    return np.pad(values, (0, -len(values) % across)).reshape(-1, across)


def diverging(values: NDArray[Any], limit: float | None = None) -> Rgb:
    """Blue at -limit, white at 0 and red at +limit. By default the limit is the largest size."""
    limit = (limit or float(np.abs(values).max())) or 1
    colours: Rgb = _scale().take(np.clip(128 + values * (128 / limit), 0, 255).astype(np.uint8), axis=0)
    return colours


@functools.cache
def _scale() -> NDArray[np.uint8]:
    """The diverging scale's 256 colours."""
    from matplotlib import colormaps

    return np.ascontiguousarray(colormaps[DIVERGING](np.arange(256), bytes=True)[:, :3])


def tile_panel(
    title: str,
    alt: str,
    rows: Sequence[Sequence[Rgb]],
    *,
    names: Sequence[str] = (),
    captions: Sequence[str] = (),
    across: int = 0,
    limit: float | None = None,
    note: str = "",
) -> Panel:
    """`names` stand beside the rows and `captions` under the tiles. `limit` adds the diverging scale's
    key."""
    tiles = [(down, place, tile) for down, row in enumerate(rows) for place, tile in enumerate(row)]
    across = across or max(map(len, rows))
    height, width = tiles[0][2].shape[:2] if tiles else (1, 1)
    zoom = 1 if width > 12 else 4  # so that a gap is not taken for one of a small tile's pixels
    gap_pixels = round(zoom * width * max(0.1, min(1.3 / width, 0.25)))
    gap = gap_pixels / (zoom * width)  # as a share of a tile's width
    name_inches = 0.1 + 0.075 * min(max(map(len, names), default=0), 16)
    unit = (PANEL_WIDTH - 0.1 - name_inches) / (across * (1 + gap))  # a tile's width in inches
    tall = min(height / width, 3)
    pitch = tall + gap + 0.15 / unit * max((caption.count("\n") + 1.3 for caption in captions), default=0)

    def draw(axes: Axes) -> None:
        for down, row in enumerate(rows):
            if row:
                extent = 0, len(row) * (1 + gap) - gap, down * pitch + tall, down * pitch
                axes.imshow(_strip(row, zoom, gap_pixels), extent=extent, interpolation="auto")
        for (down, place, _), caption in zip(tiles, captions, strict=False):
            text = "\n".join(literal(line, max(6, int(unit * 17))) for line in caption.split("\n"))
            x, y = place * (1 + gap) + 0.5, down * pitch + tall + 0.04 / unit
            axes.text(x, y, text, ha="center", va="top", size=8, in_layout=False)
        axes.set(xlim=(0, across * (1 + gap) - gap), ylim=(len(rows) * pitch - gap, 0), xticks=[], anchor="N")
        axes.set_yticks([down * pitch + tall / 2 for down in range(len(names))], map(literal, names))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        if limit is not None:
            diverging_key(axes, limit, note)
        elif note:
            axes.set_xlabel(note, size=9)

    below = 0.75 if limit is not None else 0.25 if note else 0
    return Panel(title, alt, draw, 0.4 + len(rows) * pitch * unit + below)


def _strip(tiles: Sequence[Rgb], zoom: int, gap: int) -> Rgb:
    """Tiles side by side, with white between them. One picture is drawn much sooner than many."""
    large = np.stack(tiles, axis=1).repeat(zoom, axis=0).repeat(zoom, axis=2)
    spaced = np.pad(large, ((0, 0), (0, 0), (0, gap), (0, 0)), constant_values=255)
    return spaced.reshape(len(spaced), -1, 3)[:, :-gap]


def diverging_key(axes: Axes, limit: float, label: str) -> None:
    """A bar under the axes that says what the colours mean."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.transforms import ScaledTranslation, blended_transform_factory

    limit = limit or 1
    scale = ScalarMappable(Normalize(-limit, limit), DIVERGING)
    inches_below = axes.figure.dpi_scale_trans + ScaledTranslation(0, 0, axes.transAxes)  # type: ignore[arg-type]
    place = axes.inset_axes(
        (0.2, -0.2, 0.6, 0.1), transform=blended_transform_factory(axes.transAxes, inches_below)
    )
    bar = axes.figure.colorbar(scale, cax=place, orientation="horizontal")
    bar.set_ticks([-limit, 0, limit], labels=[f"{-limit:.2g}", "0", f"+{limit:.2g}"])
    bar.set_label(literal(label, 60), size=9)


def in_rows(tiles: Sequence[Rgb], across: int) -> list[Sequence[Rgb]]:
    return [tiles[start : start + across] for start in range(0, len(tiles), across)]
