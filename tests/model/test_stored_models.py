"""Files of each released format. The JSON files hold their answers for the first test digits."""

import json
import lzma
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from glassnet import load_data, load_model, train
from glassnet.model.migration import FORMAT

STORED = Path(__file__).parent / "stored"
FORMATS = [f"format-{number}" for number in range(1, FORMAT + 1)]


def opened(folder, kind, tmp_path):
    (tmp_path / kind).write_bytes(lzma.decompress((STORED / folder / f"{kind}.safetensors.xz").read_bytes()))
    return load_model(tmp_path / kind)


@pytest.mark.parametrize("folder", FORMATS)
@pytest.mark.parametrize("kind", ["pixels", "checkpoint", "reader", "dinov2", "alexnet"])
def test_a_stored_model_gives_its_stored_answers(folder, kind, tmp_path):
    model, expected = (
        opened(folder, kind, tmp_path),
        json.loads((STORED / folder / f"{kind}.json").read_text()),
    )
    inputs = model.inputs_of(load_data().test.take(np.arange(len(expected))))
    np.testing.assert_allclose(model.probabilities(inputs), expected, atol=5e-3 if model.backbone else 1e-4)


@pytest.mark.parametrize("kind", ["pixels", "checkpoint"])
def test_nothing_of_a_format_1_record_is_lost(kind, tmp_path):
    record = json.loads(json.dumps(dict(opened("format-1", kind, tmp_path).record)))
    with safe_open(tmp_path / kind, "np") as file:
        stored = json.loads(file.metadata()["glassnet"])["record"]
    assert stored.pop("holding").items() <= record.pop("holdout").items()
    assert {"test_curve": False} | record == stored


@pytest.mark.parametrize("folder", FORMATS)
def test_a_stored_checkpoint_finishes_as_its_run_did(folder, tmp_path):
    data, finished = load_data(), opened(folder, "pixels", tmp_path)
    few = replace(data, train=data.train.take(np.arange(1000)))
    resumed = train(few, resume=opened(folder, "checkpoint", tmp_path))
    assert resumed.record["step"] == finished.record["step"]
    assert resumed.record["accuracy"] == pytest.approx(finished.record["accuracy"], abs=0.015)
    assert finished.learned.includes(data.train).tolist() == [True] * 1000 + [False] * 4000
    assert finished.predict(255 - np.kron(data.test.inputs[0, ..., 0], np.ones((5, 5))))[0].label == "7"


def test_a_format_1_checkpoint_keeps_the_examples_that_it_set_aside(tmp_path):
    """It is of `softmax` on data in one piece, split 60/20/20. The JSON has a tenth of the final matrix."""
    digits = load_data().train
    resumed = train(
        (digits.inputs[:200, ::4, ::4], digits.labels[:200]), resume=opened("format-1", "divided", tmp_path)
    )
    expected = json.loads((STORED / "format-1" / "divided.json").read_text())
    np.testing.assert_allclose(resumed.parameters[:490:10], expected, atol=1e-5)
    assert [score.count for score in resumed.record.scores.values()] == pytest.approx([120, 40, 40], abs=3)
