"""Follows long thin lines across a page, however faint, slanted or bent.

The page is cut into upright slabs. Within one, a line is straight, so it shows as a ridge at some slope;
ridges are then linked from slab to slab. Upright lines are the level ones of the transposed page.
"""

from bisect import bisect
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.ink import as_grey, shrink
from glassnet.reader.rules import erase
from glassnet.reader.strip import Grey

Floats = NDArray[np.float64]

SLAB = 16  # pixels
_PART = SLAB // 4  # a slab's ridge must show in each of five parts this wide
_RISES = np.arange(-3, 4)  # over half a slab, so slopes reach 20 degrees
_TRACING_SIZE = 1200  # of the longer side
_MOST_TRACKS = 600  # more are gravel, fur or noise
_SHORTEST = 5  # slabs


@dataclass(frozen=True)
class Rule:
    """A line from left to right: its height `y` at each `x`."""

    x: Floats
    y: Floats
    strength: float

    @property
    def length(self) -> float:
        return float(self.x[-1] - self.x[0])

    @property
    def seen(self) -> int:
        """Its length without its gaps."""
        return SLAB * len(self.x)

    def at(self, x: Floats | float) -> Floats:
        """Beyond its ends, it runs straight on."""
        last = min(len(self.x), 8) - 1
        before, after = (
            (self.y[b] - self.y[a]) / (self.x[b] - self.x[a]) for a, b in ((0, last), (~last, -1))
        )
        beyond = before * np.minimum(x - self.x[0], 0) + after * np.maximum(x - self.x[-1], 0)
        return np.asarray(np.interp(x, self.x, self.y) + beyond)


@dataclass
class _Track:
    slabs: list[int]
    ys: list[float]
    strengths: list[int]
    rise: float  # for each slab


def for_tracing(ink: Grey) -> tuple[Grey, float]:
    """The ink at the size that suits `trace`, and how many times larger it was."""
    scale = min(max(ink.shape) / _TRACING_SIZE, min(ink.shape) / 400)
    small = shrink(ink, scale) if scale > 1.15 else ink
    return small, ink.shape[1] / small.shape[1]


def without_lines(ink: Grey, shortest: float) -> Grey:
    """The ink without its long lines, level and upright, however they bend or fan out."""
    paper = int(np.median(ink[::9, ::9]))
    for _ in range(2):
        (small, scale), runs = for_tracing(ink), np.zeros_like(ink)
        thickness = 2 * round(1.5 * scale) + 3
        for rule in trace(small):
            if rule.length * scale > shortest:
                x = np.arange(rule.x[0] - 1.5 * SLAB, rule.x[-1] + 1.5 * SLAB, 4)
                points = (np.column_stack([x, rule.at(x)]) + 0.5) * scale
                columns, rows = points.clip(2, np.subtract(ink.shape[::-1], 3)).astype(int).T
                tone = np.quantile(ink[rows + np.arange(-2, 3)[:, None], columns].max(axis=0), 0.6)
                cv2.polylines(runs, [points.astype(np.int32)], False, 1.3 * tone, thickness)
        ink = as_grey(cv2.transpose(erase(ink, runs, (thickness + 2, 1), paper)))
    return ink


def trace(ink: Grey) -> list[Rule]:
    """The lines that are within 20 degrees of level."""
    tracks = sorted(_follow(*_ridges(ink)), key=lambda track: -len(track.slabs))[:_MOST_TRACKS]
    rules = mended([_as_rule(track) for track in tracks if len(track.slabs) >= 3], 4 * SLAB)
    return [rule for rule in rules if rule.length >= (_SHORTEST - 1) * SLAB and _is_drawn(rule, ink)]


def _ridges(ink: Grey) -> tuple[NDArray[np.intp], Floats, Floats, NDArray[np.uint8]]:
    """Each ridge's slab, height, rise for a slab, and strength; by slab, and then from the top."""
    height, slabs = ink.shape[0], (ink.shape[1] // _PART - 1) // 4
    parts = cv2.resize(
        ink[:, : (4 * slabs + 1) * _PART], (4 * slabs + 1, height), interpolation=cv2.INTER_AREA
    )
    parts = cv2.morphologyEx(cv2.GaussianBlur(parts, (1, 3), 0), cv2.MORPH_TOPHAT, np.ones((11, 1), np.uint8))
    padded = cv2.copyMakeBorder(cv2.transpose(parts), 0, 0, 3, 3, cv2.BORDER_CONSTANT)
    sloped = np.full((len(_RISES), slabs, height), 255, np.uint8)
    for response, rise in zip(sloped, _RISES.tolist(), strict=True):
        for part in range(5):
            top = 3 + int(rise * (part - 2) / 2)
            np.minimum(response, padded[part : part + 4 * slabs : 4, top : top + height], out=response)
    best = sloped.max(axis=0)
    is_clear = as_grey(best >= max(2 * float(np.mean(np.minimum(best[:, ::7], 6))) + 1, 3))
    # Most strokes of writing end within three slabs.
    near = cv2.dilate(is_clear, np.ones((1, 13), np.uint8))
    middles = as_grey(cv2.erode(near, np.ones((3, 1), np.uint8), borderValue=0)) & is_clear
    is_long = as_grey(cv2.dilate(middles, np.ones((3, 13), np.uint8))) & is_clear
    is_peak = (is_long > 0) & (best == cv2.dilate(best, np.ones((1, 5), np.uint8)))
    is_peak[:, 1:] &= ~is_peak[:, :-1]
    slab, y = np.nonzero(is_peak)
    around = np.clip(y[:, None] + np.arange(-3, 5), 0, height - 1)
    weights = np.maximum(best[slab[:, None], around] - 0.6 * best[slab, y][:, None], 0)
    leanings = np.maximum(sloped[:, slab, y] - 0.8 * best[slab, y], 0)
    rises = 2 * _RISES @ leanings / leanings.sum(axis=0)
    return slab, (weights * around).sum(axis=1) / weights.sum(axis=1), rises, best[slab, y]


def _follow(slabs: NDArray[np.intp], ys: Floats, rises: Floats, strengths: NDArray[np.uint8]) -> list[_Track]:
    """Links ridges from left to right. The longest tracks choose first."""
    tracks: list[_Track] = []
    live: list[_Track] = []
    for slab in np.unique(slabs).tolist():
        own = slice(*slabs.searchsorted((slab, slab + 1)))
        heights, free = (
            ys[own].tolist(),
            dict(enumerate(zip(rises[own].tolist(), strengths[own].tolist(), strict=True))),
        )
        live = [track for track in live if slab - track.slabs[-1] <= min(len(track.slabs), 4)]
        for track in live:
            gap, count = slab - track.slabs[-1], len(track.slabs)
            expected = track.ys[-1] + gap * track.rise
            index = bisect(heights, expected)
            if index == len(heights) or (index and expected - heights[index - 1] < heights[index] - expected):
                index -= 1
            miss = heights[index] - expected
            if index in free and abs(miss) < (1.9 + 0.5 * gap if count > 2 else 3.2):
                track.rise += miss / gap * max(1 / (count + 1), 0.3)
                track.slabs.append(slab)
                track.ys.append(heights[index])
                track.strengths.append(free.pop(index)[1])
        fresh = [
            _Track([slab], [heights[index]], [strength], rise) for index, (rise, strength) in free.items()
        ]
        tracks += fresh
        live += fresh
    return tracks


def _as_rule(track: _Track) -> Rule:
    x, y = SLAB * np.array(track.slabs) + (SLAB + _PART - 1) / 2, np.array(track.ys)
    if len(x) > 9:  # a track may begin or end along a stroke of writing
        slopes = np.diff(y) / np.diff(x)
        first, last = (np.abs(end[:4] - np.sort(end)[4]) > 0.11 for end in (slopes[:9], slopes[:-10:-1]))
        kept = slice(len(np.trim_zeros(first, "b")), len(x) - len(np.trim_zeros(last, "b")))
        x, y = x[kept], y[kept]
    # Writing that touches a line pulls single ridges aside.
    y[1:-1] = 0.5 * y[1:-1] + 0.5 * (y[:-2] + (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2]))
    return Rule(x, y, sorted(track.strengths)[len(track.strengths) // 2])


def mended(pieces: list[Rule], widest_gap: float) -> list[Rule]:
    """Joins pieces that continue one another."""
    waiting, rules = sorted(pieces, key=lambda piece: piece.length), []
    ends = np.array([(piece.x[0], piece.y[0], piece.x[-1], piece.y[-1]) for piece in waiting])
    is_free = np.ones(len(waiting), bool)
    for index in reversed(range(len(waiting))):
        rule, was_free, is_free[index] = waiting[index], is_free[index], False
        while was_free and rule.length >= (_SHORTEST - 1) * SLAB:
            is_after = ends[:, 2] > rule.x[-1]
            x, y = np.where(is_after[:, None], ends[:, :2], ends[:, 2:]).T
            gaps = np.where(is_after, x - rule.x[-1], rule.x[0] - x)
            fits = is_free & (gaps > -3.5 * SLAB) & (is_after | (ends[:, 0] < rule.x[0]))
            fits &= gaps <= widest_gap
            fits &= np.abs(rule.at(x) - y) < 4.5 + 0.025 * np.abs(gaps)
            if not fits.any():
                break
            nearest = int(np.where(fits, gaps, np.inf).argmin())
            piece, is_free[nearest] = waiting[nearest], False
            beyond = (piece.x < rule.x[0]) | (piece.x > rule.x[-1])
            x, y = np.concatenate([rule.x, piece.x[beyond]]), np.concatenate([rule.y, piece.y[beyond]])
            rule = Rule(np.sort(x), y[x.argsort()], rule.strength)
        if was_free:
            rules.append(rule)
    return rules


def _is_drawn(rule: Rule, ink: Grey) -> bool:
    """From afar a row of print is a line too. But a rule is unbroken or, if it is dotted, thin."""
    x = (rule.x[:, None] + np.arange(-SLAB // 2, SLAB // 2)).ravel()
    y = np.clip(np.rint(rule.at(x)).astype(int) + np.arange(-3, 4)[:, None], 0, ink.shape[0] - 1)
    band = ink[y, x.astype(int)].reshape(7, -1, SLAB)
    along, tones = np.sort(band[2:5].max(axis=0)), band.mean(axis=2)
    is_unbroken = along[:, 0] > 0.45 * along[:, SLAB // 2]
    is_thin = np.maximum(tones[0], tones[6]) < 0.35 * tones[3]
    return bool(np.mean(is_unbroken | is_thin) > 0.55)
