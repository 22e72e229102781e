"""Write a small model file of each kind in the current format, with its answers, to tests/model/stored/.

Run it once for each new format. The files of a released format stay as they are: they prove that users'
files still open.
"""

import json
import lzma
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import glassnet
from glassnet import nn
from glassnet.backbones import Backbone, alexnet
from glassnet.data.preparation import Preparation
from glassnet.model import Alphabet, Calibration, Classes, Model
from glassnet.model.familiarity import Familiarity
from glassnet.model.migration import FORMAT

FOLDER = Path(__file__).parents[1] / "tests" / "model" / "stored" / f"format-{FORMAT}"
random = np.random.default_rng(0)
data = glassnet.load_data("sample")
digits = data.test.inputs[:6]


def made_up(shape: tuple, spread: float) -> np.ndarray:
    """Weights that repeat, so that a backbone packs into a few kilobytes."""
    return np.resize(random.normal(0, spread, 211), shape).astype(np.float32)


def on_backbone(name: str, taps: tuple, tensors: dict) -> Model:
    backbone, network = Backbone(name, 56, taps, tensors), nn.Network(nn.Flatten(), nn.Dense(3))
    preparation = Preparation(backbone.shape)
    features = np.stack([backbone.features(preparation.prepare(digit)) for digit in digits])
    preparation = replace(preparation, mean=(0,), std=(features.astype(float).std(),))
    parameters = made_up((network.layout((backbone.width,)).parameters.size,), 0.05)
    classes = Classes(("a", "ü", "猫"))
    return Model(
        preparation,
        network,
        parameters,
        np.zeros(0, "f4"),
        classes,
        calibration=Calibration(0.5, 0.3),
        familiarity=Familiarity.learn(backbone.embeddings(features), np.arange(len(digits))),
        backbone=backbone,
    )


def models() -> dict[str, Model]:
    layers = nn.Conv(8, 5, stride=2), nn.BatchNorm(), nn.ReLU(), nn.MaxPool(3), nn.Flatten(), nn.Dense(10)
    few = replace(data, train=data.train.take(np.arange(1000)))
    options = {"network": nn.Network(*layers), "epochs": 12, "valid": 0}
    line = nn.Network(nn.Conv(6, (28, 4), stride=(1, 4)), nn.Tanh(), nn.Conv(4, 1))
    first_block = {
        name: np.resize(random.integers(-63, 64, 211, np.int8), tensor.shape)
        if tensor.dtype == np.int8
        else made_up(tensor.shape, 0.001 if name.endswith("scale") else 0.1)
        for name, tensor in Backbone.pretrained("dinov2").tensors.items()
        if not name[0].isdigit() or name.startswith("0.")
    }
    convolutions = {
        f"{name}.{part}": made_up(own, 0.005)
        for name, shape, *_ in alexnet.CONVOLUTIONS
        for part, own in (("weight", shape), ("bias", shape[:1]))
    }
    return {
        "pixels": glassnet.train(few, **options),
        "checkpoint": glassnet.train(few, progress=lambda now: now.step >= 8, **options),
        "reader": Model(
            Preparation((28, 28, 1)),
            line,
            line.layout((28, 28, 1)).parameters.start(),
            np.zeros(0, "f4"),
            Alphabet("01."),
            nn.CTC(),
        ),
        "dinov2": on_backbone("dinov2", ("1.mean", "1.token", "1.peak", "1.grid"), first_block),
        "alexnet": on_backbone("alexnet", alexnet.TAPS, convolutions),
    }


if __name__ == "__main__":
    FOLDER.mkdir(parents=True)
    for kind, model in models().items():
        with tempfile.TemporaryDirectory() as scratch:
            model.save(Path(scratch, "model"))
            (FOLDER / f"{kind}.safetensors.xz").write_bytes(
                lzma.compress(Path(scratch, "model").read_bytes())
            )
        probabilities = model.probabilities(model.inputs_of(data.test.take(np.arange(len(digits)))))
        (FOLDER / f"{kind}.json").write_text(json.dumps(probabilities.astype(float).round(5).tolist()) + "\n")
