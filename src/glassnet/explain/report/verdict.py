"""The report's first sentences: how good a model is."""

import numpy as np

from glassnet.explain.mistakes import Mistakes
from glassnet.model import Model
from glassnet.model.evaluation import accuracy_in_words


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
