"""From one picture to its numbers."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from glassnet.model import Model
from glassnet.reader.layout import SHORTEST, Word, halves, joined, points_in, reading_order
from glassnet.reader.recogniser import Verdict, recognise
from glassnet.reader.results import Box, Number, Page
from glassnet.reader.sheet import Sheet
from glassnet.reader.spelling import is_number
from glassnet.reader.strip import NOT_A_NUMBER, Grey

_LONGEST = 120  # heights; anything longer is an ornament or a smear
_MAY_BE_ONE = re.compile(r"-?\d{1,3} \d{3}([.,]\d+)?|\d \d{2,}|\d{2,} \d")


@dataclass(frozen=True)
class Finding:
    word: Word
    verdict: Verdict

    @property
    def has_digits(self) -> bool:
        return self.verdict.text not in ("", NOT_A_NUMBER)

    @property
    def weight(self) -> float:
        """How much of a number this is."""
        ink = sum(blob.area * blob.strength for blob in self.word.blobs)
        return ink * self.verdict.confidence * is_number(self.verdict.text)


def survey(model: Model, inks: Iterable[Grey]) -> tuple[Sheet, list[Finding], list[Word]]:
    """The sheet in a picture, given by `inks_of`, and what `read_sheet` finds on it."""
    best: tuple[float, Sheet, list[Finding], list[Word]] | None = None
    for ink in inks:
        sheet = Sheet.of(ink)
        numbers, unread = read_sheet(model, sheet)
        # The wrong way round, the gaps between strokes pass for 1s and the rims of their holes for 0s.
        score = sum(
            finding.weight * finding.verdict.confidence
            for finding in numbers
            if finding.verdict.text.strip("1")
        )
        if best is None:
            best = sum(finding.weight for finding in numbers), sheet, numbers, unread
        elif score > 2 * best[0] and 2 * sum(finding.verdict.confidence > 0.7 for finding in numbers) > len(
            sheet.words
        ):
            best = score, sheet, numbers, unread
        if 2 * sum(finding.verdict.confidence > 0.5 for finding in numbers) > len(numbers + unread):
            break
    assert best is not None
    return best[1:]


def read_sheet(model: Model, sheet: Sheet) -> tuple[list[Finding], list[Word]]:
    """The words that are numbers, and the words that might be but were not read."""
    words = [word for word in sheet.words if word.width < _LONGEST * word.height]
    findings = _without_debris(
        [finding for word in words for finding in _read_word(model, sheet, word)], sheet
    )
    findings = _as_one(model, sheet, findings) or findings
    said = {id(finding.word): finding for finding in findings}
    numbers, unread = [], []
    for finding in findings:
        word, verdict = finding.word, finding.verdict
        # The only thing on a page was probably meant as a number: an unsure reading beats none.
        if not is_number(verdict.text) and (finding.has_digits or len(findings) == 1):
            guess = verdict.as_number()
            if guess.confidence > (0.002 if finding.has_digits and len(findings) == 1 else 0.02):
                verdict = guess
        if is_number(verdict.text):
            neighbours = [said[id(other)] for other in word.beside if id(other) in said]
            doubted = (
                word.loose or not sheet.complete or any(_clouds(other, word, verdict) for other in neighbours)
            )
            doubted = doubted or (verdict.text == "1" and sheet.lines_a_side(word))
            numbers.append(Finding(word, replace(verdict, sure=verdict.sure and not doubted)))
        elif finding.has_digits and verdict.chance_of_digits > 0.75:
            numbers += _parts(finding)
        elif verdict.chance_of_digits > 0.1 or word.is_tangle:
            unread.append(word)
    if not all(finding.verdict.sure for finding in findings):
        sizes = [one.word.height for one in numbers if one.verdict.sure and one.verdict.text.strip("1")]
        numbers = [_vouched_for(finding, sizes) for finding in numbers]
    if _are_strays(numbers, sheet):
        numbers = [replace(finding, verdict=replace(finding.verdict, sure=False)) for finding in numbers]
    return numbers, unread


def _are_strays(numbers: list[Finding], sheet: Sheet) -> bool:
    """Any busy photo has a few shapes like digits. They are lone ones, and a small share of its ink."""
    sure = [finding for finding in numbers if finding.verdict.sure]
    if not 0 < len(sure) < 3 or any(len(finding.verdict.text.lstrip("-")) > 1 for finding in sure):
        return False
    own = sum(blob.area for finding in sure for blob in finding.word.blobs)
    return own < 0.1 * sum(blob.area for blob in sheet.blobs.all)


def _vouched_for(finding: Finding, sizes: list[int]) -> Finding:
    """Any edge or twig is a 1, so among doubtful things, a 1 needs a sure number of its size."""
    if finding.verdict.text != "1" or any(0.6 < finding.word.height / size < 1.7 for size in sizes):
        return finding
    return replace(finding, verdict=replace(finding.verdict, sure=False))


def _clouds(neighbour: Finding, word: Word, verdict: Verdict) -> bool:
    """Whether a neighbour in its line casts doubt on a number."""
    if neighbour.has_digits:  # `15 000` and `1 41` may each be one number
        first, second = sorted((neighbour, Finding(word, verdict)), key=lambda finding: finding.word.left)
        is_close = second.word.left - first.word.right < 0.9 * max(first.word.height, second.word.height)
        return is_close and _MAY_BE_ONE.fullmatch(f"{first.verdict.text} {second.verdict.text}") is not None
    # Among words, a stroke or a ring may be I or O; and what passes for a lone letter may be one more digit.
    is_letter = neighbour.word.width < 1.1 * neighbour.word.height
    return verdict.text in ("0", "1") or is_letter or neighbour.verdict.chance_of_digits > 0.03


def _as_one(model: Model, sheet: Sheet, findings: list[Finding]) -> list[Finding]:
    """A few doubtful pieces may be one digit that the pen left gaps in."""
    blobs = [blob for blob in sheet.blobs.all if blob.strength > 0.5]
    doubt = min(
        (finding.verdict.confidence * is_number(finding.verdict.text) for finding in findings), default=0
    )
    used = max((len(finding.word.blobs) for finding in findings), default=0)
    if not used < len(blobs) <= 5 or (doubt >= model.calibration.threshold and len(findings) > 1):
        return []
    whole = joined([Word.of(blob) for blob in blobs])
    tallest = max(blob.height for blob in blobs)
    if not max(SHORTEST, whole.width / 1.6) <= whole.height <= 2.6 * tallest or doubt > 0.999:
        return []
    verdict = recognise(model, partial(sheet.strip, whole))
    is_better = len(verdict.text) == 1 and verdict.text.isdigit() and verdict.confidence > doubt
    return [Finding(whole, verdict)] if is_better else []


def verdict_on(model: Model, sheet: Sheet, word: Word) -> Verdict:
    """Reads one word. If the network passed over a slight dot between its digits, it is shown a bold one."""
    verdict = recognise(model, partial(sheet.strip, word))
    if verdict.text.lstrip("-").isdigit() and (dots := points_in(word, sheet.ink)):
        again = recognise(model, partial(sheet.strip, word, bold=dots))
        return replace(again if again.text.replace(".", "") == verdict.text else verdict, sure=False)
    return verdict


def _read_word(model: Model, sheet: Sheet, word: Word) -> list[Finding]:
    """Print sets words closer than a hand sets digits, so only reading shows that `Total 42` is two."""
    finding = Finding(word, verdict_on(model, sheet, word))
    if finding.has_digits and NOT_A_NUMBER in finding.verdict.text:
        parts = [part for half in halves(word) for part in _read_word(model, sheet, half)]
        has_word = any(part.verdict.chance_of_digits < 0.1 for part in parts)
        if has_word or (parts and finding.verdict.as_number().confidence < 0.02):
            return parts
    return [finding]


def _without_debris(findings: list[Finding], sheet: Sheet) -> list[Finding]:
    """Drops specks, scraps of rules and paper grain, judged against the page's clearest number."""
    if len(findings) < 2:
        return findings
    weights = sorted(findings, key=lambda finding: -finding.weight)
    clear = [finding for finding in weights if finding.weight >= 0.2 * weights[0].weight]
    size = float(np.median([finding.word.height for finding in clear]))
    strength = float(np.median([finding.word.strength for finding in clear]))
    kept = []
    for finding in findings:
        word, verdict = finding.word, finding.verdict
        is_small, is_faint = word.height < 0.5 * size, word.strength < 0.55 * strength
        is_plain = verdict.text in ("", "1") or not is_number(verdict.text)
        hides_writing = word.is_tangle and not is_faint
        if finding is weights[0] or hides_writing or (verdict.sure and not is_plain and word.height >= 10):
            kept.append(finding)
        elif sheet.touches_edge(word) and (
            is_small or is_faint or (is_plain and not _is_in_line(word, clear))
        ):
            continue
        elif not (is_small or is_faint):
            kept.append(finding)
        elif word.height >= 14 and not (is_small and is_faint):
            # Too slight to report, but not to be passed over in silence.
            kept.append(Finding(word, replace(verdict, text="", sure=False, views=())))
    return kept


def _is_in_line(word: Word, numbers: list[Finding]) -> bool:
    """Whether a word stands level with one of the numbers, and is of its size."""
    return any(
        max(abs(word.top - other.top), abs(word.bottom - other.bottom)) < 0.35 * other.height
        for other in (finding.word for finding in numbers)
        if other is not word
    )


def _parts(finding: Finding) -> list[Finding]:
    """The numbers in something like `12kg`, unsure because a letter may be a misread digit."""
    word, verdict = finding.word, finding.verdict
    pitch = word.width / len(verdict.text)
    return [
        Finding(
            replace(
                word,
                left=word.left + round(pitch * part.start()),
                right=word.left + round(pitch * part.end()),
            ),
            replace(verdict, text=part.group(), sure=False),
        )
        for part in re.finditer(r"[^?]+", verdict.text)
    ]


def as_page(sheet: Sheet, findings: list[Finding], unread: list[Word], size: tuple[int, int]) -> Page:
    """Puts what was found in reading order, and its boxes on a picture of `size`."""
    scale = size[0] / sheet.size[0], size[1] / sheet.size[1]

    def box(word: Word) -> Box:
        left, top, right, bottom = (sheet.box(word) * (*scale, *scale)).tolist()
        return (
            max(int(left), 0),
            max(int(top), 0),
            min(math.ceil(right), size[0]),
            min(math.ceil(bottom), size[1]),
        )

    numbers = []
    for row, indexes in enumerate(reading_order([finding.word for finding in findings]), 1):
        for column, index in enumerate(indexes, 1):
            word, verdict = findings[index].word, findings[index].verdict
            numbers.append(Number(verdict.text, row, column, box(word), verdict.confidence, verdict.sure))
    return Page("", 1, tuple(numbers), tuple(map(box, unread)))
