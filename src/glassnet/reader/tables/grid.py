"""Finds the grids that a page's lines make, and flattens them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.ink import as_grey
from glassnet.reader.strip import Grey
from glassnet.reader.tables.tracing import SLAB, Floats, Rule, for_tracing, mended, trace

_NARROWEST, _SMALLEST = 120, 60_000  # the side and the area, in pixels, of a picture that can hold a table
_SHORTEST_SIDE = 8  # of a cell

_TALLEST_ROW = 80  # pixels, once flat; more would be slower and no clearer


@dataclass(frozen=True)
class Flat:
    """A table as if scanned: its rules are straight, level and upright."""

    ink: Grey
    xs: NDArray[np.intp]  # (columns + 1,): where the upright rules are
    ys: NDArray[np.intp]  # (rows + 1,)
    source: NDArray[np.float32]  # (2, height, width): each pixel's x and y on the page
    is_open: tuple[bool, ...]  # whether the top, right, bottom and left sides have no rule

    def turned(self, turns: int) -> "Flat":
        """Turned anticlockwise by so many quarters."""
        if not turns:
            return self
        xs, ys = self.ys, self.ink.shape[1] - 1 - self.xs[::-1]
        ink = as_grey(cv2.rotate(self.ink, cv2.ROTATE_90_COUNTERCLOCKWISE))
        return Flat(
            ink, xs, ys, np.rot90(self.source, axes=(1, 2)), self.is_open[1:] + self.is_open[:1]
        ).turned(turns - 1)


@dataclass(frozen=True)
class Grid:
    across: list[Rule]  # from the top
    down: list[Rule]  # from the left, with x and y exchanged
    scale: float  # the page's pixels for each of the rules'
    is_open: tuple[bool, ...]  # as in Flat

    @cached_property
    def nodes(self) -> Floats:
        """(rows + 1, columns + 1, 2): x and y of each crossing."""
        return _crossings(self.across, self.down)

    @cached_property
    def heights(self) -> Floats:
        return np.asarray(np.linalg.norm(np.diff(self.nodes, axis=0), axis=2).mean(axis=1))

    @cached_property
    def widths(self) -> Floats:
        return np.asarray(np.linalg.norm(np.diff(self.nodes, axis=1), axis=2).mean(axis=0))

    @property
    def pitch(self) -> float:
        """The usual cell's shorter side."""
        return float(min(np.median(self.heights), np.median(self.widths)))

    @property
    def outline(self) -> NDArray[np.int32]:
        """(points, 2): the way round the table on the page."""
        sides = self.nodes[0], self.nodes[:, -1], self.nodes[-1, ::-1], self.nodes[::-1, 0]
        return np.rint(np.concatenate(sides) * self.scale).astype(np.int32)

    @property
    def is_table_shaped(self) -> bool:
        """Two cells each way, or a closed column of wide cells; a row of boxes for digits is neither."""
        few, many = sorted((self.heights, self.widths), key=len)
        is_list = len(many) > 3 and few[0] > 1.6 * np.median(many) and not any(self.is_open)
        return len(few) > 1 or bool(is_list)

    @property
    def has_square_cells(self) -> bool:
        parts = self.widths, self.heights
        side = np.median(np.concatenate(parts))
        return all(np.mean(np.abs(np.log(part / side)) < 0.25) > 0.55 for part in parts)

    @property
    def is_squared_paper(self) -> bool:
        """Square cells that run on to the paper's edge, or a great many with no room for a heading."""
        widest = max(*self.widths[[0, -1]], *self.heights[[0, -1]])
        is_vast = min(len(self.widths), len(self.heights)) > 12 and widest < 1.7 * self.pitch
        return self.has_square_cells and (sum(self.is_open) > 1 or bool(is_vast))

    def flatten(self, ink: Grey) -> Flat:
        """The table's part of the page's ink, with a margin for writing that overhangs."""
        zoom = min(self.scale, _TALLEST_ROW / self.pitch)
        margin = round(0.35 * self.pitch * zoom)
        xs, ys = (
            np.rint(margin + zoom * np.cumsum([0, *steps])).astype(np.intp)
            for steps in (self.widths, self.heights)
        )
        along, downward = _blend(xs, margin), _blend(ys, margin)
        # Each rule gives one coordinate along its own length; between rules, those are blended.
        y = np.array([rule.at(along @ row[:, 0]) for rule, row in zip(self.across, self.nodes, strict=True)])
        columns = self.nodes.swapaxes(0, 1)
        x = np.array(
            [rule.at(downward @ column[:, 1]) for rule, column in zip(self.down, columns, strict=True)]
        )
        x, y = (((values + 0.5) * self.scale - 0.5).astype(np.float32) for values in (x, y))
        source = np.stack([x.T @ along.T, downward @ y])
        if (coarseness := round(self.scale / zoom)) > 1:
            ink = as_grey(cv2.blur(ink, (coarseness | 1,) * 2))
        flat = cv2.remap(ink, source[0], source[1], cv2.INTER_LINEAR)
        return Flat(as_grey(flat), xs, ys, source, self.is_open)


def find_grids(ink: Grey) -> list[Grid]:
    """The grids in ink from `ink_of`."""
    if min(ink.shape) < _NARROWEST or ink.size < _SMALLEST or not _is_busy(ink):
        return []
    small, scale = for_tracing(ink)
    grids = _grids(small, scale)
    if squared := [rule for grid in grids if grid.is_squared_paper for rule in grid.across + grid.down]:
        # A table may be drawn on it with a pen, which is darker.
        printed = float(np.quantile([rule.strength for rule in squared if rule.strength], 0.3))
        floor = min(round(float(np.median(small[::5, ::5])) + 2 * printed), 255)
        grids = _grids(np.maximum(small, floor) - np.uint8(floor), scale)
    return [grid for grid in grids if not grid.is_squared_paper]


def _is_busy(ink: Grey) -> bool:
    """A cheap test that spares a clean drawing: many lines of pixels cross a table's ink several times."""
    inked = [part[:: len(part) // 24] > 2 for part in (ink, ink.T)]
    return all(np.count_nonzero((lines[:, 1:] > lines[:, :-1]).sum(axis=1) > 3) > 1 for lines in inked)


def _grids(ink: Grey, scale: float) -> list[Grid]:
    down = trace(as_grey(cv2.transpose(ink)))
    across = trace(ink) if len(down) > 1 else []
    if min(len(across), len(down)) < 2:
        return []
    x, y = _crossings(across, down).transpose(2, 0, 1)
    meets = _reaches(across, x) & _reaches(down, y.T).T
    grids = []
    for rows, columns in _networks(meets):
        level, upright = (
            _spanning([across[row] for row in rows]),
            _spanning([down[column] for column in columns]),
        )
        if min(len(level), len(upright)) < 2:
            continue
        nodes = _crossings(level, upright)
        pitch = min(np.median(np.diff(nodes[..., 1], axis=0)), np.median(np.diff(nodes[..., 0], axis=1)))
        top, bottom = (_open_side(level, upright, nodes[..., 1], end, pitch) for end in (0, -1))
        left, right = (_open_side(upright, level, nodes[..., 0].T, end, pitch) for end in (0, -1))
        is_open = tuple(map(bool, (top, right, bottom, left)))
        grid = Grid(_conformed(top + level + bottom), _conformed(left + upright + right), scale, is_open)
        if min(*grid.heights, *grid.widths, pitch) >= _SHORTEST_SIDE and grid.is_table_shaped:
            grids.append(grid)
    return grids


def _crossings(across: list[Rule], down: list[Rule]) -> Floats:
    x = np.tile([rule.y.mean() for rule in down], (len(across), 1))
    for _ in range(3):  # each round leaves an error of the two slopes' product
        y = np.array([rule.at(row) for rule, row in zip(across, x, strict=True)])
        x = np.array([rule.at(column) for rule, column in zip(down, y.T, strict=True)]).T
    return np.dstack([x, y])


def _reaches(rules: list[Rule], x: Floats) -> NDArray[np.bool_]:
    """Whether each rule gets as far as each `x` in its row. A rule's last slab or two go unseen."""
    first, last = np.array([rule.x[[0, -1]] for rule in rules]).T
    return np.asarray((x > first[:, None] - 2.2 * SLAB) & (x < last[:, None] + 2.2 * SLAB))


def _networks(meets: NDArray[np.bool_]) -> list[tuple[list[int], list[int]]]:
    """The sets of level and of upright rules that hang together, each rule by two crossings or more."""
    while (kept := meets & (meets.sum(axis=0) > 1) & (meets.sum(axis=1) > 1)[:, None]).sum() < meets.sum():
        meets = kept
    networks = []
    while meets.any():
        columns = meets[meets.sum(axis=1).argmax()]
        while (reached := meets[rows := meets[:, columns].any(axis=1)].any(axis=0)).sum() > columns.sum():
            columns = reached
        networks.append((np.flatnonzero(rows).tolist(), np.flatnonzero(columns).tolist()))
        meets = meets & ~columns
    return networks


def _spanning(rules: list[Rule]) -> list[Rule]:
    """The rules that cross most of their table, in order. A double rule counts once."""
    rules = mended(rules, np.inf)  # across glare, a fold or a merged cell
    lengths = np.array([rule.seen for rule in rules])
    usual = np.quantile(lengths, 0.5, weights=lengths, method="inverted_cdf")
    middle = float(np.median([rule.x.mean() for rule in rules if rule.seen >= usual]))
    long = sorted(
        (float(rule.at(middle)), index) for index, rule in enumerate(rules) if rule.seen > 0.5 * usual
    )
    gaps = np.diff([y for y, _ in long])
    least = min(max(0.35 * np.quantile(gaps, 0.6), 7), 18) if len(gaps) else 0
    first, last = np.median([rules[index].x[[0, -1]] for _, index in long], axis=0)
    span = np.linspace(first, last, 7)
    kept: list[Rule] = []
    for rule in (rules[index] for _, index in long):
        apart = rule.at(span) - kept[-1].at(span) if kept else span + np.inf
        if np.median(apart) >= least and apart.min() > 3:
            kept.append(rule)
        elif rule.seen > kept[-1].seen:
            kept[-1] = rule
    return kept


def _open_side(rules: list[Rule], crossing: list[Rule], places: Floats, end: int, pitch: float) -> list[Rule]:
    """A stand-in for the first or last of `rules`, if the `crossing` ones run on beyond it; else nothing."""
    outward = 1 if end else -1
    overhangs = outward * (np.array([rule.x[end] for rule in crossing]) - places[end]) + 0.8 * SLAB
    if (overhang := float(np.quantile(overhangs, 0.4))) < max(0.6 * pitch, SLAB):
        return []
    return [Rule(rules[end].x, rules[end].y + outward * overhang, 0)]


def _conformed(rules: list[Rule]) -> list[Rule]:
    """Where a rule stops short, or its end strays along some writing, it follows its neighbours instead."""
    x = np.arange(
        min(rule.x[0] for rule in rules) - 2 * SLAB, max(rule.x[-1] for rule in rules) + 3 * SLAB, SLAB
    )
    ys, conformed = np.array([rule.at(x) for rule in rules]), []
    rises = np.diff(ys)
    for index, (rule, y) in enumerate(zip(rules, ys, strict=True)):
        first = max(min(index - 2, len(rules) - 5), 0)
        usual = np.median(rises[first : first + 5], axis=0)
        start, end = x.searchsorted(rule.x[[0, -1]]).tolist()
        strays = np.flatnonzero(np.convolve(rises[index] - usual, (1, 1), "same") ** 2 > (0.3 * SLAB) ** 2)
        start = strays[strays < start + (end - start) // 4].max(initial=start - 1) + 1
        end = strays[strays > end - (end - start) // 4].min(initial=end + 1) - 1
        shape = np.cumsum([0, *usual])
        y[:start], y[end:] = shape[:start] + y[start] - shape[start], shape[end:] + y[end] - shape[end]
        conformed.append(Rule(x, y, rule.strength))
    return conformed


def _blend(places: NDArray[np.intp], margin: int) -> NDArray[np.float32]:
    """(pixels, places): the weights that interpolate between the places, and run on into the margins."""
    pixels = np.arange(places[-1] + margin + 1)
    before = np.clip(places.searchsorted(pixels) - 1, 0, len(places) - 2)
    share = (pixels - places[before]) / np.diff(places)[before]
    weights = np.zeros((len(pixels), len(places)), np.float32)
    weights[pixels, before], weights[pixels, before + 1] = 1 - share, share
    return weights
