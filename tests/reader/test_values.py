import pytest

from glassnet.reader.export.values import decimal_signs, is_ambiguous, quantity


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
        ("(81.50)", -81.5, 2),
        ("+4", 4, 0),
        ("2 1/4", 2.25, 0),
        ("-1 3/8", -1.375, 0),
        ("3/4", 0.75, 0),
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
        "<3",
        "12/25",
        "1 5/0",
        "(-3)",
    ],
)
def test_codes_dates_and_long_numbers_are_no_quantities(text):
    assert quantity(text) is None


def test_thousands_or_thousandths_is_settled_by_the_page_or_not_at_all():
    assert is_ambiguous("1,250", decimal_signs(["1,250", "3,750", "17", "2.5"]))
    assert quantity("1,250", decimal_signs(["3,750"])) is None
    assert quantity("1,250", decimal_signs(["0,5"])) == (1.25, 3)
