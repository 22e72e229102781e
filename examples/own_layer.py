"""A layer of your own: write it, check it, train it, save it, and open it in another process.

python examples/own_layer.py --out figures
glassnet gradcheck --network examples/own_layer.py
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import glassnet
from glassnet import explain, nn


@dataclass(frozen=True)
class Swish(nn.Layer):
    """y = x s, where s = sigmoid(beta x), and each channel learns its own beta."""

    def declare(self, inputs):
        return inputs, {"beta": nn.Gain(inputs[-1])}  # the output's shape, and the weights

    def forward(self, x, weights, run):
        beta = weights["beta"]
        s = 0.5 + 0.5 * np.tanh(beta * x / 2)

        def backward(dy, gradients):
            dz = dy * x * s * (1 - s)  # dC/dz, where z = beta x
            gradients["beta"][:] = (dz * x).reshape(-1, len(beta)).sum(axis=0)
            return dy * s + dz * beta

        return x * s, backward


network = nn.Network(nn.Flatten(), nn.Dense(128), Swish(), nn.Dense(10))


def check_train_and_save(data, path):
    check = explain.check_gradient(network)
    print(check)
    if not check.passed:
        sys.exit(1)
    model = glassnet.train(data, "mlp", network=network, out=path)
    try:
        model.export(path.with_suffix(".onnx"))
    except glassnet.GlassnetError as error:
        print(f"As expected: {error}", flush=True)


def open_and_report(data, path):
    model = glassnet.load_model(path, layers=[Swish])  # The file names the layer, but holds no code.
    print(*explain.write_report(model, data, path.with_suffix(".html")), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="sample")
    parser.add_argument("--out", type=Path, default=Path("figures"))
    parser.add_argument("--reopen", action="store_true", help="only open the saved model, and report on it")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    data, path = glassnet.load_data(arguments.data), arguments.out / "swish.safetensors"
    if arguments.reopen:
        open_and_report(data, path)
    else:
        check_train_and_save(data, path)
        subprocess.run([sys.executable, *sys.argv, "--reopen"], check=True)
