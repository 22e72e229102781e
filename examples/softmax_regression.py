"""Softmax regression: the data, descent with and without momentum, the weights, and the gradient.

python examples/softmax_regression.py mnist --out figures
"""

import argparse
from pathlib import Path

import glassnet
from glassnet import explain

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", default="sample")
parser.add_argument("--out", type=Path, default=Path("figures"))
parser.add_argument("--steps", type=int, default=300)
arguments = parser.parse_args()
arguments.out.mkdir(parents=True, exist_ok=True)


def present(name, view):
    print(f"\n== {name}\n{view}")
    view.save(arguments.out / f"{name}.png")


data = glassnet.load_data(arguments.data)
present("samples", explain.show(data))

# Every step sees every example, so the two runs differ by momentum alone.
full_batch = {
    "batch_size": "full",
    "epochs": arguments.steps,
    "schedule": "constant",
    "lr": 0.003,
    "valid": 0.1,
}
plain = glassnet.train(data, "softmax", optimizer="sgd", **full_batch)
heavy = glassnet.train(data, "softmax", optimizer="momentum", momentum=0.99, **full_batch)
present("momentum", explain.learning_curves({"plain descent": plain, "momentum 0.99": heavy}))

present("softmax-weights", explain.weight_pictures(plain))
present("gradcheck", explain.check_gradient(heavy.network, heavy.preparation.shape))
present("valley", explain.two_weight_landscape(heavy, data))
present("border", explain.two_weight_landscape(heavy, data, "border"))
present("cost", explain.gradient_cost())
