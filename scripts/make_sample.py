"""Make the bundled sample from MNIST: `python scripts/make_sample.py FOLDER_OF_MNIST`.

It takes the first pictures of each digit: the training part from MNIST's training set, and the test part
from its test set.
"""

import gzip
import sys

import numpy as np

from glassnet.data import load_data
from glassnet.data.sources import SAMPLE

PER_DIGIT = {"train": 500, "test": 100}


def write_idx(name, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    packed = gzip.compress(header + array.astype(np.uint8).tobytes(), mtime=0)
    (SAMPLE / f"{name}-idx{array.ndim}-ubyte.gz").write_bytes(packed)


if __name__ == "__main__":
    for name, split in load_data(sys.argv[1]).splits.items():
        firsts = [np.flatnonzero(split.labels == digit)[: PER_DIGIT[name]] for digit in range(10)]
        part = split.take(np.sort(np.concatenate(firsts)))
        write_idx(f"{name}-images", part.inputs[..., 0])
        write_idx(f"{name}-labels", part.labels)
