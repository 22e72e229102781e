"""Takes the rules out of a flat table, and shares what is left among its cells."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np

from glassnet.reader.blobs import FAINTEST, Blob, Blobs, find_blobs, usual_height
from glassnet.reader.ink import as_grey
from glassnet.reader.layout import SHORTEST, Word, joined
from glassnet.reader.rules import erase
from glassnet.reader.sheet import MOST_BLOBS, Sheet
from glassnet.reader.strip import Grey
from glassnet.reader.tables.grid import Flat
from glassnet.reader.tables.ruling import Places, Ruling

Place = tuple[int, int]  # row and column, from 0


_MOST_BLOBS_A_CELL = 30  # on average


@dataclass(frozen=True)
class Cells:
    """`words` holds all of each filled cell's ink. One is `loose` if it may not all belong there."""

    flat: Flat
    sheet: Sheet
    words: dict[Place, Word]
    size: float  # the usual height of the writing
    astride: float  # the share of its characters that a rule runs through the middle of

    @staticmethod
    def of(flat: Flat, struck: Sequence[int] = ()) -> "Cells":
        pitch = float(min(np.median(np.diff(flat.ys)), np.median(np.diff(flat.xs))))
        paper = int(np.median(flat.ink[::5, ::5]))
        across = Ruling.of(flat.ink, flat.ys, pitch, paper, struck)
        down = Ruling.of(as_grey(cv2.transpose(flat.ink)), flat.xs, pitch, paper)
        flat = replace(flat, xs=down.places, ys=across.places)
        upright_runs = as_grey(cv2.transpose(down.runs))
        gap = 2 * max(across.reach, down.reach) + 3
        ink = erase(flat.ink, as_grey(cv2.max(across.runs, upright_runs)), (gap, gap), paper)
        found = find_blobs(as_grey(cv2.min(ink, _pen_tone(ink, flat, paper))))
        if len(found.all) > min(MOST_BLOBS, _MOST_BLOBS_A_CELL * len(flat.xs) * len(flat.ys)):  # not writing
            found = replace(found, all=[])
        scraps = {blob for blob in found.all if _is_scrap(blob, ink, across, down)}
        for blob in scraps:
            ink[blob.window][found.labels[blob.window] == blob.label] = paper
        blobs = [blob for blob in found.all if blob not in scraps]
        found = replace(found, all=blobs)
        size = min(usual_height(blobs), pitch)
        if not struck and (struck := _struck_out(blobs, flat.ys, size)):
            return Cells.of(flat, struck)
        characters = [blob for blob in blobs if blob.height > 0.6 * size]
        astride = sum(
            _cut(b.top, b.bottom, flat.ys, 0.3 * b.height) is not None
            or _cut(b.left, b.right, flat.xs, 0.3 * max(b.width, size)) is not None
            for b in characters
        )
        words = _share(blobs, found, flat, size)
        _join_merged(words, flat, paper, size)
        sticks = (blob for blob in characters if blob.width < 0.3 * size)
        for one in (Word.of(blob) for blob in sticks if _cut(blob.left, blob.right, flat.xs[1:-1], -1)):
            for word in words.values():  # a 1 along a rule may belong to either side
                word.loose |= _distance(one, word) < 0.5 * size
        sheet = Sheet(ink, found, list(words.values()), np.eye(2, 3), (ink.shape[1], ink.shape[0]), True)
        return Cells(flat, sheet, words, size, astride / max(len(characters), 1))


def _is_scrap(blob: Blob, ink: Grey, across: Ruling, down: Ruling) -> bool:
    """What is left of a rule, or lies outside the table. A point or a 1 on a rule is kept."""
    x, y = (blob.left + blob.right) / 2, (blob.top + blob.bottom) / 2
    is_outside = not (
        down.places[0] - down.reach < x < down.places[-1] + down.reach
        and across.places[0] - 2 * across.reach < y < across.places[-1] + 2 * across.reach
    )
    is_dot = blob.strength > 0.7 and blob.width < 2 * blob.height and blob.height < 2 * blob.width
    on_level, on_upright = across.hides(blob.top, blob.bottom), down.hides(blob.left, blob.right)
    if on_upright and blob.height > 4 * blob.width:
        rule = np.median(down.runs[blob.left : blob.right].max(axis=0))
        on_upright = bool(np.median(ink[blob.window].max(axis=1)) < 1.4 * rule or blob.strength < 0.7)
    return is_outside or on_upright or (on_level and not is_dot)


def _pen_tone(ink: Grey, flat: Flat, paper: int) -> int:
    """How dark the fainter writing is, so that pencil is not lost beside black print."""
    inset = 0.2 * min(np.diff(flat.xs).min(), np.diff(flat.ys).min())
    xs, ys = (
        np.add.outer(places, (-inset, inset)).astype(int).ravel()[1:-1] for places in (flat.xs, flat.ys)
    )
    peaks = np.maximum.reduceat(np.maximum.reduceat(ink, ys)[::2], xs, axis=1)[:, ::2].astype(int) - paper
    filled = peaks[peaks > max(0.25 * peaks.max(), 2 * FAINTEST + paper)]
    return paper + round(1.15 * np.quantile(filled, 0.25)) if filled.size else 255


def _struck_out(blobs: list[Blob], ys: Places, size: float) -> list[int]:
    """The rules that are really a line through a whole row: they halve it, and its characters."""
    struck, usual = [], np.median(np.diff(ys))
    for above, y, below in zip(ys, ys[1:], ys[2:], strict=False):
        if below - above < 1.25 * usual:
            tall = [b for b in blobs if above < (b.top + b.bottom) / 2 < below and b.height > 0.3 * size]
            if 2 * sum(blob.top < y + 0.1 * size and blob.bottom > y - 0.1 * size for blob in tall) > len(
                tall
            ):
                struck.append(int(y))
    return struck


def _cut(start: int, end: int, places: Places, least: float) -> int | None:
    """The rule that leaves at least so much on either side of it."""
    index = int(places.searchsorted(start + least))
    return int(places[index]) if index < len(places) and places[index] <= end - least else None


def _share(blobs: list[Blob], found: Blobs, flat: Flat, size: float) -> dict[Place, Word]:
    """A blob goes to the cell of its middle, unless it is two characters that touch across a rule."""
    shares: dict[Place, list[Word]] = defaultdict(list)
    waiting = [(blob, False) for blob in blobs]
    while waiting:
        blob, loose = waiting.pop()
        y = _cut(blob.top, blob.bottom, flat.ys, 0.45 * size) if blob.height > 1.4 * size else None
        x = _cut(blob.left, blob.right, flat.xs, max(0.25 * size, 0.15 * blob.width))
        if y is not None:
            waiting += [(part, loose) for part in cut_apart(blob, found, y=y)]
        elif x is not None and blob.width > 0.9 * size:
            waiting += [(part, True) for part in cut_apart(blob, found, x=x)]
        else:
            row = int(flat.ys[1:-1].searchsorted((blob.top + blob.bottom) / 2))
            column = int(flat.xs[1:-1].searchsorted((blob.left + blob.right) / 2))
            shares[row, column].append(replace(Word.of(blob), loose=loose or x is not None))
    _return_strays(shares, flat, size)
    return {place: word for place in sorted(shares) if (word := _gathered(shares[place], size))}


def cut_apart(blob: Blob, found: Blobs, *, x: int | None = None, y: int | None = None) -> list[Blob]:
    """A blob's parts on either side of `x` or of `y`. The second gets a label of its own in `found`."""
    first = blob._replace(right=x or blob.right, bottom=y or blob.bottom)
    second = blob._replace(left=x or blob.left, top=y or blob.top)
    parts = []
    for part, label in (first, blob.label), (second, int(found.labels.max()) + 1):
        own = found.labels[part.window] == blob.label
        found.labels[part.window][own] = label
        left, top, width, height = cv2.boundingRect(as_grey(own))
        left, top = part.left + left, part.top + top
        parts.append(Blob(left, top, left + width, top + height, int(own.sum()), label, blob.strength))
    return [part for part in parts if part.area]


def _distance(a: Word, b: Word) -> float:
    return float(
        np.hypot(max(a.left - b.right, b.left - a.right, 0), max(a.top - b.bottom, b.top - a.bottom, 0))
    )


def _return_strays(shares: dict[Place, list[Word]], flat: Flat, size: float) -> None:
    """A comma, a tail or a minus sign just beyond a rule goes back to the character that it is beside."""
    xs, ys = flat.xs.tolist(), flat.ys.tolist()
    for (row, column), pieces in list(shares.items()):
        for piece in [piece for piece in pieces if piece.height < 0.55 * size and piece.width < size]:
            x, y = (piece.left + piece.right) / 2, (piece.top + piece.bottom) / 2
            depth, beyond = min(
                (y - ys[row], (row - 1, column)),
                (ys[row + 1] - y, (row + 1, column)),
                (x - xs[column], (row, column - 1)),
                (xs[column + 1] - x, (row, column + 1)),
            )
            if depth > 0.22 * size:
                continue
            hosts = [host for host in shares.get(beyond, ()) if host.height > 1.5 * piece.height]
            there = min((_distance(piece, host) for host in hosts), default=size)
            here = min((_distance(piece, host) for host in pieces if host is not piece), default=size)
            if there + 0.1 * size < min(here, 0.5 * size):
                pieces.remove(piece)
                shares[beyond].append(piece)


def _gathered(pieces: list[Word], size: float) -> Word | None:
    """One cell's ink without its specks; nothing if it has only specks."""
    solid = [piece for piece in pieces if max(piece.width, piece.height) >= max(0.22 * size, SHORTEST - 1)]
    if (
        not solid
        or sum(blob.area * blob.strength for piece in solid for blob in piece.blobs) < 0.012 * size**2
    ):
        return None
    tallest = max(piece.height for piece in solid)
    word = joined([piece for piece in solid if piece.height >= 0.45 * tallest])
    reach = 0.7 * max(word.height, 0.5 * size)
    for piece in sorted(pieces, key=lambda piece: _distance(piece, word)):
        if piece.blobs[0] in word.blobs:
            continue
        is_level = piece.bottom > word.top - 0.15 * tallest and piece.top < word.bottom + 0.15 * tallest
        if is_level and _distance(piece, word) < (reach if piece in solid else 0.6 * reach):
            word.take(piece, grow=piece in solid)
        elif piece in solid and piece.blobs[0].strength > 0.6:
            word.loose = True
    ends = np.maximum.accumulate([blob.right for blob in sorted(word.blobs)])
    gaps = np.array([blob.left for blob in sorted(word.blobs)])[1:] - ends[:-1]
    word.loose |= any(piece.loose for piece in pieces) or gaps.max(initial=0) > 0.9 * word.height
    return word


def _join_merged(words: dict[Place, Word], flat: Flat, paper: int, size: float) -> None:
    """Writing that runs on where a rule is missing is in a merged cell, and counts in the left one."""
    for row, column in sorted(words, reverse=True):
        if (left := words.get((row, column - 1))) and words[row, column].left - left.right < 0.6 * size:
            reach = round(0.3 * size)  # writing may have drawn the trace aside
            rule = flat.ink[:, flat.xs[column] - reach : flat.xs[column] + reach + 1]
            tones = [np.quantile(rule[a:b], 0.15, axis=0).max() - paper for a, b in pairwise(flat.ys)]
            if tones[row] < 0.25 * np.median(tones):
                left.take(words.pop((row, column)))
                left.loose = True
