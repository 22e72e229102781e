"""A model as one ONNX file."""

import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from glassnet import nn
from glassnet.backbones.graph import BOOL, FLOAT, UINT8, Graph
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.model.decoders import Alphabet, Maps
from glassnet.model.parts import Parts
from glassnet.nn.containers import of_part
from glassnet.nn.windows import pair


def _sliding(graph: Graph, kind: str, layer: Any, x: str, *weights: nn.Array) -> str:
    """ONNX has channels first. Runtimes cancel these transposes between neighbouring layers."""
    size, stride, padding = layer.window.size, layer.window.stride, layer.window.padding
    x = graph.op("Transpose", x, perm=[0, 3, 1, 2])
    x = graph.op(kind, x, *weights, kernel_shape=size, strides=stride, pads=padding * 2)
    return graph.op("Transpose", x, perm=[0, 2, 3, 1])


def _conv(graph: Graph, layer: nn.Conv, x: str, w: nn.Weights) -> str:
    return _sliding(graph, "Conv", layer, x, w["W"].transpose(3, 2, 0, 1), *([w["b"]] if layer.bias else []))


def _batch_norm(graph: Graph, layer: nn.BatchNorm, x: str, w: nn.Weights) -> str:
    scale, shift = layer.scale_and_shift(w)
    return graph.op("Add", graph.op("Mul", x, scale), shift)


def _upsample(graph: Graph, layer: nn.Upsample, x: str, w: nn.Weights) -> str:
    x, scales = graph.op("Transpose", x, perm=[0, 3, 1, 2]), np.array([1, 1, *pair(layer.factor)], np.float32)
    x = graph.op("Resize", x, "", scales, coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    return graph.op("Transpose", x, perm=[0, 2, 3, 1])


def _through(graph: Graph, layer: nn.Container, indices: Iterable[int], x: str, w: nn.Weights) -> str:
    for index in indices:
        part = layer.parts[index]
        x = LAYERS[type(part)](graph, part, x, of_part(w, index))
    return x


def _residual(graph: Graph, layer: nn.Residual, x: str, w: nn.Weights) -> str:
    count = len(layer.layers)
    return graph.op("Add", _through(graph, layer, range(count), x, w), _through(graph, layer, [count], x, w))


def _concat(graph: Graph, layer: nn.Concat, x: str, w: nn.Weights) -> str:
    return graph.op("Concat", *(_through(graph, layer, [i], x, w) for i in range(len(layer.layers))), axis=-1)


LAYERS: dict[type[nn.Layer], Callable[[Graph, Any, str, nn.Weights], str]] = {
    nn.Dense: lambda graph, layer, x, w: graph.op("Gemm", x, w["W"], w["b"]),
    nn.Conv: _conv,
    nn.MaxPool: lambda graph, layer, x, w: _sliding(graph, "MaxPool", layer, x),
    nn.AveragePool: lambda graph, layer, x, w: _sliding(graph, "AveragePool", layer, x),
    nn.BatchNorm: _batch_norm,
    nn.Dropout: lambda graph, layer, x, w: x,
    nn.Flatten: lambda graph, layer, x, w: graph.op("Flatten", x),
    nn.ReLU: lambda graph, layer, x, w: graph.op("Relu", x),
    nn.Sigmoid: lambda graph, layer, x, w: graph.op("Sigmoid", x),
    nn.Tanh: lambda graph, layer, x, w: graph.op("Tanh", x),
    nn.GELU: lambda graph, layer, x, w: graph.op("Gelu", x, approximate="tanh"),
    nn.GlobalAveragePool: lambda graph, layer, x, w: graph.op("ReduceMean", x, [1, 2], keepdims=0),
    nn.Upsample: _upsample,
    nn.Sequential: lambda graph, layer, x, w: _through(graph, layer, range(len(layer.layers)), x, w),
    nn.Residual: _residual,
    nn.Concat: _concat,
}


def export_onnx(model: Parts, path: Path, web: bool = False) -> None:
    """The input is `pictures`, uint8 (n, height, width, channels), or `features`, float32 (n, features).
    A model that learned from arrays on a scale of their own takes its pictures as float32 on that scale.

    A classifier's outputs are `probabilities` (n, classes) and `sure` (n,). A reader takes lines of any
    width and gives `probabilities` (n, 1, steps, symbols). The metadata names the classes or the symbols.
    ONNX Runtime Web cannot read metadata, so with `web` each such list is also an output, after the others.
    """
    if path.suffix.lower() != ".onnx":
        raise GlassnetError(f"{path} does not end in .onnx, and export writes only ONNX. Rename it.")
    if isinstance(model.decoder, Maps):
        raise GlassnetError(
            "This model answers for each pixel. Only classifiers and readers can be exported."
        )
    if type(model.loss).probabilities not in (nn.Loss.probabilities, nn.Logistic.probabilities):
        raise GlassnetError(
            f"{type(model.loss).__name__} makes probabilities in its own way, which has no ONNX form. "
            "Use the model from Python."
        )
    for layer in model.network.walk():
        if type(layer) not in LAYERS:
            raise GlassnetError(
                f"{type(layer).__name__} is not one of glassnet's layers, so it has no ONNX form. "
                "Use the model from Python, or build it from glassnet's layers."
            )
    graph, layout, shape = Graph(), model.layout, model.preparation.shape
    name, kind = ("pictures", UINT8) if len(shape) == 3 else ("features", FLOAT)
    given = name
    if levels := model.preparation.levels:
        kind, scale = FLOAT, 255 / (levels.white - levels.black)
        given = graph.op("Round", graph.op("Mul", graph.op("Sub", name, float(levels.black)), scale))
        given = graph.op("Clip", given, 0.0, 255.0)
    if model.backbone:  # It rounds values by their range, which must not take in the rest of a batch.
        inputs = graph.one_by_one(given, kind, model.backbone.add_to)
    else:
        inputs = graph.op("Cast", given, to=FLOAT)
    x = graph.op("Div", graph.op("Sub", inputs, model.preparation.mean), model.preparation.std)
    for index, layer in enumerate(model.network.layers):
        weights = layout.parameters.of_layer(model.parameters, index) | layout.state.of_layer(
            model.state, index
        )
        x = LAYERS[type(layer)](graph, layer, x, weights)
    x = graph.op("Div", x, float(model.calibration.temperature))
    if isinstance(model.loss, nn.Logistic):  # the log of each sigmoid, so that softmax makes them add up to 1
        x = graph.op("Neg", graph.op("Softplus", graph.op("Neg", x)))
    graph.name(graph.op("Softmax", x), "probabilities")

    if isinstance(model.decoder, Alphabet):
        data = graph.to_bytes(
            {name: (kind, [shape[0], "width", shape[2]])},
            {"probabilities": (FLOAT, [layout.output_shape[0], "steps", model.decoder.outputs])},
            _listed(graph, web, symbols=["", *model.decoder.symbols]),
        )
    else:
        graph.name(_sure(graph, model, inputs), "sure")
        outputs = {"probabilities": (FLOAT, layout.output_shape), "sure": (BOOL, ())}
        metadata = _listed(graph, web, classes=model.classes, columns=model.preparation.columns)
        data = graph.to_bytes({name: (kind, shape)}, outputs, metadata)
    with atomic_write(path) as file:
        file.write(data)


def _listed(graph: Graph, as_outputs: bool, **lists: Sequence[str] | None) -> dict[str, str]:
    """The metadata for those lists of names that the model has."""
    given = {key: names for key, names in lists.items() if names}
    if as_outputs:
        for key, names in given.items():
            graph.give_texts(key, names)
    return {key: json.dumps(names) for key, names in given.items()}


def _sure(graph: Graph, model: Parts, features: str) -> str:
    def reaches(values: str, least: float) -> str:
        return graph.op("GreaterOrEqual", graph.op("ReduceMax", values, [1], keepdims=0), float(least))

    sure = reaches("probabilities", model.calibration.threshold)
    if not (familiarity := model.familiarity and model.familiarity.shareable()):
        return sure
    if model.backbone:
        embeddings = graph.op("Slice", features, [0], [model.backbone.embedding_width], [1])
    else:
        cell, pictures = model.preparation.cell, graph.op("Transpose", features, perm=[0, 3, 1, 2])
        means = graph.op("AveragePool", pictures, kernel_shape=cell, strides=cell)
        embeddings = graph.op("Flatten", graph.op("Sub", means, graph.op("GlobalAveragePool", means)))
    embeddings = graph.op("LpNormalization", embeddings)
    cosines = graph.op("MatMul", embeddings, familiarity.centres.T)
    return graph.op("And", sure, reaches(cosines, familiarity.least))
