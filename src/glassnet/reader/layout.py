"""Gathers blobs into lines, and parts the lines into words. A word may be a number."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise, product
from statistics import median, median_low

import numpy as np

from glassnet.reader.blobs import Blob
from glassnet.reader.strip import Grey

SHORTEST = 7  # pixels; nothing smaller can be read
REACH = 1.3  # characters further apart than this many heights are never one number


@dataclass
class Word:
    """Blobs that are read together. The box holds the characters, but not an underline or a speck."""

    left: int
    top: int
    right: int
    bottom: int
    blobs: list[Blob] = field(default_factory=list)
    loose: bool = False  # a wide gap follows a point or comma: one number, or a list?
    beside: list["Word"] = field(
        default_factory=list, repr=False, compare=False
    )  # its neighbours in its line

    @staticmethod
    def of(blob: Blob) -> "Word":
        return Word(blob.left, blob.top, blob.right, blob.bottom, [blob])

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def strength(self) -> float:
        return max(blob.strength for blob in self.blobs)

    @property
    def is_tangle(self) -> bool:
        """Whether characters lie about inside something far taller, where the network cannot see them."""
        return sum(2 * SHORTEST <= blob.height < self.height / 3.5 for blob in self.blobs) > 1

    def take(self, other: "Word", grow: bool = True) -> None:
        self.blobs += other.blobs
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)
        if grow:
            self.top, self.bottom = min(self.top, other.top), max(self.bottom, other.bottom)


def find_words(blobs: list[Blob], pen: float) -> list[Word]:
    characters = [blob for blob in blobs if _is_character(blob, pen)]
    small = [Word.of(blob) for blob in blobs if not _is_character(blob, pen)]
    lines = _absorb(_chain(characters), small, pen)
    return [word for line in lines for word in _part(line)]


def reading_order(words: list[Word]) -> list[list[int]]:
    """The words' indexes, row by row and from left to right."""
    rows: list[list[int]] = []
    for index in sorted(range(len(words)), key=lambda index: words[index].top + words[index].bottom):
        word = words[index]
        nearest = (
            min((words[other] for other in rows[-1]), key=lambda other: _gap(word, other)) if rows else None
        )
        if nearest and _overlap(word, nearest) > 0.4 * min(word.height, nearest.height):
            rows[-1].append(index)
        else:
            rows.append([index])
    return [sorted(row, key=lambda index: words[index].left) for row in rows]


def _is_character(blob: Blob, pen: float) -> bool:
    is_dash = blob.width > 2.5 * blob.height and blob.area < 1.7 * pen * blob.width
    return blob.height >= SHORTEST and not is_dash


def _is_small_digit(piece: Word, pen: float) -> bool:
    """Whether a mark has more to it than a point, comma or dash has."""
    length = max(blob.area / pen / max(blob.width, blob.height) for blob in piece.blobs)
    return piece.height >= max(6 * pen, 2 * SHORTEST) and length > 1.5


def _is_row(word: Word) -> bool:
    """Whether it has characters side by side, as half of a broken one has not."""
    return sum(blob.height > 0.65 * word.height > 1.5 * SHORTEST for blob in word.blobs) > 1


def _gap(a: Word | Blob, b: Word | Blob) -> int:
    return max(a.left - b.right, b.left - a.right)


def _overlap(a: Word | Blob, b: Word | Blob) -> int:
    return min(a.bottom, b.bottom) - max(a.top, b.top)


def _chain(characters: list[Blob]) -> list[Word]:
    """Follows lines from left to right, each by the band of its last few characters."""
    lines: list[Word] = []
    bands: list[tuple[Word, float, float]] = []
    for blob in sorted(characters):
        bands = [band for band in bands if blob.left - band[0].right < 2 * REACH * (band[2] - band[1])]
        best, best_fit = -1, 0.0
        for index, (line, top, bottom) in enumerate(bands):
            if (overlap := min(bottom, blob.bottom) - max(top, blob.top)) <= 0:
                continue
            short, tall = sorted((bottom - top, blob.height))
            near = blob.left - line.right < REACH * (short + tall) / 2
            if near and overlap > 0.45 * short and tall < 2.1 * short and overlap / tall > best_fit:
                best, best_fit = index, overlap / tall
        if best < 0:
            lines.append(Word.of(blob))
            bands.append((lines[-1], blob.top, blob.bottom))
        else:
            line, top, bottom = bands[best]
            line.take(Word.of(blob))
            bands[best] = line, 0.6 * top + 0.4 * blob.top, 0.6 * bottom + 0.4 * blob.bottom
    return lines


def _absorb(lines: list[Word], small: list[Word], pen: float) -> list[Word]:
    """Gives points, dashes and broken strokes to the line that they belong to, and joins what they bridge."""
    hosts = _Hosts()
    for piece in sorted(lines, key=lambda line: -line.height):
        if not _join(piece, hosts, pen):
            hosts.add(piece)
    left_over = [
        piece for piece in sorted(small, key=lambda piece: piece.left) if not _join(piece, hosts, pen)
    ]
    for piece in reversed(left_over):
        _join(piece, hosts, pen)
    merged = _Hosts()
    for piece in sorted(hosts.all.values(), key=lambda line: -line.height):
        if not _join(piece, merged, pen):
            merged.add(piece)
    return list(merged.all.values())


class _Hosts:
    """Lines filed under the tiles that they reach, so that a full page takes no quadratic time."""

    def __init__(self) -> None:
        self.all: dict[int, Word] = {}
        self._tiles: dict[tuple[int, int], dict[int, Word]] = defaultdict(dict)

    def add(self, host: Word) -> None:
        """Call it again once the host has grown."""
        self.all[id(host)] = host
        for tile in self._covered(host, int(REACH * host.height) + 1, int(0.3 * host.height) + 1):
            self._tiles[tile][id(host)] = host

    def near(self, piece: Word) -> Iterable[Word]:
        return {
            key: host for tile in self._covered(piece, 0, 0) for key, host in self._tiles[tile].items()
        }.values()

    @staticmethod
    def _covered(word: Word, dx: int, dy: int) -> Iterable[tuple[int, int]]:
        columns = range((word.left - dx) // 256, (word.right + dx) // 256 + 1)
        return product(columns, range((word.top - dy) // 64, (word.bottom + dy) // 64 + 1))


def _join(piece: Word, hosts: _Hosts, pen: float) -> bool:
    best, best_distance, grow = None, 1e9, False
    for host in hosts.near(piece):
        size = host.bottom - host.top
        if piece.top > host.bottom + 0.3 * size or piece.bottom < host.top - 0.3 * size:
            continue
        gap, overlap = _gap(host, piece), _overlap(host, piece)
        is_mark = piece.height < 0.5 * size
        is_small_digit = is_mark and _is_small_digit(piece, pen)
        if gap > REACH * (piece.height if is_small_digit else size) or (
            is_small_digit and size > 4 * piece.height
        ):
            continue
        level = overlap > 0.6 * piece.height and gap < (0.8 * size if is_mark else REACH * piece.height)
        # A comma hangs below its line, and the flag of a 5 may float above it.
        clings = is_mark and gap < 0.6 * size and overlap > -0.15 * size and piece.width < 1.2 * size
        is_long_comma = (
            piece.height < 0.7 * size
            and piece.width < 0.3 * size
            and 0 < overlap < 0.35 * size < piece.top - host.top
            and host.left < piece.left < piece.right < host.right
        )
        # The two halves of a broken character: together no wider than one.
        narrow = max(host.width, piece.width) < 1.3 * (size + piece.height)
        broken = (
            narrow
            and gap < 0
            and overlap > -min(1.5 * pen, 0.12 * size)
            and len(host.blobs + piece.blobs) < 5
            and not (piece.height > 0.6 * size and (_is_row(host) or _is_row(piece)))
        )
        distance = max(gap, 0) - 3 * min(overlap, 0.2 * size)
        if (level or clings or is_long_comma or broken) and distance < best_distance:
            is_speck = max(piece.width, piece.height) < max(0.2 * size, 1.5 * pen)
            best, best_distance, grow = host, distance, not is_speck
    if best:
        before = best.width, best.height
        best.take(piece, grow)
        if (best.width, best.height) != before:
            hosts.add(best)
    return best is not None


def joined(words: list[Word]) -> Word:
    whole = Word(words[0].left, words[0].top, words[0].right, words[0].bottom)
    for word in words:
        whole.take(word)
    return whole


def halves(word: Word) -> list[Word]:
    """The word parted at its widest gap, if that could be a printed space; else nothing."""
    columns = _columns(word)
    gap, place = max(
        ((b.left - a.right, place) for place, (a, b) in enumerate(pairwise(columns), 1)), default=(0, 0)
    )
    size = _size(columns)
    if gap < 0.24 * size:
        return []
    parts = [_word(group, word, size) for group in (columns[:place], columns[place:])]
    if min(part.height for part in parts) < SHORTEST:
        return []
    parts[0].beside, parts[1].beside = [parts[1]], [parts[0]]
    return parts


def points_in(word: Word, ink: Grey) -> list[tuple[int, int]]:
    """Where dots stand on their own at the foot of the gaps between a word's characters.

    Blur takes most from the smallest marks, so this looks at the ink itself, for dots too faint to be blobs.
    """
    characters = [column for column in _columns(word) if column.height > 0.45 * word.height]
    widths = [after.left - before.right for before, after in pairwise(characters)]
    points = []
    for before, after in pairwise(characters):
        size, foot = (before.height + after.height) / 2, (before.bottom + after.bottom) / 2
        left, top = before.right + 1, round(foot - 0.27 * size)
        gap = ink[top : round(foot + 0.12 * size), left : after.left - 1]
        has_room = len(widths) < 2 or after.left - before.right > 1.5 * median_low(widths)
        if gap.shape[1] < max(0.2 * size, 5) or not has_room:
            continue
        ordered = np.sort(gap, axis=1)
        above = gap.astype(np.int16) - ordered[:, gap.shape[1] // 4, None]  # a level rule is paper here
        y, x = np.unravel_index(above.argmax(), above.shape)
        grain = float(np.median(np.abs(above))) + 1
        stroke = int(ink[before.top : before.bottom, before.left : before.right].max())
        rows, columns = np.nonzero(above > above[y, x] / 2)
        is_dot = len(rows) and max(np.ptp(rows), np.ptp(columns)) < 0.25 * size and 0 < x < gap.shape[1] - 1
        if is_dot and above[y, x] > max(0.12 * stroke, 4.5 * grain):
            points.append((left + int(x), top + int(y)))
    return points


def _columns(line: Word) -> list[Word]:
    """The runs of blobs that have no clear gap between them."""
    columns: list[Word] = []
    for blob in sorted(line.blobs):
        if columns and blob.left < columns[-1].right:
            columns[-1].take(Word.of(blob))
        else:
            columns.append(Word.of(blob))
    return columns


def _size(columns: list[Word]) -> float:
    tallest = max(column.height for column in columns)
    return median(column.height for column in columns if column.height >= 0.5 * tallest)


def _part(line: Word) -> list[Word]:
    """Parts a line where a gap is wide for this line. A point or a dash holds its neighbours together."""
    if len(line.blobs) == 1:
        return [line]
    columns = _columns(line)
    size = _size(columns)
    gaps = [(b.left - a.right) / size for a, b in pairwise(columns)]
    # Characters that touch have gaps too, of nothing.
    hidden = sum(max(round(column.width / size / 0.9) - 1, 0) for column in columns)
    usual = sorted([0.0] * hidden + gaps)[(hidden + len(gaps) - 1) // 2] if hidden + len(gaps) > 1 else 0.4
    widest = min(max(1.6 * usual + 0.3, 0.48), REACH)
    groups, loose = [[columns[0]]], set()
    for place, ((before, column), gap) in enumerate(zip(pairwise(columns), gaps, strict=True)):
        after_mark, before_mark = before.height < 0.45 * size, column.height < 0.45 * size
        is_sign = (
            before_mark and column.width > 1.5 * column.height and gaps[place + 1 : place + 2] < [gap / 2.5]
        )
        if gap > (max(widest, 1.0) if after_mark or (before_mark and not is_sign) else widest):
            groups.append([])
        elif after_mark and place and gap > max(0.55, widest, 2.5 * gaps[place - 1]):
            loose.add(len(groups) - 1)
        groups[-1].append(column)
    words = [_word(group, line, size) for group in groups]
    for index in loose:
        words[index].loose = True
    words = [word for word in words if word.height >= max(0.33 * size, SHORTEST)]
    for first, second in pairwise(words):
        first.beside.append(second)
        second.beside.append(first)
    return words


def _word(columns: list[Word], line: Word, size: float) -> Word:
    blobs = [blob for column in columns for blob in column.blobs]
    solid = [blob for blob in blobs if max(blob.width, blob.height) >= 0.2 * size] or blobs
    top, bottom = min(blob.top for blob in solid), max(blob.bottom for blob in solid)
    return Word(columns[0].left, max(top, line.top), columns[-1].right, min(bottom, line.bottom), blobs)
