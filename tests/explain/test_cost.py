import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glassnet import explain, nn
from glassnet.explain.cost import METHODS, Arithmetic


@given(st.integers(1, 4), st.integers(1, 4))
def test_all_three_ways_find_the_gradient_in_the_count_that_their_law_gives(depth, width):
    random = np.random.default_rng(0)
    weights, x = random.normal(size=(depth, width, width)), random.normal(size=width)
    network = nn.Network(*[nn.Dense(width), nn.Tanh()] * depth)
    parameters = np.concatenate([weights.ravel(), np.zeros(depth * width)])
    y, backpropagate = network.forward(x[None], parameters, np.zeros(0))
    expected = backpropagate(y)[0][: weights.size].reshape(weights.shape)
    for method in METHODS:
        count = Arithmetic()
        np.testing.assert_allclose(method.gradient(weights.tolist(), x.tolist(), count), expected, atol=1e-5)
        assert count.multiplications == method.law(depth, width)


def test_the_stated_growth_is_that_of_the_laws():
    d, n = 12, 1000
    for method, stated in zip(METHODS, (3 * d * n**2, d**2 * n**4, 3 * n ** (d + 1)), strict=True):
        assert method.law(d, n) == pytest.approx(stated, rel=0.01)


def test_runs_that_would_take_too_long_are_not_made_up():
    view = explain.gradient_cost([2, 9], [2], most=1e5)
    paths = [trial for trial in view.by_depth if trial.method == "path by path"]
    assert [(trial.counted, trial.seconds is None) for trial in paths] == [(320, False), (None, True)]
    assert "(5,592,384)" in str(view)
    assert len(view.figure().axes) == 4
