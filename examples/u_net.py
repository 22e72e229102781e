"""A U-Net that marks which pixels belong to which digit, trained in the same loop as a classifier.

python examples/u_net.py --out figures
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from PIL import Image

import glassnet
from glassnet import nn
from glassnet.data.preparation import Preparation
from glassnet.model import Model
from glassnet.model.decoders import Maps
from glassnet.training.loop import fit
from glassnet.training.recipe import Recipe
from glassnet.training.sources import Examples

PAPER = 10  # the class of a pixel without ink


def block(channels):
    return nn.Sequential(nn.Conv(channels, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU())


def u_net(channels, *deeper):
    """Down to half the size, through the deeper levels and up again, beside a skip that keeps the detail."""
    if not deeper:
        return nn.Sequential(block(channels), nn.Residual(block(channels)))
    lower = nn.Sequential(nn.MaxPool(), u_net(*deeper), nn.Upsample(2))
    return nn.Sequential(block(channels), nn.Concat(nn.Sequential(), lower), block(channels))


def pages(split, count, rows, columns):
    """Pictures with a digit somewhere in each cell of 32 x 32, and each pixel's class."""
    random, shape = np.random.default_rng(0), (count, 32 * rows, 32 * columns)
    pictures, maps = np.zeros((*shape, 1), np.uint8), np.full(shape, PAPER, np.uint8)
    for page, row, column in np.ndindex(count, rows, columns):
        index, top, left = random.integers([len(split), 5, 5]) + np.array([0, 32 * row, 32 * column])
        place, digit = np.s_[page, top : top + 28, left : left + 28], split.inputs[index]
        pictures[place] = digit
        maps[place][digit[..., 0] > 64] = split.labels[index]
    return pictures, maps


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("figures"))
parser.add_argument("--epochs", type=float, default=2)
arguments = parser.parse_args()

data, shape = glassnet.load_data("sample"), (64, 64, 1)
network = nn.Network(u_net(16, 32, 32, 64), nn.Conv(PAPER + 1, 1))
layout, classes = network.layout(shape), Maps((*data.classes, "paper"))
model = Model(
    Preparation(shape, (30.0,), (75.0,)), network, layout.parameters.start(), layout.state.start(), classes
)
recipe = Recipe(optimizer="muon", lr=0.02, batch_size=4, epochs=arguments.epochs)
model = fit(model, Examples(*pages(data.train, 1000, 2, 2), recipe.batch_size, seed=0), recipe)

# It has only convolutions, so it takes pictures of any size that it can halve three times.
pictures, truth = pages(data.test, 20, 4, 8)
answers = model.runner.logits(pictures).argmax(axis=-1)
print(f"Pixels of ink with the right digit: {np.mean((answers == truth)[truth != PAPER]):.1%}")
colours = np.uint8(255 * np.array([*colormaps["tab10"].colors, (1, 1, 1)]))
arguments.out.mkdir(parents=True, exist_ok=True)
Image.fromarray(colours[np.hstack([truth[0], answers[0]])]).save(arguments.out / "u_net.png")
