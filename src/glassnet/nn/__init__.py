"""Layers, losses and networks in plain NumPy, each forward pass beside its hand-derived backward."""

from glassnet.nn.activations import ReLU, Sigmoid, Tanh
from glassnet.nn.batch_norm import BatchNorm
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
from glassnet.nn.pooling import AveragePool, MaxPool
from glassnet.nn.weights import Array, Bias, Gain, Matrix, Shape, Statistic

LOSSES = (CrossEntropy, Logistic, CTC)


def loss_from_description(description: Description) -> Loss:
    """The inverse of `Loss.describe`."""
    return rebuild(description, LOSSES)


__all__ = [
    "CTC",
    "LAYERS",
    "LOSSES",
    "Array",
    "AveragePool",
    "Backward",
    "BatchNorm",
    "Bias",
    "Conv",
    "CrossEntropy",
    "Dense",
    "Dropout",
    "Flatten",
    "Gain",
    "Layer",
    "Layout",
    "Logistic",
    "Loss",
    "Matrix",
    "MaxPool",
    "Network",
    "ReLU",
    "Run",
    "Shape",
    "Sigmoid",
    "Specs",
    "Statistic",
    "Tanh",
    "Weights",
    "loss_from_description",
]
