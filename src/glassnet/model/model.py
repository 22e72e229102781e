"""A trained model: everything between a picture and an answer."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from glassnet.arguments import checked
from glassnet.data import Data, load_data
from glassnet.errors import GlassnetError, install_command, loading
from glassnet.model.arrays import as_pictures
from glassnet.model.evaluation import Evaluation, evaluate
from glassnet.model.file import read_model, write_model
from glassnet.model.parts import Parts
from glassnet.nn import Array, Layer, Loss, Network

if TYPE_CHECKING:
    import torch

    from glassnet.data.pictures import Picture, PictureError
    from glassnet.model.summary import Summary

_BATCH = 1024


@dataclass(frozen=True)
class Prediction:
    """An answer is `sure` if it is confident and the picture is `familiar`: like some training picture.

    >>> import glassnet
    >>> seven = glassnet.load_data("sample").test.inputs[0]
    >>> [answer] = glassnet.train("sample", "softmax").predict(seven)
    >>> answer.label, answer.sure, list(answer.top(1))
    ('7', True, ['7'])
    """

    label: str
    confidence: float
    sure: bool
    familiar: bool
    probabilities: Mapping[str, float] = field(repr=False)

    @checked
    def top(self, count: int) -> dict[str, float]:
        """The `count` likeliest classes and their probabilities, the likeliest first."""
        return dict(sorted(self.probabilities.items(), key=lambda item: -item[1])[:count])


def prediction(classes: tuple[str, ...], row: list[float], threshold: float, familiar: bool) -> Prediction:
    """From each class's probability, and the confidence from which an answer is sure."""
    confidence, by_class = max(row), dict(zip(classes, row, strict=True))
    sure = familiar and confidence >= threshold
    return Prediction(classes[row.index(confidence)], confidence, sure, familiar, by_class)


class Model(Parts):
    """A network with all that it needs to answer, as `train` and `load_model` give it.

    Its arrays are read-only. `copy.replace(model, parameters=edited)` makes a model with other weights.

    >>> import glassnet
    >>> glassnet.train("sample", "softmax", epochs=1)
    <Model softmax: 7,850 weights, 10 outputs>
    """

    def __repr__(self) -> str:
        name = self.record.recipe_name or "of a network"
        return f"<Model {name}: {self.parameters.size:,} weights, {self.decoder.outputs} outputs>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def summary(self) -> Summary:
        """Its layers, the settings that it was trained with, and its scores: to print, or for a notebook.

        >>> import glassnet
        >>> print(glassnet.train("sample", "softmax", epochs=1).summary())  # doctest: +ELLIPSIS
        layer             output  weights
        input        28 x 28 x 1
        0 Flatten()          784
        1 Dense(10)           10    7,850
        in all                      7,850
        Settings            momentum, lr 0.03 one-cycle, ...
        """
        from glassnet.model.summary import Summary

        return Summary.of(self)

    def evaluate(
        self, data: Data | ArrayLike, labels: ArrayLike | None = None, *, allow_learned: bool = False
    ) -> Evaluation:
        """Score the data's test split, or all of it if it has none. `data` is anything that `train` takes.

        Arrays may also come as `evaluate(x, y)`.
        Examples that the model learned from are left out. If that is all of them, it is an error unless
        `allow_learned`.

        >>> import glassnet
        >>> glassnet.train("sample", "softmax").evaluate("sample").accuracy > 0.85
        True
        """
        source: Any = data if labels is None else (data, labels)
        return evaluate(self, load_data(source), allow_learned=allow_learned)

    def embed(self, pictures: Picture | Iterable[Picture]) -> Array:
        """A row for each picture: what the last layer with weights sees of it, or the backbone's embedding.

        It takes whatever `predict` takes.

        >>> import glassnet
        >>> model = glassnet.train("sample", "mlp", hidden=32, epochs=1)
        >>> model.embed(glassnet.load_data("sample").test.inputs[:5]).shape
        (5, 32)
        """
        embedded: Callable[[NDArray[Any]], Array]
        if self.backbone:
            embedded, width = self.backbone.embeddings, self.backbone.embedding_width
        else:
            trunk = self._without_head()
            embedded, width = trunk.outputs, int(np.prod(trunk.layout.output_shape))
        rows = (embedded(inputs).reshape(-1, width) for inputs in self._input_batches(pictures))
        return np.concatenate([np.empty((0, width), np.float32), *rows])

    def to_torch(self) -> torch.nn.Module:
        """A copy as a PyTorch module, in eval mode: floats (n, channels, height, width) from 0 to 255 in, or
        rows, and `logits` out. A backbone stays frozen in ONNX Runtime, and passes no gradient.

        >>> import glassnet, torch
        >>> module = glassnet.train("sample", "softmax", epochs=1).to_torch()
        >>> module(torch.zeros(2, 1, 28, 28)).shape
        torch.Size([2, 10])
        """
        if not find_spec("torch"):
            raise GlassnetError(f"to_torch needs PyTorch. Run `{install_command('torch')}`.")
        with loading("PyTorch"):
            from glassnet.model.torch_module import to_torch

        return to_torch(self)

    @checked
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained safetensors file, whole or not at all.

        >>> import glassnet
        >>> glassnet.train("sample", "softmax", epochs=1).save("digits.safetensors")
        """
        write_model(self, Path(path).expanduser())

    @checked
    def export(self, path: str | os.PathLike[str], *, web: bool = False) -> None:
        """Write one ONNX file, with the normalisation, the backbone and the class names inside.

        With `web`, the names are also an output, which is where a web page can reach them.

        >>> import glassnet
        >>> glassnet.train("sample", "softmax", epochs=1).export("digits.onnx")
        """
        from glassnet.model.export import export_onnx

        export_onnx(self, Path(path).expanduser(), web)

    def predict(self, pictures: Picture | Iterable[Picture]) -> list[Prediction]:
        """A list with an answer for each picture: a path, a file's bytes, a PIL image or an array.

        A model that learned from rows of numbers takes an array (n, features), or a data frame or dict, whose
        columns are matched by name.

        >>> import glassnet
        >>> pictures = glassnet.load_data("sample").test.inputs[:2]
        >>> [answer.label for answer in glassnet.train("sample").predict(pictures)]
        ['7', '2']
        """
        return [answer for inputs in self._input_batches(pictures) for answer in self._answers(inputs)]

    def predict_each(
        self, pictures: Picture | Iterable[Picture], *, processes: bool = False
    ) -> Iterator[Prediction | PictureError]:
        """Like `predict`, in level memory, and a picture that cannot be read gives its error in its place.

        `processes` is quicker for many small pictures. The calling script then needs the
        `if __name__ == "__main__"` that `multiprocessing` asks for.

        >>> import glassnet
        >>> print(*glassnet.train("sample", "softmax", epochs=1).predict_each([b"no picture"]))
        The picture is not a picture of a known kind. Save it as PNG or JPEG.
        """
        for batch in self._opened(as_pictures(pictures, self.preparation), processes):
            inputs = [result for result in batch if isinstance(result, np.ndarray)]
            answers = iter(self._answers(np.stack(inputs)) if inputs else ())
            yield from (next(answers) if isinstance(result, np.ndarray) else result for result in batch)

    def _opened(
        self, pictures: Iterable[Picture], processes: bool = False
    ) -> Iterator[tuple[NDArray[Any] | PictureError, ...]]:
        """The network's input for each picture, or its error, a batch at a time."""
        from glassnet.model.inputs import each_input

        _ = self.classes  # a reader is refused before any picture is opened
        results = each_input(list(pictures), self.preparation, self.backbone, processes)
        return itertools.batched(results, _BATCH, strict=False)

    def _input_batches(self, pictures: Picture | Iterable[Picture]) -> Iterator[NDArray[Any]]:
        if len(self.preparation.shape) == 1:
            yield self.preparation.rows(pictures)
            return
        given = as_pictures(pictures, self.preparation)
        if self.backbone is None and (prepared := self.preparation.prepare_batch(given)) is not None:
            yield prepared
            return
        for batch in self._opened(given):
            for error in (result for result in batch if isinstance(result, GlassnetError)):
                raise error
            yield np.array(batch)

    def _without_head(self) -> Model:
        """Up to the last layer that has weights."""
        layout = self.layout
        head = max((index for index, specs in enumerate(layout.parameters.specs) if specs), default=0)
        network = Network(*self.network.layers[:head])
        own = network.layout(layout.shapes[0])
        parameters, state = own.parameters.start("zeros"), own.state.start()
        arrays = layout.parameters.named(self.parameters) | layout.state.named(self.state)
        for name, view in (own.parameters.named(parameters) | own.state.named(state)).items():
            view[...] = arrays[name]
        return replace(self, network=network, parameters=parameters, state=state)

    def _answers(self, inputs: NDArray[Any]) -> list[Prediction]:
        probabilities = self.probabilities(inputs)
        if not np.isfinite(probabilities).all():
            raise GlassnetError("The model's answers are not numbers, so it is damaged. Train it anew.")
        rows = zip(probabilities.tolist(), self.is_familiar(inputs).tolist(), strict=True)
        return [prediction(self.classes, row, self.calibration.threshold, familiar) for row, familiar in rows]


@checked
def load_model(path: str | os.PathLike[str], layers: Iterable[type[Layer | Loss]] = ()) -> Model:
    """Open a model file. It runs no code: `layers` gives the classes of your own layers and loss, if any.

    >>> import glassnet
    >>> glassnet.train("sample", "softmax", epochs=1).save("digits.safetensors")
    >>> glassnet.load_model("digits.safetensors").classes[:3]
    ('0', '1', '2')
    """
    layers = list(layers)
    for kind in (kind for kind in layers if not (isinstance(kind, type) and issubclass(kind, Layer | Loss))):
        raise GlassnetError(f"{kind!r} is not a class of layer or loss. Write, say, layers=[MyLayer].")
    return read_model(Model, Path(path).expanduser(), layers)
