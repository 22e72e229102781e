"""Every layer and loss, against PyTorch and against central differences, in float64."""

import json

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from glassnet import GlassnetError, nn
from glassnet.nn.randomness import batch_keys, uniform

batches = st.sampled_from([1, 2, 5])
channels = st.sampled_from([1, 3, 17])
sides = st.integers(5, 11)
pairs = lambda low, high: st.tuples(st.integers(low, high), st.integers(low, high))  # noqa: E731


def channels_first(operation):
    return lambda x, w: operation(x.permute(0, 3, 1, 2), w).permute(0, 2, 3, 1)


def assert_slope(function, point, gradient, rng):
    direction = rng.normal(size=point.shape)
    measured = (function(point + 1e-7 * direction) - function(point - 1e-7 * direction)) / 2e-7
    assert measured == pytest.approx((gradient * direction).sum(), rel=1e-5, abs=1e-5)


def check(layer, shape, reference, training=True):
    rng = np.random.default_rng(0)
    network = nn.Network(layer)
    layout = network.layout(shape[1:])
    x, parameters = rng.normal(size=shape), rng.normal(size=layout.parameters.size)
    state = rng.uniform(0.5, 2, layout.state.size)
    keys = batch_keys(0, 0, 1, len(x))[0] if training else None
    y, backpropagate = network.forward(x, parameters, state, keys)
    assert y.shape[1:] == layout.output_shape
    dy = rng.normal(size=y.shape)
    gradient, dx = backpropagate(dy)

    tx = torch.tensor(x, requires_grad=True)
    tw = {
        k: torch.tensor(v, requires_grad=True) for k, v in layout.parameters.of_layer(parameters, 0).items()
    }
    ty = reference(tx, tw | {k: torch.tensor(v) for k, v in layout.state.of_layer(state, 0).items()})
    ty.backward(torch.tensor(dy))
    np.testing.assert_allclose(y, ty.detach(), atol=1e-9)
    np.testing.assert_allclose(dx, tx.grad, atol=1e-9)
    for name, ours in layout.parameters.of_layer(gradient, 0).items():
        np.testing.assert_allclose(ours, tw[name].grad, atol=1e-9)

    assert_slope(lambda x: (network.forward(x, parameters, state, keys)[0] * dy).sum(), x, dx, rng)
    assert_slope(lambda p: (network.forward(x, p, state, keys)[0] * dy).sum(), parameters, gradient, rng)
    single = [a.astype(np.float32) for a in (x, parameters, state)]
    assert network.forward(*single, keys)[0].dtype == np.float32


@given(batches, sides, channels)
def test_dense(batch, inputs, units):
    check(nn.Dense(units), (batch, inputs), lambda x, w: F.linear(x, w["W"].T, w["b"]))


@given(
    st.tuples(batches, sides, sides, channels), channels, pairs(1, 5), pairs(1, 3), pairs(0, 3), st.booleans()
)
def test_conv(shape, outputs, size, stride, padding, bias):
    def conv(x, w):
        return F.conv2d(x, w["W"].permute(3, 2, 0, 1).contiguous(), w.get("b"), stride, padding)

    check(nn.Conv(outputs, size, stride, padding, bias), shape, channels_first(conv))


@given(st.tuples(batches, sides, sides, channels), pairs(1, 4), st.none() | pairs(1, 3))
def test_pooling(shape, size, stride):
    check(nn.MaxPool(size, stride), shape, channels_first(lambda x, w: F.max_pool2d(x, size, stride)))
    check(nn.AveragePool(size, stride), shape, channels_first(lambda x, w: F.avg_pool2d(x, size, stride)))


@given(st.tuples(batches, sides, sides, channels) | st.tuples(sides, channels), st.booleans())
def test_batch_norm(shape, training):
    def normalise(x, w):
        flat = x.reshape(-1, shape[-1])
        return F.batch_norm(flat, w["mean"], w["variance"], w["gain"], w["b"], training).reshape(shape)

    check(nn.BatchNorm(), shape, normalise, training)


def test_batch_norm_observes_the_mean_and_the_unbiased_variance():
    observed, x = np.zeros(2), np.array([[1.0], [2.0], [6.0]])
    nn.Network(nn.BatchNorm()).forward(x, np.ones(2), np.ones(2), batch_keys(0, 0, 1, 3)[0], observed)
    np.testing.assert_allclose(observed, [3, 7])


@given(st.tuples(batches, sides, sides, channels))
def test_layers_without_weights(shape):
    check(nn.ReLU(), shape, lambda x, w: x.relu())
    check(nn.Sigmoid(), shape, lambda x, w: x.sigmoid())
    check(nn.Tanh(), shape, lambda x, w: x.tanh())
    check(nn.Flatten(), shape, lambda x, w: x.flatten(1))
    check(nn.Dropout(0.3), shape, lambda x, w: F.dropout(x, 0.3, training=False), training=False)


def test_dropout_silences_its_share_and_keeps_the_mean():
    x, nothing = np.ones((50, 400)), np.zeros(0)
    factor, _ = nn.Network(nn.Dropout(0.25)).forward(x, nothing, nothing, batch_keys(0, 0, 1, 50)[0])
    assert (factor == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert factor.mean() == pytest.approx(1, abs=0.02)
    check(nn.Dropout(0.25), x.shape, lambda x, w: x * torch.tensor(factor))


def test_randomness_depends_on_the_step_and_not_on_how_steps_are_grouped():
    keys = batch_keys(7, 0, 6, 100)
    np.testing.assert_array_equal(keys[4:], batch_keys(7, 4, 2, 100))
    assert len(np.unique([keys, batch_keys(8, 0, 6, 100)])) == 1200
    correlations = np.corrcoef(uniform(keys.ravel()[:20], 10_000))
    assert np.abs(correlations - np.eye(20)).max() < 0.05


def check_loss(loss, logits, targets, reference):
    costs, dlogits = loss.cost(logits, targets)
    tensor = torch.tensor(logits, requires_grad=True)
    expected = reference(tensor, torch.tensor(targets))
    expected.sum().backward()
    np.testing.assert_allclose(costs, expected.detach(), atol=1e-8)
    np.testing.assert_allclose(dlogits, tensor.grad, atol=1e-8)
    assert_slope(lambda z: loss.cost(z, targets)[0].sum(), logits, dlogits, np.random.default_rng(1))
    np.testing.assert_allclose(loss.probabilities(logits).sum(axis=-1), 1)


@given(batches, st.integers(2, 17), st.sampled_from([0, 0.1]), st.sampled_from([1, 500]))
def test_class_losses(batch, classes, smoothing, scale):
    rng = np.random.default_rng(classes)
    logits, labels = scale * rng.normal(size=(batch, classes)), rng.integers(classes, size=batch)

    def logistic(z, t):
        return F.binary_cross_entropy_with_logits(z, t.double(), reduction="none").sum(1)

    def cross_entropy(z, t):
        return F.cross_entropy(z, t, label_smoothing=smoothing, reduction="none")

    check_loss(nn.CrossEntropy(smoothing), logits, labels, cross_entropy)
    check_loss(nn.Logistic(), logits, labels, lambda z, t: logistic(z, F.one_hot(t, classes)))
    check_loss(nn.Logistic(), logits, rng.random(logits.shape), logistic)


@given(st.lists(st.lists(st.integers(1, 3), max_size=6), min_size=1, max_size=4), st.integers(1, 60))
def test_ctc(texts, steps):
    logits = 3 * np.random.default_rng(steps).normal(size=(len(texts), 1, steps, 4))
    targets = np.array([text + [-1] * (6 - len(text)) for text in texts])

    def ctc(z, t):
        log_p, lengths = z[:, 0].log_softmax(-1).transpose(0, 1), [len(text) for text in texts]
        return F.ctc_loss(
            log_p, t.clamp(min=0), [steps] * len(z), lengths, reduction="none", zero_infinity=True
        )

    check_loss(nn.CTC(), logits, targets, ctc)


def test_ctc_merges_repeats_unless_a_blank_parts_them():
    logits = np.eye(3)[[[[1, 1, 0, 1, 2, 2]]] * 2]
    assert nn.CTC().correct(logits, np.array([[1, 1, 2], [1, 2, -1]])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("init", "mean", "variance"),
    [("he", 0, 2 / 450), ("xavier", 0, 2 / 1350), ("uniform", 0.5, 1 / 12), ("zeros", 0, 0), ("0.5", 0.5, 0)],
)
def test_initialisation(init, mean, variance):
    packing = nn.Network(nn.Conv(100, 3)).layout((8, 8, 50)).parameters
    weights = packing.named(packing.start(init))
    assert weights["0.W"].mean() == pytest.approx(mean, abs=0.005)
    assert weights["0.W"].var() == pytest.approx(variance, rel=0.03)
    assert not weights["0.b"].any()
    assert packing.decayed == weights["0.W"].size


def test_a_description_survives_json():
    network = nn.Network(nn.Conv(4, (3, 5), padding=(1, 2)), nn.BatchNorm(), nn.MaxPool((2, 1)), nn.Flatten())
    assert nn.Network.from_description(json.loads(json.dumps(network.describe()))) == network
    assert nn.loss_from_description(nn.CrossEntropy(0.1).describe()) == nn.CrossEntropy(0.1)
    with pytest.raises(GlassnetError, match=r"layers=\[Swish\]"):
        nn.Network.from_description([{"type": "Swish"}])


@pytest.mark.parametrize(
    ("layer", "message"),
    [(nn.Dense(3), "put Flatten"), (nn.Conv(3, 9), "larger input"), (nn.Dropout(1), "rate")],
)
def test_a_layer_that_cannot_work_says_why(layer, message):
    with pytest.raises(GlassnetError, match=message):
        nn.Network(layer).layout((8, 8, 1))
