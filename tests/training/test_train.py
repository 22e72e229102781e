import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from glassnet import GlassnetError, load_data, load_model, nn, train
from glassnet.data import Dataset, Split
from glassnet.data.dataset import PictureFile
from glassnet.model import Calibration
from glassnet.model.evaluation import evaluate
from glassnet.training.defaults import choose_recipe
from glassnet.training.recipe import Recipe

QUICK = {"recipe": "mlp", "hidden": (32,), "epochs": 4, "lr": 0.01}


@pytest.fixture(scope="module")
def digits():
    return load_data()


@pytest.fixture(scope="module")
def whole(digits):
    return Dataset(digits.classes, digits.train.take(np.arange(1000)))


def test_the_default_learns_the_sample_and_its_record_agrees_with_a_test(digits):
    model = train(digits)
    score = evaluate(model, digits)
    assert model.record["accuracy"]["test"] == score.accuracy > 0.975
    assert score.probabilities.max(axis=1).mean() == pytest.approx(score.accuracy, abs=0.02)
    noise = np.random.default_rng(0).integers(0, 256, (200, 200), np.uint8)
    assert not any(answer.sure for answer in model.predict([noise, Image.new("L", (99, 99), 255)]))


def test_confidence_is_calibrated_on_examples_that_were_not_learned(digits):
    model = train(digits, **QUICK)
    unseen = digits.train.take(np.flatnonzero(~model.learned.includes(digits.train)))
    assert len(unseen) == model.record.calibrated_on == 500
    assert model.calibration == Calibration.fit(model.logits_of(unseen), unseen.labels, model.loss)
    assert model.record.run.steps_per_epoch == math.ceil(4500 / 128)

    whole = train(digits, valid=0, **QUICK)
    assert whole.learned.includes(digits.train).all()
    assert (whole.calibration, whole.record.calibrated_on) == (Calibration(), 0)


def test_a_small_set_is_calibrated_on_a_part_and_then_learned_whole(digits, whole):
    model = train(replace(whole, test=digits.test), **QUICK)
    assert (model.record.calibrated_on, model.record.refitted) == (pytest.approx(200, abs=3), 1000)


def test_the_test_split_steers_nothing(digits):
    wrong = replace(digits, test=Split(digits.test.inputs, (digits.test.labels + 1) % 10))
    first, second = train(digits, **QUICK), train(wrong, test_curve=True, **QUICK)
    np.testing.assert_array_equal(first.parameters, second.parameters)
    assert vars(first.calibration) == vars(second.calibration)
    assert "test" not in first.record["history"][-1]
    assert second.record["history"][-1]["test"]["accuracy"] < 0.1


def test_data_in_one_piece_is_scored_on_a_part_and_then_learned_whole(whole):
    partial, refitted = (train(whole, split=(60, 20, 20), refit=refit, **QUICK) for refit in (False, True))
    assert refitted.record["accuracy"] == partial.record["accuracy"]
    assert refitted.record["history"] == partial.record["history"]
    assert [about["count"] for about in partial.record["scored"].values()] == pytest.approx(
        [600, 200, 200], abs=3
    )
    assert evaluate(partial, whole).count == pytest.approx(400, abs=3)
    np.testing.assert_array_equal(refitted.parameters, train(whole, valid=0, **QUICK).parameters)
    with pytest.raises(GlassnetError, match="learned from all 1,000"):
        evaluate(refitted, whole)


@pytest.mark.parametrize("calls", [5, 35], ids=["before scoring", "during the refit"])
def test_stopping_and_resuming_gives_the_same_file(whole, tmp_path, calls):
    train(whole, out=tmp_path / "once", seed=3, **QUICK)
    countdown = iter(range(calls, -1, -1))
    stopped = train(whole, out=tmp_path / "twice", seed=3, progress=lambda now: not next(countdown), **QUICK)
    assert stopped.optimiser and ("refitted" in stopped.record) == (calls == 35)
    other = replace(whole, train=Split(whole.train.inputs[:, ::-1].copy(), whole.train.labels))
    with pytest.raises(GlassnetError, match="same data"):
        train(other, resume=stopped)
    train(whole, resume=tmp_path / "twice", out=tmp_path / "twice")
    assert (tmp_path / "twice").read_bytes() == (tmp_path / "once").read_bytes()


def test_a_finished_model_trains_further_and_never_scores_what_it_has_learned(digits, whole, tmp_path):
    first = train(whole, out=tmp_path / "a", **QUICK)
    assert train(whole, resume=first).record["accuracy"].keys() == {"train"}
    further = train(digits, resume=load_model(tmp_path / "a"))
    assert further.record["accuracy"]["test"] > evaluate(first, digits).accuracy


def test_a_checkpoint_is_refused_once_its_labels_have_changed(digits):
    stopped, labels = train(digits, progress=lambda now: True, valid=0, **QUICK), digits.train.labels.copy()
    labels[[0, 1]] = labels[[1, 0]]
    with pytest.raises(GlassnetError, match="Labels have changed"):
        train(replace(digits, train=Split(digits.train.inputs, labels)), resume=stopped)
    with pytest.raises(GlassnetError, match="Labels have changed"):
        train(replace(digits, classes=digits.classes[::-1]), resume=stopped)


def test_training_further_on_only_some_classes_is_refused(digits, whole):
    some = Dataset(digits.classes, digits.test.take(np.flatnonzero(digits.test.labels < 8)))
    with pytest.raises(GlassnetError, match="no examples of 8, 9, which the model would forget"):
        train(some, resume=train(whole, **QUICK))


def test_numpys_numbers_are_settings_like_any_other(whole, tmp_path):
    train(
        whole, "mlp", out=tmp_path / "a", seed=1, hidden=(8,), batch_size=32, epochs=1, lr=0.5**7, valid=0.25
    )
    numbers = {
        "seed": np.uint8(1),
        "batch_size": np.int64(32),
        "epochs": np.int32(1),
        "lr": np.float32(0.5**7),
    }
    train(whole, "mlp", out=tmp_path / "b", hidden=np.array([8]), valid=np.float32(0.25), **numbers)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_recipes_name_decides_nothing(whole):
    plain, named = (train(whole, Recipe(name, epochs=1)) for name in ("mine", "transfer"))
    np.testing.assert_array_equal(plain.parameters, named.parameters)


@dataclass(frozen=True)
class Squared(nn.Loss):
    scale: float = 1.0

    def cost(self, logits, targets):
        misses = logits - np.eye(logits.shape[1], dtype="f4")[targets]
        return self.scale / 2 * (misses**2).sum(axis=1), self.scale * misses


def test_a_model_with_a_loss_of_ones_own_opens_and_resumes(whole, tmp_path):
    train(whole, loss=Squared(0.5), out=tmp_path / "a", progress=lambda now: True, **QUICK)
    with pytest.raises(GlassnetError, match=r"layers=\[Squared\]"):
        load_model(tmp_path / "a")
    resumed = train(whole, resume=load_model(tmp_path / "a", layers=[Squared]))
    assert resumed.loss == Squared(0.5)
    np.testing.assert_array_equal(resumed.parameters, train(whole, loss=Squared(0.5), **QUICK).parameters)


def test_a_small_class_is_not_drowned(digits, monkeypatch):
    def only(split, fours, nines):
        return split.take(
            np.r_[np.flatnonzero(split.labels == 4)[:fours], np.flatnonzero(split.labels == 9)[:nines]]
        )

    data = Dataset(digits.classes, only(digits.train, 500, 20), test=only(digits.test, 100, 100))
    model = train(data, "softmax", epochs=3)
    assert model.classes == ("4", "9")
    monkeypatch.setattr("glassnet.training.learner.balanced_epoch", lambda labels: np.arange(len(labels)))
    evened, drowned = evaluate(model, data), evaluate(train(data, "softmax", epochs=3, valid=0), data)
    assert evened.per_class["9"] > drowned.per_class["9"] + 0.55
    assert evened.accuracy > drowned.accuracy + 0.25


def test_rows_of_features():
    x = np.random.default_rng(0).normal(0, 1, (600, 3)).astype("f4")
    data = Dataset(("in", "out"), Split(x * np.float32([1000, 0.001, 0]), np.int32(x[:, 0] * x[:, 1] > 0)))
    assert train(data).record["accuracy"]["test"] > 0.97


@pytest.mark.parametrize(
    ("count", "side", "channels", "expected"),
    [(1000, 48, 1, "fast"), (200, 48, 1, "transfer"), (1000, 112, 1, "transfer"), (1000, 48, 3, "transfer")],
)
def test_the_default_recipe_for_picture_files(count, side, channels, expected):
    inputs = np.random.default_rng(0).integers(0, 256, (count, 48, 48, channels), np.uint8)
    examples = Split(inputs, np.zeros(count, np.int32), (PictureFile(None, side=side),) * count)
    assert choose_recipe(None, examples, False, False).name == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"network": nn.Network(nn.Flatten(), nn.Dense(3))}, r"Dense\(10\)"),
        ({"recipe": "fats"}, "Choose softmax"),
        ({"split": (60, 20, 20)}, "in one piece"),
        ({"epochs": 1e308}, "at most 10,000,000"),
        ({"epochs": 1e7, "batch_size": 1}, "fewer epochs"),
        ({"epochs": "3"}, "epochs is a str, but it must be a number"),
        ({"lr": 1e308}, "learning rate"),
        ({"seed": 1.5}, "whole number"),
        ({"out": "model.onnx"}, "Export writes ONNX"),
        ({"valid": 10}, "such as 0.1"),
        ({"seed": -1}, "whole number from 0"),
        ({"weights": "w.safetensors", "recipe": "fast"}, "no backbone"),
        ({"hidden": (10**7,)}, "fewer units"),
    ],
)
def test_bad_options(digits, options, cause):
    with pytest.raises(GlassnetError, match=cause):
        train(digits, **options)


def test_too_few_classes_or_examples(digits):
    with pytest.raises(GlassnetError, match="one class"):
        train(Dataset(("a",), Split(digits.test.inputs[:3], np.int32([0, 0, 0]))))
    with pytest.raises(GlassnetError, match="data/b has 1 example"):
        train(Dataset(("a", "b"), Split(digits.test.inputs[:3], np.int32([0, 0, 1]))))


def test_plain_is_the_manuals_textbook_descent():
    manual = (Path(__file__).parents[2] / "docs" / "training.md").read_text("utf-8")
    names = {}
    exec(re.search(r"## Textbook descent.*?```python\n(.*?)```", manual, re.DOTALL)[1], names)
    weights = names["model"].layout.parameters.named(names["model"].parameters)
    np.testing.assert_allclose(weights["1.W"], names["W"], atol=1e-5)
    np.testing.assert_allclose(weights["1.b"], names["b"], atol=1e-5)


def test_a_further_run_uses_the_loss_that_it_records(whole):
    further = train(whole, resume=train(whole, smoothing=0.2, **QUICK), smoothing=0)
    assert further.loss.smoothing == further.record["recipe"]["loss"]["smoothing"] == 0
    stopped = train(whole, progress=lambda now: True, **QUICK)
    with pytest.raises(GlassnetError, match="Finish the run first"):
        train(whole, resume=stopped, plain=True)
