"""Trains the two networks that ship with glassnet's reader, from random weights.

    python scripts/train_reader.py ../shared/data WORK_FOLDER [--device cuda]

WORK_FOLDER keeps the checkpoints, so a stopped run goes on from there. It needs Linux, and says how to
install the fonts that it lacks. Run calibrate_reader.py afterwards.
"""

import argparse
import dataclasses
import multiprocessing
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import cv2
import numpy as np
import reader_sources
from threadpoolctl import threadpool_limits

from glassnet import nn
from glassnet.data.preparation import Preparation
from glassnet.model import Alphabet, Maps, Model, load_model
from glassnet.reader.preprocess import STRIP_HEIGHT
from glassnet.reader.segment import CHOICES, MAPS
from glassnet.reader.symbols import ALPHABET
from glassnet.reader.training import examples, networks
from glassnet.reader.training.lines import Sources
from glassnet.training.loop import Progress, fit
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches

type Shard = tuple[np.ndarray, np.ndarray]  # inputs and targets

SHIPPED = Path(examples.__file__).parents[1]
STEPS_A_SHARD = 4
WINDOW = 200  # shards in memory
FORK = multiprocessing.get_context("fork")


def patches(sources: Sources, count: int, rng: Random) -> Shard:
    pictures, targets = zip(*(examples.patch(sources, rng) for _ in range(count)), strict=True)
    return np.stack(pictures)[..., None], np.stack(targets)


def rows(sources: Sources, count: int, rng: Random) -> Shard:
    return examples.pack(examples.lines(sources, rng), count, ALPHABET, rng)


@dataclass(frozen=True)
class Job:
    network: nn.Network
    shape: nn.Shape
    decoder: Alphabet | Maps
    loss: nn.Loss
    compose: Callable[[Sources, int, Random], Shard]
    batch_size: int
    steps: int
    reuse: int  # how often each composed example is learned from, on average
    cores: float  # its share of them, for comtone


JOBS = {
    "segmenter": Job(
        networks.SEGMENTER,
        (examples.PATCH, examples.PATCH, 1),
        Maps(MAPS),
        networks.Segmentation(),
        patches,
        32,
        20_000,
        12,
        0.33,
    ),
    "recogniser": Job(
        networks.RECOGNISER,
        (STRIP_HEIGHT, examples.ROW_WIDTH, 1),
        Alphabet(ALPHABET, "raw"),
        nn.CTC(),
        rows,
        256,
        20_000,
        4,
        0.6,
    ),
}

_sources: Sources  # set before any fork, so that no process has to unpickle it


def shard(name: str, seed: int) -> Shard:
    return JOBS[name].compose(_sources, STEPS_A_SHARD * JOBS[name].batch_size, Random(f"{name} {seed}"))


class Stream:
    """Batches from shards that other processes compose meanwhile. Each new one is mixed with recent ones."""

    def __init__(self, name: str, job: Job, processes: int) -> None:
        self.batch_size, self.steps_per_epoch, self.waited = job.batch_size, job.steps, 0.0
        self._name, self._reuse, self._ahead, self._pool = (
            name,
            job.reuse,
            2 * processes,
            FORK.Pool(processes),
        )
        self._shards = {}

    def batches(self, step: int, most: int) -> Batches:
        turn, done = divmod(step, STEPS_A_SHARD)
        newest, repeat = divmod(turn, self._reuse)
        for seed in range(newest, newest + self._ahead):
            if seed not in self._shards:
                self._shards[seed] = self._pool.apply_async(shard, (self._name, seed))
        self._shards.pop(newest - WINDOW, None)
        rng, before = np.random.default_rng(turn), time.monotonic()
        inputs, targets = self._shards[
            rng.integers(min(self._shards), newest + 1) if repeat else newest
        ].get()
        self.waited += time.monotonic() - before
        return Batches(
            inputs, targets, rng.permutation(len(inputs)).reshape(STEPS_A_SHARD, -1)[done : done + most]
        )


def translate_segmentation() -> None:
    import torch

    from glassnet.training.pytorch.layers import translates

    @translates(networks.Segmentation)
    def cost(loss, logits, targets, on_host):
        logistic = partial(torch.nn.functional.binary_cross_entropy_with_logits, reduction="none")
        wanted, weights = networks.page_targets(torch, targets, logits.dtype)
        bright, levels, weight = networks.core_targets(torch, targets, logits.dtype)
        page, tone, edges = logits.tensor_split((networks.EVERYWHERE, CHOICES), dim=-1)
        smooth = ((edges - levels).square() + networks.SMOOTHING**2).sqrt()
        own = networks.PIXEL_WEIGHT * logistic(tone, bright).sum(-1) + (weight * smooth).sum(-1)
        total = (weights * logistic(page, wanted)).sum() + (own * networks.in_cores(targets)).sum()
        return total, loss.correct(logits, targets)


def train(name: str, arguments: argparse.Namespace) -> None:
    job = dataclasses.replace(
        JOBS[name],
        **{key: value for key in ("steps", "reuse") if (value := getattr(arguments, f"{name}_{key}"))},
    )
    stream = Stream(name, job, max(round(job.cores * os.process_cpu_count()), 1))
    if arguments.device:
        translate_segmentation()
    checkpoint, preparation = (
        arguments.work / f"{name}-checkpoint.safetensors",
        Preparation(job.shape, (0.0,), (128.0,)),
    )
    layout = job.network.layout(job.shape)
    model = Model(
        preparation, job.network, layout.parameters.start(), layout.state.start(), job.decoder, job.loss
    )
    if checkpoint.exists():
        model = load_model(checkpoint, layers=[networks.Segmentation])
    recipe = Recipe(
        name,
        loss=job.loss,
        optimizer="muon",
        lr=arguments.lr,
        weight_decay=0.03,
        warmup=0.03,
        epochs=1,
        batch_size=job.batch_size,
        group_size=job.batch_size,
        precision="bfloat16" if arguments.device else "float32",
    )
    started, recent = time.monotonic(), []

    def report(now: Progress) -> None:
        recent.append((now.cost, now.accuracy))
        if now.step % max(job.steps // 80 * 4, 1) == 0:
            cost, right = np.mean(recent, axis=0)
            seconds = f"{time.monotonic() - started:.0f} s, {stream.waited:.0f} of them waiting for pages"
            print(
                f"{name}: step {now.step} of {now.total}, cost {cost:.3f}, right {right:.1%}, {seconds}",
                flush=True,
            )
            recent.clear()

    model = fit(model, stream, recipe, out=checkpoint, progress=report, device=arguments.device)
    loss = job.loss if isinstance(job.loss, nn.LOSSES) else nn.Logistic()  # so that it opens like any model
    Model(preparation, job.network, model.parameters, model.state, job.decoder, loss).save(
        arguments.out / f"{name}.safetensors"
    )
    checkpoint.unlink(missing_ok=True)


def main() -> None:
    global _sources
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="holds mnist/ and reader-training/")
    parser.add_argument("work", type=Path)
    parser.add_argument("--networks", nargs="+", choices=JOBS, default=list(JOBS))
    for name, job in JOBS.items():
        parser.add_argument(f"--{name}-steps", type=int, help=f"default {job.steps}")
        parser.add_argument(f"--{name}-reuse", type=int, help=f"default {job.reuse}")
    parser.add_argument("--lr", type=float, default=3e-3)
    parser.add_argument("--fonts", type=Path, default=Path("/usr/share/fonts"))
    parser.add_argument("--out", type=Path, default=SHIPPED)
    parser.add_argument("--device", help="train through PyTorch on this device")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    cv2.setNumThreads(1)
    threadpool_limits(1)

    _sources, _ = reader_sources.sources(arguments.data, arguments.work, arguments.fonts)
    trainers = [FORK.Process(target=train, args=(name, arguments)) for name in arguments.networks]
    for trainer in trainers:
        trainer.start()
    for trainer in trainers:
        trainer.join()
    raise SystemExit(any(trainer.exitcode for trainer in trainers))


if __name__ == "__main__":
    main()
