"""The loop and the CPU engine, against PyTorch, hand-worked values and themselves."""

import dataclasses
import gc
import signal
import time
import weakref

import numpy as np
import pytest
import torch

import glassnet
from glassnet import GlassnetError, nn
from glassnet.data.augmentation import Augmentation
from glassnet.data.preparation import Preparation
from glassnet.model import Model
from glassnet.model.decoders import Alphabet, Classes
from glassnet.training import loop, optimisers
from glassnet.training.loop import Diverged, fit
from glassnet.training.recipe import Recipe
from glassnet.training.resuming import resumed_recipe
from glassnet.training.run_state import is_unfinished
from glassnet.training.sources import Examples

RNG = np.random.default_rng(0)
PICTURES = RNG.integers(256, size=(101, 8, 8, 1), dtype=np.uint8)  # With batches of 50, the last holds one.
LABELS = (PICTURES[:, 0, 0, 0] // 86).astype(np.int32)
DENSE = Recipe(hidden=(20,), activation=nn.Tanh(), batch_size=50, epochs=4)
EVERYTHING = Recipe(
    convolutions=(nn.Conv(4, 3), nn.BatchNorm(), nn.ReLU(), nn.MaxPool()),
    hidden=(16,),
    dropout=0.2,
    optimizer="muon",
    l2=1e-3,
    weight_decay=0.1,
    batch_size=50,
    group_size=16,
    epochs=4,
    augmentation=Augmentation(shift=0.1, rotate=10, elastic=0.05),
)


def untrained(recipe):
    network = recipe.network((8, 8, 1), 3)
    layout, preparation = network.layout((8, 8, 1)), Preparation((8, 8, 1), (128.0,), (64.0,))
    parameters = layout.parameters.start(recipe.init)
    return Model(
        preparation, network, parameters, layout.state.start(), Classes(("a", "b", "c")), recipe.loss
    )


def trained(recipe, model=None, seed=0, **options):
    source = Examples(PICTURES, LABELS, recipe.batch_size, seed)
    return fit(model or untrained(recipe), source, recipe, seed=seed, **options)


def test_one_update_worked_by_hand():
    # From zero weights p = (1/2, 1/2), so dC/dlogits = (-1/2, 1/2) for class 0, and dC/dW = x^T times that.
    network, recipe = (
        nn.Network(nn.Dense(2)),
        Recipe(optimizer="sgd", momentum=0, lr=0.1, schedule="constant", epochs=1),
    )
    model = Model(
        Preparation((1,), (0.0,), (1.0,)), network, np.zeros(4, "f4"), np.zeros(0, "f4"), Classes(("a", "b"))
    )
    model = fit(model, Examples(np.array([[3.0]]), np.array([0]), 1, 0), recipe)
    np.testing.assert_allclose(model.parameters, [0.15, -0.15, 0.05, -0.05], rtol=1e-6)
    (entry,) = model.record["history"]
    assert entry["train"]["cost"] == pytest.approx(np.log(2))
    assert entry["step_norm"] == pytest.approx(np.sqrt(0.05))


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize(
    "options",
    [
        {"optimizer": "sgd", "batch_size": "full", "schedule": "constant", "l2": 0.01, "loss": nn.Logistic()},
        {"optimizer": "momentum", "l2": 0.01},
        {"weight_decay": 0.5, "momentum": 0.8, "loss": nn.CrossEntropy(0.1)},
    ],
)
def test_training_matches_pytorch(options, threads, monkeypatch):
    monkeypatch.setenv("GLASSNET_THREADS", threads)
    recipe = DENSE.override(**options)
    start = untrained(recipe)
    w = {
        k: torch.tensor(v, requires_grad=True)
        for k, v in start.layout.parameters.named(start.parameters).items()
    }
    groups = [
        {"params": [w["1.W"], w["3.W"]], "weight_decay": recipe.l2 or recipe.weight_decay},
        {"params": [w["1.b"], w["3.b"]], "weight_decay": 0},
    ]
    if recipe.optimizer == "adamw":
        optimiser = torch.optim.AdamW(groups, betas=(recipe.momentum, recipe.beta2))
    else:
        optimiser = torch.optim.SGD(groups, momentum=recipe.momentum)
    source = Examples(PICTURES, LABELS, recipe.batch_size, 0)
    total = 4 * source.steps_per_epoch
    for step, rate in enumerate(optimisers.learning_rates(recipe, np.arange(total), total)):
        (batch,) = source.batches(step, 1).order
        x, y = torch.tensor(start.normalised(PICTURES[batch])).flatten(1), torch.tensor(LABELS[batch]).long()
        logits = (x @ w["1.W"] + w["1.b"]).tanh() @ w["3.W"] + w["3.b"]
        if recipe.loss == nn.Logistic():
            cost = 3 * torch.nn.functional.binary_cross_entropy_with_logits(logits, torch.eye(3)[y])
        else:
            cost = torch.nn.functional.cross_entropy(logits, y, label_smoothing=recipe.loss.smoothing)
        for group in optimiser.param_groups:
            group["lr"] = rate
        optimiser.zero_grad()
        cost.backward()
        optimiser.step()

    model = trained(recipe)
    for name, ours in model.layout.parameters.named(model.parameters).items():
        np.testing.assert_allclose(ours, w[name].detach(), atol=2e-5)
    assert model.record["history"][-1]["train"]["cost"] == pytest.approx(cost.item(), rel=1e-4)


@pytest.mark.parametrize("shape", [(30, 8), (8, 30)])
def test_muon_matches_pytorch(shape):
    recipe = Recipe(optimizer="muon", lr=0.01, weight_decay=0.1, schedule="constant")
    matrix, velocity = np.ones(shape), np.zeros(shape)
    theirs = torch.ones(shape, requires_grad=True)
    muon = torch.optim.Muon([theirs], 0.01, weight_decay=0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw")
    for row in optimisers.settings(recipe, np.arange(3), 3):
        theirs.grad = torch.tensor(RNG.normal(size=shape)).float()
        optimisers.muon_step(row, matrix, theirs.grad.numpy().copy(), velocity)
        muon.step()
    np.testing.assert_allclose(matrix, theirs.detach(), atol=3e-4)  # PyTorch's is in bfloat16.


def test_one_cycle_is_a_line_up_and_a_line_down():
    rates = optimisers.learning_rates(Recipe(lr=1, warmup=0.2), np.arange(10), 10)
    np.testing.assert_allclose(rates[[0, 1, 2, 9]], [0.25, 0.75, 0.9375, 0.0625])


def test_an_epoch_shows_each_example_once_in_a_new_order():
    source = Examples(PICTURES, LABELS, 50, 0)
    first, second = ([*source.batches(s, 9).order.flat, *source.batches(s + 2, 9).order.flat] for s in (0, 3))
    assert sorted(first) == sorted(second) == list(range(101))
    assert first != second


def test_a_seed_gives_the_same_bytes_and_threads_change_only_the_rounding(monkeypatch):
    models = []
    for threads in ("2", "2", "1", "5"):
        monkeypatch.setenv("GLASSNET_THREADS", threads)
        models.append(trained(EVERYTHING.override(optimizer="momentum")))
    assert models[0].parameters.tobytes() == models[1].parameters.tobytes()
    for other in models[2:]:
        np.testing.assert_allclose(other.parameters, models[0].parameters, atol=1e-5)
        np.testing.assert_allclose(other.state, models[0].state, atol=1e-5)
    assert not np.allclose(
        trained(EVERYTHING.override(optimizer="momentum"), seed=1).parameters, other.parameters
    )


@pytest.mark.parametrize("threads", ["3", "6", "16"])
@pytest.mark.parametrize("group_size", [34, 101])
def test_threads_that_share_a_groups_statistics_get_one_threads_result(threads, group_size, monkeypatch):
    block = nn.Conv(64, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU()
    layers = *block, nn.Residual(*block), *block, nn.MaxPool()
    recipe = Recipe(
        convolutions=layers, optimizer="sgd", lr=0.01, batch_size=101, group_size=group_size, epochs=2
    )
    monkeypatch.setenv("GLASSNET_THREADS", "1")
    alone = trained(recipe)
    monkeypatch.setenv("GLASSNET_THREADS", threads)
    together = trained(recipe)
    np.testing.assert_allclose(together.parameters, alone.parameters, atol=2e-5)
    np.testing.assert_allclose(together.state, alone.state, atol=2e-5)
    assert np.abs(alone.parameters - untrained(recipe).parameters).max() > 1e-3


def test_ctrl_c_gives_up_a_long_step_and_keeps_the_one_before(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSNET_THREADS", "2")
    monkeypatch.setattr("glassnet.training.cpu_engine.LONG", 0)
    monkeypatch.setattr(loop, "LEG", 0)
    heard, passes = [], []

    @dataclasses.dataclass(frozen=True)
    class Slow(nn.Layer):
        def forward(self, x, weights, run):
            if len(heard) == 2:
                passes.append(x)
                if len(passes) == 1:
                    signal.raise_signal(signal.SIGINT)
                time.sleep(0.05)
            return x, lambda dy, gradients: dy

    recipe = DENSE.override(activation=nn.Sequential(*[Slow()] * 200))
    with pytest.raises(KeyboardInterrupt):
        trained(recipe, out=tmp_path / "stopped", progress=lambda now: heard.append(now.model().parameters))
    assert 0 < len(passes) < 100
    stopped = glassnet.load_model(tmp_path / "stopped", [Slow])
    assert stopped.record["step"] == 2
    np.testing.assert_array_equal(stopped.parameters, heard[-1])


def test_running_statistics_settle_on_those_of_the_data():
    recipe = Recipe(convolutions=(nn.BatchNorm(),), batch_size=50, epochs=10)
    np.testing.assert_allclose(
        trained(recipe).state, [PICTURES.mean() / 64 - 2, PICTURES.var() / 64**2], atol=0.02
    )


@pytest.mark.parametrize("stop_at", [1, 3, 7])
def test_ctrl_c_leaves_a_checkpoint_and_resuming_it_equals_one_run(stop_at, tmp_path):
    def press_ctrl_c(progress):
        if progress.step == stop_at:
            signal.raise_signal(signal.SIGINT)

    watch = {"valid": (PICTURES[:20], LABELS[:20])}
    with pytest.raises(KeyboardInterrupt):
        trained(EVERYTHING, out=tmp_path / "stopped", progress=press_ctrl_c, watch=watch)
    stopped = glassnet.load_model(tmp_path / "stopped")
    assert is_unfinished(stopped)
    assert stopped.record["step"] == stop_at
    trained(resumed_recipe(stopped), stopped, watch=watch).save(tmp_path / "resumed")
    trained(EVERYTHING, watch=watch).save(tmp_path / "whole")
    assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()


def test_a_stopped_run_keeps_its_settings_and_its_data():
    stopped = trained(DENSE, progress=lambda progress: True)
    assert resumed_recipe(stopped, epochs=4) == DENSE
    with pytest.raises(GlassnetError, match="Finish the run first"):
        resumed_recipe(stopped, lr=0.5)
    with pytest.raises(GlassnetError, match="same data"):
        fit(stopped, Examples(PICTURES[:40], LABELS[:40], 50, 0), DENSE)


def test_a_finished_model_trains_further_on_a_gentler_schedule():
    model = trained(DENSE)
    for epochs in (6, 8):
        earlier, recipe = model.record["history"], resumed_recipe(model, epochs=2)
        model = trained(recipe, model)
        assert (recipe.lr, model.record["epochs"]) == (DENSE.lr / 4, epochs)
        assert model.record["history"][: len(earlier)] == earlier


def test_the_history_scores_each_epoch_of_the_watched_splits_and_they_steer_nothing():
    recipe = DENSE.override(epochs=30, l2=0.01)
    model = trained(recipe, watch={"test": (PICTURES[:40], LABELS[:40])})
    history = model.record["history"]
    assert [entry["epoch"] for entry in history] == list(range(1, 31))
    assert (
        history[-1]["test"]["accuracy"] == (model.logits(PICTURES[:40]).argmax(axis=1) == LABELS[:40]).mean()
    )
    matrices = model.parameters[: model.layout.parameters.decayed]
    assert history[-1]["penalty"] == pytest.approx(0.005 * (matrices**2).sum())
    np.testing.assert_array_equal(model.parameters, trained(recipe).parameters)


def test_training_stops_when_steps_become_small():
    recipe = Recipe(
        optimizer="sgd", momentum=0, lr=0.1, l2=0.5, batch_size="full", schedule="constant", epochs=200
    )
    model = trained(recipe.override(min_step_norm=1e-3))
    *earlier, last = (entry["step_norm"] for entry in model.record["history"])
    assert last < 1e-3 <= min(earlier)
    assert len(earlier) < 199
    assert not is_unfinished(model)


def test_an_exploding_cost_names_the_cause_and_leaves_the_last_good_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    recipe = Recipe(hidden=(20, 20), optimizer="sgd", lr=5, schedule="constant", batch_size=50, epochs=5)
    with pytest.raises(Diverged, match="learning rate, 5, is probably too large") as caught:
        trained(recipe, out=tmp_path / "model")
    assert caught.value.history
    assert np.isfinite(glassnet.load_model(tmp_path / "model").parameters).all()


def test_inputs_that_are_not_numbers_are_named_as_the_cause():
    with pytest.raises(Diverged, match="not numbers"):
        fit(untrained(DENSE), Examples(np.full(PICTURES.shape, np.nan), LABELS, 50, 0), DENSE)


def test_lines_of_changing_width_learn_with_ctc():
    class Lines:
        steps_per_epoch, batch_size = 150, 16

        def batches(self, step, most):
            symbols = np.random.default_rng(step).integers(1, 3, size=(16, 2 + step % 3))
            lines = np.zeros((16, 2, 2 * symbols.shape[1], 1), np.uint8)
            lines[:, 0, ::2, 0], lines[:, 1, ::2, 0] = symbols == 1, symbols == 2
            return Examples(lines, symbols, 16, 0).batches(0, 1)

    network = nn.Network(nn.Conv(3, (2, 1)))
    model = Model(
        Preparation((2, 4, 1), (0.0,), (1.0,)), network, np.zeros(9, "f4"), np.zeros(0, "f4"), Alphabet("ab")
    )
    model = fit(dataclasses.replace(model, loss=nn.CTC()), Lines(), Recipe(lr=0.1, epochs=1))
    assert model.record["history"][-1]["train"]["accuracy"] == 1


def test_a_finished_run_lets_go_of_its_data_without_a_garbage_collection():
    alive = weakref.ref(inputs := PICTURES.copy())
    gc.disable()
    try:
        fit(untrained(DENSE), Examples(inputs, LABELS, 50, 0), DENSE)
        del inputs
        assert alive() is None
    finally:
        gc.enable()
