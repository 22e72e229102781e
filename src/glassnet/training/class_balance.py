"""Keeping large classes from drowning small ones."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from glassnet.model import Model
from glassnet.nn import Array, Dense
from glassnet.nn.losses import log_softmax

Labels = NDArray[np.int32]


def are_imbalanced(labels: Labels) -> bool:
    sizes = np.bincount(labels)
    return bool(sizes.max() > 1.5 * sizes[sizes > 0].min())


def balanced_epoch(labels: Labels) -> NDArray[np.intp]:
    """Indices for an epoch in which small classes repeat, if there is a need."""
    if not are_imbalanced(labels):
        return np.arange(len(labels))
    members = [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels))]
    least = min(max(map(len, members)), 2 * len(labels) // len(members))  # an epoch at most triples
    return np.concatenate([np.resize(own, max(len(own), least)) for own in members])


def balancing_offsets(logits: Array, labels: Labels, trained_on: Labels) -> Array:
    """What to add to each class's logit, going by held-out `logits`, so that rare classes lose no ground.

    Repeating a small class does not achieve that once a network fits its training examples exactly.
    """
    rarity = -np.log(np.bincount(trained_on, minlength=logits.shape[1]).clip(1), dtype=np.float32)
    rarity -= rarity.mean()
    if not are_imbalanced(trained_on):
        return np.zeros(len(rarity), np.float32)
    weights, own = 1 / np.bincount(labels)[labels], (np.arange(len(labels)), labels)

    def cost(strength: float) -> float:
        shifted = logits + strength * rarity
        return min(-float(weights @ log_softmax(shifted * sharpness)[own]) for sharpness in (0.5, 1, 2, 4))

    # With few examples held out, the cost may see no mistake to mend. The mean logits still show the bias.
    least = max(0, -float(np.average(logits, axis=0, weights=weights) @ rarity / (rarity @ rarity)))
    offsets: Array = rarity * min((least + np.linspace(0, 2, 41)).tolist(), key=cost)
    return offsets


def with_offsets(model: Model, offsets: Array) -> Model:
    """The model with `offsets` added to its logits, by way of its last layer's biases."""
    if not isinstance(model.network.layers[-1], Dense):
        return model
    parameters = model.parameters.copy()
    model.layout.parameters.of_layer(parameters, len(model.network.layers) - 1)["b"] += offsets
    record = replace(model.record, offsets=tuple(offsets.tolist()))
    return replace(model, parameters=parameters, record=record)
