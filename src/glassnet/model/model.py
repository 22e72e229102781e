"""A trained model: everything between a picture and an answer."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.fingerprints import Learned
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.model.calibration import Calibration
from glassnet.model.decoders import Alphabet, Classes, Maps
from glassnet.nn import Array, Conv, CrossEntropy, Layout, Loss, Network

if TYPE_CHECKING:
    from glassnet.backbones import Backbone
    from glassnet.data import Split
    from glassnet.data.pictures import Picture, PictureError
    from glassnet.nn.fused import Runner

# Below this many input values, plain NumPy is quick enough, and never has to wait for a compiler.
_WORTH_KERNELS = 100_000
_BATCH = 1024


@dataclass(frozen=True)
class Prediction:
    """An answer is `sure` if it is confident and the picture is `familiar`: like some training picture."""

    label: str
    confidence: float
    sure: bool
    familiar: bool
    probabilities: Mapping[str, float] = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A picture goes through `preparation`, the `backbone` if there is one, the `network` and the `decoder`.

    `record` says how it was trained, in plain JSON values. `optimiser` holds a checkpoint's optimiser state,
    and `learned` recognises the examples that it learned from.
    """

    preparation: Preparation
    network: Network
    parameters: Array
    state: Array
    decoder: Classes | Alphabet | Maps
    loss: Loss = field(default_factory=CrossEntropy)
    calibration: Calibration = field(default_factory=Calibration)
    backbone: Backbone | None = None
    record: dict[str, Any] = field(default_factory=dict)
    optimiser: dict[str, NDArray[Any]] = field(default_factory=dict)
    learned: Learned | None = None

    def __repr__(self) -> str:
        recipe = self.record.get("recipe", "a network")
        recipe = recipe.get("name") if isinstance(recipe, dict) else recipe
        return f"<Model {recipe}: {self.parameters.size:,} weights, {self.decoder.outputs} outputs>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "runner"}

    @property
    def classes(self) -> tuple[str, ...]:
        if not isinstance(self.decoder, Classes):
            raise GlassnetError("This model reads numbers; it has no classes. Use it with `read --model`.")
        return self.decoder.names

    @property
    def layout(self) -> Layout:
        return self.network.layout((self.backbone.width,) if self.backbone else self.preparation.shape)

    @cached_property
    def runner(self) -> Runner:
        """The network on the compiled kernels."""
        from glassnet.nn.fused import Runner

        return Runner(self.network, self.parameters, self.state, self.preparation.mean, self.preparation.std)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained safetensors file, whole or not at all."""
        from glassnet.model.file import save_model

        save_model(self, Path(path).expanduser())

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, with the normalisation, the backbone and the class names inside."""
        from glassnet.model.export import export_onnx

        export_onnx(self, Path(path).expanduser())

    def normalised(self, inputs: NDArray[Any]) -> Array:
        """What the first layer sees of the network's inputs (n, ...), as float32."""
        mean, std = np.array(self.preparation.mean, "f4"), np.array(self.preparation.std, "f4")
        x: Array = (inputs.astype(np.float32) - mean) / std
        return x

    def logits(self, inputs: NDArray[Any]) -> Array:
        """The outputs for the network's inputs (n, ...): prepared pictures, or a backbone's features."""
        if inputs.size > _WORTH_KERNELS and any(isinstance(layer, Conv) for layer in self.network.walk()):
            return self.runner.logits(inputs)
        batches = (self.normalised(inputs[start : start + 128]) for start in range(0, len(inputs), 128))
        return np.concatenate([self.network.forward(x, self.parameters, self.state)[0] for x in batches])

    def probabilities(self, inputs: NDArray[Any]) -> Array:
        """Calibrated probabilities (n, classes) for the network's inputs (n, ...)."""
        return self.loss.probabilities(self.logits(inputs) / self.calibration.temperature)

    def inputs_of(self, split: Split) -> NDArray[Any]:
        """The network's inputs (n, ...) for a split's examples, whatever their own size."""
        from glassnet.model.inputs import split_inputs

        return split_inputs(split, self.preparation, self.backbone)

    def logits_of(self, split: Split) -> Array:
        """The network's outputs (n, classes) for a split's examples."""
        parts = split.blocks() if self.backbone else [split]
        return np.concatenate([self.logits(self.inputs_of(part)) for part in parts])

    def predict(self, pictures: Picture | Iterable[Picture]) -> list[Prediction]:
        """A list with an answer for each picture: a path, a file's bytes, a PIL image or an array.

        A model that learned from rows of numbers takes an array (n, features).
        """
        from glassnet.model.inputs import as_list

        if len(self.preparation.shape) == 1:
            return self._answers(self.preparation.rows(pictures))
        if self.backbone is None and (batch := self.preparation.prepare_batch(pictures)) is not None:
            return self._answers(batch)
        answers = []
        for answer in self.predict_each(as_list(pictures, self.preparation.shape)):
            if isinstance(answer, GlassnetError):
                raise answer
            answers.append(answer)
        return answers

    def predict_each(
        self, pictures: Sequence[Picture], *, processes: bool = False
    ) -> Iterator[Prediction | PictureError]:
        """Like `predict`, in level memory, and a picture that cannot be read gives its error in its place.

        `processes` is quicker for many small pictures. The calling script then needs the
        `if __name__ == "__main__"` that `multiprocessing` asks for.
        """
        from glassnet.model.inputs import each_input

        _ = self.classes  # a reader is refused before any picture is opened
        results = each_input(pictures, self.preparation, self.backbone, processes)
        while batch := list(itertools.islice(results, _BATCH)):
            inputs = [result for result in batch if isinstance(result, np.ndarray)]
            answers = iter(self._answers(np.stack(inputs)) if inputs else ())
            yield from (next(answers) if isinstance(result, np.ndarray) else result for result in batch)

    def is_familiar(self, inputs: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the network's inputs (n, ...) are at all like those that it learned from."""
        if self.backbone:
            return self.calibration.is_familiar(self.backbone.looks(inputs))
        if self.preparation.drawing:
            return self.preparation.drawing.suits(inputs, exact=True)
        if self.calibration.references is not None:
            return self.calibration.is_familiar(self.preparation.looks(inputs))
        return np.ones(len(inputs), bool)

    def _answers(self, inputs: NDArray[Any]) -> list[Prediction]:
        answers, probabilities = [], self.probabilities(inputs)
        if not np.isfinite(probabilities).all():
            raise GlassnetError("The model's answers are not numbers, so it is damaged. Train it anew.")
        for row, familiar in zip(probabilities.tolist(), self.is_familiar(inputs).tolist(), strict=True):
            confidence = max(row)
            sure = familiar and confidence >= self.calibration.threshold
            by_class = dict(zip(self.classes, row, strict=True))
            answers.append(
                Prediction(self.classes[row.index(confidence)], confidence, sure, familiar, by_class)
            )
        return answers
