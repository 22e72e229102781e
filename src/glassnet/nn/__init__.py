"""Layers, losses and networks in plain NumPy, each forward pass beside its hand-derived backward."""

from collections.abc import Iterable

from glassnet.nn.activations import GELU, ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
from glassnet.nn.containers import Concat, Container, Residual, Sequential
from glassnet.nn.conv import Conv
from glassnet.nn.ctc import CTC
from glassnet.nn.dense import Dense
from glassnet.nn.description import Description, rebuild
from glassnet.nn.dropout import Dropout
from glassnet.nn.flatten import Flatten
from glassnet.nn.layer import Backward, Layer, Run, Specs, Weights
from glassnet.nn.layout import Layout
from glassnet.nn.losses import CrossEntropy, Logistic, Loss
from glassnet.nn.network import LAYERS, Network
from glassnet.nn.pooling import AveragePool, GlobalAveragePool, MaxPool
from glassnet.nn.upsample import Upsample
from glassnet.nn.weights import Array, Bias, Gain, Matrix, Shape, Statistic

LOSSES = (CrossEntropy, Logistic, CTC)


def loss_from_description(description: Description, own: Iterable[type] = ()) -> Loss:
    """The inverse of `Loss.describe`. `own` lists classes of the user's, among which the loss may be."""
    return rebuild(description, [*LOSSES, *(kind for kind in own if issubclass(kind, Loss))])


__all__ = [
    "CTC",
    "GELU",
    "LAYERS",
    "LOSSES",
    "Array",
    "AveragePool",
    "Backward",
    "BatchNorm",
    "Bias",
    "Concat",
    "Container",
    "Conv",
    "CrossEntropy",
    "Dense",
    "Dropout",
    "Flatten",
    "Gain",
    "GlobalAveragePool",
    "Layer",
    "Layout",
    "Logistic",
    "Loss",
    "Matrix",
    "MaxPool",
    "Network",
    "ReLU",
    "Residual",
    "Run",
    "Sequential",
    "Shape",
    "Sigmoid",
    "Specs",
    "Statistic",
    "Tanh",
    "Upsample",
    "Weights",
    "loss_from_description",
]
