import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glassnet.reader.spelling import is_number, spellings, tidy
from glassnet.reader.strip import ALPHABET


@given(st.integers(0, 10**6))
def test_probabilities_equal_a_sum_over_every_path(seed):
    probabilities = np.zeros((2, len(ALPHABET) + 1))
    probabilities[:, :3] = np.random.default_rng(seed).dirichlet([9, 9, 9], 2)  # blank, 0 and 1
    expected = {}
    for path in itertools.product(range(3), repeat=2):
        text = "".join(ALPHABET[symbol - 1] for symbol, _ in itertools.groupby(path) if symbol)
        expected[text] = expected.get(text, 0) + probabilities[range(2), path].prod()
    assert spellings(probabilities) == pytest.approx(expected)


def test_a_repeat_needs_a_blank_between():
    probabilities = np.zeros((3, len(ALPHABET) + 1))
    probabilities[:, :2] = [(0.1, 0.9), (0.6, 0.4), (0.2, 0.8)]
    twice, never = 0.9 * 0.6 * 0.8, 0.1 * 0.6 * 0.2
    assert spellings(probabilities) == pytest.approx({"00": twice, "": never, "0": 1 - twice - never})


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("52.", "52"),
        ("100,-", "100"),
        ("-.5", "-.5"),
        ("007", "007"),
        ("/2", "12"),
        ("??", "?"),
        ("?-4.", "?-4"),
    ],
)
def test_closing_marks_are_dropped_and_nothing_else(written, kept):
    assert tidy(written) == kept


def test_what_counts_as_a_number():
    assert all(map(is_number, ["0", "-1.6", ",5", "12/03/2024", "09:45", "555-0142", "1.250,00"]))
    assert not any(map(is_number, ["", "-", "1..6", "12?", "1 2", "1\n", "\N{ARABIC-INDIC DIGIT ONE}"]))
