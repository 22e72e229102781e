"""The one place that decides what each entry is, and whether it is sure. Every doubt has a name."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from glassnet.reader.recogniser import Hypotheses
from glassnet.reader.results import Doubt
from glassnet.reader.segment import Kind
from glassnet.reader.structure import Entry
from glassnet.reader.symbols import NEXT

_MAY_BE_ONE = re.compile(r"-?\d{1,3} \d{3}([.,]\d+)?|\d \d{2,}|\d{2,} \d|\d+ [.,]\d+|\d+ \d+/\d+")
_ODD = 0.04  # the weight of a reading that breaks its column's habit


@dataclass(frozen=True)
class Evidence:
    """What holds for a whole page."""

    threshold: float  # for the recogniser's probability
    least_strength: float  # for the segmenter's
    is_upright: bool
    size: tuple[int, int]  # the upright picture's width and height
    entries: int


@dataclass(frozen=True)
class Finding:
    """An entry as a number. With no `text` it is none, and it is unread unless it `is_word`."""

    entry: Entry
    hypotheses: Hypotheses
    text: str = ""
    confidence: float = 0.0
    doubts: frozenset[Doubt] = frozenset()
    is_word: bool = False

    @property
    def is_faint(self) -> bool:
        """Whether neither network takes it for much, so that its cell counts as blank."""
        return self.is_word and not self.entry.mark.is_clear

    def doubted(self, doubt: Doubt) -> Finding:
        return replace(self, doubts=self.doubts | {doubt})


def judge(entry: Entry, hypotheses: Hypotheses, page: Evidence) -> Finding:
    """By the two networks' answers alone."""
    mark, numbers = entry.mark, hypotheses.numbers
    box, (width, height) = mark.box, page.size
    room = min(box.x, width - box.x) - box.width / 2, min(box.y, height - box.y) - box.height / 2
    is_at_edge = room[0] < 0.1 * box.height or room[1] < 0
    by_segmenter, by_recogniser = mark.kinds[Kind.NUMBER - 1], sum(numbers.values())
    if page.entries <= mark.is_clear:  # The only thing in a picture was probably meant as a number.
        is_read = hypotheses.confidence > (
            0.002 if mark.is_clear else 0.3
        ) and not hypotheses.text.startswith("/")
    elif entry.label and not hypotheses.confidence > 0.5:
        is_read = False
    elif not mark.is_clear or (is_at_edge and mark.strength < 0.85):
        is_read = hypotheses.confidence > 0.8
    else:
        is_read = by_recogniser > 0.3 and by_segmenter * mark.strength + 2 * by_recogniser > 1.3
    if not is_read:
        is_word = not mark.is_clear or (mark.kind == Kind.WORD and by_recogniser < 0.2)
        return Finding(entry, hypotheses, is_word=bool(entry.label) or is_word)
    text = max(numbers, key=numbers.__getitem__)
    doubts = {
        Doubt.UNCLEAR: numbers[text] < page.threshold,
        Doubt.FAINT: mark.strength < page.least_strength or by_segmenter < 0.5,
        Doubt.SIGN: hypotheses.is_strange and NEXT not in hypotheses.text,
        Doubt.CROWDED: NEXT in hypotheses.text or (mark.has_gap and text.isdigit()),
        Doubt.CUT_OFF: is_at_edge and page.entries > 8,  # a picture of one number is cropped on purpose
        Doubt.TALLY: len(text) > 2 and not text.strip("1"),
        Doubt.ORIENTATION: not page.is_upright,
    }
    return Finding(
        entry,
        hypotheses,
        text,
        numbers[text],
        entry.doubts | {doubt for doubt, holds in doubts.items() if holds},
    )


def in_table(findings: Sequence[Finding], page: Evidence) -> list[Finding]:
    """A table's findings, each held against its column and its row."""
    habits: dict[int, Counter[int]] = defaultdict(Counter)
    heights = defaultdict(list)
    for finding in findings:
        if finding.confidence > 0.5:
            habits[finding.entry.column][_decimals(finding.text)] += 1
            heights[finding.entry.row].append(finding.entry.mark.box.height)
    unread = Counter(f.entry.column for f in findings if not (f.text or f.entry.label or f.is_faint))
    found = []
    for finding in findings:
        entry, habit = finding.entry, habits[finding.entry.column]
        is_among_letters = len(finding.text) == 1 and unread[entry.column] > max(habit.total(), 2)
        is_small_o = finding.text == "0" and entry.mark.box.height < 0.65 * median(heights[entry.row] or [0])
        own = _by_habit(finding, habit, page) if finding.text else finding
        found.append(own.doubted(Doubt.STRAY) if is_among_letters or is_small_o else own)
    return found


def _by_habit(finding: Finding, habit: Counter[int], page: Evidence) -> Finding:
    """A point is easily missed, so a column of decimals makes the readings that have one likelier."""
    [(usual, count)] = habit.most_common(1) or [(0, 0)]
    if count < max(4, 0.7 * habit.total()):
        return finding
    own = finding
    if usual:  # a point that was seen is never taken away
        chances = finding.hypotheses.chances
        weighed = {
            text: chance * (1 if _decimals(text) == usual else _ODD) for text, chance in chances.items()
        }
        total = sum(weighed.values()) + (1 - sum(chances.values())) * _ODD**0.5
        own = judge(
            finding.entry, Hypotheses({text: chance / total for text, chance in weighed.items()}), page
        )
        own = own if _unpointed(own.text) == _unpointed(finding.text) else finding  # nor is a digit changed
    is_odd = _decimals(own.text) != usual and len(own.text) > 1
    return own.doubted(Doubt.COLUMN) if is_odd or own.text != finding.text else own


def _decimals(text: str) -> int:
    match = re.search(r"[.,](\d+)\)?$", text)
    return len(match[1]) if match else 0


def _unpointed(text: str) -> str:
    return re.sub("[.,:]|(?<=[0-9])-|^-(?=[0-9]+$)", "", text)  # a raised point may pass for a dash


def in_lines(findings: Sequence[Finding], has_tables: bool) -> list[Finding]:
    """The findings outside any table, each held against its neighbours."""
    found = list(findings)
    for index, (first, second) in enumerate(pairwise(findings)):
        a, b = first.entry.mark.box, second.entry.mark.box
        gap = (b.x - a.x - (a.width + b.width) / 2) / max(a.height, b.height)
        if first.entry.row != second.entry.row or gap > 0.9:
            continue
        may_be_one = _MAY_BE_ONE.fullmatch(f"{first.text} {second.text}")
        for at, own, other in ((index, first, second), (index + 1, second, first)):
            is_letter = other.entry.mark.box.width < 1.1 * other.entry.mark.box.height or not other.is_word
            if own.text and (may_be_one or (not other.text and is_letter and gap < 0.5)):
                found[at] = found[at].doubted(Doubt.CROWDED)
            elif own.text in ("0", "1") and other.is_word:
                found[at] = found[at].doubted(Doubt.STRAY)
    # Any scrap of a rule is a 1, so among doubtful ones none is sure.
    ones = [index for index, finding in enumerate(found) if finding.text == "1"]
    if sum(bool(found[index].doubts) for index in ones) > 1:
        found = [own.doubted(Doubt.STRAY) if index in ones else own for index, own in enumerate(found)]
    # Any busy picture has a few shapes like digits.
    clear = [finding for finding in found if finding.text and not finding.doubts]
    if (
        all(len(finding.text) == 1 for finding in clear)
        and (has_tables or 3 * len(clear) < len(found))
        and len(clear) < 3
    ):
        found = [finding.doubted(Doubt.STRAY) if finding in clear else finding for finding in found]
    return found
