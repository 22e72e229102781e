"""Fits what the shipped reader calls sure, on composed pages in held-out hands and on held-out real crops.

    python scripts/calibrate_reader.py ../shared/data WORK_FOLDER

It writes the thresholds into the two networks' files, and prints the best `Pooling` for second_opinion.py.
"""

import argparse
import copy
import csv
import io
import itertools
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random

import cv2
import numpy as np
import reader_sources

from glassnet.model import Calibration
from glassnet.reader import recogniser, segment
from glassnet.reader.decoding import Chances, is_number, tidy
from glassnet.reader.geometry import Grey, Rect
from glassnet.reader.recogniser import Hypotheses, first_opinions, reader_model, wants_second_opinion
from glassnet.reader.second_opinion import Opinion, Pooling, pooled, second_opinion
from glassnet.reader.segment import Kind, Mark
from glassnet.reader.survey import segmented, survey
from glassnet.reader.training import pages
from glassnet.reader.training.lines import Sources
from glassnet.reader.training.sheet import Item

RIGHT_WHEN_SURE = 0.985  # of writing that is harder than most, and of crops with a few wrong labels
LEAST_STRENGTHS = (0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Sample:
    """A mark that the segmenter took for a number."""

    strength: float
    first: Chances
    second: Opinion | None
    truth: str

    def numbers(self, pooling: Pooling) -> Chances:
        """A comma counts as a point, as it does in the real crops' labels."""
        found = Hypotheses(pooled(self.first, self.second, pooling) if self.second else self.first).numbers
        plain: Chances = {}
        for text, chance in sorted(found.items(), key=lambda item: item[1]):
            plain[text.replace(",", ".")] = chance
        return plain


def sampled(grey: Grey, marks: list[Mark], truths: list[str]) -> Iterator[Sample]:
    for mark, own, truth in zip(*first_opinions(reader_model(), grey, marks), truths, strict=True):
        if own.numbers:
            second = second_opinion(grey, mark) if wants_second_opinion(reader_model(), mark, own) else None
            yield Sample(mark.strength, own.chances, second, truth.replace(",", "."))


def numbers_in(grey: Grey) -> list[Mark]:
    return [mark for mark in segmented(survey(grey)).marks if mark.kind == Kind.NUMBER and mark.is_clear]


def is_whole(box: Rect, item: Item) -> bool:
    """A box that holds part of a number reads as surely as any, so no threshold can tell it."""
    return (
        item.is_whole
        and abs(box.x - item.box.x) + abs(box.width - item.box.width) / 2 < 0.4 * item.box.height
    )


def composed(sources: Sources, count: int) -> Iterator[Sample]:
    rng = Random("calibration")
    for _ in range(count):
        photos = [
            pages.page(sources, rng, rng.uniform(18, 34), 24, 16),
            *(pages.single(sources, rng, 30) for _ in range(6)),
        ]
        for photo in photos:
            marks, truths = [], []
            for mark in numbers_in(photo.grey):
                item = next((item for item in photo.items if item.box.holds(mark.box.x, mark.box.y)), None)
                if (
                    item
                    and item.kind == Kind.NUMBER
                    and is_number(tidy(item.label))
                    and is_whole(mark.box, item)
                ):
                    marks.append(mark)
                    truths.append(tidy(item.label))
            yield from sampled(photo.grey, marks, truths)


def real(folder: Path) -> Iterator[Sample]:
    crops = list(reader_sources.register_crops(folder, held_out=True))
    with zipfile.ZipFile(folder / "saral-digits.zip") as archive:
        for row in csv.DictReader(io.StringIO(archive.read("labels.csv").decode())):
            crops.append(
                (
                    cv2.imdecode(np.frombuffer(archive.read(row["file"]), np.uint8), cv2.IMREAD_GRAYSCALE),
                    row["label"],
                )
            )
    for grey, label in crops:
        if len(marks := numbers_in(grey)) == 1:
            yield from sampled(grey, marks, [label])


def best_pooling(groups: list[list[Sample]]) -> Pooling:
    """By the likelihood of the truth, with composed and real writing counting alike."""

    def cost(pooling: Pooling) -> float:
        return -sum(
            np.mean([np.log(s.numbers(pooling).get(s.truth, 0) + 1e-3) for s in group]) for group in groups
        )

    grid = itertools.product((0.6, 0.8, 1.0, 1.2), (0.2, 0.4, 0.6, 0.8), (0.003, 0.01, 0.03, 0.1))
    return min(itertools.starmap(Pooling, grid), key=cost)


def thresholds(groups: list[list[Sample]]) -> tuple[float, float]:
    """The least confidence and strength that make the most readings sure, and enough of those right."""
    table = []
    for group in groups:
        for sample in group:
            text, chance = max(sample.numbers(Pooling()).items(), key=lambda item: item[1])
            is_strange = Hypotheses(sample.first).is_strange  # which is a doubt of its own
            table.append(
                (chance * (not is_strange), sample.strength, text == sample.truth, 1 / sum(map(len, groups)))
            )
    confidence, strength, right, weight = np.array(sorted(table, reverse=True)).T
    best = 0.0, 1.0, 1.0
    for least in LEAST_STRENGTHS:
        sure = (weight * (strength >= least)).cumsum()
        enough = np.flatnonzero((weight * (strength >= least) * right).cumsum() >= RIGHT_WHEN_SURE * sure)
        best = max(best, (sure[enough[-1]], round(float(confidence[enough[-1]]), 3), least))
    print(f"Held out: {weight @ right:.1%} right; {best[0]:.1%} sure from {best[1]} and strength {best[2]}")
    return best[1:]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="holds mnist/ and reader-training/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--pages", type=int, default=150)
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"))
    arguments = parser.parse_args()
    _, held_out = reader_sources.sources(arguments.data, arguments.work, arguments.fonts)
    groups = [list(composed(held_out, arguments.pages)), list(real(arguments.data / "reader-training"))]
    print(f"{len(groups[0])} composed numbers and {len(groups[1])} real ones. Best: {best_pooling(groups)}")
    for module, model, threshold in zip(
        (recogniser, segment), (reader_model(), segment.segmenter()), thresholds(groups), strict=True
    ):
        copy.replace(model, calibration=Calibration(threshold=threshold)).save(module.SHIPPED)


if __name__ == "__main__":
    main()
