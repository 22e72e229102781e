from random import Random

import cv2
import numpy as np
import pytest

from glassnet.reader.layout import Word
from glassnet.reader.recogniser import Verdict
from glassnet.reader.strip import ALPHABET
from glassnet.reader.tables.alignment import align
from glassnet.reader.tables.entries import UNREAD, Contents, Entry
from glassnet.reader.tables.orientation import turned_back
from glassnet.reader.tables.tracing import mended, trace
from glassnet.reader.tables.values import decimal_signs, is_ambiguous, quantity


def test_a_faint_bent_line_is_followed_to_within_a_pixel_across_writing():
    def curve(x):
        return 120 + 0.1 * x + 25 * np.sin(x / 250)

    y, x = np.indices((300, 700))
    ink = 14 * np.exp(-((y - curve(x)) ** 2) / 2) + np.random.default_rng(0).normal(6, 2, x.shape)
    ink = ink.clip(0).astype(np.uint8)
    cv2.putText(ink, "274", (300, 185), cv2.FONT_HERSHEY_SIMPLEX, 1.2, 200, 2)
    [rule] = mended(trace(ink), 100)
    assert rule.length > 640
    assert np.quantile(np.abs(rule.y - curve(rule.x)), 0.9) < 1


@pytest.mark.parametrize("seed", range(8))
def test_ragged_columns_in_perspective_keep_their_blanks(seed):
    rng, words = Random(seed), {}
    fan, slope = rng.uniform(-1, 1) * 1e-4, rng.uniform(-0.04, 0.04)
    for row in range(10):
        for column in range(4):
            if row == 0 or column == 0 or rng.random() > 0.25:
                x, y = 200 * column + rng.uniform(0, 50) - 400, 60 * row + rng.uniform(-5, 5) - 300
                x, y = round(x * (1 + 2 * fan * y) + slope * y), round(y * (1 + fan * x) - slope * x)
                words[row, column] = Word(x, y, x + rng.randint(15, 80), y + 30)
    title = Word(-400, -380, 100, -360)
    assert align([title, *words.values()], 30) == {place: [word] for place, word in words.items()}


def test_one_line_of_numbers_is_no_table():
    assert align([Word(100 * n, 0, 100 * n + 40, 30) for n in range(9)], 30) == {}


@pytest.mark.parametrize("turns", range(4))
def test_a_box_turns_back_as_numpy_turns_a_picture(turns):
    picture = np.zeros((30, 50), np.uint8)
    picture[4:9, 11:31] = 1
    x, y, width, height = cv2.boundingRect(np.rot90(picture, turns).copy())
    assert turned_back((x, y, x + width, y + height), turns, (50, 30)) == (11, 4, 31, 9)


def said(text, point=1.0):
    """A verdict on `text` whose point, if it has one, has that probability."""
    view = np.zeros((2 * len(text), len(ALPHABET) + 1), np.float32)
    for step, symbol in enumerate(text):
        view[2 * step, ALPHABET.index(symbol) + 1] = point if symbol == "." else 1
    view[:, 0] = 1 - view.sum(axis=1)
    text, confidence = (text, point) if point > 0.5 else (text.replace(".", ""), 1 - point)
    return Verdict(text, confidence, confidence > 0.9, 1.0, (view,))


def column_of(*verdicts):
    entries = [Entry(row, 1, (0, 0, 1, 1), verdict) for row, verdict in enumerate(verdicts)]
    entries += [Entry(row, 0, (0, 0, 1, 1), said("5")) for row in range(len(verdicts))]
    numbers, _ = Contents(entries, len(verdicts), 2, True).placed(1)
    return [(number.text, number.sure) for number in numbers if number.column == 2]


def test_a_column_of_decimals_restores_a_faint_point_and_doubts_a_missing_one():
    found = column_of(said("1.5"), said("2.5"), said("3.5"), said("4.5"), said("6.5", 0.2), said("75"))
    assert found[3:] == [("4.5", True), ("6.5", False), ("75", False)]


def test_a_column_of_whole_numbers_doubts_a_point_but_keeps_it():
    assert column_of(*map(said, ("15", "25", "35", "45", "55")), said("6.5", 0.93))[5] == ("6.5", False)


def test_a_doubtful_number_in_the_first_row_of_a_form_is_no_heading():
    verdicts = [said("6.5", 0.55), said("25"), said("35")]
    entries = [Entry(row, 1, (0, 0, 1, 1), verdict) for row, verdict in enumerate(verdicts)]
    entries += [Entry(row, 0, (0, 0, 1, 1), UNREAD) for row in range(3)]
    numbers, _ = Contents(entries, 3, 2, False).placed(1)
    assert [(number.row, number.sure) for number in numbers] == [(1, False), (2, True), (3, True)]


def test_eleven_is_sure_among_numbers_but_not_among_tallies():
    assert column_of(said("23"), said("11"), said("45"))[1] == ("11", True)
    assert column_of(said("23"), said("11"), UNREAD)[1] == ("11", False)


@pytest.mark.parametrize(
    ("text", "value", "decimals"),
    [
        ("0", 0, 0),
        ("-27", -27, 0),
        ("12,50", 12.5, 2),
        ("0.125", 0.125, 3),
        ("-.5", -0.5, 1),
        ("1,250.00", 1250, 2),
        ("1.250,5", 1250.5, 1),
        ("1,250,000", 1250000, 0),
        ("1234.567", 1234.567, 3),
        ("999999999", 999999999, 0),
    ],
)
def test_plain_quantities(text, value, decimals):
    assert quantity(text) == (value, decimals)


@pytest.mark.parametrize(
    "text",
    [
        "007",
        "-05",
        "01.5",
        "3-1",
        "12/03",
        "09:45",
        "12.03.2024",
        "4915112345678",
        "0.1234567890123456",
        "1.2.3",
    ],
)
def test_codes_dates_and_long_numbers_are_no_quantities(text):
    assert quantity(text) is None


def test_thousands_or_thousandths_is_settled_by_the_page_or_not_at_all():
    assert is_ambiguous("1,250", decimal_signs(["1,250", "3,750", "17", "2.5"]))
    assert quantity("1,250", decimal_signs(["3,750"])) is None
    assert quantity("1,250", decimal_signs(["0,5"])) == (1.25, 3)
