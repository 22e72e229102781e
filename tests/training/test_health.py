import numpy as np
import pytest

import glassnet
from glassnet.data import Dataset
from glassnet.training.health import vital_signs


@pytest.fixture(scope="module")
def digits():
    return glassnet.load_data("sample")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"recipe": "sigmoid", "init": "uniform"}, "are saturated"),
        ({"recipe": "sigmoid", "init": "zeros"}, "have the same weights"),
        ({"recipe": "mlp", "init": "zeros", "hidden": [16]}, "have the same weights"),
        ({"recipe": "sigmoid", "hidden": [16] * 10}, "The gradient fades"),
        ({"recipe": "mlp", "hidden": [16], "lr": 1e-9}, "little better than always naming"),
    ],
)
def test_a_run_that_cannot_learn_is_told_why(digits, caplog, options, words):
    glassnet.train(digits, epochs=1, **options)
    assert words in caplog.messages[0]


def test_a_run_that_is_fitted_twice_is_told_once(digits, caplog):
    glassnet.train(Dataset(digits.classes, digits.test), "sigmoid", init="uniform", epochs=1)
    assert sum(message.startswith("Warning: 9") for message in caplog.messages) == 1


@pytest.mark.parametrize("recipe", ["softmax", "sigmoid", "fast"])
def test_a_healthy_run_is_told_nothing(digits, caplog, recipe):
    glassnet.train(digits, recipe, epochs=8 if recipe == "sigmoid" else 2)
    assert not caplog.messages


def test_the_gradients_size_is_that_of_backpropagation(digits):
    model, examples = glassnet.train(digits, "softmax", epochs=1), digits.train.take(np.arange(50))
    x = model.normalised(examples.inputs).reshape(50, -1)
    slopes = (model.loss.probabilities(model.logits(examples.inputs)) - np.eye(10)[examples.labels]) / 50
    expected = np.sqrt(np.mean(np.square(np.vstack([x.T @ slopes, slopes.sum(axis=0)]))))
    assert vital_signs(model, examples.inputs, examples.labels)[0].gradient == pytest.approx(
        expected, rel=1e-4
    )
