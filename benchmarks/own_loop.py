"""An epoch of a loop of one's own, beside one of `train`: `python benchmarks/own_loop.py MNIST [--cpu]`.

With --cpu the times are the processor's, which suits one thread on a busy machine.
"""

import sys
import time

import numpy as np

from glassnet import Trainer, load_data
from glassnet.training.loop import fit
from glassnet.training.recipes import RECIPES
from glassnet.training.sources import Examples

clock = time.process_time if "--cpu" in sys.argv else time.perf_counter
data = load_data(sys.argv[1])
x, y = data.train.inputs, data.train.labels


def seconds(job, *arguments):
    start = clock()
    job(*arguments)
    return clock() - start


def own_epoch(trainer):
    for rows in np.split(np.random.default_rng(0).permutation(len(x)), range(128, len(x), 128)):
        trainer.step(x[rows], y[rows])


print("| recipe | train | own loop | ratio |\n|---|---|---|---|")
for name in ("fast", "lenet", "mlp", "sigmoid", "softmax"):
    trainer, source = Trainer(data, name), Examples(x, y, 128, 0)
    arguments = trainer.model, source, RECIPES[name].override(epochs=1)
    usual, own = np.min([(seconds(fit, *arguments), seconds(own_epoch, trainer)) for _ in range(3)], axis=0)
    print(f"| {name} | {usual:.2f} | {own:.2f} | {own / usual:.2f} |", flush=True)
