"""A user's labelled pictures as a fine-tuning set, and endless variations on it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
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
from glassnet.reader.corrections import label_rows, numbers_of
from glassnet.reader.decoding import decode, is_number, tidy
from glassnet.reader.geometry import Grey, Rect, as_grey
from glassnet.reader.preprocess import STEP, View, tones
from glassnet.reader.reading import DECODING_SIZE
from glassnet.reader.recogniser import alphabet, probabilities, strip_for
from glassnet.reader.segment import Kind, Mark
from glassnet.reader.structure import lay_out
from glassnet.reader.survey import segmented, survey, usual_height
from glassnet.reader.training.examples import Line, bent, loose_strip


@dataclass(frozen=True)
class Labelled:
    file: PictureFile
    rows: tuple[str, ...]  # each is numbers with spaces between them

    def open(self) -> Image.Image:
        if self.file.box is None:
            return open_picture(self.file.path, at_least=DECODING_SIZE)
        return open_picture(open_picture(self.file.path).crop(self.file.box))


@dataclass(frozen=True)
class Example:
    """One number on its piece of paper.

    Each of `cuts` is a count of symbols, and the column of `strip` after them.
    """

    grey: Grey
    box: Rect
    is_bright: bool
    text: str
    strip: Grey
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


def examples_in(model: Model, image: Image.Image, rows: Sequence[str], digits_only: bool) -> list[Example]:
    """The picture's numbers with their labels; nothing if its rows and theirs differ in number."""
    seen = survey(tones(image))
    segments = segmented(seen)
    layout = lay_out(segments, usual_height(segments.marks))
    marks = [
        (part, entry.row, entry.mark)
        for part, own in enumerate([*(grid.entries for grid in layout.grids), layout.loose])
        for entry in own
    ]
    # The labels say that there are numbers, whatever the segmenter takes them for.
    marks = [each for each in marks if each[2].kind == Kind.NUMBER and each[2].is_clear] or marks
    found = [[mark for _, _, mark in row] for _, row in groupby(marks, lambda each: each[:2])]
    if len(rows) == 1 and found:
        found = [
            max(found, key=lambda row: sum(mark.box.width * mark.box.height * mark.strength for mark in row))
        ]
    if len(found) != len(rows):
        return []
    examples = []
    for row, label in zip(found, rows, strict=True):
        texts = numbers_of(label)
        if len(texts) != len(row):
            row, texts = [reduce(Mark.joined, row)], ["".join(texts)]
        for mark, text in zip(row, texts, strict=True):
            strip = strip_for(model, seen.grey, mark.box, mark.is_bright, View())
            if strip.shape[1] > 2 * STEP * len(text) and set(text) <= set(alphabet(model).symbols):
                written = _as_written(model, strip, text, digits_only)
                examples.append(
                    Example(
                        *_around(seen.grey, mark.box),
                        mark.is_bright,
                        written,
                        strip,
                        _cuts(model, strip, written),
                    )
                )
    return examples


def _around(grey: Grey, box: Rect) -> tuple[Grey, Rect]:
    """A copy of the paper near a box, so that the whole page need not be kept."""
    corners = replace(box, width=box.width + 2 * box.height, height=2.4 * box.height).corners
    (left, top), (right, bottom) = (
        ends.clip(0).astype(int).tolist() for ends in (corners.min(axis=0), corners.max(axis=0))
    )
    return grey[top : bottom + 1, left : right + 1].copy(), box.moved(-left, -top)


def _as_written(model: Model, strip: Grey, label: str, digits_only: bool) -> str:
    """A label leaves out units, and perhaps points. The reader must not learn to do the same."""
    [along], symbols = probabilities(model, [strip]), alphabet(model).symbols
    seen = "".join(symbols[symbol - 1] for symbol, _ in groupby(along.argmax(axis=1).tolist()) if symbol)
    cores = [label, label.lstrip("-")]
    if digits_only:
        cores += [label[:at] + point + label[at:] for at in range(1, len(label)) for point in ".,"]
        cores += [text for text in decode(along, symbols) if is_number(text)]
    before, *_, after = re.split(r"[0-9]+", f"{seen}0" if not digits_of(seen) else seen)
    plain = digits_of if digits_only else tidy
    options = [
        label,
        *(
            text
            for core in cores
            for text in (core, before + core + after)
            if plain(text) == label and "?" not in text
        ),
    ]
    targets = np.full((len(options), max(map(len, options))), -1, np.int32)
    for target, option in zip(targets, options, strict=True):
        target[: len(option)] = [symbols.index(symbol) + 1 for symbol in option]
    costs = model.loss.cost(np.tile(np.log(along + 1e-30), (len(options), 1, 1, 1)), targets)[0]
    return options[int(np.where(costs > 0, costs, np.inf).argmin())] if costs[0] > 0 else label


def _cuts(model: Model, strip: Grey, text: str) -> tuple[tuple[int, int], ...]:
    """The thinnest columns before which the text's start is read, or after which its end is."""
    ink = cv2.blur(np.square(strip, dtype=np.float32).sum(axis=0, keepdims=True), (3, 1))[0]
    inner = np.arange(View.margin + 5, len(ink) - View.margin - 5)
    dips = [x for x in inner.tolist() if ink[x - 4 : x + 5].argmin() == 4]
    cuts = {}
    for x in sorted(dips, key=lambda x: ink[x])[: len(text) - 1][::-1]:
        halves = (
            decode(along, alphabet(model).symbols)
            for along in probabilities(model, (strip[:, :x], strip[:, x:]))
        )
        start, end = (max(half, key=half.__getitem__, default="") for half in halves)
        adds_up = len(digits_of(start + end)) == len(digits_of(text))
        if start and end and adds_up and (text.endswith(end) or text.startswith(start)):
            cuts[len(text) - len(end) if text.endswith(end) else len(start)] = x
    # Beside a point, nothing says on which side of the cut it fell.
    return tuple((count, x) for count, x in cuts.items() if text[count - 1 : count + 1].isdigit())


def vary(model: Model, examples: Sequence[Example], rng: Random) -> Line:
    """An example as it might have been: stretched, bent and inked otherwise, or spliced with another."""
    first, second = rng.choice(examples), rng.choice(examples)
    if first.cuts and rng.random() < 0.5:  # so that no number can be known by heart
        second = second if second.cuts else first
        (end, right), (start, left) = rng.choice(first.cuts), rng.choice(second.cuts)
        if is_number(tidy(text := first.text[:end] + second.text[start:])):
            spliced = np.hstack([first.strip[:, :right], second.strip[:, left:]])
            return bent(as_grey(cv2.resize(spliced, None, fx=rng.lognormvariate(0, 0.12), fy=1)), rng), text
    return bent(
        loose_strip(partial(strip_for, model), first.grey, first.box, first.is_bright, rng, 0.17), rng
    ), first.text
