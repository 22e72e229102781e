"""A trained model: everything between a picture and an answer."""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from glassnet.arguments import checked
from glassnet.errors import GlassnetError
from glassnet.model.arrays import as_pictures
from glassnet.model.file import read_model, write_model
from glassnet.model.parts import Parts
from glassnet.nn import Layer, Loss

if TYPE_CHECKING:
    from glassnet.data.pictures import Picture, PictureError

_BATCH = 1024


@dataclass(frozen=True)
class Prediction:
    """An answer is `sure` if it is confident and the picture is `familiar`: like some training picture."""

    label: str
    confidence: float
    sure: bool
    familiar: bool
    probabilities: Mapping[str, float] = field(repr=False)


class Model(Parts):
    """A network with all that it needs to answer, as `train` and `load_model` give it.

    Its arrays are read-only. `copy.replace(model, parameters=edited)` makes a model with other weights.
    """

    def __repr__(self) -> str:
        name = self.record.recipe_name or "of a network"
        return f"<Model {name}: {self.parameters.size:,} weights, {self.decoder.outputs} outputs>"

    @checked
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained safetensors file, whole or not at all."""
        write_model(self, Path(path).expanduser())

    @checked
    def export(self, path: str | os.PathLike[str], *, web: bool = False) -> None:
        """Write one ONNX file, with the normalisation, the backbone and the class names inside.

        With `web`, the names are also an output, which is where a web page can reach them.
        """
        from glassnet.model.export import export_onnx

        export_onnx(self, Path(path).expanduser(), web)

    def predict(self, pictures: Picture | Iterable[Picture]) -> list[Prediction]:
        """A list with an answer for each picture: a path, a file's bytes, a PIL image or an array.

        A model that learned from rows of numbers takes an array (n, features).
        """
        if len(self.preparation.shape) == 1:
            return self._answers(self.preparation.rows(pictures))
        given = as_pictures(pictures, self.preparation)
        if self.backbone is None and (batch := self.preparation.prepare_batch(given)) is not None:
            return self._answers(batch)
        answers = []
        for answer in self.predict_each(given):
            if isinstance(answer, GlassnetError):
                raise answer
            answers.append(answer)
        return answers

    def predict_each(
        self, pictures: Picture | Iterable[Picture], *, processes: bool = False
    ) -> Iterator[Prediction | PictureError]:
        """Like `predict`, in level memory, and a picture that cannot be read gives its error in its place.

        `processes` is quicker for many small pictures. The calling script then needs the
        `if __name__ == "__main__"` that `multiprocessing` asks for.
        """
        from glassnet.model.inputs import each_input

        _ = self.classes  # a reader is refused before any picture is opened
        results = each_input(
            list(as_pictures(pictures, self.preparation)), self.preparation, self.backbone, processes
        )
        while batch := list(itertools.islice(results, _BATCH)):
            inputs = [result for result in batch if isinstance(result, np.ndarray)]
            answers = iter(self._answers(np.stack(inputs)) if inputs else ())
            yield from (next(answers) if isinstance(result, np.ndarray) else result for result in batch)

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


@checked
def load_model(path: str | os.PathLike[str], layers: Iterable[type[Layer | Loss]] = ()) -> Model:
    """Open a model file. It runs no code: `layers` gives the classes of your own layers and loss, if any."""
    layers = list(layers)
    for kind in (kind for kind in layers if not (isinstance(kind, type) and issubclass(kind, Layer | Loss))):
        raise GlassnetError(f"{kind!r} is not a class of layer or loss. Write, say, layers=[MyLayer].")
    return read_model(Model, Path(path).expanduser(), layers)
