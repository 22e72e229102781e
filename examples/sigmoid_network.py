"""784-50-50-10 sigmoid units under plain descent: starts, learning rates, L2, and drawings off centre.

python examples/sigmoid_network.py mnist --out figures
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import glassnet
from glassnet import explain
from glassnet.training.loop import Diverged

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", default="sample")
parser.add_argument("--out", type=Path, default=Path("figures"))
parser.add_argument("--epochs", type=int, default=40)
arguments = parser.parse_args()
arguments.out.mkdir(parents=True, exist_ok=True)

# With few examples the network can learn them by heart, which is what L2 is for.
data = glassnet.load_data(arguments.data)
data = dataclasses.replace(data, train=data.train.take(np.arange(min(len(data.train), 5000))))
settings = {
    "optimizer": "sgd",
    "schedule": "constant",
    "batch_size": 32,
    "epochs": arguments.epochs,
    "valid": 0.2,
}
right = {"init": "xavier", "lr": 0.3, "l2": 1e-3}


def train(**changes):
    try:
        return glassnet.train(data, "sigmoid", **settings, **(right | changes))
    except Diverged as error:
        print(error)
        return error.history


def present(name, view):
    print(f"\n== {name}\n{view}")
    view.save(arguments.out / f"{name}.png")


good, saturated = train(), train(init="uniform")
present(
    "starts", explain.learning_curves({"xavier": good, "uniform": saturated, "zeros": train(init="zeros")})
)
present("saturated", explain.check_health(train(init="uniform", lr=1e-9), data))
present(
    "rates", explain.learning_curves({"lr 0.3": good, "lr 0.003": train(lr=0.003), "lr 10": train(lr=10)})
)
present("l2", explain.learning_curves({"L2 0.001": good, "L2 0": train(l2=0), "L2 0.02": train(l2=0.02)}))
present("hidden-units", explain.weight_pictures(good, good.classes[3]))

# People draw dark on light, at any size and anywhere on the canvas.
random, digits = np.random.default_rng(0), data.test.take(np.arange(300))
drawings = []
for digit in digits.inputs:
    side, canvas = int(random.integers(80, 200)), Image.new("L", (240, 240))
    corner = random.integers(0, 240 - side, 2).tolist()
    canvas.paste(Image.fromarray(digit[..., 0]).resize((side, side), Image.Resampling.BICUBIC), corner)
    drawings.append(ImageOps.invert(canvas))
shrunk = np.stack([ImageOps.invert(drawing).resize((28, 28)) for drawing in drawings])[..., None]
centred = np.stack([good.preparation.prepare(drawing) for drawing in drawings])  # as `predict` does
print("\n== drawings")
for name, inputs in {"only shrunk": shrunk, "centred": centred}.items():
    print(f"{name}: {np.mean(good.logits(inputs).argmax(axis=1) == digits.labels):.0%} right")
strips = [np.hstack(inputs[:12, ..., 0]) for inputs in (shrunk, centred)]
ImageOps.scale(Image.fromarray(np.vstack(strips)), 2).save(arguments.out / "centring.png")
