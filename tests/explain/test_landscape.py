import dataclasses

import numpy as np
import pytest

import glassnet
from glassnet import GlassnetError, explain
from glassnet.explain.examples import training_sample
from glassnet.explain.surface import find_weight


def whole_network(model, data, view, point):
    """The cost and its gradient in the view's two weights, with no shortcut."""
    inputs, labels = training_sample(model, data, view.count)
    parameters, packing = model.parameters.astype(float), model.layout.parameters
    weights = [find_weight(model, name) for name in view.names]
    for (layer, name, place), value in zip(weights, point, strict=True):
        packing.of_layer(parameters, layer)[name][place] = value
    logits, backpropagate = model.network.forward(model.normalised(inputs), parameters, model.state)
    costs, dlogits = model.loss.cost(logits, labels)
    gradient = backpropagate(dlogits / len(labels))[0]
    return costs.mean(), np.array(
        [packing.of_layer(gradient, layer)[name][place] for layer, name, place in weights]
    )


@pytest.mark.parametrize("where", ["output layer", "first convolution"])
def test_the_surface_and_paths_are_those_of_the_whole_network(fast, digits, where):
    pair = "valley" if where == "output layer" else ("0.W[2,2,0,1]", "0.W[2,3,0,1]")
    view = explain.two_weight_landscape(fast, digits, pair, grid=5, steps=3)
    cost, _ = whole_network(fast, digits, view, (view.across[1], view.up[4]))
    assert view.costs[4, 1] == pytest.approx(cost, abs=1e-5)
    for path, momentum in zip(view.paths.values(), (0, 0.8), strict=True):
        first, second = (whole_network(fast, digits, view, point)[1] for point in path[:2])
        expected = -view.lr * (momentum * first + second)
        np.testing.assert_allclose(path[2] - path[1], expected, atol=0.02 * np.abs(view.lr * first).max())


@pytest.mark.parametrize("name", ["softmax", "fast"])
def test_the_default_pair_shows_momentums_gain_and_its_overshoot(name, digits, request):
    view = explain.two_weight_landscape(request.getfixturevalue(name), digits, grid=5)
    plain, heavy = view.heights.values()
    assert heavy[-5:].max() < plain[-1] / 3
    assert (np.diff(plain) <= 1e-7).all()
    path = view.paths["momentum 0.8"]
    assert ((path - view.lowest) @ (path[0] - view.lowest)).min() < 0  # It passes the lowest point.


def test_a_start_and_a_rate_for_each_method(softmax, digits):
    view = explain.two_weight_landscape(
        softmax, digits, start=(-1, 0.5), lr=0.5, momentum_lr=0.1, grid=5, steps=2
    )
    slope = whole_network(softmax, digits, view, (-1, 0.5))[1]
    for path, rate in zip(view.paths.values(), (0.5, 0.1), strict=True):
        np.testing.assert_allclose(path[:2], [(-1, 0.5), (-1, 0.5) - rate * slope], atol=1e-4)


def test_the_contours_alone_and_each_path_alone_share_one_frame(softmax, digits):
    frames, lines = set(), {}
    for paths in ("none", "plain", "momentum", "both"):
        axes = explain.two_weight_landscape(softmax, digits, paths=paths, grid=5).figure().axes[0]
        frames.add(axes.axis())
        lines[paths] = [line.get_label().split()[0] for line in axes.lines if len(line.get_xdata()) > 1]
    assert lines == {"none": [], "plain": ["plain"], "momentum": ["momentum"], "both": ["plain", "momentum"]}
    assert len(frames) == 1


def test_momentum_cannot_help_with_border_pixels(softmax, digits):
    view = explain.two_weight_landscape(softmax, digits, "border", grid=5)
    assert view.names == ("1.W[0,0]", "1.W[783,0]")
    assert view.arrival("plain descent") < (view.arrival("momentum 0.8") or 99)
    assert "level trough" in str(view)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pair": ("1.W[784,0]", "1.W[0,0]")}, r"no weight 1.W\[784,0\].*1.W\[784,10\]"),
        ({"pair": ("1.W[5,0]", "1.W[5,0]")}, "two different weights"),
        ({"pair": "hill"}, "'valley', 'border'"),
        ({"momentum": 1}, "between 0 and 1"),
        ({"lr": 1e30}, "fly off"),
        ({"momentum_lr": 1e30}, "With momentum 0.8 .* fly off"),
        ({"start": (1, float("nan"))}, "A start is two weights"),
        ({"paths": "all"}, "Choose none, plain"),
        ({"grid": 10**6}, "from 3 to"),
    ],
)
def test_bad_requests_are_explained(softmax, digits, options, message):
    with pytest.raises(GlassnetError, match=message):
        explain.two_weight_landscape(softmax, digits, **options)


def test_the_plane_is_that_of_the_models_own_run(softmax, digits):
    view = explain.run_plane(softmax, digits, grid=4)
    inputs, labels = training_sample(softmax, digits, 500)
    assert view.steps[-1] == softmax.record["step"]
    assert view.true_costs[0] == pytest.approx(np.log(10), abs=1e-4)
    assert view.true_costs[-1] == pytest.approx(
        softmax.loss.cost(softmax.logits(inputs), labels)[0].mean(), abs=1e-4
    )
    assert 0.8 < sum(view.shares) < 1
    assert np.linalg.norm(view.path[0]) == pytest.approx(np.linalg.norm(softmax.parameters), rel=0.1)


def test_a_run_with_two_ways_to_move_lies_wholly_in_its_plane(rows):
    # One input and two classes: the outputs' weights move oppositely, and so do their biases.
    data = dataclasses.replace(
        rows, train=dataclasses.replace(rows.train, inputs=rows.train.inputs[:, 2:3].copy()), test=None
    )
    view = explain.run_plane(glassnet.train(data, "softmax"), data, grid=3)
    assert sum(view.shares) == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(view.shadow_costs, view.true_costs, atol=1e-3)


def test_a_model_that_was_trained_further_has_no_one_run_to_repeat(softmax, digits):
    with pytest.raises(GlassnetError, match="trained further"):
        explain.run_plane(glassnet.train(digits, resume=softmax, epochs=1), digits)
