"""What to try next, the most promising first, each with its command."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from glassnet.data import Dataset
from glassnet.errors import GlassnetError
from glassnet.escaping import command_line
from glassnet.explain.health import Health
from glassnet.explain.labels import Suspects
from glassnet.explain.mistakes import Mistakes
from glassnet.explain.rates import sweep_rates
from glassnet.explain.report.verdict import held_out_score
from glassnet.model import Model
from glassnet.model.evaluation import wilson_interval
from glassnet.training.defaults import NAMED, choose_recipe
from glassnet.training.recipe import Recipe
from glassnet.training.run_state import is_unfinished

_FEW = 200  # training examples of a class
_GOOD = 0.97
_MANY_WRONG = 0.05  # the share of the labels
_OPTIONS = ("optimizer", "lr", "momentum", "batch_size", "epochs", "l2", "weight_decay", "init", "schedule")


@dataclass(frozen=True)
class Step:
    text: str
    command: str = ""


@dataclass(frozen=True)
class Adviser:
    """`data_arguments` and `model_file` are how a command names the two."""

    model: Model
    data: Dataset
    shown: Mistakes
    health: Health
    suspects: Suspects | None
    data_arguments: Sequence[str]
    model_file: str

    def next_steps(self) -> list[Step]:
        """A run that failed is put right before anything else is worth saying."""
        if repairs := list(self._repairs()):
            return repairs
        amount, labels = list(self._amount()), list(self._labels())
        many_wrong = self.suspects and self.suspects.likely > _MANY_WRONG * self.suspects.judged.count
        causes = labels + amount if many_wrong else amount + labels
        steps = [*self._network(), *causes, *self._weakest_class(), *self._rest()]
        return steps or [Step("Nothing stands out. Try it on examples from where it will really be used.")]

    def _repairs(self) -> Iterator[Step]:
        if is_unfinished(self.model):
            yield Step("Finish the run, which was stopped.", self._train("--resume", self.model_file))
            return
        guessing = np.bincount(self.data.train.labels).max() / len(self.data.train)
        has_failed = self._seen is not None and self._seen < guessing + 0.1 * (1 - guessing)
        if not (has_failed or self.health.problems):
            return
        problems = " ".join(self.health.problems) or "It does little better than guessing."
        changes: dict[str, object] = {}
        if (recipe := self._recipe) and not recipe.cross_validate:
            if recipe.init not in ("he", "xavier", "small") and (recipe.hidden or recipe.convolutions):
                changes["init"] = "xavier"
            with suppress(GlassnetError):
                sweep = sweep_rates(self.data, recipe.override(**changes), network=self.model.network)
                problems += f" {sweep.advice}"
                changes |= {"lr": sweep.suggestion} if sweep.suggestion else {}
        yield Step(problems, self._again(**changes) if changes else "")

    def _network(self) -> Iterator[Step]:
        model, train = self.model, self.data.train
        if model.backbone or train.inputs.ndim != 4:
            return
        if train.files and not model.preparation.is_drawing and not self._is_good:
            text = (
                "These look like photos, and the model learns them from raw pixels. Use pretrained features."
            )
            yield Step(text, self._train("--recipe", "transfer"))
        elif model.record.recipe_name in ("softmax", "sigmoid", "mlp"):
            text = "Use a convolutional network, which knows that neighbouring pixels belong together."
            yield Step(text, self._train("--recipe", "fast"))

    def _amount(self) -> Iterator[Step]:
        """Of training, or of examples."""
        seen, unseen, train = self._seen, self._unseen, self.data.train
        each, things = (
            int(np.median(np.bincount(train.labels))),
            "pictures" if train.inputs.ndim == 4 else "examples",
        )
        if (
            seen is not None
            and seen < 0.95
            and (run := self.model.record.run)
            and not self._chooses_its_length
        ):
            text = f"It gets only {seen:.1%} of its own training examples right. Train it for longer."
            yield Step(text, self._again(epochs=max(1, round(3 * run.epochs))))
        elif each < _FEW:
            text = (
                f"Add more {things}. With only {each} a class, it has seen little of how they can vary. Aim "
                "for twice as many, as varied as those that it will meet. Then train again."
            )
            yield Step(text, self._again())
        elif seen is not None and unseen and seen > wilson_interval(*unseen)[1] + 0.03:
            text = (
                f"It gets {seen:.1%} of its training examples right but {unseen[0]:.1%} of new ones, so it "
                f"has partly learned them by heart. Add more, and more varied, {things}. Then train again."
            )
            yield Step(text, self._again())

    def _labels(self) -> Iterator[Step]:
        if self.suspects and self.suspects.likely:
            words = "plot", "labels", self.model_file, *self.data_arguments, "--list", "doubted.csv"
            text = f"Check the likely wrong labels below. {self.suspects.summary}"
            yield Step(text, command_line("glassnet", *words))

    def _weakest_class(self) -> Iterator[Step]:
        score, counts = self.shown.score, self.shown.confusion.sum(axis=1)
        shares = np.where(counts, self.shown.confusion.diagonal() / counts.clip(1), np.inf)
        weakest = int(shares.argmin())
        name, share = score.classes[weakest], float(shares[weakest])
        if wilson_interval(share, counts[weakest])[1] < score.accuracy - 0.01:  # or it may be chance
            yield Step(
                f"The weakest class is {name}, at {share:.0%}. See its row of the confusion matrix, and add "
                "examples like those that it misses."
            )

    def _rest(self) -> Iterator[Step]:
        score, model = self.shown.score, self.model
        if (
            model.record.recipe_name in ("fast", "lenet")
            and model.preparation.is_drawing
            and len(self.shown.errors)
        ):
            yield Step("Fewer errors are to be had for a longer run.", self._train("--recipe", "best"))
        if score.learned:
            yield Step("For a true test, run the report on examples that the model has not seen.")
        elif not self.shown.is_believable:
            yield Step("Do not take its confidence at face value. The calibration figure below shows why.")
        if not score.learned and score.interval[1] - score.interval[0] > 0.1:
            yield Step(f"Test on more examples: {score.count:,} leave the accuracy quite uncertain.")

    @property
    def _seen(self) -> float | None:
        score = self.model.record.scores.get("train")
        return score.accuracy if score else None

    @property
    def _unseen(self) -> tuple[float, int] | None:
        score = self.shown.score
        return held_out_score(self.model) if score.learned else (score.accuracy, score.count)

    @property
    def _is_good(self) -> bool:
        return self._unseen is not None and self._unseen[0] >= _GOOD

    @property
    def _recipe(self) -> Recipe | None:
        stored, model = self.model.record.recipe, self.model
        return Recipe.from_description(stored, model.network, model.loss) if stored else None

    @property
    def _chooses_its_length(self) -> bool:
        return bool(self._recipe and self._recipe.cross_validate)

    def _train(self, *options: object) -> str:
        return command_line("glassnet", "train", *self.data_arguments, *options)

    def _again(self, **changes: object) -> str:
        """The model's own training command, with some changes. A network of the user's own has none."""
        recipe, model = self._recipe, self.model
        if not recipe or recipe.name not in NAMED:
            return ""
        if recipe.cross_validate:
            return self._train("--recipe", recipe.name)
        if recipe.network(model.layout.shapes[0], len(model.classes)) != model.network:
            return ""
        usual = choose_recipe(recipe.name, self.data.train, False, bool(model.backbone))
        own = {name: getattr(recipe, name) for name in ("backbone", "hidden", *_OPTIONS)}
        options = {name: value for name, value in own.items() if value != getattr(usual, name)}
        if "optimizer" in options:  # which would bring its own
            options |= {"lr": recipe.lr, "momentum": recipe.momentum}
        if recipe.min_steps != usual.min_steps:  # as --epochs makes it
            options["epochs"] = recipe.epochs
        if "hidden" in options:
            options["hidden"] = ",".join(map(str, recipe.hidden)) or "none"
        words = ["--recipe", recipe.name]
        for name, value in (options | changes).items():
            words += [f"--{name.replace('_', '-')}", f"{value:g}" if isinstance(value, float) else str(value)]
        return self._train(*words)
