"""The few pieces of HTML that objects show in a notebook. Text is escaped, and colours follow the theme."""

import io
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Curve = Sequence[tuple[float, float]]

_COLOURS = ("#0072b2", "#d55e00", "#009e73")  # apart under the common kinds of colour blindness
_WIDTH, _HEIGHT, _LEFT, _TOP = 250, 130, 46, 24  # of a chart's plotting area


class Html(str):
    """Markup, as opposed to text."""


def element(tag: str, *contents: object, **attributes: object) -> Html:
    named = "".join(f' {name.replace("_", "-")}="{escape(str(value))}"' for name, value in attributes.items())
    inner = "".join(each if isinstance(each, Html) else escape(str(each)) for each in contents)
    return Html(f"<{tag}{named}>{inner}</{tag}>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Html:
    """The first column is set to the left."""

    def row(tag: str, cells: Sequence[object]) -> Html:
        sides = ("left", *["right"] * len(cells))
        pairs = zip(cells, sides, strict=False)
        return element("tr", *(element(tag, cell, style=f"text-align:{side}") for cell, side in pairs))

    body = element("tbody", *(row("td", cells) for cells in rows))
    return element("table", element("thead", row("th", header)), body, style="margin-left:0")


def strip(pictures: NDArray[Any], alt: str) -> Html:
    """Pictures (n, height, width, channels), side by side."""
    import base64

    from PIL import Image

    joined = np.hstack(list(pictures))
    image = Image.fromarray(joined[..., :3] if joined.shape[2] > 2 else joined[..., 0])
    image.thumbnail((64 * len(pictures), 64))
    with io.BytesIO() as file:
        image.save(file, "png")
        address = "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
    return Html(f'<img src="{address}" alt="{escape(alt)}" style="height:40px;margin:0">')


def chart(title: str, curves: Mapping[str, Curve], form: str) -> Html:
    """Lines against the epoch, as SVG: importing matplotlib would take longer than many runs.

    `form` is the format of the numbers on the upright axis.
    """
    points = np.concatenate([np.array(curve) for curve in curves.values()])
    last, low, high = points[:, 0].max(), points[:, 1].min(), points[:, 1].max()

    def text(words: str, x: float, y: float, anchor: str = "start", fill: str = "currentColor") -> Html:
        return element("text", words, x=x, y=y, text_anchor=anchor, fill=fill)

    right, bottom = _LEFT + _WIDTH, _TOP + _HEIGHT
    parts = [
        element("path", d=f"M{_LEFT},{_TOP}V{bottom}H{right}", fill="none", stroke="grey"),
        text(title, _LEFT, 14),
        text(format(high, form), _LEFT - 4, _TOP + 8, "end"),
        text(format(low, form), _LEFT - 4, bottom, "end"),
        text("0", _LEFT, bottom + 14),
        text(f"epoch {last:.3g}", right, bottom + 14, "end"),
    ]
    for number, ((name, curve), colour) in enumerate(zip(curves.items(), _COLOURS, strict=False)):
        places = ((x / last, (y - low) / (high - low or 1)) for x, y in curve)
        line = " ".join(f"{_LEFT + x * _WIDTH:.1f},{bottom - y * _HEIGHT:.1f}" for x, y in places)
        parts.append(element("polyline", points=line, fill="none", stroke=colour, stroke_width=2))
        parts.append(text(name, right - 42 * (len(curves) - 1 - number), 14, "end", colour))
    return element(
        "svg", *parts, width=right + 16, height=bottom + 20, font_size=12, role="img", aria_label=title
    )
