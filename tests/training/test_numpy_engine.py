"""The kernels against the plain engine, and the plain engine without a compiler."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import glassnet
from glassnet import nn
from glassnet.data.augmentation import Augmentation
from glassnet.data.preparation import Preparation
from glassnet.training.defaults import MLP_FOR_PHOTOS, NAMED
from glassnet.training.initialisation import untrained
from glassnet.training.loop import fit
from glassnet.training.sources import Examples

DIGITS = glassnet.load_data("sample").train
SMOOTH = {nn.ReLU(): nn.Tanh(), nn.MaxPool(): nn.AveragePool(), nn.MaxPool(3, 2): nn.AveragePool(3, 2)}
RECIPES = NAMED | {
    "mlp for photos": MLP_FOR_PHOTOS,
    "sgd with flips": NAMED["lenet"].override(optimizer="sgd", augmentation=Augmentation(0.1, flip=True)),
}


def ten_steps(recipe):
    """A model to start from, and a function that trains it. The last batch of each epoch is short."""
    recipe = recipe.override(epochs=2, batch_size=40)
    inputs, preparation = DIGITS.inputs[:190], Preparation.learn(DIGITS.inputs)
    if recipe.backbone:  # which gives rows
        inputs, preparation = inputs.reshape(190, -1) / np.float32(2550), Preparation((784,), std=(1,))
    start = untrained(recipe, preparation, preparation.shape, tuple("0123456789"), seed=0)
    return start, partial(fit, source=Examples(inputs, DIGITS.labels[:190], 40, 0), recipe=recipe)


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if recipe.convolutions])
def test_each_step_agrees_with_the_kernels_but_for_near_ties(name):
    # Rounding decides a near-tie in max pooling or at ReLU's corner, which moves a step by about 1%, and from
    # there two runs drift apart. So here each step starts from one place; below, the layers are smooth.
    before, trained = ten_steps(RECIPES[name])
    for _ in range(10):
        plain, fast = (
            trained(before, device=device, progress=lambda now: True) for device in ("numpy", "cpu")
        )
        moved, apart = (np.linalg.norm(plain.parameters - other.parameters) for other in (before, fast))
        assert apart < 0.05 * moved
        assert plain.record.history[-1]["train"] == pytest.approx(fast.record.history[-1]["train"], rel=1e-4)
        before = plain
    assert before.record.run.step == 10


@pytest.mark.parametrize("name", RECIPES)
def test_ten_steps_agree_with_the_kernels(name):
    recipe = RECIPES[name]
    if recipe.convolutions:
        smooth = [SMOOTH.get(layer, layer) for layer in recipe.convolutions]
        recipe = recipe.override(convolutions=smooth, activation=nn.Tanh())
    start, trained = ten_steps(recipe)
    plain, fast = (trained(start, device=device) for device in ("numpy", "cpu"))
    assert plain.record["step"] == 10
    moved, apart = (np.linalg.norm(plain.parameters - other.parameters) for other in (start, fast))
    assert apart < 1e-3 * moved
    np.testing.assert_allclose(plain.state, fast.state, rtol=1e-3, atol=1e-4)
    for ours, theirs in zip(plain.record.history, fast.record.history, strict=True):
        assert ours["train"] == pytest.approx(theirs["train"], rel=1e-3)
        assert ours["step_norm"] == pytest.approx(theirs["step_norm"], rel=1e-3)


def run(folder, setup, *arguments):
    command = [sys.executable, "-c", f"import sys; {setup}; import glassnet.__main__", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def test_a_machine_without_a_compiler_is_told_the_way_out_and_it_works(tmp_path):
    broken = "sys.modules['llvmlite'] = sys.modules['numba'] = None"
    refused = run(tmp_path, broken, "train")
    assert (
        refused.returncode == 1 and "--device numpy" in refused.stderr and "Traceback" not in refused.stderr
    )

    tell = "import atexit; atexit.register(lambda: print({'llvmlite', 'numba'} & set(sys.modules)))"
    options = "--device", "numpy", "--epochs", "1", "--valid", "0.05", "--json"
    result, loaded = run(tmp_path, tell, "train", *options).stdout.splitlines()
    assert loaded == "set()"
    tested = run(tmp_path, broken, "test", "sample.safetensors", "sample", "--json")
    assert json.loads(tested.stdout)["accuracy"] == json.loads(result)["accuracy"]["test"] > 0.85
