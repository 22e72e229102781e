import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glassnet.reader.decoding import decode, is_number, number_in, tidy
from glassnet.reader.second_opinion import Opinion, pooled
from glassnet.reader.symbols import ALPHABET


@given(st.integers(0, 10**6))
def test_probabilities_equal_a_sum_over_every_path(seed):
    probabilities = np.zeros((2, len(ALPHABET) + 1))
    probabilities[:, :3] = np.random.default_rng(seed).dirichlet([9, 9, 9], 2)  # blank, 0 and 1
    expected = {}
    for path in itertools.product(range(3), repeat=2):
        text = "".join(ALPHABET[symbol - 1] for symbol, _ in itertools.groupby(path) if symbol)
        expected[text] = expected.get(text, 0) + probabilities[range(2), path].prod()
    assert decode(probabilities, ALPHABET) == pytest.approx(expected)


def test_a_repeat_needs_a_blank_between():
    probabilities = np.zeros((3, len(ALPHABET) + 1))
    probabilities[:, :2] = [(0.1, 0.9), (0.6, 0.4), (0.2, 0.8)]
    twice, never = 0.9 * 0.6 * 0.8, 0.1 * 0.6 * 0.2
    assert decode(probabilities, ALPHABET) == pytest.approx({"00": twice, "": never, "0": 1 - twice - never})


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("52.", "52"),
        ("100,-", "100"),
        ("-.5", "-.5"),
        ("007", "007"),
        ("¤12.50", "12.50"),
        ("-¤3", "-3"),
        ("21¤", "21"),
        ("120.00-", "-120.00"),
        ("(¤81)", "(81)"),
        ("/25", "/25"),
        ("??", "?"),
        ("?-4.", "?-4"),
    ],
)
def test_closing_marks_are_dropped_and_nothing_else(written, kept):
    assert tidy(written) == kept


def test_what_counts_as_a_number():
    assert all(
        map(
            is_number,
            ["0", "-1.6", ",5", "12/03/2024", "09:45", "555-0142", "1.250,00", "(81)", "<0.5", "2 1/4"],
        )
    )
    assert not any(map(is_number, ["", "-", "1..6", "12?", "1 2", "1\n", "\N{ARABIC-INDIC DIGIT ONE}"]))


@pytest.mark.parametrize(
    ("text", "number"), [("12?", "12"), ("?-4.5", "-4.5"), ("120-", "120"), ("/25", ""), ("?", "")]
)
def test_the_number_in_a_text(text, number):
    assert number_in(text) == number


def test_a_second_opinion_settles_digits_but_not_signs_or_whether_it_is_a_number():
    found = pooled({"-37": 0.4, "-31": 0.4, "?": 0.2}, Opinion({"37": 0.99}, 0))
    assert max(found, key=found.get) == "-37"
    assert (found["?"], found["-37"] + found["-31"]) == (0.2, pytest.approx(0.8, abs=0.01))
    assert max(pooled({"37": 0.97, "31": 0.02}, Opinion({"31": 0.99}, 1)).values()) < 0.9


@pytest.mark.parametrize(("is_number", "text"), [(0.95, "11"), (0.01, "1?")])
def test_a_strange_sign_is_a_digit_only_if_the_second_opinion_sees_no_letter(is_number, text):
    found = pooled({"1?": 0.9, "17": 0.05}, Opinion({"11": 0.9}, is_number))
    assert max(found, key=found.get) == text
