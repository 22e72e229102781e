"""The PyTorch engine against our own. With a GPU, the same tests also run on CUDA."""

import functools
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch

import glassnet
from glassnet import GlassnetError, nn
from glassnet.data.augmentation import Augmentation
from glassnet.data.preparation import Preparation
from glassnet.model import Model
from glassnet.model.decoders import Alphabet, Classes
from glassnet.nn.randomness import batch_keys
from glassnet.training import optimisers
from glassnet.training.defaults import NAMED
from glassnet.training.devices import find_engine
from glassnet.training.loop import fit
from glassnet.training.pytorch import layers
from glassnet.training.pytorch.engine import TorchEngine
from glassnet.training.recipe import PRECISIONS, Recipe
from glassnet.training.resuming import resumed_recipe
from glassnet.training.run_state import is_unfinished
from glassnet.training.sources import Batches, Examples

needs_gpu = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU"),
]
on_each_device = pytest.mark.parametrize("device", ["torch-cpu", pytest.param("cuda", marks=needs_gpu)])

SAMPLE = glassnet.load_data("sample").train
MIXED = Recipe(
    convolutions=(nn.Conv(4, (5, 3), (2, 1), (1, 0)), nn.BatchNorm(), nn.Tanh(), nn.AveragePool((2, 3))),
    hidden=(12,),
    optimizer="momentum",
    l2=1e-3,
    batch_size=50,
    group_size=16,
    epochs=2,
    augmentation=Augmentation(shift=0.1, rotate=15, elastic=0.05, flip=True),
)


def untrained(recipe):
    network = recipe.network((28, 28, 1), 10)
    layout, preparation = network.layout((28, 28, 1)), Preparation((28, 28, 1), (33.0,), (78.0,))
    parameters, classes = layout.parameters.start(recipe.init), Classes(tuple("0123456789"))
    return Model(preparation, network, parameters, layout.state.start(), classes, recipe.loss)


def trained(recipe, device, model=None, **options):
    source = Examples(
        SAMPLE.inputs[:201], SAMPLE.labels[:201], recipe.batch_size, 0
    )  # The last batch is of one.
    return fit(model or untrained(recipe), source, recipe, device=device, **options)


def reports(model, recipe, batches, device, total=400):
    steps, batch = batches.order.shape
    arguments = batches, batch_keys(0, 0, steps, batch), optimisers.settings(recipe, np.arange(steps), total)
    return [find_engine(name)(model, recipe).run(*arguments) for name in ("cpu", device)]


def test_every_layer_and_loss_has_its_translation():
    assert (set(layers.LAYERS), set(layers.LOSSES)) == (set(nn.LAYERS), set(nn.LOSSES))


@on_each_device
@pytest.mark.parametrize("name", NAMED)
def test_both_engines_have_the_same_costs_for_50_steps(name, device):
    recipe = replace(NAMED[name], dropout=0, augmentation=None)
    if name == "transfer":  # Its rate suits features that have been scaled down, not pixels.
        recipe = recipe.override(lr=0.03)
    order = np.random.default_rng(0).integers(len(SAMPLE), size=(50, 40))
    ours, theirs = reports(
        untrained(recipe), recipe, Batches(SAMPLE.inputs, SAMPLE.labels, order), device, recipe.steps(469)
    )
    np.testing.assert_allclose(theirs[:2], ours[:2], rtol=2e-3)
    # Rounding can tip a ReLU or a pooling window the other way, and such differences grow.
    np.testing.assert_allclose(theirs[:, 0], ours[:, 0], rtol=1e-2 if recipe.convolutions else 1e-4)
    assert ours[-10:, 0].mean() < 0.9 * ours[0, 0]


@on_each_device
@pytest.mark.parametrize("loss", [nn.CTC(), nn.Logistic()])
def test_both_engines_agree_on_the_readers_losses(loss, device):
    rng = np.random.default_rng(0)
    lines = rng.integers(2, size=(30, 2, 6, 1), dtype=np.uint8)
    targets = lines[:, :1].repeat(3, axis=3)
    if loss == nn.CTC():
        targets = np.where(np.arange(2) < rng.integers(3, size=(30, 1)), rng.integers(1, 3, size=(30, 2)), -1)
    network, preparation = nn.Network(nn.Conv(3, (2, 1))), Preparation((2, 6, 1), (0.5,), (0.5,))
    model = Model(
        preparation, network, rng.normal(size=9).astype("f4"), np.zeros(0, "f4"), Alphabet("ab"), loss
    )
    ours, theirs = reports(
        model, Recipe(lr=0.3), Batches(lines, targets, rng.integers(30, size=(50, 16))), device
    )
    np.testing.assert_allclose(theirs, ours, rtol=1e-3)
    assert 0 < ours[:, 1].mean() < 1


def segmenter(loss):
    """A U-Net, and pictures whose bright pixels it should mark."""
    block = nn.Conv(8, 3, padding=1, bias=False), nn.BatchNorm(), nn.GELU()
    inner = nn.Sequential(nn.MaxPool(), *block, nn.Residual(*block), nn.Conv(12, 1), nn.Upsample(2))
    network = nn.Network(*block, nn.Concat(nn.Sequential(), inner), *block, nn.Conv(2, 1))
    layout, preparation = network.layout((28, 28, 1)), Preparation((28, 28, 1), (33.0,), (78.0,))
    model = Model(preparation, network, layout.parameters.start(), layout.state.start(), Alphabet("a"), loss)
    bright = SAMPLE.inputs[:40] > [100, 200]
    targets = bright[..., 0] if isinstance(loss, nn.CrossEntropy) else bright
    order = np.random.default_rng(0).integers(40, size=(12, 6))
    return model, Batches(SAMPLE.inputs[:40], targets.astype(np.uint8), order)


@on_each_device
@pytest.mark.parametrize("loss", [nn.CrossEntropy(), nn.Logistic()])
def test_both_engines_agree_on_a_u_net(loss, device):
    model, batches = segmenter(loss)
    ours, theirs = reports(model, Recipe(optimizer="muon", lr=0.03, weight_decay=0.1), batches, device, 12)
    np.testing.assert_allclose(theirs, ours, rtol=5e-3)
    assert ours[-1, 0] < ours[0, 0] / 2


@on_each_device
def test_bfloat16_follows_float32_roughly(device):
    (model, batches), recipe = segmenter(nn.Logistic()), Recipe(optimizer="muon", lr=0.03, group_size=4)
    exact, rough = (reports(model, replace(recipe, precision=p), batches, device, 12)[1] for p in PRECISIONS)
    assert 1e-5 < np.abs(rough[:, 0] / exact[:, 0] - 1).max() < 0.03


def test_a_users_own_loss_brings_its_translation(monkeypatch):
    @dataclass(frozen=True)
    class Squares(nn.Loss):
        def cost(self, logits, targets):
            return np.square(logits - targets).sum(axis=(1, 2, 3)), 2 * (logits - targets)

        def correct(self, logits, targets):
            return np.zeros(len(logits))

    monkeypatch.setitem(layers.LOSSES, Squares, None)  # so that it is taken out again

    @layers.translates(Squares)
    def squares(loss, logits, targets, on_host):
        return (logits - targets).square().sum(), logits.new_zeros(len(logits))

    model, batches = segmenter(Squares())
    np.testing.assert_allclose(*reports(model, Recipe(), batches, "torch-cpu"), rtol=1e-3)


@on_each_device
def test_a_run_can_move_between_engines_augmentation_and_statistics_included(device, tmp_path):
    trained(MIXED, "cpu", out=tmp_path / "a", progress=lambda now: now.step >= 3)
    stopped = glassnet.load_model(tmp_path / "a")
    trained(resumed_recipe(stopped), device, stopped, out=tmp_path / "b", progress=lambda now: now.step >= 5)
    stopped = glassnet.load_model(tmp_path / "b")
    moved, whole = trained(resumed_recipe(stopped), "cpu", stopped), trained(MIXED, "cpu")
    np.testing.assert_allclose(moved.parameters, whole.parameters, atol=1e-4)
    np.testing.assert_allclose(moved.state, whole.state, atol=1e-4)


@on_each_device
def test_dropout_resumes_as_one_run(device):
    recipe = MIXED.override(dropout=0.5)
    whole = trained(recipe, device).parameters
    resumed = trained(recipe, device, trained(recipe, device, progress=lambda now: True)).parameters
    np.testing.assert_allclose(resumed, whole, atol=1e-6)
    assert np.abs(whole - trained(MIXED, device).parameters).max() > 1e-3


def test_a_remote_device_is_heard_from_only_at_an_epochs_end_and_the_history_is_the_same(monkeypatch):
    near, heard = trained(MIXED, "torch-cpu"), []
    monkeypatch.setattr(TorchEngine, "is_remote", True)
    far = trained(MIXED, "torch-cpu", progress=lambda now: heard.append(now.step))
    assert heard == [4, 5, 9, 10]  # the full batches, then the short one
    assert [entry["train"] for entry in far.record["history"]] == [e["train"] for e in near.record["history"]]


def test_a_users_own_layer_is_refused_by_name():
    @dataclass(frozen=True)
    class Swish(nn.Layer):
        pass

    with pytest.raises(GlassnetError, match="Swish is written in NumPy"):
        trained(Recipe(hidden=(4,), activation=Swish()), "torch-cpu")


@pytest.mark.parametrize("device", ["cuda:99", "gpu", "meta", "xla"])
def test_a_device_that_is_not_there_is_an_error(device):
    with pytest.raises(GlassnetError, match=f"cannot use the device '{device}'"):
        glassnet.train("sample", device=device)


def test_without_pytorch_training_works_and_a_gpu_says_what_to_install():
    program = (
        "import sys; sys.modules['torch'] = None; import glassnet; glassnet.train(epochs=1); print('trained')"
    )
    command = [sys.executable, "-c", program + "; glassnet.train(device='cuda')"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout == "trained\n"
    assert "pip install torch" in result.stderr


def torchrun(folder, *options):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*launcher, "--nproc-per-node=2", "-m", "glassnet", "train", "--json", *options]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.Popen(command, cwd=folder, env=loopback, stdout=subprocess.PIPE, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="the loopback interface is named as on Linux")
def test_two_ranks_equal_one_and_only_the_first_writes(tmp_path, request):
    request.addfinalizer(functools.partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(1)  # as torchrun gives each rank; more threads round PyTorch's sums differently
    # `best` has batch normalisation, dropout and augmentation.
    options = {"recipe": "best", "optimizer": "momentum", "init": "small", "lr": 1e-3, "epochs": 0.1}
    output, _ = torchrun(tmp_path, *(f"--{name}={value}" for name, value in options.items())).communicate()
    assert [path.name for path in tmp_path.iterdir()] == [json.loads(output)["model"]]
    two, one = glassnet.load_model(next(tmp_path.iterdir())), glassnet.train(device="torch-cpu", **options)
    np.testing.assert_allclose(two.parameters, one.parameters, atol=1e-4)
    np.testing.assert_allclose(two.state, one.state, atol=1e-3)
    assert np.abs(one.parameters - one.layout.parameters.start("small")).max() > 1e-3


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks through /proc")
def test_killing_one_rank_leaves_a_checkpoint_that_resumes(tmp_path):
    out = tmp_path / "model.safetensors"
    run = torchrun(tmp_path, "--recipe=softmax", "--epochs=1000", f"--out={out}")
    while not out.exists():
        assert run.poll() is None
        time.sleep(0.05)
    ranks = Path(f"/proc/{run.pid}/task/{run.pid}/children").read_text().split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    run.communicate(timeout=120)
    assert run.returncode != 0
    assert is_unfinished(glassnet.load_model(out))
    record = glassnet.train(resume=out).record
    assert record["epochs"] == 1000
    assert record["accuracy"]["test"] > 0.85
