"""The kernels against the layers' NumPy definitions, run in float64."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glassnet import nn
from glassnet.kernels.processor import HAS_BFLOAT16
from glassnet.kernels.tape import Tape, allocate, allocate_copy, replay
from glassnet.nn.fused import Runner
from glassnet.nn.fused.plan import Plan
from glassnet.nn.fused.rows import answering_row, training_row
from glassnet.nn.fused.site import Learning, Workspace
from glassnet.nn.randomness import batch_keys
from tests.nn.nested import nested_rows

batches = st.sampled_from([1, 2, 7])
channels = st.sampled_from([1, 3, 17])
sides = st.integers(9, 14)
pictures = st.tuples(batches, sides, sides, channels)
relu = st.sampled_from([(), (nn.ReLU(),)])


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@dataclass(frozen=True)
class Offset(nn.Layer):
    """A user's layer with a weight for each input, so that its gradient shows the next layer's dx."""

    def declare(self, inputs):
        return inputs, {"b": nn.Bias(*inputs), "mean": nn.Statistic(*inputs)}

    def forward(self, x, weights, run):
        def backward(dy, gradients):
            gradients["b"][...] = dy.sum(axis=0)
            return dy

        if run.training:
            run.observed["mean"][...] = x.mean(axis=0)
        return x + weights["b"], backward


def assert_close(ours, expected, tolerance=1e-4):
    np.testing.assert_allclose(
        ours, expected, atol=tolerance * max(1, np.abs(expected).max(initial=0)), rtol=0
    )


def check(layers, shape, bfloat16=False):
    tolerance = 5e-2 if bfloat16 else 1e-4
    for network in (nn.Network(*layers), nn.Network(Offset(), *layers)):
        rng, layout = np.random.default_rng(0), network.layout(shape[1:])
        x, dy = (allocate_copy(rng.normal(size=size)) for size in (shape, (shape[0], *layout.output_shape)))
        parameters = allocate_copy(rng.normal(size=layout.parameters.size))
        parameters[: layout.parameters.decayed] *= 0.2
        state = allocate_copy(rng.uniform(0.5, 2, layout.state.size))
        keys, observed = batch_keys(0, 0, 1, len(x))[0], np.zeros(len(state))
        exact = [array.astype(float) for array in (x, parameters, state)]
        y, backpropagate = network.forward(*exact, keys, observed)
        gradient, _ = backpropagate(dy.astype(float))

        sums = allocate(len(parameters)), allocate(len(state))
        row = training_row(network, shape[1:], parameters, state, *sums)
        plan = Plan(row, x, Workspace(), Learning(keys, bfloat16))
        logits, own_dy = allocate(y.shape), allocate(y.shape)
        plan.tape.copy(plan.y, logits, logits.nbytes)
        plan.tape.copy(dy, own_dy, dy.nbytes)
        plan.backpropagate(own_dy)
        for tape in (plan.before, plan.tape, plan.tape, plan.after):  # Two chunks must add up.
            replay([tape])
        assert_close(logits, y, tolerance)
        assert_close(sums[0] / 2, gradient, tolerance)
        assert_close(sums[1] / (2 * len(x)), observed, tolerance)
        assert_close(Runner(network, parameters, state).logits(x), network.forward(*exact)[0])


@given(st.sampled_from([1, 7, 600]), st.sampled_from([1, 17, 600]), st.integers(1, 140), relu)
def test_dense(batch, inputs, units, relu):
    check([nn.Dense(units), *relu], (batch, inputs))


@given(pictures, channels, pairs(1, 5), pairs(1, 3), pairs(0, 3), st.booleans(), relu)
def test_conv(shape, outputs, size, stride, padding, bias, relu):
    check([nn.Conv(outputs, size, stride, padding, bias), *relu], shape)


@given(
    pictures, st.sampled_from([1, 6, 17, 70]), pairs(1, 5), pairs(1, 2), pairs(1, 3), pairs(1, 2), relu, relu
)
def test_conv_with_pooling(shape, outputs, size, stride, pool, pool_stride, before, after):
    conv = nn.Conv(outputs, size, stride, padding=(size[0] // 2, 0), bias=bool(before))
    check([conv, *before, nn.MaxPool(pool, pool_stride), *after], shape)


@given(
    st.tuples(st.sampled_from([1, 23]), sides, sides, st.sampled_from([6, 17, 48])),
    st.sampled_from([16, 35]),
    st.sampled_from([(3, 3), (5, 5), (1, 5), (3, 1)]),
    pairs(0, 2),
    relu,
)
def test_winograd(shape, outputs, size, padding, relu):
    with mock.patch("glassnet.nn.fused.winograd.pays", return_value=True):
        check([nn.Conv(outputs, size, padding=padding), *relu], shape)


@pytest.mark.skipif(not HAS_BFLOAT16, reason="this processor has no quick bfloat16 instructions")
@given(
    st.tuples(st.sampled_from([1, 23]), sides, sides, st.sampled_from([16, 48])),
    st.sampled_from([16, 80]),
    st.sampled_from([(3, 3), (1, 3)]),
    pairs(0, 2),
)
def test_winograd_in_bfloat16(shape, outputs, size, padding):
    with mock.patch("glassnet.nn.fused.winograd.pays", return_value=True):
        check([nn.Conv(outputs, size, padding=padding)], shape, bfloat16=True)


@given(nested_rows(), batches, channels)
@settings(max_examples=60)
def test_random_nested_networks(row, batch, width):
    layers = row(width)
    check(layers, (batch, 8, 12, width))
    head = nn.Concat(nn.Sequential(), nn.Residual(nn.Dense(width), nn.GELU()))
    check([*layers, nn.GlobalAveragePool(), head], (batch, 4, 8, width))


@pytest.mark.parametrize("width", [5, 16])
def test_residual_blocks_as_resnets_have_them(width):
    def normalised(size, stride=1):
        return nn.Sequential(nn.Conv(width, size, stride, size // 2, bias=False), nn.BatchNorm())

    halving = nn.Residual(normalised(3, 2), nn.ReLU(), normalised(3), shortcut=normalised(1, 2))
    check([nn.Residual(normalised(3), nn.ReLU(), normalised(3)), nn.ReLU(), halving], (3, 16, 12, width))
    check(
        [nn.Residual(nn.BatchNorm()), nn.Residual(normalised(1), shortcut=nn.BatchNorm())], (3, 5, 4, width)
    )


def test_one_picture_after_another_of_any_size(monkeypatch):
    monkeypatch.setattr("glassnet.nn.fused.runner.VALUES_PLANNED", 9000)
    block = nn.Conv(16, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU()
    lower = nn.Sequential(nn.MaxPool(), *block, nn.Residual(*block), nn.Upsample())
    network, rng = nn.Network(*block, nn.Concat(nn.Sequential(), lower), *block), np.random.default_rng(0)
    layout = network.layout((8, 8, 3))
    parameters, state = layout.parameters.start(), rng.uniform(0.5, 2, layout.state.size).astype("f4")
    runner = Runner(network, parameters, state, mean=(90, 100, 110), std=50)
    for size in [(30, 46), (122, 90), (2, 2), (30, 46), (64, 200), (122, 90)]:
        picture = rng.integers(256, size=(1, *size, 3), dtype=np.uint8)
        expected, _ = network.forward((picture - [90, 100, 110]) / 50, parameters, state)
        assert_close(runner.logits(picture), expected)


def test_buffers_that_larger_pictures_outgrow_are_let_go(monkeypatch):
    monkeypatch.setattr("glassnet.nn.fused.site.LARGE", 1000)
    monkeypatch.setattr("glassnet.nn.fused.site.SLAB", 0)
    network = nn.Network(nn.Conv(16, 1), nn.MaxPool(), nn.Upsample())
    parameters, nothing = network.layout((2, 2, 1)).parameters.start(), np.zeros(0)

    def held_after(*sides):
        tracemalloc.start()
        runner = Runner(network, parameters, nothing)
        for side in sides:
            runner.logits(np.zeros((1, side, side, 1), np.uint8))
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        snapshot = tracemalloc.take_snapshot().filter_traces([arrays])
        tracemalloc.stop()
        return sum(trace.size for trace in snapshot.traces)

    Runner(network, parameters, nothing).logits(np.zeros((1, 2, 2, 1), np.uint8))  # compiles
    assert held_after(60, 90, 130, 190) < 1.1 * held_after(190)


def shared_and_alone(network, x, threads):
    """The answers when threads share each stage of a picture's pass, and when one thread does it all."""
    layout, answers = network.layout(x.shape[1:]), []
    for count in (threads, 1):
        with mock.patch.multiple("glassnet.nn.fused.runner", SHARE=1, thread_count=lambda n=count: n):
            runner = Runner(network, layout.parameters.start(), layout.state.start())
            answers.append(runner.logits(x))
    return answers


@given(
    nested_rows(), st.sampled_from([2, 3, 7]), st.sampled_from([3, 16]), st.sampled_from([(4, 4), (36, 52)])
)
def test_threads_that_share_one_picture_get_one_threads_answer(row, threads, width, size):
    first = nn.Conv(width, 3, padding=1), nn.MaxPool(), nn.BatchNorm(), nn.ReLU()
    network = nn.Network(*first, *row(width), nn.Residual(Offset(), nn.Conv(width, 3, padding=1)))
    x = np.random.default_rng(0).normal(size=(1, 2 * size[0], 2 * size[1], 1))
    np.testing.assert_array_equal(*shared_and_alone(network, x, threads))


@pytest.mark.parametrize("width", [1, 3, 6])
def test_a_share_of_convolution_and_pooling_leaves_the_next_share_alone(width):
    network, x = nn.Network(nn.Conv(width, 3), nn.MaxPool()), allocate_copy(np.ones((1, 22, 22, 1)))
    row = answering_row(network, x.shape[1:], network.layout(x.shape[1:]).parameters.start(), np.zeros(0))
    with mock.patch.object(Tape, "barrier"):
        plan = Plan(row, x, Workspace(), threads=2)
    plan.y.fill(np.nan)
    replay([plan.tapes[0]])
    assert np.isfinite(plan.y[0, :5]).all()
    assert np.isnan(plan.y[0, 5:]).all()


def test_strided_convolution_of_many_patches():
    check([nn.Conv(5, 3, 2, 1)], (2, 41, 37, 33))


@given(pictures, pairs(1, 4), st.none() | pairs(1, 3))
def test_pooling(shape, size, stride):
    check([nn.MaxPool(size, stride)], shape)
    check([nn.AveragePool(size, stride)], shape)


@given(pictures, relu, st.sampled_from([(), (nn.MaxPool(),), (nn.MaxPool((2, 1)),), (nn.MaxPool(3, 2),)]))
def test_batch_norm(shape, relu, pool):
    check([nn.Conv(shape[3], 2, bias=False), nn.BatchNorm(), *relu, *pool], shape)
    check([nn.Tanh(), nn.BatchNorm(), *pool, *relu], shape)


@pytest.mark.parametrize(
    "layer", [nn.ReLU(), nn.GELU(), nn.Sigmoid(), nn.Tanh(), nn.Dropout(0.3), nn.BatchNorm()]
)
@pytest.mark.parametrize("batch", [1, 9])
def test_layers_between_dense_ones(layer, batch):
    check([nn.Flatten(), layer, nn.Dense(37), layer, nn.Dense(3)], (batch, 3, 5, 2))


def test_a_deep_network_of_every_kind_of_stage():
    layers = [nn.Conv(16, 5, padding=2), nn.MaxPool(), nn.BatchNorm(), nn.ReLU()]
    layers += [nn.Conv(32, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU(), nn.MaxPool((2, 1))]
    layers += [nn.Conv(16, 3, padding=1), nn.ReLU(), nn.Dropout(0.2), nn.Conv(5, (4, 3), padding=(0, 1))]
    check([*layers, nn.AveragePool((1, 2)), nn.Flatten(), nn.Dense(4)], (3, 16, 24, 1))


def test_saturating_activations_stay_finite_and_exact():
    x, nothing = np.array([[-1e30, -200, -20, -1e-3, 0, 5, 90, 1e30]], np.float32), np.zeros(0, np.float32)
    np.testing.assert_allclose(
        Runner(nn.Network(nn.Tanh()), nothing, nothing).logits(x), np.tanh(x), atol=2e-7
    )


def test_an_answer_depends_on_neither_the_batch_nor_the_threads_nor_earlier_widths(monkeypatch):
    monkeypatch.setenv("GLASSNET_THREADS", "3")
    network = nn.Network(nn.Conv(16, 3), nn.ReLU(), nn.Conv(16, 3, padding=1), nn.MaxPool(), nn.Conv(5, 3))
    parameters, state = network.layout((12, 12, 1)).parameters.start(), np.zeros(0, np.float32)
    runner, rng = Runner(network, parameters, state, mean=100, std=50), np.random.default_rng(0)
    for width in (12, 45, 20):
        lines = rng.integers(256, size=(700, 12, width, 1), dtype=np.uint8)
        together = runner.logits(lines)
        assert_close(together[:5], network.forward((lines[:5] - 100.0) / 50, parameters, state)[0])
        with ThreadPoolExecutor(2) as pool:
            np.testing.assert_array_equal(
                together, np.concatenate(list(pool.map(runner.logits, lines[:, None])))
            )
    assert runner.logits(lines[:0]).shape == (0, *together.shape[1:])


@pytest.mark.parametrize(
    "layers",
    [
        [nn.Conv(6, 5, padding=2), nn.MaxPool(), nn.ReLU(), nn.Conv(70, (2, 3)), nn.MaxPool((2, 1))],
        [nn.Conv(17, 3, stride=2), nn.ReLU(), nn.MaxPool(3, 2), nn.AveragePool((1, 2)), nn.BatchNorm()],
        [nn.Conv(43, 1), nn.Conv(37, 3, padding=1), nn.BatchNorm(), nn.ReLU(), nn.MaxPool((3, 1))],
        [nn.Conv(19, 1), nn.Conv(33, 5), nn.ReLU()],
        [
            nn.Residual(nn.GELU()),
            nn.ReLU(),
            nn.Concat(nn.Upsample(), nn.Sequential(nn.Conv(19, 1), nn.Upsample())),
        ],
        [nn.Flatten(), nn.Dense(67), nn.Sigmoid(), nn.Dropout(), nn.Dense(1)],
    ],
)
def test_odd_sizes(layers):
    """tests/kernels runs these again for other processors, with a fence behind every array."""
    check(layers, (3, 15, 11, 3))


@pytest.mark.parametrize("width", [100, 130, 200])
def test_a_ragged_edge_gets_tiles_of_its_own(width):
    check([nn.Dense(width), nn.ReLU(), nn.Dense(width)], (50, 600))
    check([nn.Conv(width, 3, padding=1)], (2, 12, 12, 32))
