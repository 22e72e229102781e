"""What every view is: numbers, a few words about them, and panels that draw them."""

import functools
import io
import logging
import math
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY = "#1f2933", "#7b8794"
DIVERGING = "RdBu_r"
FORMATS = (".png", ".svg", ".pdf")
PANEL_WIDTH = 4.6  # inches; its text can still be read when it fills a phone's width

# Names in the scripts of Asia need a font of the system's: Windows', macOS's or Linux's.
_MORE_FONTS = (
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Leelawadee UI",
    "Arial Unicode MS",
    "Noto Sans CJK JP",
)
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_drawing = threading.RLock()  # matplotlib's settings are global


@dataclass(frozen=True)
class Panel:
    """One chart. `alt` says what it shows to someone who cannot see it."""

    title: str
    alt: str
    draw: Callable[[Axes], None]
    height: float = 3.4  # inches


class View:
    """`str(view)` is its findings in words."""

    def panels(self) -> list[Panel]:
        raise NotImplementedError

    def figure(self) -> Figure:
        """A matplotlib figure of all the panels."""
        return figure_of(self.panels())

    @checked
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the figure as .png, .svg or .pdf."""
        form = figure_format(Path(path))
        with atomic_write(Path(path)) as file:
            file.write(rendered(self.figure(), form))

    def _repr_png_(self) -> bytes:
        return rendered(self.figure(), dpi=100)

    def __repr__(self) -> str:
        return str(self)

    def __str__(self) -> str:
        return "\n".join(panel.alt for panel in self.panels())


def figure_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise GlassnetError(f"{path} does not end in {', '.join(FORMATS)}. Rename it.")
    return path.suffix.lower()[1:]


def figure_of(panels: Sequence[Panel]) -> Figure:
    """The panels side by side, in rows of two or three."""
    from matplotlib.figure import Figure

    across = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = [panels[start : start + across] for start in range(0, len(panels), across)]
    heights = [max(panel.height for panel in row) for row in rows]
    with _styled():
        figure = Figure((PANEL_WIDTH * across, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(rows), across, height_ratios=heights, wspace=0.05, hspace=0.04)
        for place, panel in enumerate(panels):
            axes = figure.add_subplot(grid[place])
            axes.set_title(literal(panel.title, 52))
            panel.draw(axes)
    return figure


def rendered(figure: Figure, form: str = "png", dpi: int = 150) -> bytes:
    """The bytes of a file. The figure's layout is fixed from then on."""
    with _styled(), io.BytesIO() as file:
        if engine := figure.get_layout_engine():  # Left to savefig, it would draw everything twice.
            figure.set_dpi(dpi)
            engine.execute(figure)
            figure.set_layout_engine(None)
        figure.savefig(file, format=form, dpi=dpi)
        return file.getvalue()


def mark_powers(axis: Axis) -> None:
    """Labels a logarithmic axis with 10⁻³ and the like. Matplotlib's way needs its slow formula parser."""
    axis.set_major_formatter(lambda value, _: f"10{str(round(math.log10(value))).translate(_RAISED)}")
    axis.set_ticks([], minor=True)


def literal(text: str, longest: int = 16) -> str:
    """A user's text as a label: short, on one line, and never read as a formula."""
    text = "".join(character if character.isprintable() else " " for character in text)
    half = longest // 2
    return (text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}").replace("$", r"\$")


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in columns: the first flush left, the others flush right."""
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([row[0].ljust(first), *map(str.rjust, row[1:], others, strict=True)]).rstrip()
        for row in rows
    )


@contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    def is_news(record: logging.LogRecord) -> bool:  # Arial Unicode MS, on every Mac, has no bold.
        return "Failed to find font weight" not in record.getMessage()

    fonts = logging.getLogger("matplotlib.font_manager")
    with _drawing, matplotlib.rc_context(_style()), warnings.catch_warnings(), ExitStack() as stack:
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        fonts.addFilter(is_news)
        stack.callback(fonts.removeFilter, is_news)
        yield


@functools.cache
def _style() -> dict[Any, Any]:
    from matplotlib.font_manager import get_font_names

    return {
        "font.family": ["DejaVu Sans", *sorted({*_MORE_FONTS} & {*get_font_names()})],
        "font.size": 10,
        "figure.constrained_layout.w_pad": 0.06,
        "figure.constrained_layout.h_pad": 0.06,
        "text.color": INK,
        "axes.labelcolor": INK,
        "axes.edgecolor": GREY,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 10.5,
        "axes.titley": 1,  # Finding the place would measure every tick's label again.
        "axes.titleweight": "bold",
        "axes.axisbelow": True,
        "grid.color": "#e4e7eb",
        "legend.fontsize": 9,
        "legend.edgecolor": "none",
        "lines.linewidth": 1.8,
        **{f"{axis}tick.{key}": value for axis in "xy" for key, value in _TICKS.items()},
    }


_TICKS = {"color": GREY, "labelcolor": INK, "labelsize": 9}
