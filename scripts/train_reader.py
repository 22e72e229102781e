"""Trains the reader that ships with glassnet, on glassnet's own engine.

    python scripts/train_reader.py ../shared/data WORK_FOLDER

WORK_FOLDER keeps the composed lines (8 KB a row) and the checkpoint, so a stopped run goes on from there.
It needs Linux, and says how to install the fonts that it lacks.
"""

import argparse
import dataclasses
import itertools
import time
from functools import partial
from pathlib import Path
from random import Random

import cv2
import numpy as np
from reader_sources import scribes

from glassnet import nn
from glassnet.data.preparation import Preparation
from glassnet.data.workers import in_processes
from glassnet.model import Alphabet, Calibration, Model, load_model
from glassnet.reader.recogniser import SHIPPED, probabilities, recognise
from glassnet.reader.sheet import View, cut_strip
from glassnet.reader.spelling import is_number, spellings
from glassnet.reader.strip import ALPHABET, HEIGHT, INK_HEIGHT, MARGIN, Grey
from glassnet.reader.synth import texts
from glassnet.reader.synth.scribe import ROW_WIDTH, Line, Scribe, pack
from glassnet.training.loop import Progress, fit
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Examples

RECIPE = Recipe(
    "reader",
    loss=nn.CTC(),
    optimizer="muon",
    lr=2.5e-3,
    weight_decay=0.03,
    warmup=0.03,
    batch_size=32,
    group_size=8,
)
BLOCK = 1000  # rows composed from one seed
RIGHT_WHEN_SURE = 0.99  # on held-out writers' longer numbers, some of which are past reading


def block(
    channels: int, size: tuple[int, int] = (3, 3), pool: tuple[int, int] | None = None
) -> list[nn.Layer]:
    padding = (1 if size == (3, 3) else 0, size[1] // 2)
    pooling = [nn.MaxPool(pool)] if pool else []
    return [nn.Conv(channels, size, padding=padding, bias=False), *pooling, nn.BatchNorm(), nn.ReLU()]


NETWORK = nn.Network(
    *block(16, pool=(2, 2)),
    *block(48, pool=(2, 2)),  # from here on, a step for every 4 pixels
    *block(64),
    *block(64, pool=(2, 1)),
    *block(96),
    *block(96, pool=(2, 1)),
    *block(128, (2, 3)),  # from here on, one row
    *block(128, (1, 5)),
    *block(128, (1, 3)),
    nn.Conv(len(ALPHABET) + 1, 1),
)


def new_model() -> Model:
    preparation = Preparation((HEIGHT, ROW_WIDTH, 1), mean=(0.0,), std=(128.0,))
    layout = NETWORK.layout(preparation.shape)
    return Model(
        preparation, NETWORK, layout.parameters.start(), layout.state.start(), Alphabet(ALPHABET), nn.CTC()
    )


def composed(scribe: Scribe, rows: int, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    pictures_file, targets_file = folder / f"pictures-{rows}.npy", folder / f"targets-{rows}.npy"
    if not targets_file.exists():
        pictures = np.lib.format.open_memmap(pictures_file, "w+", np.uint8, (rows, HEIGHT, ROW_WIDTH, 1))

        def compose(start: int) -> np.ndarray:
            rng, place = Random(start), pictures[start : start + BLOCK]
            place[:], targets = pack(lambda: scribe.line(rng), len(place), rng)
            return targets

        np.save(targets_file, np.concatenate([*in_processes(compose, range(0, rows, BLOCK), "Composing")]))
    return np.load(pictures_file, mmap_mode="r"), np.load(targets_file)


def viewed(strip: Grey, view: View) -> Grey:
    """A composed strip in one of the views that reading takes."""
    top = (HEIGHT - INK_HEIGHT) // 2
    box = MARGIN, top, strip.shape[1] - MARGIN, top + INK_HEIGHT
    return strip if view == View() else cut_strip(strip, box, view, pen=2)


def hard_lines(scribe: Scribe, count: int) -> list[Line]:
    """Handwritten numbers of several digits. Among easy lines, their errors would hide in the average."""
    rng = Random("calibration")
    long = (text for text in iter(partial(texts.number, rng), None) if len(text) > 2)
    return [scribe.handwritten(rng, text) for text in itertools.islice(long, count)]


def calibrated(model: Model, lines: list[Line]) -> Model:
    """Fits the temperature, then the lowest threshold above which numbers are right often enough."""
    plain = dataclasses.replace(model, calibration=Calibration())
    outputs = [probabilities(plain, strip) for strip, _ in lines]

    def spelled(temperature: float) -> list[dict[str, float]]:
        return [
            spellings(model.loss.probabilities(np.log(output + 1e-30) / temperature)) for output in outputs
        ]

    def cost(temperature: float) -> float:
        found = zip(spelled(temperature), lines, strict=True)
        return -float(np.mean([np.log(chances.get(text, 0) + 1e-5) for chances, (_, text) in found]))

    temperature = min((0.9, 1.0, 1.1, 1.2), key=cost)
    warmed = dataclasses.replace(model, calibration=Calibration(temperature))
    verdicts = [(recognise(warmed, partial(viewed, strip)), text) for strip, text in lines]
    answers = [
        (verdict.confidence, verdict.text == text) for verdict, text in verdicts if is_number(verdict.text)
    ]
    confidences, right = np.array(sorted(answers, reverse=True)).T
    sure = np.flatnonzero(right.cumsum() / np.arange(1, len(right) + 1) >= RIGHT_WHEN_SURE).max(initial=0)
    print(f"Held out: {right.mean():.2%} right, {sure / len(right):.1%} sure from {confidences[sure]:.3f}")
    return dataclasses.replace(
        model, calibration=Calibration(temperature, round(float(confidences[sure]), 3))
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="holds mnist/ and reader-training/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=int, default=700_000, help="of about 3.4 lines each")
    parser.add_argument("--epochs", type=float, default=4.5)
    parser.add_argument("--lr", type=float, default=RECIPE.lr)
    parser.add_argument("--start", type=Path, help="a reader to train further, in place of random weights")
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--device", help="train through PyTorch on this device")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)

    scribe, other_scribe = scribes(arguments.data, arguments.work)
    rng = Random(-1)
    held_out = pack(lambda: other_scribe.line(rng), 1000, rng)
    source = Examples(*composed(scribe, arguments.rows, arguments.work), RECIPE.batch_size, seed=0)
    checkpoint, report_at = arguments.work / "checkpoint.safetensors", 0.0

    def report(now: Progress) -> None:
        nonlocal report_at
        if time.monotonic() > report_at:
            report_at = time.monotonic() + 60
            print(f"{time.strftime('%X')} step {now.step} of {now.total}: cost {now.cost:.2f}", flush=True)

    start = checkpoint if checkpoint.exists() else arguments.start
    model = load_model(start) if start else new_model()
    recipe = RECIPE.override(epochs=arguments.epochs, lr=arguments.lr)
    model = fit(
        model,
        source,
        recipe,
        watch={"valid": held_out},
        out=checkpoint,
        progress=report,
        device=arguments.device,
    )
    model.save(arguments.out)
    print(f"Held-out cost: {model.record['history'][-1]['valid']['cost']:.3f}")
    calibrated(model, hard_lines(other_scribe, 20_000)).save(arguments.out)
    checkpoint.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
