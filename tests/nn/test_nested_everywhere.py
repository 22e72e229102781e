"""Networks that branch, outside `nn`: in the model file, in ONNX and on every engine."""

import copy
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings

import glassnet
from glassnet import explain, nn
from glassnet.backbones.runtime import open_session
from glassnet.data.preparation import Preparation
from glassnet.model import Classes, Model
from glassnet.nn.randomness import batch_keys
from glassnet.training import optimisers
from glassnet.training.devices import find_engine
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Batches
from tests.nn.nested import nested_rows

PICTURES = np.random.default_rng(0).integers(256, size=(12, 8, 12, 3), dtype=np.uint8)


def classifier(*layers):
    network = nn.Network(nn.Conv(3, 1), *layers, nn.GlobalAveragePool(), nn.Dense(3))
    preparation, rng = Preparation(PICTURES.shape[1:], (128.0,), (74.0,)), np.random.default_rng(1)
    layout = network.layout(preparation.shape)
    state = rng.uniform(0.5, 2, layout.state.size).astype("f4")
    return Model(preparation, network, layout.parameters.start("xavier"), state, Classes(tuple("abc")))


def after_two_steps(model, device):
    recipe = Recipe(optimizer="momentum", lr=0.05, schedule="constant", group_size=3)
    batches = Batches(PICTURES, np.arange(12, dtype=np.int32) % 3, np.arange(12).reshape(2, 6))
    engine = find_engine(device)(model, recipe)
    engine.run(batches, batch_keys(0, 0, 2, 6), optimisers.settings(recipe, np.arange(2), 2))
    return engine.snapshot()


def assert_engines_agree(model, *devices):
    plain = after_two_steps(model, "numpy")
    assert np.abs(plain.parameters - model.parameters).max() > 1e-3
    for device in devices:
        snapshot = after_two_steps(model, device)
        np.testing.assert_allclose(snapshot.parameters, plain.parameters, atol=1e-4)
        np.testing.assert_allclose(snapshot.state, plain.state, atol=1e-4)


@given(nested_rows())
@settings(max_examples=15)
def test_random_nested_networks_survive_the_model_file_and_onnx(tmp_path_factory, row):
    model, folder = classifier(*row(3)), tmp_path_factory.mktemp("nested")
    model.save(folder / "a.safetensors")
    opened = glassnet.load_model(folder / "a.safetensors")
    assert opened.network == model.network
    opened.export(folder / "a.onnx")
    (theirs,) = open_session((folder / "a.onnx").read_bytes()).run(["probabilities"], {"pictures": PICTURES})
    plain = copy.replace(model, uses_kernels=False)
    np.testing.assert_allclose(theirs, plain.probabilities(PICTURES), atol=1e-5)


@given(nested_rows(dropout=False))  # PyTorch draws its own masks.
@settings(max_examples=15)
def test_random_nested_networks_learn_alike_on_every_engine(row):
    assert_engines_agree(classifier(*row(3)), "cpu", "torch-cpu")


@dataclass(frozen=True, init=False)
class Product(nn.Container):
    """y = a(x) b(x)."""

    def connect(self, inputs):
        return [inputs, inputs], self.layers[0].output_shape(inputs)

    def forward(self, x, weights, run):
        (a, a_backward), (b, b_backward) = (self.through([i], x, weights, run) for i in range(2))
        return a * b, lambda dy, gradients: a_backward(dy * b, gradients) + b_backward(dy * a, gradients)


@dataclass(frozen=True)
class Halved(nn.Layer):
    """Holds a layer without being a `Container`."""

    inner: nn.Layer

    def declare(self, inputs):
        return self.inner.declare(inputs)

    def forward(self, x, weights, run):
        y, backward = self.inner.forward(x, weights, run)
        return y / 2, lambda dy, gradients: backward(dy / 2, gradients)


BLOCK = nn.Sequential(nn.Conv(3, 3, padding=1, bias=False), nn.BatchNorm(), nn.Tanh())


@pytest.mark.parametrize(
    "own", [Product(BLOCK, nn.Residual(BLOCK)), Halved(BLOCK)], ids=["container", "layer"]
)
def test_a_users_layer_may_hold_layers(own, tmp_path):
    model = classifier(nn.Residual(own))
    assert explain.check_gradient(model.network, (4, 4, 3)).passed
    assert_engines_agree(model, "cpu")
    model.save(tmp_path / "a.safetensors")
    opened = glassnet.load_model(tmp_path / "a.safetensors", layers=[type(own)])
    plain = copy.replace(model, uses_kernels=False)
    np.testing.assert_allclose(opened.logits(PICTURES), plain.logits(PICTURES), atol=1e-5)
