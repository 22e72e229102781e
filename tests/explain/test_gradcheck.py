from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given

from glassnet import GlassnetError, explain, nn
from glassnet.explain.differences import STEPS
from glassnet.training.recipes import RECIPES
from tests.nn.nested import nested_rows


@dataclass(frozen=True)
class Scale(nn.Layer):
    """y = gain x^2, with a fault on request."""

    fault: str = ""

    def declare(self, inputs):
        return inputs, {"gain": nn.Gain(inputs[-1])}

    def forward(self, x, weights, run):
        def backward(dy, gradients):
            if self.fault != "unwritten":
                gradients["gain"][:] = (dy * x * x).sum(axis=0) * (1.01 if self.fault == "gain" else 1)
            if self.fault == "one entry":
                gradients["gain"][3] *= 1.01
            dx = 2 * dy * x * (1 if self.fault == "no factor" else weights["gain"])
            return {"x": dx * 1.01, "nan": dx * np.nan, "shape": dx[0]}.get(self.fault, dx)

        noise = np.random.default_rng().normal(size=x.shape) if self.fault == "noise" else 0
        return weights["gain"] * x * x + noise, backward


def around(layer):
    return nn.Network(nn.Dense(8), layer, nn.ReLU(), nn.Dense(4))


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_passes(name):
    recipe = RECIPES[name]
    assert explain.check_gradient(recipe.network((8, 8, 1), 4), (8, 8, 1), recipe.loss).passed


@pytest.mark.parametrize("seed", range(8))
def test_ties_in_pooling_and_zeros_at_a_relu_are_passed_over(seed):
    network = nn.Network(
        nn.Conv(3, 3), nn.ReLU(), nn.MaxPool(), nn.ReLU(), nn.BatchNorm(), nn.Dropout(), nn.Tanh()
    )
    check = explain.check_gradient(network, (14, 14, 2), seed=seed)
    assert check.passed
    assert sum(each.kinks for each in check.comparisons) > 0


@given(nested_rows())
def test_random_nested_networks_pass(row):
    assert explain.check_gradient(nn.Network(nn.Conv(2, 1), *row(2)), (4, 4, 1)).passed


def test_a_fault_deep_inside_is_pinned_on_its_own_layer():
    block = nn.Residual(nn.Dense(8), nn.Concat(nn.Sequential(nn.Tanh(), Scale("x"))))
    assert "The gradient of x in 1.1.0.1 Scale is wrong" in str(explain.check_gradient(around(block), (5,)))


def test_a_right_layer_of_the_users_passes():
    assert explain.check_gradient(around(Scale()), (5,)).passed
    assert explain.check_gradient(Scale(), (5,)).passed


@pytest.mark.parametrize(
    ("fault", "array"),
    [
        ("gain", "gain"),
        ("one entry", "gain"),
        ("unwritten", "gain"),
        ("x", "x"),
        ("no factor", "x"),
        ("nan", "x"),
    ],
)
def test_a_fault_is_pinned_on_its_own_layer_and_array(fault, array):
    check = explain.check_gradient(around(Scale(fault)), (5,))
    failed = [(c.layer, c.array) for c in check.comparisons if not c.passed and c.layer != "all together"]
    assert failed == [("1 Scale", array)]
    assert not check.passed
    assert f"The gradient of {array} in 1 Scale is wrong" in str(check)


def test_the_error_of_a_gradient_that_is_one_percent_off_is_one_percent():
    check = explain.check_gradient(Scale("gain"), (5,))
    assert check.comparisons[0].error == pytest.approx(0.01 / 1.01, rel=1e-3)


def test_a_layer_that_cannot_be_checked_does_not_pass():
    check = explain.check_gradient(Scale("noise"), (5,))
    assert not check.passed
    assert "cannot be checked" in str(check)
    with pytest.raises(GlassnetError, match=r"has shape \(5,\), but it must have \(3, 5\)"):
        explain.check_gradient(Scale("shape"), (5,))


def test_errors_fall_with_the_step_until_rounding_takes_over():
    one_sided, central = explain.check_gradient(
        nn.Network(nn.Dense(9), nn.Tanh(), nn.Dense(4)), (9,)
    ).errors_by_step
    at = {power: int(np.argmin(abs(np.log10(STEPS) - power))) for power in (-2, -3, -6, -12)}
    assert one_sided[at[-2]] / one_sided[at[-3]] == pytest.approx(10, rel=0.2)
    assert central[at[-2]] / central[at[-3]] == pytest.approx(100, rel=0.2)
    assert one_sided[at[-12]] > 1000 * central[at[-6]]


def test_side_by_side_shows_softmax_regressions_gradient_as_worked_by_hand(softmax, digits):
    view = explain.compare_gradient(softmax, digits, ["1.W[406,3]", "1.b[3]"], step=1e-5)
    assert view.labels == list("0123456789")
    x = softmax.normalised(view.examples).reshape(10, -1).astype(float)
    weights = softmax.layout.parameters.named(softmax.parameters)
    odds = np.exp(x @ weights["1.W"] + weights["1.b"])
    surplus = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10))[:, 3]
    np.testing.assert_allclose(view.derived, [x[:, 406] @ surplus, surplus.sum()], rtol=1e-10)
    np.testing.assert_allclose(view.measured, view.derived, rtol=1e-7)
    assert view.passed and "Every gradient is right" in str(view)


@pytest.mark.parametrize("step", [1e-13, 1.0])
def test_a_step_that_is_too_small_or_too_large_gets_the_blame(softmax, digits, step):
    view = explain.compare_gradient(softmax, digits, step=step)
    assert view.errors.max() > 1e-4
    assert view.passed and "the step's fault" in str(view)


def test_no_step_excuses_a_wrong_gradient(softmax, digits, monkeypatch):
    cost = nn.CrossEntropy.cost
    monkeypatch.setattr(nn.CrossEntropy, "cost", lambda *given: (cost(*given)[0], 1.01 * cost(*given)[1]))
    assert not explain.compare_gradient(softmax, digits).passed
