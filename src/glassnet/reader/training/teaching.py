"""Adapts a reader to a user's own writing."""

import dataclasses
import hashlib
import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
from PIL import ImageFont

from glassnet import nn
from glassnet.data import load_data
from glassnet.data.pictures import PictureError
from glassnet.data.workers import in_parallel
from glassnet.errors import GlassnetError
from glassnet.model import Model, Record
from glassnet.reader.page import read_image
from glassnet.reader.recogniser import ModelSource, alphabet, reader_model, strip_for
from glassnet.reader.training import glyphs
from glassnet.reader.training.cursive import cursive_hand
from glassnet.reader.training.examples import Line, lines, pack
from glassnet.reader.training.fine_tuning import (
    Example,
    Labelled,
    digits_of,
    examples_in,
    labelled_pictures,
    vary,
)
from glassnet.reader.training.lines import Sources
from glassnet.reader.training.templates import template_hand
from glassnet.reader.training.typefaces import Typeface
from glassnet.training.loop import Progress, fit
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches

log = logging.getLogger("glassnet")

BATCH_SIZE = 16
RECIPE = Recipe(
    "teach",
    loss=nn.CTC(),
    optimizer="muon",
    lr=4e-4,
    warmup=0.1,
    batch_size=BATCH_SIZE,
    group_size=8,
    epochs=1,
)
FEWEST_PICTURES = 5
SET_ASIDE = 0.2
MOST_STEPS = 600
OWN_SHARE = 0.5  # of the lines; the rest are ordinary ones, so that nothing is forgotten


@dataclass(frozen=True)
class Score:
    """Counts of pictures."""

    pictures: int
    right: int
    sure: int
    sure_and_wrong: int


@dataclass(frozen=True)
class Taught:
    """The new reader, and how the old and the new did on the pictures that were set aside."""

    model: Model
    learned_from: int
    before: Score
    after: Score


def teach(
    folder: str | os.PathLike[str],
    model: ModelSource = None,
    *,
    seed: int = 0,
    steps: int | None = None,
    device: str | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
) -> Taught:
    """Teaches `model`, or the shipped reader, from a folder with labels.csv or a folder per digit."""
    reader, pictures = reader_model(model), labelled_pictures(Path(folder))
    digits_only = all(row.replace(" ", "").isdigit() for picture in pictures for row in picture.rows)

    def study(picture: Labelled) -> tuple[bytes, list[Example]] | PictureError:
        try:
            image = picture.open()
        except PictureError as error:
            return error
        return hashlib.sha256(image.tobytes()).digest(), examples_in(reader, image, picture.rows, digits_only)

    distinct = {}  # a copy of a picture must not be on both sides of the split
    for picture, result in zip(pictures, in_parallel(study, pictures, "Looking at pictures"), strict=True):
        if isinstance(result, PictureError):
            log.warning("Left out: %s", result)
        else:
            distinct[result[0]] = picture, result[1]
    if len(distinct) < FEWEST_PICTURES:
        raise GlassnetError(
            f"{folder} has {len(distinct)} different labelled pictures; "
            f"teaching needs {FEWEST_PICTURES}. Add more."
        )
    studied = list(distinct.values())
    Random(seed).shuffle(studied)
    count = round(SET_ASIDE * len(studied))
    set_aside, kept = [picture for picture, _ in studied[:count]], [own for _, own in studied[count:] if own]
    if unmatched := [picture for picture, own in studied[count:] if not own]:
        first = unmatched[0].file.path
        log.warning(
            "Left out %d pictures whose writing does not match their labels, such as %s",
            len(unmatched),
            first,
        )
    examples = [example for own in kept for example in own]
    if not examples:
        raise GlassnetError(f"No picture in {folder} shows writing that matches its label. Check the labels.")

    source = _Practice(reader, examples, steps or min(150 + 3 * len(examples), MOST_STEPS), seed)
    taught = fit(
        dataclasses.replace(reader, record=Record()),
        source,
        RECIPE,
        seed=seed,
        progress=progress,
        device=device,
    )
    return Taught(taught, len(kept), *(score(one, set_aside, digits_only) for one in (reader, taught)))


def score(model: Model, pictures: Sequence[Labelled], digits_only: bool) -> Score:
    """Reads whole pictures, as `read` would."""
    plain = digits_of if digits_only else lambda text: "".join(text.split())
    pages = in_parallel(lambda picture: read_image(model, picture.open()), pictures, "Scoring")
    marks = [
        (plain(p.text) == plain("".join(one.rows)), p.sure) for one, p in zip(pictures, pages, strict=True)
    ]
    right, sure = np.array(marks).T
    return Score(len(pictures), int(right.sum()), int(sure.sum()), int((sure & ~right).sum()))


def bundled_sources(seed: int) -> Sources:
    """What ships in the package: the MNIST sample, our own digit forms and Pillow's font."""
    rng, sample = np.random.default_rng(seed), load_data("sample").train
    chosen = rng.permutation(len(sample))[:2000]
    mnist = glyphs.hand_from_pictures(sample.inputs[chosen, :, :, 0], sample.labels[chosen])
    templates = template_hand(8, rng)
    font = ImageFont.load_default(64)
    assert isinstance(font, ImageFont.FreeTypeFont)
    faces = [Typeface(font)]
    return Sources([mnist, templates, cursive_hand(templates, 2, rng)], [2, 1, 2], faces, faces)


class _Practice:
    """A source of fresh rows at every step."""

    batch_size = BATCH_SIZE

    def __init__(self, reader: Model, examples: list[Example], steps: int, seed: int) -> None:
        self.steps_per_epoch, self._reader, self._examples, self._seed = steps, reader, examples, seed
        # Composing an ordinary line takes about as long as learning from it, so each is used a few times.
        composed = lines(bundled_sources(seed), Random(seed), partial(strip_for, reader))
        self._ordinary = list(itertools.islice(composed, 8 * steps))

    def batches(self, step: int, most: int) -> Batches:
        rng, reader = Random(f"{self._seed} {step}"), self._reader

        def mixed() -> Iterator[Line]:
            while True:
                yield (
                    vary(reader, self._examples, rng)
                    if rng.random() < OWN_SHARE
                    else rng.choice(self._ordinary)
                )

        pictures, targets = pack(
            mixed(), self.batch_size, alphabet(reader).symbols, rng, reader.preparation.shape[0]
        )
        return Batches(pictures, targets, np.arange(self.batch_size)[None])
