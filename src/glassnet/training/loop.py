"""The one training loop. It owns the schedule, history, stopping and checkpoints; an engine takes steps."""

import dataclasses
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.nn.randomness import batch_keys
from glassnet.training import optimisers
from glassnet.training.engine import Engine, start_engine
from glassnet.training.ranks import is_first_rank
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import RunState
from glassnet.training.sources import Source

LEG = 5e9  # multiplications in the forward passes of one call to the engine: a fraction of a second
CHECKPOINT_SECONDS = 2  # at first; a long run saves once a minute
EXPLODED = 1000  # times the first cost
GLANCE = 1000  # examples of a watched split that are scored in the middle of an epoch

Watched = Mapping[str, tuple[NDArray[Any], NDArray[Any]]]  # inputs and targets, by the split's name


@dataclass(frozen=True)
class Progress:
    step: int
    total: int
    epoch: float
    cost: float  # of the latest few steps, like the accuracy
    accuracy: float
    model: Callable[[], Model]  # a checkpoint of this moment; call it before returning


class Diverged(GlassnetError):
    """The cost exploded. `history` is what came before."""

    def __init__(self, message: str, history: list[dict[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.history = history or []


def fit(
    model: Model,
    source: Source,
    recipe: Recipe,
    *,
    seed: int = 0,
    watch: Watched | None = None,
    out: Path | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
    device: str | None = None,
) -> Model:
    """Trains `model` with its own loss, and returns the result. A checkpoint goes on from where it stopped.

    Splits in `watch` are scored for the history, and steer nothing. If `progress` returns True, the run
    stops and its checkpoint is returned. Checkpoints go to `out`, also on Ctrl-C; the result is not saved.
    """
    if model.preparation.is_drawing and recipe.drawing_augmentation:
        recipe = recipe.override(augmentation=recipe.drawing_augmentation)
    run = RunState.of(model, recipe, seed, source.steps_per_epoch)
    engine = start_engine(model, recipe, device)
    multiplications = 10_000 + model.network.multiplications(model.layout.shapes[0])
    leg = max(1, int(LEG / (multiplications * source.batch_size)))

    described = model.record | {"recipe": recipe.describe()}

    def checkpoint() -> Model:
        record = described | vars(run) | {"history": list(run.history)}
        return dataclasses.replace(model, **engine.snapshot()._asdict(), record=record)

    timer = _SavingTimer()
    with _deferred_interrupt() as interrupted:
        while run.step < run.last_step:
            until = run.next_epoch() if engine.is_remote else min(run.step + leg, run.next_mark())
            report, batch = _take_steps(engine, source, recipe, run, until - run.step)
            if run.add(report, batch):
                run.history[-1] |= _scores(run, recipe, checkpoint, watch or {})
                if _has_settled(run, recipe):
                    run.last_step = run.step
            cost, accuracy, _ = report.mean(axis=0).tolist()
            now = Progress(run.step - run.first_step, run.length, run.epochs, cost, accuracy, checkpoint)
            stop = (progress and progress(now)) or interrupted.is_set()
            if run.step == run.last_step:
                break
            if out and is_first_rank() and (stop or timer.is_due()):
                with timer.saving():
                    checkpoint().save(out)
            if interrupted.is_set():
                raise KeyboardInterrupt
            if stop:
                return checkpoint()
    return dataclasses.replace(checkpoint(), optimiser={})


def _take_steps(
    engine: Engine, source: Source, recipe: Recipe, run: RunState, most: int
) -> tuple[NDArray[np.float64], int]:
    """Takes up to `most` steps. Returns the engine's report on them, and their batch size."""
    batches = source.batches(run.step, most)
    steps, batch = batches.order.shape
    numbers = np.arange(steps) + run.step - run.first_step
    settings = optimisers.settings(recipe, numbers, run.length, min(1, batch / source.batch_size))
    report = engine.run(batches, batch_keys(run.seed, run.step, steps, batch), settings).astype(float)

    if run.first_cost is None:
        run.first_cost = float(report[0, 0])
    if not np.isfinite(report).all() or report[:, 0].mean() > EXPLODED * max(run.first_cost, 1):
        cause = f"The learning rate, {recipe.lr:g}, is probably too large: try {recipe.lr / 10:g}."
        if not math.isfinite(run.first_cost):
            cause = "No weight had moved yet: look for inputs that are huge, or not numbers."
        raise Diverged(f"The cost exploded by step {run.step + steps}. {cause}", run.history)
    return report, batch


def _has_settled(run: RunState, recipe: Recipe) -> bool:
    warming_up = recipe.schedule == "one-cycle" and run.step - run.first_step < recipe.warmup * run.length
    return not warming_up and run.history[-1]["step_norm"] < recipe.min_step_norm


def _scores(run: RunState, recipe: Recipe, checkpoint: Callable[[], Model], watch: Watched) -> dict[str, Any]:
    """The part of a history entry that needs the weights of that moment."""
    entry: dict[str, Any] = {}
    if not (watch or recipe.l2):
        return entry
    model = checkpoint()
    if recipe.l2:
        matrices = model.parameters[: model.layout.parameters.decayed]
        entry["penalty"] = recipe.l2 / 2 * float(np.square(matrices).sum())
    in_full = run.step % run.steps_per_epoch == 0 or run.step == run.last_step
    for name, (inputs, targets) in watch.items():
        every = 1 if in_full else -(-len(inputs) // GLANCE)
        logits, targets = model.runner.logits(inputs[::every]), targets[::every]
        costs, hits = model.loss.cost(logits, targets)[0], model.loss.correct(logits, targets)
        entry[name] = {"cost": float(costs.mean()), "accuracy": float(np.mean(hits))}
    return entry


class _SavingTimer:
    """Spaces checkpoints so that a kill costs at most a tenth of the run, and saving at most a twentieth."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._due = self._start + CHECKPOINT_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @contextmanager
    def saving(self) -> Iterator[None]:
        before = time.monotonic()
        yield
        now = time.monotonic()
        self._due = now + max(CHECKPOINT_SECONDS, min(60, (now - self._start) / 10), 20 * (now - before))


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turns Ctrl-C into an event, so that it cannot land in the middle of a step or of saving."""
    interrupted = threading.Event()
    ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )
    if ours:
        signal.signal(signal.SIGINT, lambda number, frame: interrupted.set())
    try:
        yield interrupted
    finally:
        if ours:
            signal.signal(signal.SIGINT, signal.default_int_handler)
