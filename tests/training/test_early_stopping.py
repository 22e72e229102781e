from dataclasses import replace

import numpy as np
import pytest

from glassnet import GlassnetError, load_data, nn, train
from glassnet.data import Split

NETWORK = nn.Network(nn.Flatten(), nn.Dense(64), nn.BatchNorm(), nn.ReLU(), nn.Dense(10))
OPTIONS = {"recipe": "mlp", "network": NETWORK, "patience": 3, "lr": 0.003}


@pytest.fixture(scope="module")
def noisy():
    """A third of its training labels are wrong, so that a network soon overfits."""
    digits = load_data()
    few = digits.train.take(np.arange(600))
    labels = np.where(np.arange(600) % 3, few.labels, np.roll(few.labels, 1))
    return replace(digits, train=Split(few.inputs, labels), valid=digits.test, test=None)


def test_it_stops_and_keeps_the_weights_of_the_lowest_validation_cost(noisy):
    model = train(noisy, **OPTIONS)
    costs = {entry["epoch"]: entry["valid"]["cost"] for entry in model.record["history"]}
    assert model.record["best_epoch"] == min(costs, key=costs.get) == max(costs) - 3 < 20
    final = model.loss.cost(model.logits(noisy.valid.inputs), noisy.valid.labels)[0].mean()
    assert final == pytest.approx(min(costs.values()), rel=1e-5)


def test_a_checkpoint_keeps_the_best_weights_too(noisy, tmp_path):
    epochs = train(noisy, out=tmp_path / "once", **OPTIONS).record["epochs"]
    assert train(
        noisy, out=tmp_path / "twice", progress=lambda now: now.epoch >= epochs - 1, **OPTIONS
    ).optimiser
    train(noisy, resume=tmp_path / "twice", out=tmp_path / "twice")
    assert (tmp_path / "twice").read_bytes() == (tmp_path / "once").read_bytes()


def test_a_validation_split_is_made_where_there_is_none(noisy):
    whole = replace(noisy, valid=None)
    record = train(whole, **OPTIONS).record
    assert [score.count for score in record.scores.values()] == pytest.approx([384, 120, 96], abs=5)
    assert record.best_epoch and not record.refitted
    with pytest.raises(GlassnetError, match="needs a validation split"):
        train(whole, valid=0, **OPTIONS)
