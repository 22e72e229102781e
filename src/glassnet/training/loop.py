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
from glassnet.nn import Layout
from glassnet.nn.randomness import batch_keys
from glassnet.training import optimisers
from glassnet.training.course import Course
from glassnet.training.engine import Engine, start_engine
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Source

LEG = 5e9  # multiplications in the forward passes of one call to the engine: a fraction of a second
CHECKPOINT_SECONDS = 10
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
    course = Course.of(model, recipe, seed, source.steps_per_epoch)
    engine = start_engine(model, recipe, device)
    leg = max(1, int(LEG / (_multiplications(model.layout) * source.batch_size)))

    def checkpoint() -> Model:
        record = (
            model.record | {"recipe": recipe.describe()} | vars(course) | {"history": list(course.history)}
        )
        return dataclasses.replace(model, **engine.snapshot()._asdict(), record=record)

    save_at = time.monotonic() + CHECKPOINT_SECONDS
    with _deferred_interrupt() as interrupted:
        while course.step < course.last_step:
            mark = course.next_mark()
            cost, accuracy, step_norm = _advance(engine, source, recipe, course, min(leg, mark - course.step))
            if course.step == mark:
                course.history.append(_entry(course, recipe, step_norm, checkpoint, watch or {}))
                course.unmarked = [0.0, 0.0, 0.0]
                rising = (
                    recipe.schedule == "one-cycle"
                    and mark < course.first_step + recipe.warmup * course.length
                )
                if step_norm < recipe.min_step_norm and not rising:
                    course.last_step = course.step
            now = Progress(
                course.step - course.first_step, course.length, course.epochs, cost, accuracy, checkpoint
            )
            stop = (progress and progress(now)) or interrupted.is_set()
            if course.step == course.last_step:
                break
            if out and (stop or time.monotonic() > save_at):
                started = time.monotonic()
                checkpoint().save(out)
                save_at = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - started))
            if interrupted.is_set():
                raise KeyboardInterrupt
            if stop:
                return checkpoint()
    return dataclasses.replace(checkpoint(), optimiser={})


def _advance(
    engine: Engine, source: Source, recipe: Recipe, course: Course, most: int
) -> tuple[float, float, float]:
    """Takes up to `most` steps. Returns their mean cost and accuracy, and the last one's norm."""
    batches = source.batches(course.step, most)
    steps, batch = batches.order.shape
    numbers = np.arange(steps) + course.step - course.first_step
    settings = optimisers.settings(recipe, numbers, course.length, min(1, batch / source.batch_size))
    report = engine.run(batches, batch_keys(course.seed, course.step, steps, batch), settings).astype(float)

    cost, accuracy = report[:, :2].mean(axis=0).tolist()
    if course.first_cost is None:
        course.first_cost = float(report[0, 0])
    if not np.isfinite(report).all() or cost > EXPLODED * max(course.first_cost, 1):
        cause = f"The learning rate, {recipe.lr:g}, is probably too large: try {recipe.lr / 10:g}."
        if not math.isfinite(course.first_cost):
            cause = "No weight had moved yet: look for inputs that are huge, or not numbers."
        raise Diverged(
            f"The cost exploded (to {cost:.3g}) by step {course.step + steps}. {cause}", course.history
        )
    course.step += steps
    course.epochs = round(course.epochs * course.steps_per_epoch + steps, 6) / course.steps_per_epoch
    course.unmarked = (np.array([cost, accuracy, 1]) * steps * batch + course.unmarked).tolist()
    return cost, accuracy, float(report[-1, 2])


def _entry(
    course: Course, recipe: Recipe, step_norm: float, checkpoint: Callable[[], Model], watch: Watched
) -> dict[str, Any]:
    """One line of the history. Training's figures are averages since the last line, as the steps saw them."""
    cost, right, pictures = course.unmarked
    entry: dict[str, Any] = {"step": course.step, "epoch": course.epochs, "step_norm": step_norm}
    entry["train"] = {"cost": cost / pictures, "accuracy": right / pictures}
    if not (watch or recipe.l2):
        return entry
    model = checkpoint()
    if recipe.l2:
        entry["penalty"] = (
            recipe.l2 / 2 * float(np.square(model.parameters[: model.layout.parameters.decayed]).sum())
        )
    in_full = course.step % course.steps_per_epoch == 0 or course.step == course.last_step
    for name, (inputs, targets) in watch.items():
        every = 1 if in_full else -(-len(inputs) // GLANCE)
        logits, targets = model.runner.logits(inputs[::every]), targets[::every]
        costs, hits = model.loss.cost(logits, targets)[0], model.loss.correct(logits, targets)
        entry[name] = {"cost": float(costs.mean()), "accuracy": float(np.mean(hits))}
    return entry


def _multiplications(layout: Layout) -> int:
    """Roughly, for one picture's forward pass."""
    sizes = (sum(spec.size for spec in specs.values()) for specs in layout.parameters.specs)
    return 10_000 + sum(
        size * math.prod(shape[:-1]) for size, shape in zip(sizes, layout.shapes[1:], strict=True)
    )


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
