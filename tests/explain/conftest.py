import numpy as np
import pytest

import glassnet
from glassnet.data import Dataset, Split
from tests.browser import browser, page  # noqa: F401


@pytest.fixture(scope="session")
def digits():
    return glassnet.load_data("sample")


@pytest.fixture(scope="session")
def softmax(digits):
    return glassnet.train(digits, "softmax", valid=0.1, test_curve=True)


@pytest.fixture(scope="session")
def fast(digits):
    return glassnet.train(digits, "fast", epochs=3)


@pytest.fixture(scope="session")
def rows():
    """Rows of five numbers, of which only the third decides the class."""
    x = np.random.default_rng(0).normal(size=(400, 5)).astype(np.float32)
    split = Split(x, (x[:, 2] > 0).astype(np.int32))
    return Dataset(("low", "high"), split.take(np.arange(300)), test=split.take(np.arange(300, 400)))
