"""Composed photos of tables whose cells are known, a kind for each trouble. The tests use them too."""

import io
from dataclasses import dataclass, replace
from itertools import pairwise, product
from random import Random

import cv2
import numpy as np
from PIL import Image

from benchmarks.reading_pages import Composer
from glassnet.reader.training import marks
from glassnet.reader.training.glyphs import Hand

WORDS = "Name Plot Count Oslo Bill Total Sold Weight Lisa Zoe Score North Otis Goals Stock Iris Depth".split()  # noqa: SIM905


@dataclass(frozen=True)
class Trouble:
    """How hard a sheet is. Lengths are in digit heights."""

    perspective: float = 0.02  # how far each corner strays, as a share of the page
    tilt: float = 3
    curve: float = 0.0
    desk: bool = False
    turns: tuple[int, ...] = (0,)  # quarter turns, anticlockwise
    tone: tuple[int, int] = (110, 255)  # of the rules, where the pen's is 255
    wobble: float = 0.0
    rules: str = "all"  # or "inner", "across", "down", "none"
    paper: str = "plain"  # or "lined", "squared"
    overhang: float = -0.12  # how far writing may reach over a rule
    blanks: float = 0.1
    others: float = 0.0  # the share of cells with a word, a tally or a crossed-out number
    title: bool = False
    pixels: tuple[int, int] = (26, 46)  # a digit's height


KINDS = {
    "tidy": Trouble(),
    "perspective": Trouble(perspective=0.1, tilt=10, desk=True),
    "curved": Trouble(curve=1.0, perspective=0.04, desk=True),
    "turned": Trouble(turns=(1, 2, 3), desk=True),
    "faint": Trouble(tone=(28, 55)),
    "hand-ruled": Trouble(wobble=0.1, tone=(200, 255), overhang=-0.2),
    "touching": Trouble(overhang=0.12),
    "not numbers": Trouble(others=0.25, title=True),
    "sparse": Trouble(blanks=0.65),
    "no frame": Trouble(rules="inner"),
    "small": Trouble(pixels=(14, 20)),
    "lined paper": Trouble(paper="lined", rules="down", wobble=0.04, tone=(200, 255)),
    "squared paper": Trouble(paper="squared", wobble=0.03, tone=(200, 255)),
    "rules across": Trouble(rules="across", overhang=-0.25),
    "rules down": Trouble(rules="down", overhang=-0.25),
    "unruled": Trouble(rules="none", overhang=-0.25, blanks=0.15, title=True),
    "unruled, askew": Trouble(rules="none", overhang=-0.25, perspective=0.06, tilt=8, desk=True, curve=0.4),
    "unruled, turned": Trouble(rules="none", overhang=-0.25, turns=(1, 2, 3)),
}
KINDS["everything"] = replace(
    KINDS["perspective"], curve=0.6, turns=(0, 1, 2, 3), wobble=0.06, overhang=0.05, others=0.1, title=True
)


@dataclass(frozen=True)
class Composed:
    jpeg: bytes
    cells: list[list[str]]  # "" for a blank, "?" for a heading or anything else that is no number


def _paper(rng: Random, width: float, height: float, hand: Hand | None) -> Composer:
    return type("Writer", (Composer,), {"hand": hand})(rng, int(width), int(height))


def compose(trouble: Trouble, seed: int, hand: Hand | None = None) -> Composed:
    rng = Random(seed)
    size, rows, columns = rng.uniform(*trouble.pixels), rng.randint(6, 14), rng.randint(3, 6)
    pitch = size * rng.uniform(1.5, 2.0) * (1 - max(trouble.overhang, 0))
    forms = [rng.choice(_FORMS) for _ in range(columns)]
    has_names = rng.random() < 0.7
    widths = [max(len(form) + rng.uniform(1.2, 2.4), 3.6) * size for form in forms]
    widths[0] = 5.5 * size if has_names else widths[0]
    if trouble.rules in ("none", "across"):
        widths = [width + 1.3 * size for width in widths]
    if trouble.paper == "squared":
        widths = [round(2 * width / pitch) * pitch / 2 for width in widths]
    xs, ys = np.cumsum([2 * pitch, *widths]), pitch * (2.5 + np.arange(rows + 1))
    page = _paper(rng, xs[-1] + 2 * pitch, ys[-1] + 2 * pitch, hand)
    page.pen, page.gap = rng.uniform(0.05, 0.1), rng.uniform(0.04, 0.2)
    _rule(page, trouble, xs, ys, size)
    if trouble.title:
        page.type("Harvest record for the east field", xs[0], ys[0] - 1.2 * pitch, 0.5 * size)
    cells = [[""] * columns for _ in range(rows)]
    for row, column in product(range(rows), range(columns)):
        box = xs[column], ys[row], xs[column + 1], ys[row + 1]
        if row == 0 or (has_names and column == 0):
            page.type(rng.choice(WORDS), box[0] + 0.4 * size, (box[1] + box[3]) / 2, 0.5 * size)
            cells[row][column] = "?"
        elif rng.random() > trouble.blanks or (column == 0 and trouble.rules != "all"):
            cells[row][column] = _fill(page, trouble, box, forms[column], size)
    return Composed(_photograph(page, trouble, size), cells)


_FORMS = ("0", "00", "00", "000", "000", "0.0", "00,0", "-00", "0000", "0.00", "00/00")


def _fill(page: Composer, trouble: Trouble, box: tuple[float, ...], form: str, size: float) -> str:
    rng = page.rng
    form = form[1:] if len(form) > 1 and form[1] == "0" and rng.random() < 0.3 else form
    text = "".join(rng.choice("0123456789") if place == "0" else place for place in form)
    other = rng.choice(("word", "tally", "crossed")) if rng.random() < trouble.others else ""
    size *= rng.uniform(0.85, 1.05)
    scrap = _paper(rng, 9 * size, 3 * size, page.digits)
    scrap.pen, scrap.slant, scrap.gap = page.pen, page.slant, page.gap
    if other == "word":
        scrap.type(rng.choice(("none", "n/a", "lost", "ill", "out")), size, 1.5 * size, 0.7 * size)
    elif other == "tally":
        tally = marks.tally(rng)
        scrap.draw([(tally.points[stroke] + 1.5) * size for stroke in tally.strokes], page.pen * size)
    else:
        right = scrap.write(text, size, 1.5 * size, size)
        if other:
            strokes = marks.crossing_out(rng, 1, right / size)
            scrap.draw([(stroke + np.array([0, 1.5])) * size for stroke in strokes], page.pen * size)
    x, y, width, height = cv2.boundingRect(scrap.ink)
    reach = trouble.overhang * size

    def place(start: float, end: float, length: int, reach: float) -> int:
        low, high = start - reach, end + reach - length
        if high < low:
            return round((low + high) / 2)
        return round(rng.choice((low, high, rng.uniform(low, high))) if reach > 0 else rng.uniform(low, high))

    is_open = trouble.rules in ("none", "across")
    left = place(box[0], box[2] - 1.3 * size * is_open, width, reach - 0.08 * size)
    top = place(box[1], box[3], height, reach)
    window = page.ink[top : top + height, left : left + width]
    np.maximum(window, scrap.ink[y : y + height, x : x + width], out=window)
    return "?" if other else text


def _rule(page: Composer, trouble: Trouble, xs: np.ndarray, ys: np.ndarray, size: float) -> None:
    rng, (height, width), pitch = page.rng, page.ink.shape, ys[1] - ys[0]
    if trouble.paper != "plain":
        step = pitch / 2 if trouble.paper == "squared" else pitch
        down = np.arange(0, width, step).tolist() if trouble.paper == "squared" else []
        page.rule(down, np.arange(ys[0] % step, height, step).tolist(), 1, rng.randint(45, 85))
    across = {"all": ys, "inner": ys[1:-1], "across": ys, "down": ys[[0, 1, -1]], "none": []}[trouble.rules]
    down = {"all": xs, "inner": xs[1:-1], "down": xs}.get(trouble.rules, [])
    ends = [((xs[0], y), (xs[-1], y)) for y in across] + [((x, ys[0]), (x, ys[-1])) for x in down]
    strokes, wobble = [], trouble.wobble * size
    for start, end in np.array(ends):
        length = np.hypot(*(end - start))
        along = (end - start) / length
        t = np.linspace(-rng.gauss(1, 2) * wobble, length + rng.gauss(1, 2) * wobble, 60)
        sway = sum(
            rng.gauss(0, wobble / n) * np.sin(n * t / (6 * size) + rng.uniform(0, 7)) for n in (1, 2, 5)
        )
        strokes.append(start + t[:, None] * along + sway[:, None] * along[::-1])
    pen = page.pen * size if trouble.wobble else rng.choice((1, 1, 2)) if size > 25 else 1
    page.draw([[a, b] for stroke in strokes for a, b in pairwise(stroke)], pen, rng.randint(*trouble.tone))


def _photograph(page: Composer, trouble: Trouble, size: float) -> bytes:
    rng, (height, width) = page.rng, page.ink.shape
    noise = np.random.default_rng(rng.getrandbits(32))
    corners = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    seen = corners + noise.uniform(-1, 1, (4, 2)) * trouble.perspective * min(width, height)
    seen = seen @ cv2.getRotationMatrix2D((0, 0), rng.uniform(-1, 1) * trouble.tilt, 1)[:, :2]
    seen -= seen.min(axis=0) - (2 * size if trouble.desk else 0)
    shape = (seen.max(axis=0) + (2 * size if trouble.desk else 0)).astype(int)[::-1]
    y, x = np.indices(shape, np.float32)
    flat = cv2.perspectiveTransform(np.dstack([x, y]), cv2.getPerspectiveTransform(np.float32(seen), corners))
    bulge = (
        rng.choice((-1, 1))
        * trouble.curve
        * size
        * np.sin(np.pi * np.clip(flat[..., 0] / width, 0, 1) ** 0.7)
    )
    flat[..., 1] += bulge * (0.4 + 1.4 * (flat[..., 1] / height - 0.5))
    pen = rng.choice((25, 50, 90))
    paper = 225 + page.ink * np.float32((pen - 225) / 255)
    picture = np.full(shape, 225, np.float32)
    if trouble.desk:  # with a grain that runs one way
        grain = cv2.resize(noise.standard_normal((shape[0] // 5, 6), np.float32), shape[::-1].tolist())
        picture = rng.choice((30, 70, 120, 170)) * (1 + np.float32(rng.uniform(0, 0.1)) * grain)
    cv2.remap(paper, flat, None, cv2.INTER_LINEAR, picture, cv2.BORDER_TRANSPARENT)
    across = x - rng.uniform(0.2, 0.8) * shape[1] + (y - shape[0] / 2) * rng.uniform(-1, 1)
    picture *= 1 - rng.uniform(0, 0.45) * (0.5 + 0.5 * np.tanh(across / (width * rng.uniform(0.01, 0.15))))
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 0.6 + size / 80))
    picture += noise.standard_normal(shape, np.float32) * rng.uniform(1, 3.5)
    file = io.BytesIO()
    turned = np.rot90(picture.clip(0, 255).astype(np.uint8), rng.choice(trouble.turns))
    Image.fromarray(turned).save(file, "JPEG", quality=82)
    return file.getvalue()
