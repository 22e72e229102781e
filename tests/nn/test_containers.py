"""Networks that branch, against PyTorch written out by hand and against central differences."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from glassnet import GlassnetError, nn
from glassnet.nn.randomness import batch_keys
from tests.nn.test_layers import batches, channels, channels_first, check, check_loss, pairs, sides


def conv(x, w, name, **options):
    return F.conv2d(x, w[f"{name}.W"].permute(3, 2, 0, 1).contiguous(), w[f"{name}.b"], **options)


@given(st.tuples(batches, sides, sides, channels), pairs(1, 3))
def test_layers_without_weights(shape, factor):
    check(nn.GELU(), shape, lambda x, w: F.gelu(x, approximate="tanh"))
    check(nn.GlobalAveragePool(), shape, lambda x, w: x.mean((1, 2)))
    check(nn.Upsample(factor), shape, channels_first(lambda x, w: F.interpolate(x, scale_factor=factor)))
    check(nn.Sequential(), shape, lambda x, w: x)


def test_a_residual_block():
    block = nn.Residual(nn.Conv(5, 3, padding=1), nn.Tanh(), nn.Conv(3, 1))
    check(block, (2, 6, 7, 3), channels_first(lambda x, w: x + conv(conv(x, w, 0, padding=1).tanh(), w, 2)))


def test_a_residual_block_that_changes_shape():
    block = nn.Residual(nn.Conv(5, 3, 2, 1), shortcut=nn.Conv(5, 1, 2))
    reference = channels_first(lambda x, w: conv(x, w, 0, stride=2, padding=1) + conv(x, w, 1, stride=2))
    check(block, (2, 6, 7, 3), reference)


def test_a_u_net():
    def u_net(x, w):
        low = conv(F.max_pool2d(x, 2), w, "1.1")
        return torch.cat([x, F.interpolate(low + conv(low, w, "1.2.0"), scale_factor=2)], 1)

    down_and_up = nn.Sequential(nn.MaxPool(), nn.Conv(4, 1), nn.Residual(nn.Conv(4, 1)), nn.Upsample(2))
    check(nn.Concat(nn.Sequential(), down_and_up), (2, 6, 8, 3), channels_first(u_net))


def test_two_nested_dropouts_silence_different_values():
    network, nothing = nn.Network(nn.Concat(*[nn.Sequential(nn.Dropout())] * 2)), np.zeros(0)
    y, _ = network.forward(np.ones((4, 500)), nothing, nothing, batch_keys(0, 0, 1, 4)[0])
    assert (y[:, :500] == y[:, 500:]).mean() == pytest.approx(0.5, abs=0.05)


def test_nested_matrices_decay_and_are_counted():
    network = nn.Network(nn.Residual(nn.MaxPool(), nn.Sequential(nn.Conv(3, 1)), nn.Upsample()))
    packing = network.layout((8, 8, 3)).parameters
    assert list(packing.named(packing.start())) == ["0.1.0.W", "0.1.0.b"]
    assert packing.decayed == 9
    assert network.multiplications((8, 8, 3)) == (9 + 3) * 4 * 4


@dataclass(frozen=True)
class Half(nn.Layer):
    inner: nn.Layer

    def declare(self, inputs):
        return self.inner.declare(inputs)


def test_a_nested_description_survives_json():
    block = nn.Residual(
        nn.Conv(4, (3, 1), 2), shortcut=nn.Concat(nn.MaxPool(), Half(nn.Sequential(nn.GELU())))
    )
    network = nn.Network(block, nn.Upsample((2, 1)))
    description = json.loads(json.dumps(network.describe()))
    assert nn.Network.from_description(description, [Half]) == network
    with pytest.raises(GlassnetError, match=r"layers=\[Half\]"):
        nn.Network.from_description(description)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Residual(nn.Conv(3, 3)), r"cannot add .*\(5, 6, 3\).*shortcut="),
        (lambda: nn.Concat(nn.Sequential(), nn.Sequential(nn.MaxPool(), nn.Upsample())), "divides evenly"),
        (lambda: nn.Concat([nn.ReLU()]), "not a layer"),
        (nn.Concat, "one branch"),
        (lambda: nn.Upsample(1.5), "whole factor"),
    ],
)
def test_parts_that_do_not_fit_say_why(make, message):
    with pytest.raises(GlassnetError, match=message):
        nn.Network(make()).layout((7, 8, 1))


def test_losses_for_each_pixel():
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(size=(2, 3, 5, 4)), rng.integers(4, size=(2, 3, 5), dtype=np.uint8)

    def cross_entropy(z, t):
        return F.cross_entropy(z.movedim(-1, 1), t.long(), label_smoothing=0.1, reduction="none").sum((1, 2))

    def logistic(z, t):
        return F.binary_cross_entropy_with_logits(z, t.double(), reduction="none").sum((1, 2, 3))

    check_loss(nn.CrossEntropy(0.1), logits, labels, cross_entropy)
    check_loss(nn.Logistic(), logits, rng.integers(2, size=logits.shape, dtype=np.uint8), logistic)
    labels = logits.argmax(-1)
    labels[0, 0] += 1
    assert nn.CrossEntropy().correct(logits, labels).tolist() == pytest.approx([2 / 3, 1])
