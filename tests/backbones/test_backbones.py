import functools
import hashlib
import http.server
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import nn

from glassnet import GlassnetError
from glassnet.backbones import Backbone, alexnet, dinov2
from glassnet.data.preparation import Preparation


def photo(shared_data, size):
    pixels = Preparation((size, size, 3)).prepare(shared_data / "formats" / "pillow" / "hopper.png")
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return pixels, torch.tensor(normalised, dtype=torch.float32).permute(2, 0, 1)[None]


def torch_alexnet():
    features = nn.Sequential(
        *(nn.Conv2d(3, 64, 11, 4, 2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)),
        *(nn.Conv2d(192, 384, 3, padding=1), nn.ReLU(), nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()),
    )
    return nn.ModuleDict({"features": features, "classifier": nn.Linear(2, 2)})


def test_alexnet_from_a_pth_file_agrees_with_pytorch(shared_data, tmp_path):
    reference = torch_alexnet()
    weights = safetensors.numpy.load_file(shared_data / "weights" / "alexnet-features.safetensors")
    reference.load_state_dict({name: torch.tensor(each) for name, each in weights.items()}, strict=False)
    torch.save(reference.state_dict(), tmp_path / "alexnet.pth")
    backbone = Backbone.pretrained("alexnet", tmp_path / "alexnet.pth")
    pixels, x = photo(shared_data, 227)
    expected, features = reference["features"](x).detach().numpy(), backbone.features(pixels)
    assert expected.size == 43_264
    np.testing.assert_allclose(features[backbone.columns["conv4.grid"]], expected.ravel(), 1e-3, 1e-3)
    np.testing.assert_allclose(backbone.embeddings(features[None]), expected.mean(axis=(2, 3)), 1e-3, 1e-3)


def test_alexnet_is_downloaded_and_converted_once(tmp_path, monkeypatch):
    state = torch_alexnet().state_dict()
    torch.save(state, tmp_path / "a.pth")
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(alexnet, "SHA256", hashlib.sha256((tmp_path / "a.pth").read_bytes()).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(alexnet, "URL", f"http://127.0.0.1:{server.server_port}/a.pth")
        with monkeypatch.context() as patch, pytest.raises(GlassnetError, match=r"pip install torch"):
            patch.setitem(sys.modules, "torch", None)
            Backbone.pretrained("alexnet")
        threading.Thread(target=server.handle_request, daemon=True).start()
        Backbone.pretrained("alexnet")
    monkeypatch.setitem(sys.modules, "torch", None)
    tensors = Backbone.pretrained("alexnet").tensors
    np.testing.assert_array_equal(tensors["features.8.weight"], state["features.8.weight"])


def test_wrong_weights_are_refused(tmp_path):
    safetensors.numpy.save_file({"other": np.zeros(2)}, tmp_path / "other.safetensors")
    torch.save(torch_alexnet(), tmp_path / "code.pth")
    with pytest.raises(GlassnetError, match="not hold the weights of dinov2"):
        Backbone.pretrained("dinov2", tmp_path / "other.safetensors")
    with pytest.raises(GlassnetError, match="plain weights"):
        Backbone.pretrained("alexnet", tmp_path / "code.pth")


@pytest.mark.parametrize("size", [224, 448])
def test_dinov2_agrees_with_its_publishers_code_at_every_tap(shared_data, size):
    from transformers import Dinov2Model

    reference = Dinov2Model.from_pretrained(dinov2.REPOSITORY, revision=dinov2.REVISION)
    backbone = replace(Backbone.pretrained("dinov2"), size=size)
    pixels, x = photo(shared_data, size)
    features = backbone.features(pixels).astype(float)
    with torch.no_grad():
        blocks = [reference.layernorm(h[0]) for h in reference(x, output_hidden_states=True).hidden_states]
    for tap, columns in backbone.columns.items():
        block, part = tap.split(".")
        tokens, cell = blocks[int(block)].numpy(), size // 14 // 4
        expected = {
            "token": tokens[0],
            "mean": tokens[1:].mean(axis=0),
            "peak": tokens.max(axis=0),
            "grid": tokens[1:].reshape(4, cell, 4, cell, -1).mean(axis=(1, 3)).ravel(),
        }[part]
        error = np.linalg.norm(features[columns] - expected) / np.linalg.norm(expected)
        assert error < 0.2, tap  # the rounding to 7 bits; a wrong block or part is off by more than 0.4
