"""The one training loop. It owns the schedule, history, stopping and checkpoints; an engine takes steps."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.model.record import Figures, HistoryEntry, RunState
from glassnet.nn.randomness import batch_keys
from glassnet.training import optimisers
from glassnet.training.devices import find_engine, is_plain
from glassnet.training.early_stopping import BEST, best_entry, is_out_of_patience, with_best_weights
from glassnet.training.engine import Engine
from glassnet.training.ranks import is_first_rank
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import advanced, is_at_mark, next_epoch, next_mark, starting_state
from glassnet.training.signals import Interrupted, deferred_signals
from glassnet.training.sources import Source

LEG = 5e9  # multiplications in the forward passes of one call to the engine: a fraction of a second
CHECKPOINT_SECONDS = 2  # at first; a long run saves once a minute
EXPLODED = 1000  # times the first cost
PREVIEW = 1000  # examples of a watched split that are scored in the middle of an epoch

Watched = Mapping[str, tuple[NDArray[Any], NDArray[Any]]]  # inputs and targets, by the split's name
type Destination = str | os.PathLike[str]


@dataclass(frozen=True)
class Progress:
    step: int
    total: int
    epoch: float
    cost: float  # of the latest few steps, like the accuracy
    accuracy: float
    model: Callable[[], Model]  # a checkpoint of this moment; call it before returning
    history: tuple[HistoryEntry, ...] = ()


class Diverged(GlassnetError):
    """The cost exploded. `history` is what came before."""

    def __init__(self, message: str, history: Sequence[HistoryEntry] = ()) -> None:
        super().__init__(message)
        self.history = list(history)


def fit(
    model: Model,
    source: Source,
    recipe: Recipe,
    *,
    seed: int = 0,
    watch: Watched | None = None,
    out: Destination | None = None,
    progress: Callable[[Progress], bool | None] | None = None,
    device: str | None = None,
) -> Model:
    """Trains `model` with its own loss, and returns the result. A checkpoint goes on from where it stopped.

    Splits in `watch` are scored for the history, and steer nothing, except that a recipe with `patience`
    stops by "valid". If `progress` returns True, the run stops and its checkpoint is returned. Checkpoints go
    to `out`, also on Ctrl-C; the result is not saved.
    """
    recipe = recipe.suited_to(model.preparation)
    patience = recipe.patience if watch and "valid" in watch else None
    run = starting_state(model, recipe, seed, source.steps_per_epoch)
    engine = find_engine(device)(model, recipe)
    multiplications = 10_000 + model.network.multiplications(model.layout.shapes[0])
    leg = max(1, int(LEG / (multiplications * source.batch_size)))

    record = replace(model.record, recipe=recipe.describe())
    model = replace(model, record=record, uses_kernels=not is_plain(device))

    best = {name: model.optimiser[name] for name in BEST if name in model.optimiser}

    def checkpoint() -> Model:
        parameters, state, optimiser = engine.snapshot()
        now = replace(record, run=run)
        return replace(model, parameters=parameters, state=state, optimiser=optimiser | best, record=now)

    timer = _SavingTimer()
    with deferred_signals() as signals:
        while run.step < run.last_step:
            until = next_epoch(run) if engine.is_remote else min(run.step + leg, next_mark(run))
            try:
                report, batch = _take_steps(engine, source, recipe, run, until - run.step)
            except Interrupted:
                if out:
                    checkpoint().save(out)
                return checkpoint()
            run = advanced(run, report, batch)
            if is_at_mark(run) and (watch or recipe.l2):
                run = _with_scores(run, recipe, checkpoint(), watch or {})
            if patience and is_at_mark(run) and best_entry(run) is run.history[-1]:
                best.update(zip(BEST, engine.snapshot()[:2], strict=True))
            if is_at_mark(run) and _has_settled(run, recipe, patience):
                run = replace(run, last_step=run.step)
            cost, accuracy, _ = report.mean(axis=0).tolist()
            now = Progress(run.done, run.length, run.epochs, cost, accuracy, checkpoint, run.history)
            stop = (progress and progress(now)) or signals
            if run.step == run.last_step and not signals:
                break
            if out and is_first_rank() and (stop or timer.is_due()):
                with timer.saving():
                    checkpoint().save(out)
            if stop:
                return checkpoint()
    return replace(with_best_weights(checkpoint()), optimiser={})


def _take_steps(
    engine: Engine, source: Source, recipe: Recipe, run: RunState, most: int
) -> tuple[NDArray[np.float64], int]:
    """Takes up to `most` steps. Returns the engine's report on them, and their batch size."""
    batches = source.batches(run.step, most)
    steps, batch = batches.order.shape
    numbers = np.arange(steps) + run.done
    settings = optimisers.settings(recipe, numbers, run.length, min(1, batch / source.batch_size))
    report = engine.run(batches, batch_keys(run.seed, run.step, steps, batch), settings).astype(float)

    first_cost = report[0, 0] if run.first_cost is None else run.first_cost
    if not np.isfinite(report).all() or report[:, 0].mean() > EXPLODED * max(first_cost, 1):
        cause = f"The learning rate, {recipe.lr:g}, is probably too large: try {recipe.lr / 10:g}."
        if not math.isfinite(first_cost):
            cause = "No weight had moved yet: look for inputs that are huge, or not numbers."
        raise Diverged(f"The cost exploded by step {run.step + steps}. {cause}", run.history)
    return report, batch


def _has_settled(run: RunState, recipe: Recipe, patience: float | None) -> bool:
    warming_up = recipe.schedule == "one-cycle" and run.done < recipe.warmup * run.length
    is_still = run.history[-1]["step_norm"] < recipe.min_step_norm
    return not warming_up and (is_still or bool(patience and is_out_of_patience(run, patience)))


def _with_scores(run: RunState, recipe: Recipe, model: Model, watch: Watched) -> RunState:
    """Completes the latest entry with the figures that need the weights of that moment."""
    figures: dict[str, float | Figures] = {}
    if recipe.l2:
        matrices = model.parameters[: model.layout.parameters.decayed]
        figures["penalty"] = recipe.l2 / 2 * float(np.square(matrices).sum())
    in_full = run.step % run.steps_per_epoch == 0 or run.step == run.last_step or recipe.patience
    for name, (inputs, targets) in watch.items():
        every = 1 if in_full else -(-len(inputs) // PREVIEW)
        logits = (model.runner.logits if model.uses_kernels else model.outputs)(inputs[::every])
        costs, hits = (
            model.loss.cost(logits, targets[::every])[0],
            model.loss.correct(logits, targets[::every]),
        )
        figures[name] = Figures(cost=float(costs.mean()), accuracy=float(np.mean(hits)))
    return replace(run, history=(*run.history[:-1], cast(HistoryEntry, {**run.history[-1], **figures})))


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
