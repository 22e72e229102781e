import dataclasses
import re
import subprocess
import sys

import numpy as np
import pytest

import glassnet
from glassnet import GlassnetError, explain
from glassnet.data import Dataset, Split
from glassnet.explain.mistakes import Mistakes
from glassnet.model.evaluation import Evaluation


def test_the_map_keeps_classes_together_and_marks_the_models_own_mistakes(fast, digits):
    view = explain.data_map(fast, digits, points=300)
    answers = fast.logits(view.examples.inputs).argmax(axis=1)
    np.testing.assert_array_equal(view.wrong, answers != view.examples.labels)
    distances = np.linalg.norm(view.points[:, None] - view.points, axis=2) + 9 * np.eye(300)
    assert view.agreement == np.mean(view.examples.labels[distances.argmin(axis=1)] == view.examples.labels)
    assert view.agreement > 0.9
    dots, pictures = view.figure().axes
    np.testing.assert_array_equal(dots.collections[1].get_offsets(), view.points[view.wrong])
    sheet = pictures.images[0].get_array()
    for x, y in np.rint(view.points[view.wrong] * (len(sheet) // 48 - 1)).astype(int):
        assert sheet[len(sheet) - 48 * y - 1, 48 * x].tolist() == [220, 30, 30]


def test_a_map_of_rows_has_no_pictures_and_needs_a_few(rows):
    model = glassnet.train(rows, "softmax")
    assert len(explain.data_map(model, rows, points=6).figure().axes) == 1
    with pytest.raises(GlassnetError, match="holds 6 to 5,000"):
        explain.data_map(model, rows, points=5)


def test_the_suggested_rate_trains_well_and_owes_nothing_to_the_test_split(digits):
    view = explain.sweep_rates(digits, "softmax", optimizer="sgd")
    assert view.costs[0] == pytest.approx(np.log(10), abs=0.02)
    accuracies = [
        glassnet.train(digits, "softmax", optimizer="sgd", lr=rate).record["accuracy"]["test"]
        for rate in (view.suggestion / 100, view.suggestion, view.suggestion * 100)
    ]
    assert np.argmax(accuracies) == 1
    blind = explain.sweep_rates(dataclasses.replace(digits, test=None), "softmax", optimizer="sgd")
    np.testing.assert_array_equal(blind.costs, view.costs)


def test_no_rate_is_suggested_where_nothing_can_be_learned():
    random = np.random.default_rng(0)
    noise = Split(random.normal(size=(4000, 3)).astype(np.float32), np.arange(4000, dtype=np.int32) % 2)
    view = explain.sweep_rates(Dataset(("a", "b"), noise), "softmax", steps=20)
    assert view.suggestion is None and "no rate did much better than guessing" in str(view)
    assert view.figure()


def test_a_run_that_explodes_ends_with_a_rate_that_works(tmp_path):
    command = [
        sys.executable,
        "-m",
        "glassnet",
        "train",
        "--recipe",
        "mlp",
        "--hidden",
        "20",
        "--optimizer",
        "sgd",
    ]
    failed = subprocess.run([*command, "--lr", "1000"], cwd=tmp_path, capture_output=True, text=True)
    assert failed.returncode == 1 and not list(tmp_path.iterdir())
    rate = float(re.search(r"Train again with --lr ([\d.]+),", failed.stderr)[1])
    assert (
        glassnet.train("sample", "mlp", hidden=[20], optimizer="sgd", lr=rate).record["accuracy"]["test"]
        > 0.88
    )


@pytest.mark.parametrize(
    ("count", "right", "answer"),
    [
        (1000, 900, "Yes."),
        (1000, 800, "No: it is surer"),
        (1000, 990, "No: it is less"),
        (10, 8, "Yes, as far as 10"),
    ],
)
def test_whether_a_confidence_of_nine_in_ten_can_be_believed(count, right, answer):
    examples = Split(np.zeros((count, 1), np.float32), (np.arange(count) >= right).astype(np.int32))
    score = Evaluation(("a", "b"), examples, np.tile([0.9, 0.1], (count, 1)), "")
    assert Mistakes(score).calibration_in_words.startswith(answer)
    assert Mistakes(dataclasses.replace(score, learned=True)).calibration_in_words.startswith(
        "No, not on this"
    )


def test_the_map_of_a_model_on_a_backbone_shows_what_training_taught(shared_data):
    """The backbone tells these pictures apart by their colour, but their class is a small mark."""
    random, classes = np.random.default_rng(0), np.arange(80, dtype=np.int32) % 2
    pictures = random.integers(60, 200, (80, 4, 4, 3), np.uint8).repeat(16, axis=1).repeat(16, axis=2)
    pictures[classes == 1, 28:34, 28:34] = 0
    examples = Split(pictures, classes)
    data = Dataset(("plain", "marked"), examples.take(np.arange(50)), test=examples.take(np.arange(50, 80)))
    weights = shared_data / "weights" / "alexnet-features.safetensors"
    model = glassnet.train(data, "softmax", backbone="alexnet", weights=weights, epochs=10, valid=0)
    assert explain.data_map(model, data).agreement > 0.9
