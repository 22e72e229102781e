"""Test accuracy and seconds of recipes: `python benchmarks/recipes.py DATA fast best --seeds 3`."""

import argparse
import statistics
import time

import glassnet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("recipes", nargs="+")
parser.add_argument("--seeds", type=int, default=1)
options = parser.parse_args()

data = glassnet.load_data(options.data)
for recipe in options.recipes:
    scores = []
    for seed in range(options.seeds):
        start = time.perf_counter()
        scores.append(glassnet.train(data, recipe, seed=seed).record["accuracy"]["test"])
        print(f"{recipe}, seed {seed}: {scores[-1]:.2%} in {time.perf_counter() - start:.1f} s", flush=True)
    print(f"{recipe}, mean: {statistics.mean(scores):.2%}")
