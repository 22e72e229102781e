"""How far a run has come. It is kept in the model's record, which is all that resuming needs to know."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import GlassnetError
from glassnet.model import Model
from glassnet.training.recipe import Recipe

FEWEST_MARKS, MOST_MARKS = 20, 200  # entries in the history for each schedule
GENTLER = 0.25  # the share of its learning rate with which a finished model trains further


@dataclass
class RunState:
    seed: int
    steps_per_epoch: int
    first_step: int  # of this schedule; above 0 when a finished model is trained further
    last_step: int
    step: int
    epochs: float  # over all schedules
    history: list[dict[str, Any]]
    first_cost: float | None = None
    unmarked: list[float] = field(
        default_factory=lambda: [0.0, 0.0, 0.0]
    )  # cost, right and pictures since a mark

    @classmethod
    def of(cls, model: Model, recipe: Recipe, seed: int, steps_per_epoch: int) -> RunState:
        """A checkpoint's own run, or a new one that follows on from whatever the model has done."""
        record = model.record
        history = list(record.get("history", []))
        if not is_unfinished(model):
            step = record.get("step", 0)
            return cls(
                seed,
                steps_per_epoch,
                step,
                step + recipe.steps(steps_per_epoch),
                step,
                record.get("epochs", 0),
                history,
            )
        if record["steps_per_epoch"] != steps_per_epoch:
            raise GlassnetError("This run was started on data of another size. Resume it with the same data.")
        stored = {field.name: record[field.name] for field in dataclasses.fields(cls)}
        return dataclasses.replace(cls(**stored), history=history)

    @property
    def length(self) -> int:
        return self.last_step - self.first_step

    def add(self, report: NDArray[np.float64], batch: int) -> bool:
        """Moves on by the steps in an engine's report. Returns whether the last one made a history entry.

        An entry's training figures are averages since the entry before, as the steps saw them.
        """
        while len(report):
            mark = self.next_mark()
            part, report = np.split(report, [mark - self.step])
            self.step += len(part)
            self.epochs = round(self.epochs * self.steps_per_epoch + len(part), 6) / self.steps_per_epoch
            terms = batch * np.column_stack([part[:, :2], np.ones(len(part))])
            # Added one by one, so that the sums do not depend on where a run of steps ends.
            self.unmarked = np.vstack([self.unmarked, terms]).cumsum(axis=0)[-1].tolist()
            if self.step == mark:
                (cost, right, pictures), self.unmarked = self.unmarked, [0.0, 0.0, 0.0]
                train = {"cost": cost / pictures, "accuracy": right / pictures}
                self.history.append(
                    {"step": mark, "epoch": self.epochs, "step_norm": float(part[-1, 2]), "train": train}
                )
        return self.step == mark

    def next_epoch(self) -> int:
        """The step at which this epoch ends, counted from the start of the schedule."""
        return min(
            self.step + self.steps_per_epoch - (self.step - self.first_step) % self.steps_per_epoch,
            self.last_step,
        )

    def next_mark(self) -> int:
        """The step of the history's next entry: each epoch's end, and more often in a short run."""
        epochs, done = self.length / self.steps_per_epoch, self.step - self.first_step
        span = self.steps_per_epoch * math.ceil(epochs / MOST_MARKS)
        parts = math.ceil(FEWEST_MARKS / epochs)
        part = -(-(done + 1) * parts // span)
        return min(self.first_step + part * span // parts, self.last_step)


def is_unfinished(model: Model) -> bool:
    """Whether a model is the checkpoint of a run that was stopped."""
    return bool(model.optimiser)


def resumed_recipe(model: Model, **options: Any) -> Recipe:
    """A stopped run's own recipe, or a gentler one to take a finished model further."""
    stored = Recipe.from_description(model.record["recipe"], model.network)
    fixed = (
        vars(stored) if is_unfinished(model) else ("convolutions", "hidden", "activation", "dropout", "init")
    )
    asked = stored.override(**options)
    for name in fixed:
        if options.get(name) is not None and getattr(asked, name) != getattr(stored, name):
            when = "Finish the run first" if is_unfinished(model) else "Start a new run"
            raise GlassnetError(
                f"This run has {name} {getattr(stored, name)}, and resuming keeps it. {when} to change it."
            )
    if is_unfinished(model):
        return stored
    if options.get("lr") is None:
        already_gentle = model.record["first_step"] > 0 and asked.optimizer == stored.optimizer
        asked = asked.override(lr=asked.lr * (1 if already_gentle else GENTLER))
    return asked
