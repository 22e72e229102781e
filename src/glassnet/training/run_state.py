"""Moving a run on: its steps, its epochs and the entries of its history."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.model.record import HistoryEntry, RunState
from glassnet.training.recipe import Recipe

FEWEST_MARKS, MOST_MARKS = 20, 200  # entries in the history for each schedule


def is_unfinished(model: Model) -> bool:
    """Whether a model is the checkpoint of a run that was stopped."""
    return bool(model.optimiser)


def starting_state(model: Model, recipe: Recipe, seed: int, steps_per_epoch: int) -> RunState:
    """A checkpoint's own state, or a new schedule that follows on from whatever the model has done."""
    run = model.record.run or RunState(seed, steps_per_epoch, 0, 0, 0, 0)
    if not is_unfinished(model):
        last_step = run.step + recipe.steps(steps_per_epoch)
        return RunState(seed, steps_per_epoch, run.step, last_step, run.step, run.epochs, run.history)
    if run.steps_per_epoch != steps_per_epoch:
        raise GlassnetError("This run was started on data of another size. Resume it with the same data.")
    return run


def advanced(run: RunState, report: NDArray[np.float64], batch: int) -> RunState:
    """The state after the steps in an engine's report, with an entry for each mark that they reached."""
    if run.first_cost is None:
        run = replace(run, first_cost=float(report[0, 0]))
    while len(report):
        mark = next_mark(run)
        part, report = np.split(report, [mark - run.step])
        epochs = round(run.epochs * run.steps_per_epoch + len(part), 6) / run.steps_per_epoch
        terms = batch * np.column_stack([part[:, :2], np.ones(len(part))])
        # Added one by one, so that the sums do not depend on where a run of steps ends.
        cost, right, pictures = np.vstack([run.unmarked, terms]).cumsum(axis=0)[-1].tolist()
        run = replace(run, step=run.step + len(part), epochs=epochs, unmarked=(cost, right, pictures))
        if run.step == mark:
            entry = HistoryEntry(
                step=mark,
                epoch=epochs,
                step_norm=float(part[-1, 2]),
                train={"cost": cost / pictures, "accuracy": right / pictures},
            )
            run = replace(run, history=(*run.history, entry), unmarked=(0.0, 0.0, 0.0))
    return run


def is_at_mark(run: RunState) -> bool:
    return bool(run.history) and run.history[-1]["step"] == run.step


def next_epoch(run: RunState) -> int:
    """The step at which this epoch ends, counted from the start of the schedule."""
    return min(run.step + run.steps_per_epoch - run.done % run.steps_per_epoch, run.last_step)


def next_mark(run: RunState) -> int:
    """The step of the history's next entry: each epoch's end, and more often in a short run."""
    epochs = run.length / run.steps_per_epoch
    span = run.steps_per_epoch * math.ceil(epochs / MOST_MARKS)
    parts = math.ceil(FEWEST_MARKS / epochs)
    part = -(-(run.done + 1) * parts // span)
    return min(run.first_step + part * span // parts, run.last_step)
