"""Short numbers that stand for examples, so that a model can tell which ones it has learned from."""

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Split


def fingerprints(split: Split) -> NDArray[np.uint64]:
    """(n, 1): a hash of each input. For picture files (n, 2): one of the file too.

    Model files store these, so the formula must never change.
    """
    rows = split.inputs.reshape(len(split), -1).view(np.uint8)
    words = rows.view(f"<u{next(size for size in (8, 4, 2, 1) if rows.shape[1] % size == 0)}")
    factors = np.arange(1, words.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    factors = ((factors ^ factors >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)) | np.uint64(1)
    columns = [np.einsum("ij,j->i", words, factors)]
    if split.files is not None:
        columns.append(np.array([int.from_bytes(file.digest[:8], "little") for file in split.files], "u8"))
    return np.stack(columns, axis=1)
