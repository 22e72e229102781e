"""The report's first sentences: how good a model is, and what to try next."""

import numpy as np

from glassnet.data import Dataset
from glassnet.explain.health import Health
from glassnet.explain.labels import Suspects
from glassnet.explain.mistakes import Mistakes
from glassnet.model import Model
from glassnet.model.evaluation import accuracy_in_words, wilson_interval
from glassnet.training.run_state import is_unfinished

_FEW = 100  # training examples of a class


def verdict(model: Model, own: Mistakes, shown: Mistakes) -> list[str]:
    """`own` are the model's answers, and `shown` those that the report goes on to show."""
    score = own.score
    if score.learned:
        sentences = [f"The model learned from every example in {score.source}, so they cannot test it."]
        if held := held_out_score(model):
            sentences.append(f"In training it scored {accuracy_in_words(*held)} that were set aside.")
        if shown is own:
            return [*sentences, f"The {len(own.errors):,} mistakes below are on examples that it has seen."]
        sentences.append(
            f"The mistakes below come from {shown.score.source}: models of the same recipe, each judging "
            f"examples that it had not seen, got {shown.score.accuracy:.1%} right."
        )
    else:
        guessing = np.bincount(score.examples.labels).max() / score.count
        low, high = score.interval
        sentences = [
            f"The model gets {score.count - len(own.errors):,} of the {score.count:,} examples in "
            f"{score.source} right, and it learned from none of them. On more like these, expect {low:.1%} "
            f"to {high:.1%}. Always naming the commonest class would get {guessing:.0%}."
        ]
        sure = own.confidences >= model.calibration.threshold
        if sure.any() and not sure.all():
            right = np.mean(own.answers[sure] == score.examples.labels[sure])
            sentences.append(
                f"Its confidence reaches {model.calibration.threshold:.0%} for {sure.mean():.1%} of them, "
                f"and {right:.1%} of those answers are right."
            )
    return [*sentences, shown.mix_ups_in_words]


def held_out_score(model: Model) -> tuple[float, int] | None:
    """The accuracy that training measured on examples kept from the model, and their number."""
    score = model.record.held_out_score
    return (score.accuracy, score.count) if score else None


def next_steps(
    model: Model, data: Dataset, shown: Mistakes, health: Health, suspects: Suspects | None
) -> list[str]:
    """The most promising first."""
    score, recipe = shown.score, model.record.recipe_name
    steps = ["Finish the run, which was stopped: train with --resume."] if is_unfinished(model) else []
    steps += health.problems
    unseen = held_out_score(model) if score.learned else (score.accuracy, score.count)
    seen = scores["train"].accuracy if "train" in (scores := model.record.scores) else None
    is_good = unseen is not None and unseen[0] >= 0.97
    if not model.backbone and data.train.files and not model.preparation.is_drawing and not is_good:
        steps.append(
            "These look like photos, and the model learns them from raw pixels. Try --recipe transfer."
        )
    elif not model.backbone and data.train.inputs.ndim == 4 and recipe in ("softmax", "sigmoid", "mlp"):
        steps.append(
            "Use a convolutional network, which knows that neighbouring pixels belong together: --recipe "
            "fast."
        )
    if seen is not None and unseen is not None:
        if seen > wilson_interval(*unseen)[1] + 0.03:
            steps.append(
                f"It gets {seen:.1%} of its training examples right but {unseen[0]:.1%} of new ones, so it "
                "has partly learned them by heart. More, and more varied, examples will help most."
            )
        elif seen < 0.95 and not health.problems:
            steps.append(
                f"It gets only {seen:.1%} of its own training examples right. Try more epochs or a larger "
                "network."
            )
    if suspects and suspects.likely:
        steps.append(f"Look at the likely wrong labels below. {suspects.summary}")
    steps += _weakest_class(data, shown)
    if not score.learned and score.count >= 200 and shown.calibration_error > 0.05:
        steps.append(f"Do not take its confidence at face value. {shown.calibration_in_words}")
    if score.learned:
        steps.append("For a true test, run the report on examples that the model has not seen.")
    elif score.interval[1] - score.interval[0] > 0.1:
        steps.append(f"Test on more examples: {score.count:,} leave the accuracy quite uncertain.")
    if recipe in ("fast", "lenet") and model.preparation.is_drawing and len(shown.errors):
        steps.append("For fewer errors at the price of a longer run, try --recipe best.")
    return steps or ["Nothing stands out. Try it on examples from where it will really be used."]


def _weakest_class(data: Dataset, shown: Mistakes) -> list[str]:
    score, counts = shown.score, shown.confusion.sum(axis=1)
    shares = np.where(counts, shown.confusion.diagonal() / counts.clip(1), np.inf)
    weakest = int(shares.argmin())
    name, share = score.classes[weakest], float(shares[weakest])
    if wilson_interval(share, counts[weakest])[1] >= score.accuracy - 0.01:
        return []  # It may be chance.
    examples = int(np.sum(data.train.labels == data.classes.index(name))) if name in data.classes else 0
    few = f"It has only {examples} training examples: add more." if 0 < examples < _FEW else ""
    way_out = few or "Look at its row of the confusion matrix, and add examples like those that it misses."
    return [f"The weakest class is {name}, at {share:.0%}. {way_out}"]
