"""The model file: safetensors, with named tensors and one JSON description. See docs/model-files.md."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from glassnet.data.fingerprints import Learned
from glassnet.data.preparation import Preparation
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.model.calibration import Calibration
from glassnet.model.decoders import Alphabet, Classes, Maps
from glassnet.model.familiarity import Familiarity
from glassnet.model.migration import FORMAT, upgrade
from glassnet.model.parts import Parts
from glassnet.model.record import Record
from glassnet.nn import LAYERS, LOSSES, Array, Layer, Loss, Network, loss_from_description
from glassnet.nn.description import describe, rebuild
from glassnet.nn.layout import Packing

_KEY = "glassnet"  # with a second key, safetensors writes them in a different order each time
_OTHER_KINDS = (
    *(".onnx", ".pt", ".pth", ".h5", ".keras", ".tflite", ".pkl", ".joblib", ".npy", ".npz", ".mat", ".zip"),
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".html", ".pdf", ".png", ".jpg", ".svg", ".py"),
)

type Tensors = Mapping[str, NDArray[Any]]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() in _OTHER_KINDS:
        way_out = "Export writes ONNX; for this file, use" if path.suffix.lower() == ".onnx" else "Use"
        raise GlassnetError(f"{path} would not be what its name says. {way_out} the ending .safetensors.")


def write_model(model: Parts, path: Path) -> None:
    check_suffix(path)
    for layer in model.network.walk():
        _check_storable(layer)
    _check_storable(model.loss)
    familiarity, layout = model.familiarity and model.familiarity.shareable(), model.layout
    description = {
        "format": FORMAT,
        "preparation": model.preparation.describe(),
        "backbone": model.backbone.describe() if model.backbone else None,
        "network": model.network.describe(),
        "loss": model.loss.describe(),
        "decoder": describe(model.decoder),
        "calibration": vars(model.calibration),
        "familiarity": familiarity and {"least": familiarity.least},
        "record": dict(model.record),
    }
    groups: dict[str, Mapping[str, NDArray[Any] | None]] = {
        "parameters": layout.parameters.named(model.parameters),
        "state": layout.state.named(model.state),
        "backbone": model.backbone.tensors if model.backbone else {},
        "familiarity": {"centres": familiarity.centres if familiarity else None},
        "optimiser": model.optimiser,
        "learned": vars(model.learned) if model.learned else {},
    }
    tensors = {
        f"{group}.{name}": np.asarray(tensor, order="C")  # safetensors scrambles any other order
        for group, named in groups.items()
        for name, tensor in named.items()
        if tensor is not None
    }
    text = json.dumps(description, separators=(",", ":"), default=lambda number: number.tolist())
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(safetensors.numpy.save(tensors, {_KEY: text}))


def _check_storable(part: Layer | Loss) -> None:
    """A file holds a class's name and fields. Anything else would silently come back different."""
    kind = type(part)
    if any(ours.__name__ == kind.__name__ and ours is not kind for ours in (*LAYERS, *LOSSES)):
        raise GlassnetError(f"Your {kind.__name__} has the name of one of glassnet's. Rename it, to save it.")
    stored = describe(part)
    for name in (name for name in vars(part) if name not in stored):
        if not isinstance(getattr(kind, name, None), cached_property):
            raise GlassnetError(
                f"{kind.__name__}'s {name} cannot be saved. Make the class a frozen dataclass, with {name} "
                "as a field."
            )


def read_model[Kind: Parts](kind: type[Kind], path: Path, layers: Sequence[type]) -> Kind:
    """`layers` are the user's own classes."""
    if not path.is_file():
        raise GlassnetError(f"There is no model file {path}. `glassnet train` makes one and prints its name.")
    try:
        with safe_open(path, "np") as file:
            description = _description(path, file.metadata())
            names = file.keys()
            tensors = {name: file.get_tensor(name) for name in names}
        upgrade(description, tensors)
        return _model(kind, description, tensors, layers)
    except SafetensorError:
        raise GlassnetError(
            f"{path} is cut short, or is not a model file. Copy it again, or give one from `glassnet train`."
        ) from None
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        fault = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GlassnetError(f"{path} is damaged: {fault}. Copy it again, or train it anew.") from None


def _description(path: Path, metadata: Mapping[str, str] | None) -> dict[str, Any]:
    if not metadata or _KEY not in metadata:
        raise GlassnetError(
            f"{path} holds another program's tensors, not a glassnet model. Give one from `glassnet train`."
        )
    description: dict[str, Any] = json.loads(metadata[_KEY])
    if description["format"] > FORMAT:
        raise GlassnetError(
            f"{path} is in model format {description['format']}, and this glassnet reads up to {FORMAT}. "
            "Upgrade glassnet."
        )
    return description


def _model[Kind: Parts](
    kind: type[Kind], description: dict[str, Any], tensors: Tensors, layers: Sequence[type]
) -> Kind:
    def group(prefix: str) -> dict[str, NDArray[Any]]:
        return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}

    preparation = Preparation.from_description(description["preparation"])
    backbone = None
    if description["backbone"]:
        from glassnet.backbones import Backbone

        backbone = Backbone.from_description(description["backbone"], group("backbone."))
        if preparation.shape != backbone.shape:
            raise ValueError("its backbone does not take its pictures")
    network = Network.from_description(description["network"], layers)
    layout = network.layout((backbone.width,) if backbone else preparation.shape)
    decoder: Any = rebuild(description["decoder"], (Classes, Alphabet, Maps))
    if isinstance(decoder, Classes):
        fits = layout.output_shape == (decoder.outputs,) and all(type(name) is str for name in decoder.names)
    else:
        fits = layout.output_shape[-1] == decoder.outputs
    if not fits:
        raise ValueError(f"its network's outputs {layout.output_shape} do not match its classes")
    familiarity = None
    if description["familiarity"]:
        familiarity = Familiarity(tensors["familiarity.centres"], **description["familiarity"])
        blank = np.zeros((1, *preparation.shape), np.uint8)
        width = backbone.embedding_width if backbone else preparation.embeddings(blank).size
        if familiarity.centres.shape[1] != width:
            raise ValueError("its calibration does not match its input")
    return kind(
        preparation,
        network,
        _flat(layout.parameters, group("parameters.")),
        _flat(layout.state, group("state.")),
        decoder,
        loss_from_description(description["loss"], layers),
        Calibration(**description["calibration"]),
        backbone,
        Record.from_description(description["record"]),
        group("optimiser."),
        Learned(**learned) if (learned := group("learned.")) else None,
        familiarity,
    )


def _flat(packing: Packing, tensors: Tensors) -> Array:
    # Before allocating, since the description may claim any size.
    if sum(tensor.size for tensor in tensors.values()) != packing.size:
        raise ValueError("its tensors do not match its network")
    flat = np.empty(packing.size, np.float32)
    for name, view in packing.named(flat).items():
        if tensors[name].shape != view.shape:
            raise ValueError(f"tensor {name} has shape {tensors[name].shape}, not {view.shape}")
        view[...] = tensors[name]
    if not np.isfinite(flat).all():
        raise ValueError("some weights are not finite")
    return flat
