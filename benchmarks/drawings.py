"""How many single drawn digits a classifier gets right: `drawings.py MODEL ../shared/data/handwriting`."""

import csv
import sys
from pathlib import Path

import numpy as np

import glassnet

model = glassnet.load_model(sys.argv[1])
print("| set | pictures | right | sure | right when sure |\n|---|---|---|---|---|")
for name in ("drawn-digits", "paint", "usps"):
    folder = Path(sys.argv[2]) / name
    with (folder / "labels.csv").open(newline="") as file:
        labels = {
            folder / row["file"]: row["label"] for row in csv.DictReader(file) if len(row["label"]) == 1
        }
    answers = model.predict(labels)
    right = np.array([answer.label for answer in answers]) == list(labels.values())
    sure = np.array([answer.sure for answer in answers])
    print(f"| {name} | {len(right):,} | {right.mean():.1%} | {sure.mean():.1%} | {right[sure].mean():.1%} |")
