"""How a model was trained."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, NotRequired, TypedDict

from glassnet.nn.description import Description


class Figures(TypedDict):
    cost: float
    accuracy: float


class HistoryEntry(TypedDict):
    step: int
    epoch: float
    step_norm: float
    train: Figures  # averages since the entry before, as the steps saw them
    penalty: NotRequired[float]
    valid: NotRequired[Figures]
    test: NotRequired[Figures]


@dataclass(frozen=True)
class RunState:
    """How far training has come. With the optimiser's vectors, it is all that resuming needs."""

    seed: int
    steps_per_epoch: int
    first_step: int  # of this schedule; above 0 when a finished model is trained further
    last_step: int
    step: int
    epochs: float  # over all schedules
    history: tuple[HistoryEntry, ...] = ()
    first_cost: float | None = None
    unmarked: tuple[float, ...] = (0.0, 0.0, 0.0)  # sums since the last entry: cost, right and pictures

    @property
    def length(self) -> int:
        return self.last_step - self.first_step

    @property
    def done(self) -> int:
        return self.step - self.first_step


@dataclass(frozen=True)
class Holdout:
    """The shares of the training examples to set aside, and whether to train again on all after scoring."""

    valid: float = 0.0
    test: float = 0.0
    refit: bool = False
    calibration: float = 0.0  # only for the confidence, where there is no other split to fit it on


@dataclass(frozen=True)
class Score:
    accuracy: float
    count: int
    set_aside: bool  # whether glassnet made this split


@dataclass(frozen=True)
class FeatureChoice:
    """What cross-validation chose, and the accuracy that it found."""

    backbone: str
    size: int
    taps: dict[str, float]
    accuracy: float | None


@dataclass(frozen=True, eq=False)
class Record(Mapping[str, Any]):
    """It also reads as the JSON in a model's file: `record["accuracy"]`, `record["history"]`."""

    data: str | None = None
    holdout: Holdout | None = None
    test_curve: bool = False
    recipe: Description | None = None
    run: RunState | None = None
    features: FeatureChoice | None = None
    offsets: tuple[float, ...] = ()  # added to the logits, for class balance
    calibrated_on: int = 0  # held-out examples
    scores: Mapping[str, Score] = field(default_factory=dict)  # by split
    best_epoch: float | None = None  # whose weights were kept, in a run that could stop early
    refitted: int = 0  # examples, if it was trained again on all of them after scoring
    scored_history: tuple[HistoryEntry, ...] = ()  # the first run's, while that is going on
    other: Mapping[str, Any] = field(default_factory=dict)  # a caller's own JSON values

    @property
    def history(self) -> tuple[HistoryEntry, ...]:
        return self.run.history if self.run else ()

    @property
    def recipe_name(self) -> str | None:
        return self.recipe["name"] if self.recipe else None

    @property
    def held_out_score(self) -> Score | None:
        """On the test split, or else the validation split."""
        return self.scores.get("test") or self.scores.get("valid")

    def __getitem__(self, key: str) -> Any:
        return self._description[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._description)

    def __len__(self) -> int:
        return len(self._description)

    @cached_property
    def _description(self) -> Description:
        optional = {
            "data": self.data,
            "holdout": self.holdout and asdict(self.holdout),
            "test_curve": self.test_curve,
            "recipe": self.recipe,
            "features": self.features and asdict(self.features),
            "offsets": list(self.offsets),
            "calibrated_on": self.calibrated_on,
            "accuracy": {name: score.accuracy for name, score in self.scores.items()},
            "scored": {name: {"count": s.count, "set_aside": s.set_aside} for name, s in self.scores.items()},
            "best_epoch": self.best_epoch,
            "refitted": self.refitted,
            "scored_history": list(self.scored_history),
        }
        run = vars(self.run) | {"history": list(self.history)} if self.run else {}
        return {key: value for key, value in optional.items() if value} | run | dict(self.other)

    @classmethod
    def from_description(cls, description: Mapping[str, Any]) -> Record:
        """The inverse of `dict(record)`."""
        rest, run = dict(description), None
        if "history" in rest:
            stored = {each.name: rest.pop(each.name) for each in fields(RunState) if each.name in rest}
            stored["history"], stored["unmarked"] = tuple(stored["history"]), tuple(stored["unmarked"])
            run = RunState(**stored)
        accuracy = rest.pop("accuracy") if "scored" in rest else {}
        return cls(
            data=rest.pop("data", None),
            holdout=Holdout(**rest.pop("holdout")) if "holdout" in rest else None,
            test_curve=rest.pop("test_curve", False),
            recipe=dict(rest.pop("recipe")) if "recipe" in rest else None,
            run=run,
            features=FeatureChoice(**rest.pop("features")) if "features" in rest else None,
            offsets=tuple(rest.pop("offsets", ())),
            calibrated_on=rest.pop("calibrated_on", 0),
            scores={name: Score(accuracy[name], **about) for name, about in rest.pop("scored", {}).items()},
            best_epoch=rest.pop("best_epoch", None),
            refitted=rest.pop("refitted", 0),
            scored_history=tuple(rest.pop("scored_history", ())),
            other=rest,
        )
