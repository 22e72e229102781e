"""A recipe: everything about a training run that is not the data or the seed."""

import dataclasses
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from glassnet import nn
from glassnet.arguments import require
from glassnet.data.augmentation import Augmentation
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.nn.description import rebuild
from glassnet.nn.pooling import Pool

# The learning rate and momentum that an optimiser gets when it replaces a recipe's own.
OPTIMIZERS = {"sgd": (0.1, 0.0), "momentum": (0.02, 0.9), "adamw": (2e-3, 0.9), "muon": (3e-3, 0.9)}
SCHEDULES = ("constant", "one-cycle")
PRECISIONS = ("float32", "bfloat16")
MOST_EPOCHS, MOST_STEPS = 10**7, 2**31 - 1  # A step's number has to fit the hash that makes its randomness.
PLAIN: dict[str, Any] = {  # textbook gradient descent
    "optimizer": "sgd",
    "schedule": "constant",
    **dict.fromkeys(("l2", "weight_decay", "dropout", "smoothing"), 0.0),
    "augmentation": None,
}
# What `patience` brings with it. One cycle would be cut off before its rate has fallen.
PATIENT: dict[str, Any] = {"schedule": "constant", "epochs": 100}
MOST_POSITIONS = 64  # that convolutions hand to the dense layers; larger pictures are pooled further


@dataclass(frozen=True)
class Recipe:
    """A network and how to train it. Each field is also an option of `train`.

    >>> import glassnet
    >>> mine = glassnet.Recipe(hidden=(64,), optimizer="momentum", lr=0.05, epochs=2)
    >>> glassnet.train("sample", mine)
    <Model custom: 50,890 weights, 10 outputs>
    """

    NETWORK_FIELDS: ClassVar = ("convolutions", "hidden", "activation", "dropout", "init", "cross_validate")

    name: str = "custom"

    backbone: str | None = None  # the frozen features under the network
    cross_validate: bool = False  # chooses among those features, and calibrates, by cross-validation

    # The network: convolutions, dense hidden layers, and one output for each class.
    convolutions: tuple[nn.Layer, ...] = ()
    hidden: tuple[int, ...] = ()
    activation: nn.Layer = field(default_factory=nn.ReLU)
    dropout: float = 0.0  # before the output layer
    init: str = "he"
    loss: nn.Loss = field(default_factory=nn.CrossEntropy)

    optimizer: str = "adamw"
    lr: float = 2e-3  # the schedule's peak
    momentum: float = 0.9  # Adam's beta1
    beta2: float = 0.99
    l2: float = 0.0  # adds l2 / 2 x the matrices' squares to the mean cost
    weight_decay: float = 0.0  # shrinks the matrices by lr x weight_decay at each step, apart from the cost
    schedule: str = "one-cycle"
    warmup: float = 0.15  # the share of a one-cycle schedule that rises

    batch_size: int | Literal["full"] = 128
    group_size: int = 32  # the most pictures that share batch normalisation's statistics
    epochs: float = 10
    min_steps: int = 0  # gives small data sets more epochs
    min_step_norm: float = 0.0  # stops the run once the parameters move less than this in a step
    patience: float | None = None  # stops it after so many epochs without a lower validation cost
    augmentation: Augmentation | None = None
    drawing_augmentation: Augmentation | None = None  # takes its place for strokes on a plain background
    precision: str = "float32"  # of the products' inputs; weights, sums and the loss stay float32

    def __post_init__(self) -> None:
        vars(self).update({name: _plain(value) for name, value in vars(self).items()})
        if isinstance(self.hidden, int):
            vars(self)["hidden"] = (self.hidden,)
        if isinstance(self.init, int | float):
            vars(self)["init"] = str(self.init)
        for each in dataclasses.fields(self):
            require(each.name, getattr(self, each.name), each.type)
        whole_batch = isinstance(self.batch_size, int) and self.batch_size > 0
        needs = {
            "optimizer": (self.optimizer in OPTIMIZERS, f"one of {', '.join(OPTIMIZERS)}"),
            "schedule": (self.schedule in SCHEDULES, f"one of {', '.join(SCHEDULES)}"),
            "precision": (self.precision in PRECISIONS, f"one of {', '.join(PRECISIONS)}"),
            "batch_size": (whole_batch or self.batch_size == "full", "a whole number from 1, or 'full'"),
            "group_size": (self.group_size > 1, "at least 2"),
            "hidden": (
                all(isinstance(units, int) and units > 0 for units in self.hidden),
                "whole numbers of units, each at least 1",
            ),
            "lr": (0 < self.lr < math.inf, "above 0"),
            "epochs": (0 < self.epochs <= MOST_EPOCHS, f"above 0, and at most {MOST_EPOCHS:,}"),
        }
        needs["patience"] = self.patience is None or 0 < self.patience < math.inf, "above 0"
        for name in ("l2", "weight_decay", "min_steps", "min_step_norm"):
            needs[name] = 0 <= getattr(self, name) < math.inf, "0 or more"
        for name in ("momentum", "beta2", "dropout", "warmup"):
            needs[name] = 0 <= getattr(self, name) < 1, "from 0 up to, but not including, 1"
        for name, (met, need) in needs.items():
            if not met:
                raise GlassnetError(f"{name} is {getattr(self, name)!r}, but it must be {need}.")

    def override(self, **options: Any) -> Recipe:
        """This recipe with some fields changed. Options that are None are left alone."""
        options = self.as_fields(options)
        if options.get("patience") and not self.patience:
            options = PATIENT | options
        implied: dict[str, Any] = {}
        if options.get("optimizer") in [name for name in OPTIMIZERS if name != self.optimizer]:
            implied["lr"], implied["momentum"] = OPTIMIZERS[options["optimizer"]]
        if "epochs" in options:
            implied["min_steps"] = 0
        if "augmentation" in options:
            implied["drawing_augmentation"] = None
        return dataclasses.replace(self, **(implied | options))

    def as_fields(self, options: dict[str, Any]) -> dict[str, Any]:
        """The fields that these options set. Two are shorthands: `plain`, and the loss's `smoothing`."""
        fields = {name: value for name, value in options.items() if value is not None}
        if fields.pop("plain", False):
            fields = PLAIN | fields
        if (smoothing := fields.pop("smoothing", None)) is not None:
            require("smoothing", smoothing, float)
            if type(loss := fields.get("loss", self.loss)) is nn.CrossEntropy:
                fields["loss"] = nn.CrossEntropy(_plain(smoothing))
            elif smoothing:
                raise GlassnetError(
                    f"Smoothing is for CrossEntropy, not {type(loss).__name__}. Leave it out."
                )
        if unknown := fields.keys() - vars(self).keys():
            known = ", ".join([*vars(self), "smoothing", "plain"])
            raise GlassnetError(f"A recipe has no option {min(unknown)!r}. It has {known}.")
        return fields

    def suited_to(self, preparation: Preparation) -> Recipe:
        """With the augmentation for these pictures."""
        is_other = preparation.is_drawing and self.drawing_augmentation
        return self.override(augmentation=self.drawing_augmentation) if is_other else self

    def steps(self, steps_per_epoch: int) -> int:
        """How long a run is."""
        fewest = -(-self.min_steps // steps_per_epoch) * steps_per_epoch
        if (steps := max(math.ceil(self.epochs * steps_per_epoch), fewest)) > MOST_STEPS:
            raise GlassnetError(f"The run would take {steps:,} steps, over {MOST_STEPS:,}. Use fewer epochs.")
        return steps

    def network(self, shape: nn.Shape, classes: int) -> nn.Network:
        """The network for inputs of this shape. Rows of numbers get no convolutions."""
        layers = _fitted(self.convolutions, shape) if len(shape) == 3 and self.convolutions else []
        layers.append(nn.Flatten())
        for units in self.hidden:
            layers += [nn.Dense(units), self.activation]
        if self.dropout:
            layers.append(nn.Dropout(self.dropout))
        return nn.Network(*layers, nn.Dense(classes))

    def describe(self) -> dict[str, Any]:
        """Plain JSON values."""
        return dataclasses.asdict(self) | {
            "convolutions": nn.Network(*self.convolutions).describe(),
            "hidden": list(self.hidden),
            "activation": nn.Network(self.activation).describe()[0],
            "loss": self.loss.describe(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any], network: nn.Network, loss: nn.Loss) -> Recipe:
        """The inverse of `describe`. `network` and `loss` supply any classes that are the user's own."""
        kinds = [*nn.LAYERS, *map(type, network.walk())]
        fields: dict[str, Any] = description | {
            "convolutions": tuple(rebuild(layer, kinds) for layer in description["convolutions"]),
            "hidden": tuple(description["hidden"]),
            "activation": rebuild(description["activation"], kinds),
            "loss": nn.loss_from_description(description["loss"], [type(loss)]),
        }
        for name in ("augmentation", "drawing_augmentation"):
            fields[name] = description[name] and Augmentation(**description[name])
        return cls(**fields)


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, and any sequence as a tuple."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else value


def _fitted(convolutions: tuple[nn.Layer, ...], shape: nn.Shape) -> list[nn.Layer]:
    """The layers, adapted so that a small picture is not used up and a large one does not swamp the rest."""
    layers = []
    for layer in convolutions:
        if isinstance(layer, nn.Conv) and min(layer.window.positions(shape)) < 6:
            layer = dataclasses.replace(layer, padding=(layer.window.size[0] // 2, layer.window.size[1] // 2))
        if not (isinstance(layer, Pool) and min(layer.window.positions(shape)) < 2):
            layers.append(layer)
            shape, _ = layer.declare(shape)
    if len(shape) == 3 and shape[0] * shape[1] > MOST_POSITIONS:
        side = math.isqrt(MOST_POSITIONS)
        layers.append(nn.MaxPool((-(-shape[0] // side), -(-shape[1] // side))))
    return layers
