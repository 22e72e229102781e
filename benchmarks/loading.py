"""Processor time to load each layout at a usual size, and at ten times that.

usage: python benchmarks/loading.py [PICTURES [ROWS]]      (by default 2,000 and 6,000)
"""

import io
import json
import logging
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from glassnet import load_data

DIGITS = load_data().train
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0]).save(file, "PNG")
    return file.getvalue()


FILES = [png(pixels) for pixels in DIGITS.inputs]


def pictures(path, table=None, head="", row=""):
    def make(root, count):
        rows = []
        for n in range(count):
            label = NAMES[DIGITS.labels[n % len(FILES)]]
            file = root / path.format(n=n, label=label)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(FILES[n % len(FILES)])
            flags = ",".join(str(int(name == label)) for name in NAMES)
            record = json.dumps({"file_name": file.name, "label": label})
            rows.append(row.format(n=n, label=label, flags=flags, record=record))
        if table:
            (root / table).write_text("\n".join([head, *rows]))
        return root

    return make


def packed(kind):
    def make(root, count):
        return shutil.make_archive(root / "set", kind, pictures("{label}/{n}.png")(root / "set", count))

    return make


def table(head, separator):
    def make(root, count):
        rows = [separator.join(map(str, pixels.ravel().tolist())) for pixels in DIGITS.inputs]
        lines = (f"{DIGITS.labels[n % len(rows)]},{rows[n % len(rows)]}" for n in range(count))
        (root / "set.csv").write_text("\n".join([head, *lines]))
        return root / "set.csv"

    return make


def batches(root, count):
    np.random.default_rng(0).integers(0, 10, (count, 3073), np.uint8).tofile(root / "data_batch_1.bin")
    return root


def seconds(make, count):
    with tempfile.TemporaryDirectory() as scratch:
        (root := Path(scratch, "data")).mkdir()
        source, times = make(root, count), []
        for run in range(3):
            os.environ["GLASSNET_CACHE_DIR"] = f"{scratch}/cache{run}"
            start = time.process_time()
            assert len(load_data(source).train) == count
            times.append(time.process_time() - start)
    return min(times)


files, rows = map(int, [*sys.argv[1:], *(2000, 6000)[len(sys.argv) - 1 :]])
LAYOUTS = {
    "a folder for each class": (pictures("train/train/{label}/{n}.png"), files),
    "classes in names": (pictures("train/{label}.{n}.png"), files),
    "a list of ids": (pictures("train/{n}.png", "train.csv", "id,label", "{n},{label}"), files),
    "metadata.jsonl": (pictures("{n}.png", "metadata.jsonl", row="{record}"), files),
    "_classes.csv": (
        pictures("{n}.png", "_classes.csv", ",".join(["file", *NAMES]), "{n}.png,{flags}"),
        files,
    ),
    "zip": (packed("zip"), files),
    "tar.gz": (packed("gztar"), files),
    "pixels in columns": (table(",".join(["label", *(f"pixel{n}" for n in range(784))]), ","), rows),
    "pixels in one cell": (table("label,pixels", " "), rows),
    "CIFAR's batches": (batches, rows),
}
logging.disable()
print("| layout | examples | seconds | ten times as many | ratio |\n|---|---|---|---|---|")
for name, (make, count) in LAYOUTS.items():
    usual, large = seconds(make, count), seconds(make, 10 * count)
    print(f"| {name} | {count:,} | {usual:.2f} | {large:.2f} | {large / usual:.1f} |", flush=True)
