"""A user's labelled pictures, as strips to learn from, and endless variations on them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np
from PIL import Image

from glassnet.data.dataset import PictureFile
from glassnet.data.pictures import open_picture
from glassnet.data.sources import picture_folders, picture_table
from glassnet.data.table import Table
from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.reader.corrections import label_rows
from glassnet.reader.ink import as_grey, inks_of
from glassnet.reader.layout import joined, reading_order
from glassnet.reader.page import survey
from glassnet.reader.reading import DECODING_SIZE
from glassnet.reader.recogniser import probabilities
from glassnet.reader.sheet import View
from glassnet.reader.spelling import is_number, spellings
from glassnet.reader.strip import ALPHABET, HEIGHT, INK_HEIGHT, MARGIN, STEP, Grey, stretch_contrast
from glassnet.reader.synth.pens import wobble
from glassnet.reader.synth.scribe import Line


@dataclass(frozen=True)
class Labelled:
    file: PictureFile
    rows: tuple[str, ...]  # each is numbers with spaces between them

    def open(self) -> Image.Image:
        if self.file.box is None:
            return open_picture(self.file.path, at_least=DECODING_SIZE)
        return open_picture(open_picture(self.file.path).crop(self.file.box))


@dataclass(frozen=True)
class Lesson:
    """One number. Each of `cuts` is a count of symbols, and the strip's column that comes after them."""

    strip: Grey
    text: str
    cuts: tuple[tuple[int, int], ...]


def labelled_pictures(source: Path) -> list[Labelled]:
    """From a CSV file, a folder with labels.csv in it, or a folder that has a folder for each number."""
    if not source.exists():
        raise GlassnetError(f"{source} does not exist. Check its spelling.")
    table = picture_folders.label_list(source) if source.is_dir() else source
    listed = picture_table.read(Table.read(table)) if table else picture_folders.read(source)
    pictures = {}
    for entry in listed:
        if (rows := label_rows(entry.label)) is None:
            raise GlassnetError(
                f"{entry.file.path} is labelled {entry.label!r}, which is not a number. "
                "Use digits and . , - / : with a space between numbers and | between rows."
            )
        pictures[entry.file] = Labelled(entry.file, rows)  # a later correction replaces an earlier one
    return list(pictures.values())


def digits_of(text: str) -> str:
    return re.sub(r"[^0-9]", "", text)


def lessons_in(model: Model, image: Image.Image, rows: Sequence[str], digits_only: bool) -> list[Lesson]:
    """The picture's numbers with their labels; nothing if its rows and theirs differ in number."""
    sheet, findings, unread = survey(model, inks_of(image))
    words = [finding.word for finding in findings] or unread or sheet.words
    found = [[words[index] for index in row] for row in reading_order(words)]
    if len(rows) == 1 and found:
        found = [max(found, key=lambda row: sum(blob.area for word in row for blob in word.blobs))]
    if len(found) != len(rows):
        return []
    lessons = []
    for row, label in zip(found, rows, strict=True):
        texts = label.split()
        if len(texts) != len(row):
            row, texts = [joined(row)], ["".join(texts)]
        for word, text in zip(row, texts, strict=True):
            lessons.append(_lesson(model, sheet.strip(word, View()), text, digits_only))
    return [lesson for lesson in lessons if lesson.strip.shape[1] > 2 * STEP * len(lesson.text)]


def _lesson(model: Model, strip: Grey, text: str, digits_only: bool) -> Lesson:
    along = probabilities(model, strip)
    if digits_only:  # The label leaves out any point, and the reader must not learn to do the same.
        options = [text, *(text[:at] + mark + text[at:] for at in range(1, len(text)) for mark in ".,")]
        options += [option for option in spellings(along) if digits_of(option) == text and is_number(option)]
        targets = np.full((len(options), max(map(len, options))), -1, np.int32)
        for target, option in zip(targets, options, strict=True):
            target[: len(option)] = [ALPHABET.index(symbol) + 1 for symbol in option]
        costs = model.loss.cost(np.tile(np.log(along + 1e-30), (len(options), 1, 1, 1)), targets)[0]
        text = options[int(np.where(costs > 0, costs, np.inf).argmin())] if costs[0] > 0 else text
    return Lesson(strip, text, _cuts(model, strip, text))


def _cuts(model: Model, strip: Grey, text: str) -> tuple[tuple[int, int], ...]:
    """The thinnest columns before which the text's start is read, or after which its end is."""
    ink = cv2.blur(np.square(strip, dtype=np.float32).sum(axis=0, keepdims=True), (3, 1))[0]
    inner = np.arange(2 * MARGIN, len(ink) - 2 * MARGIN)
    dips = [x for x in inner.tolist() if ink[x - 4 : x + 5].argmin() == 4]
    cuts = {}
    for x in sorted(dips, key=lambda x: ink[x])[: len(text) - 1][::-1]:
        halves = (spellings(probabilities(model, part)) for part in (strip[:, :x], strip[:, x:]))
        start, end = (max(half, key=half.__getitem__, default="") for half in halves)
        adds_up = len(digits_of(start + end)) == len(digits_of(text))
        if start and end and adds_up and (text.endswith(end) or text.startswith(start)):
            cuts[len(text) - len(end) if text.endswith(end) else len(start)] = x
    # Beside a point, nothing says on which side of the cut it fell.
    return tuple((count, x) for count, x in cuts.items() if text[count - 1 : count + 1].isdigit())


def vary(lessons: Sequence[Lesson], rng: Random) -> Line:
    """A lesson as it might have been: stretched, bent and inked otherwise, or spliced with another."""
    lesson = rng.choice(lessons)
    strip, text = lesson.strip, lesson.text
    if lesson.cuts and rng.random() < 0.5:
        strip, text = _spliced(lessons, lesson, rng)
    return _distorted(strip, rng), text


def _spliced(lessons: Sequence[Lesson], first: Lesson, rng: Random) -> Line:
    """The start of one number and the end of another, so that no number can be known by heart."""
    second = rng.choice(lessons)
    second = second if second.cuts else first
    (end, right), (start, left) = rng.choice(first.cuts), rng.choice(second.cuts)
    text = first.text[:end] + second.text[start:]
    if not is_number(text):
        return first.strip, first.text
    return np.hstack([first.strip[:, :right], second.strip[:, left:]]), text


def _distorted(strip: Grey, rng: Random) -> Grey:
    down = min(rng.lognormvariate(0, 0.09), (HEIGHT - 1) / INK_HEIGHT)
    across, shear = down * rng.lognormvariate(0, 0.17), rng.gauss(0, 0.2)
    width = round((strip.shape[1] - 2 * MARGIN) * across + abs(shear) * HEIGHT / 2) + 2 * MARGIN
    noise = np.random.default_rng(rng.getrandbits(32))
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2
    y = np.arange(HEIGHT, dtype=np.float32)[:, None] - (HEIGHT - 1) / 2
    bend = wobble(width, HEIGHT, rng.uniform(0.3, 1.3), rng)
    bend[..., 0] += x / across + shear * y + (strip.shape[1] - 1) / 2
    bend[..., 1] += y / down + x * (rng.gauss(0, 3) / (width + 20)) + (HEIGHT - 1) / 2 + rng.gauss(0, 1)
    paper = int(np.median(strip[::3, ::3]))
    ink = cv2.remap(strip, bend[..., 0], bend[..., 1], cv2.INTER_LINEAR, borderValue=min(paper, 60))
    if (kind := rng.random()) < 0.4:
        change = cv2.dilate if kind < 0.2 else cv2.erode
        ink = cv2.addWeighted(ink, 0.4, change(ink, np.ones((2, 2), np.uint8)), 0.6, 0)
    curve = 255 * np.linspace(0, 1, 256, dtype=np.float32) ** rng.lognormvariate(0, 0.3)
    grainy = curve[as_grey(ink)] + rng.uniform(0, 8) * noise.standard_normal(ink.shape, np.float32)
    return stretch_contrast(grainy.clip(0, 255).astype(np.uint8))
