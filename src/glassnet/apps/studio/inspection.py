"""The Draw tab: a model's answer for one picture, what it saw, and each layer's activations."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from glassnet.apps.studio.images import inline
from glassnet.explain.activations import backbone_outputs, channel_sheet, layer_outputs, stages
from glassnet.explain.tiles import as_rgb, diverging
from glassnet.model import Model, load_model
from glassnet.nn import Array
from glassnet.reader.preview import preview

_SHEET_WIDTH = 560  # values; a wide map gets fewer channels in a row
_NARROWEST = 24
_MOST_PROBABILITIES = 10


def kept_model(path: Path) -> Model:
    """The model in a file, opened again only once the file has changed."""
    return _opened(path, path.stat().st_mtime_ns)


@functools.lru_cache(4)
def _opened(path: Path, _changed: int) -> Model:
    return load_model(path)


def inspect_picture(model: Model, picture: bytes) -> dict[str, Any]:
    answer = preview(model, picture)
    likeliest = sorted(answer.chances, key=lambda name: -answer.chances[name])[:_MOST_PROBABILITIES]
    chances = [(name, p) for name, p in answer.chances.items() if name in likeliest]
    result = {"text": answer.text, "confidence": answer.confidence, "sure": answer.sure, "chances": chances}
    if answer.seen is None:
        return result | {"seen": None, "layers": []}
    seen, backbone = answer.seen, model.backbone
    outputs = backbone_outputs(backbone, seen) if backbone else {}
    outputs |= stages(model, layer_outputs(model, backbone.features(seen) if backbone else seen))
    layers = [{"name": name, "shape": y.shape, "picture": _picture_of(y)} for name, y in outputs.items()]
    return result | {"seen": inline(as_rgb(seen)), "layers": layers}


def _picture_of(output: Array) -> str:
    if (
        output.ndim == 3 and len(output) == 1
    ):  # A reader's steps along the line: blocks, with a row a channel.
        _, steps, channels = output.shape
        rows = 16 if channels % 16 == 0 else channels
        output = output[0].reshape(steps, -1, rows).transpose(2, 0, 1)
    across = max(1, min(8, _SHEET_WIDTH // output.shape[1])) if output.ndim == 3 else 1
    sheet = channel_sheet(output, 2 * across, across)
    sheet = np.pad(sheet, ((0, 0), (0, max(0, _NARROWEST - sheet.shape[1]))), constant_values=np.nan)
    return inline(np.dstack([diverging(np.nan_to_num(sheet), 1), np.isfinite(sheet) * np.uint8(255)]))
