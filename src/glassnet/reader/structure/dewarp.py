"""Flattens a tilted, curled page: a smooth map under which rules and lines of writing are straight and level.

Flat coordinates are in usual digit heights.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from glassnet.reader.geometry import Points, Rect
from glassnet.reader.segment import Kind, Mark, Segmentation

type Table = NDArray[np.float64]

_POWERS = np.array([(along, across) for along in range(1, 6) for across in range(4) if along + across <= 6])
_STIFFNESS = 0.0004 * 3.0 ** (_POWERS.sum(axis=1) - 1)


class Flat(NamedTuple):
    """A mark's place on the flat page."""

    left: float
    top: float
    right: float
    bottom: float
    mark: Mark

    def __lt__(self, other: tuple[object, ...]) -> bool:
        return self[:4] < other[:4]

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def is_clear(self) -> bool:
        return self.mark.is_clear

    @property
    def is_number(self) -> bool:
        return self.is_clear and self.mark.kind == Kind.NUMBER

    @property
    def is_narrow(self) -> bool:
        """Whether it is no wider than one digit."""
        return self.width < 1.1 * self.height

    def covers(self, other: Flat) -> bool:
        return self.left <= other.x <= self.right and self.top <= other.y <= self.bottom

    def split(self, x: float) -> tuple[Flat, Flat]:
        """Its parts are weaker, since nothing says that they are whole."""
        box, share = self.mark.box, (x - self.left) / self.width

        def part(start: float, end: float) -> Mark:
            across, down = (box.axes[0] * box.width * (start + end - 1) / 2).tolist()
            own = replace(box.moved(across, down), width=box.width * (end - start))
            return replace(self.mark, box=own, strength=min(self.mark.strength, 0.55))

        return self._replace(right=x, mark=part(0, share)), self._replace(left=x, mark=part(share, 1))

    def joined(self, other: Flat) -> Flat:
        left, top = min(self.left, other.left), min(self.top, other.top)
        return Flat(
            left,
            top,
            max(self.right, other.right),
            max(self.bottom, other.bottom),
            self.mark.joined(other.mark),
        )


class Rule(NamedTuple):
    """A straight piece of rule on the flat page.

    At one height and from left to right, or the other way about.
    """

    at: float
    start: float
    end: float


@dataclass(frozen=True)
class FlatPage:
    marks: list[Flat]
    across: list[Rule]
    down: list[Rule]


def flattened(found: Segmentation, unit: float) -> FlatPage:
    boxes = [mark.box for mark in found.marks]
    if not boxes:
        return FlatPage([], [], [])
    tilt = float(
        np.quantile(
            [box.tilt for box in boxes], 0.5, weights=[box.width for box in boxes], method="inverted_cdf"
        )
    )
    axes, corners = Rect(0, 0, 1, 1, tilt).axes.astype(float) / unit, np.stack([box.corners for box in boxes])
    sides = (
        (corners + np.roll(corners, -1, axis=1)) / 2 @ axes.T
    )  # the middles of top, right, bottom and left
    across, down = ([points @ axes.T for points in rules] for rules in (found.across, found.down))
    if len(boxes) > 3:
        everything = np.concatenate([sides.reshape(-1, 2), *across, *down])
        centre, reach = (
            (everything.max(axis=0) + everything.min(axis=0)) / 2,
            np.ptp(everything, axis=0).max() / 2 + 1,
        )
        level = _Bend.fitted(across, sides[:, [3, 1]], _neighbours(sides[:, [3, 1]], 0.45, 7), centre, reach)
        turned = sides[:, [0, 2], ::-1]
        plumb = _Bend.fitted(
            [rule[:, ::-1] for rule in down], turned, _neighbours(turned, 0.6, 3), centre[::-1], reach
        )

        def flat(points: Table) -> Table:
            return np.stack([plumb(points[..., ::-1]), level(points)], axis=-1)

        sides, across, down = flat(sides), [*map(flat, across)], [*map(flat, down)]
    edges = np.stack([sides[:, 3, 0], sides[:, 0, 1], sides[:, 1, 0], sides[:, 2, 1]], axis=1).tolist()
    return FlatPage(
        [
            Flat(left, top, right, bottom, mark)
            for (left, top, right, bottom), mark in zip(edges, found.marks, strict=True)
        ],
        _straightened(across),
        _straightened([rule[:, ::-1] for rule in down]),
    )


@dataclass(frozen=True)
class _Bend:
    """y plus a polynomial in x and y, which is the same all along each line that runs across."""

    centre: Table
    reach: float
    weights: Table

    def __call__(self, points: Table) -> Table:
        return points[..., 1] + _terms((points - self.centre) / self.reach) @ self.weights

    @staticmethod
    def fitted(rules: Sequence[Table], ends: Table, pairs: Table, centre: Table, reach: float) -> _Bend:
        """Least squares, reweighted so that a stray line counts for little. `ends` are each mark's own."""
        rules = [rule for rule in rules if rule[-1, 0] - rule[0, 0] > 2]
        points = np.concatenate([*rules, ends.reshape(-1, 2), pairs.reshape(-1, 2)])
        sizes = np.array([*map(len, rules), *[2] * (len(ends) + len(pairs))])
        trust = np.repeat([1.0] * len(rules) + [0.3] * len(ends) + [0.1] * len(pairs), sizes)
        table = np.column_stack([_terms((points - centre) / reach), points[:, 1]])
        table -= np.repeat(np.add.reduceat(table, sizes.cumsum() - sizes) / sizes[:, None], sizes, axis=0)
        terms, heights, weights, own = table[:, :-1], table[:, -1], np.zeros(len(_POWERS)), trust
        for tolerance in (0.5, 0.25, 0.12, 0.1, 0.1):
            weighted = terms.T * own
            weights = np.linalg.solve(weighted @ terms + np.diag(_STIFFNESS), -weighted @ heights)
            own = trust / (1 + ((terms @ weights + heights) / tolerance) ** 2)
        return _Bend(centre, reach, weights)


def _terms(points: Table) -> Table:
    powers = points[..., None] ** np.arange(_POWERS.max() + 1)
    terms: Table = powers[..., 0, _POWERS[:, 0]] * powers[..., 1, _POWERS[:, 1]]
    return terms


def _neighbours(ends: Table, slack: float, farthest: float) -> Table:
    """(pairs, 2, 2): the centre of each mark, and that of the next one along its line."""
    centres, pairs = ends.mean(axis=1), []
    for start in range(0, len(ends), 256):
        gaps = ends[None, :, 0, 0] - ends[start : start + 256, None, 1, 0]
        is_next = (gaps > -0.2) & (
            np.abs(centres[None, :, 1] - centres[start : start + 256, None, 1]) < slack
        )
        gaps = np.where(is_next, gaps, np.inf)
        own = np.flatnonzero(gaps.min(axis=1) < farthest)
        pairs.append(np.stack([centres[start + own], centres[gaps[own].argmin(axis=1)]], axis=1))
    return np.concatenate(pairs)


def _straightened(lines: Sequence[Points | Table]) -> list[Rule]:
    """Pieces that continue one another become one rule."""
    rules: list[Rule] = []
    pieces = [
        Rule(float(np.median(line[:, 1])), float(line[:, 0].min()), float(line[:, 0].max())) for line in lines
    ]
    for piece in sorted(pieces, key=lambda piece: piece.start):
        for index, rule in enumerate(rules):
            if abs(rule.at - piece.at) < 0.3 and piece.start - rule.end < 0.45:
                at = piece.at if piece.end - piece.start > rule.end - rule.start else rule.at
                rules[index] = Rule(at, rule.start, max(rule.end, piece.end))
                break
        else:
            rules.append(piece)
    return [rule for rule in rules if rule.end - rule.start > 0.9]
