"""Which rules belong to one table, and which of them part its rows and its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from glassnet.reader.structure.dewarp import Flat, Rule

_TOUCHING = 0.45  # digit heights
_ONE_RULE = 0.55  # rules closer than this are a double one


@dataclass(frozen=True)
class Frame:
    """A part of the page that rules hold together."""

    left: float
    top: float
    right: float
    bottom: float
    across: Sequence[Rule] = ()
    down: Sequence[Rule] = ()

    def holds(self, mark: Flat) -> bool:
        return self.left < mark.x < self.right and self.top < mark.y < self.bottom

    def fitted(self, marks: Sequence[Flat]) -> Frame:
        """Without what hangs on by a rule or two, such as a margin, but with any open column at its sides."""
        left, right, top, bottom = self.left, self.right, self.top, self.bottom
        if len(self.down) > 2:
            left, right = _extent(self.across, left, right)
        if len(self.across) > 2:
            top, bottom = _extent(self.down, top, bottom)
        level = [mark for mark in marks if top < mark.y < bottom]
        if len(self.down) > 1:
            columns = len(partings(self.down, left, right, [0])) + 1
            rows, reach = (
                sum(left < mark.x < right for mark in level) / columns,
                2.2 * (right - left) / columns,
            )
            # Where rules part the rows too, the table ends where the longest of them do.
            if sum(rule.end - rule.start > (right - left) / 2 for rule in self.across) > max(2, 0.4 * rows):
                level = [mark for mark in level if self.holds(mark)]
            before = [mark.left for mark in level if left - reach < mark.x < left]
            after = [mark.right for mark in level if right < mark.x < right + reach]
            left = min(before) if len(before) >= max(3, 0.4 * rows) else left
            right = max(after) if len(after) >= max(3, 0.4 * rows) else right
        return replace(self, left=left, top=top, right=right, bottom=bottom)


def frames(across: list[Rule], down: list[Rule]) -> list[Frame]:
    """Rules that cross belong together, as do like ones that run side by side.

    The smallest frames come first.
    """
    a, d = (np.reshape(rules, (-1, 3)) for rules in (across, down))
    meets = _reaches(a, d) & _reaches(d, a).T
    crosses = meets & (a[:, 2:] - a[:, 1:2] > 3) & (d[:, 2] - d[:, 1] > 1.5)  # and is no dash or leader
    links = np.block(
        [
            [_abreast(a, 6, crosses.sum(axis=1) < 2), meets],
            [meets.T, _abreast(d, 14, crosses.sum(axis=0) < 3)],
        ]
    )
    found, unseen = [], np.ones(len(links), bool)
    while unseen.any():
        group = fresh = np.arange(len(links)) == unseen.argmax()
        while (fresh := links[fresh].any(axis=0) & ~group).any():
            group = group | fresh
        unseen &= ~group
        own_across, own_down = a[group[: len(a)]], d[group[len(a) :]]
        if group.sum() > 1:
            xs, ys = (
                np.append(own_across[:, 1:], own_down[:, 0]),
                np.append(own_down[:, 1:], own_across[:, 0]),
            )
            rules = ([Rule(*rule) for rule in own.tolist()] for own in (own_across, own_down))
            found.append(Frame(float(xs.min()), float(ys.min()), float(xs.max()), float(ys.max()), *rules))
    return sorted(found, key=lambda frame: (frame.right - frame.left) * (frame.bottom - frame.top))


def _extent(rules: Sequence[Rule], start: float, end: float) -> tuple[float, float]:
    """The stretch that a fair share of the rules run past."""
    if len(rules := [rule for rule in rules if rule.end - rule.start > 3]) < 4:
        return start, end
    _, first, last = np.transpose(rules)
    places = np.sort(np.concatenate([first + 1e-6, last - 1e-6]))
    depth = ((first < places[:, None]) & (places[:, None] < last)).sum(axis=1)
    kept = places[depth > 0.3 * depth.max()]
    return (float(kept[0]), float(kept[-1])) if depth.max() > 3 else (start, end)


def _reaches(rules: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (rules[:, 1:2] - _TOUCHING < others[:, 0]) & (others[:, 0] < rules[:, 2:] + _TOUCHING)


def _abreast(rules: NDArray[np.float64], farthest: float, is_bare: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """For rules that run one way only, or nearly so."""
    at, start, end = rules.T
    shared = np.minimum(end, end[:, None]) - np.maximum(start, start[:, None])
    is_alike = shared > np.maximum(0.7 * np.maximum(end - start, (end - start)[:, None]), 4)
    return is_alike & (np.abs(at - at[:, None]) < farthest) & is_bare & is_bare[:, None]  # type: ignore[no-any-return]


def partings(
    rules: Sequence[Rule], start: float, end: float, where: Sequence[float]
) -> list[tuple[float, float]]:
    """Each place between `start` and `end` that has a rule, with the share of `where` that it runs past."""
    found, group = [], list[Rule]()
    for rule in [*sorted(rules), None]:
        if group and (rule is None or rule.at - group[-1].at > _ONE_RULE or rule.at - group[0].at > 0.85):
            at, first, last = np.transpose(group)
            share = ((first[:, None] < where) & (last[:, None] > where)).any(axis=0).mean()
            found.append((float(np.average(at, weights=last - first)), float(share)))
            group = []
        group += [rule] if rule else []
    return [(at, share) for at, share in found if start + 0.7 < at < end - 0.7]
