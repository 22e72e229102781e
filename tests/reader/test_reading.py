import csv
import itertools
import re
from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks.reading_pages import KINDS, Composer
from glassnet import GlassnetError
from glassnet.data.pictures import PictureError
from glassnet.reader import read, read_each, read_pages
from glassnet.reader.recogniser import SHIPPED
from glassnet.reader.sheet import Sheet
from glassnet.reader.synth import marks


def printed(text, size=40, width=500, height=120):
    """White ink on black, in a font that the reader has not learned from."""
    page = Composer(Random(0), width, height)
    page.type(text, 30, height / 2, size)
    return page.ink


def test_the_shipped_reader_is_small():
    assert SHIPPED.stat().st_size < 2_000_000


@pytest.mark.parametrize("text", ["1", "10", "1.6", "2,5", "-27", "007", "12/03/2024", "09:45", "555-0142"])
def test_numbers_are_read_as_written(text):
    assert read(~printed(text)).text == text


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "no number"])
def test_composed_pages(kind):
    made = [KINDS[kind](Random(f"test {index}")) for index in range(8)]
    pages = [read(picture) for picture, _ in made]
    layouts = [
        re.sub(r"\S+", "N", page.text) == re.sub(r"\S+", "N", text)
        for page, (_, text) in zip(pages, made, strict=True)
    ]
    assert sum(layouts) >= 7
    assert sum(page.text == text for page, (_, text) in zip(pages, made, strict=True)) >= 5


def test_what_is_no_number_is_never_sure(shared_data):
    pictures = [KINDS["no number"](Random(index))[0] for index in range(30)]
    pictures += sorted((shared_data / "folders/ants-bees/train/bees").iterdir())[:30]
    assert [n.text for page in read_each(pictures) for n in page.numbers if n.sure] == []


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (3, 3), (64, 64), (9, 5000)])
def test_blank_pictures_and_noise_of_any_shape(shape):
    blank = read(np.full(shape, 200, np.uint8))
    assert (blank.text, blank.numbers, blank.sure, blank.confidence) == ("", (), False, 0)
    assert not read(np.random.default_rng(0).integers(0, 256, shape, np.uint8)).sure


@pytest.mark.parametrize(
    ("ink", "paper"),
    [
        ((255, 255, 255, 255), (0, 0, 0, 255)),
        ((255, 255, 0, 255), (255, 255, 255, 255)),
        ((200, 0, 0, 255), (0, 102, 0, 255)),  # equally bright
        ((0, 0, 0, 255), (0, 0, 0, 0)),
        ((255, 255, 255, 255), (255, 255, 255, 0)),
    ],
)
def test_any_ink_on_any_paper(ink, paper):
    mask = Image.fromarray(printed("4207"))
    picture = Image.composite(Image.new("RGBA", mask.size, ink), Image.new("RGBA", mask.size, paper), mask)
    assert read(picture).text == "4207"


@pytest.mark.parametrize(("zoom", "tilt"), [(1, 0), (1, 12), (9, 0)])
def test_boxes_lie_on_the_upright_picture(tmp_path, zoom, tilt):
    picture = Image.fromarray(printed("20486357", 40 * zoom, 500 * zoom, 400 * zoom)).rotate(tilt)
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).point(lambda tone: 255 - tone).save(tmp_path / "a.jpg", exif=exif)
    [number] = read(tmp_path / "a.jpg").numbers
    assert number.box == pytest.approx(picture.getbbox(), abs=5 * zoom + tilt / 2)


def test_a_one_at_the_edge_of_the_picture_is_not_skipped():
    page = Composer(Random(1), 420, 200)
    page.draw([marks.arc(3, 60, 2, 140)], 5)
    page.write("285", 130, 100, 80)
    assert read(page.photo()).text.replace(" ", "") == "1285"


def test_a_stray_digit_in_a_busy_picture_is_not_sure():
    page, rng = Composer(Random(0), 900, 500), Random(0)
    for x, y in itertools.product(range(300, 900, 150), range(80, 500, 120)):
        knots = [(x + rng.uniform(-50, 50), y + rng.uniform(-35, 35)) for _ in range(16)]
        page.draw([knots], 4)
    page.type("4", 60, 250, 50)
    assert [(number.text, number.sure) for number in read(~page.ink).numbers] == [("4", False)]


def test_a_shadow_down_one_side_is_no_sure_one():
    assert not read(np.tile(np.sin(np.linspace(0.1, 1.5, 128)) * 255, (128, 1)).astype(np.uint8)).sure


def test_a_tall_one_among_small_print_and_rules_is_no_rule():
    page = Composer(Random(1), 700, 300)
    for row in range(3):
        page.type("Amount paid by each member", 20, 40 + 30 * row, 14)
    page.rule([], [270], 2, 255)
    page.draw([marks.arc(330, 170, 330, 230)], 3)
    page.type("56", 350, 200, 58)
    assert read(~page.ink).text == "156"


def test_joined_zeros_are_not_taken_for_a_rule():
    page = Composer(Random(2), 330, 70)
    page.gap, page.pen = -0.09, 0.07
    end = page.write("4000000", 15, 35, 36)
    page.rule([], [62], 1, 255)
    [word] = Sheet.of(page.ink).words
    assert word.right == pytest.approx(end, abs=6)


def test_a_digit_in_two_pieces_is_one_digit():
    page = Composer(Random(0), 200, 200)
    page.draw([[(70, 50), (100, 40), (120, 60), (95, 88)], [(95, 100), (125, 120), (110, 150), (65, 150)]], 4)
    assert read(~page.ink).text == "3"


def test_a_faint_point_is_not_lost():
    page = Composer(Random(0), 300, 120)
    page.type("6", page.type("2", 60, 60, 40) + 16, 60, 40)
    left = np.flatnonzero(page.ink[:, :100].any(axis=0)).max()
    page.draw([[(left + 10, 77), (left + 11, 77)]], 2, tone=45)
    assert read(~page.ink).text == "2.6"


def test_tally_strokes_are_never_sure():
    page = Composer(Random(0), 300, 160)
    page.draw([marks.arc(x, 40, x, 120) for x in (80, 115, 150, 185)], 5)
    assert not any(number.sure for number in read(~page.ink).numbers)


def test_a_long_comma_stays_in_its_number():
    page = Composer(Random(0), 300, 140)
    end = page.type("19", 40, 60, 40)
    page.type("54", end + 16, 60, 40)
    page.draw([[(end + 9, 73), (end + 5, 94)]], 3)
    assert read(~page.ink).text == "19,54"


def test_short_rows_that_nearly_touch_stay_rows():
    page = Composer(Random(0), 200, 220)
    for row, text in enumerate(("27", "35", "64")):
        page.type(text, 60, 60 + 44 * row, 40)
    assert read(~page.ink).text == "27\n35\n64"


def test_scattered_digits_are_not_taken_for_a_tilted_line():
    page = Composer(Random(0), 520, 300)
    for text, x, y in (("4", 230, 50), ("6", 400, 140), ("25", 60, 235)):
        page.type(text, x, y, 60)
    assert read(~page.ink).text == "4\n6\n25"


def test_numbers_among_scraps_of_squared_paper_are_read():
    page, rng = Composer(Random(0), 600, 400), Random(1)
    for _ in range(150):
        x, y = 20 * rng.randrange(1, 28), 20 * rng.randrange(1, 18)
        page.draw([[(x + 20, y), (x, y), (x, y + 20)]], 1, tone=115)
    page.type("504", 300, 130, 32)
    page.type("75", 120, 250, 32)
    assert read(~page.ink).text == "504\n75"


@pytest.mark.parametrize(("first", "second", "sure"), [("25", "374", False), ("25", "36", True)])
def test_a_narrow_gap_that_may_be_inside_one_number_is_doubted(first, second, sure):
    page = Composer(Random(0), 400, 120)
    page.type(second, page.type(first, 30, 60, 40) + 24, 60, 40)
    reading = read(~page.ink)
    assert (reading.text, reading.sure) == (f"{first} {second}", sure)


def test_a_reading_does_not_depend_on_its_company():
    pictures = [KINDS["punctuated"](Random(index))[0] for index in range(12)]
    assert list(read_each(pictures))[::-1] == [read(picture) for picture in pictures[::-1]]


@pytest.mark.parametrize("suffix", ["tif", "pdf"])
def test_every_page_is_read(tmp_path, suffix):
    path, pages = tmp_path / f"scan.{suffix}", [Image.fromarray(~printed(text)) for text in ("23", "", "456")]
    pages[0].save(path, save_all=True, append_images=pages[1:])
    assert [(page.page, page.text) for page in read_pages(path)] == [(1, "23"), (2, ""), (3, "456")]
    assert list(read_each([path])) == list(read_pages(path))
    with pytest.raises(GlassnetError, match="several pages"):
        read(path)


def test_a_bad_file_takes_its_place_among_the_rest():
    first, bad, last = read_each([~printed("23"), b"not a picture", ~printed("45")])
    assert (first.text, type(bad), last.text) == ("23", PictureError, "45")


# Their labels are not what they show: 35, 198 and 671.
DISPUTED = {("ledger", "0177"), ("cheques", "0008"), ("cheques", "0165")}


@pytest.mark.parametrize(
    ("name", "least_right", "least_sure"),
    [
        ("drawn-digits", 0.99, 0.95),
        ("drawn-numbers", 0.98, 0.8),
        ("usps", 0.97, 0.9),
        ("photos", 0.94, 0.7),
        ("ledger", 0.92, 0.7),
        ("cheques", 0.86, 0.3),
    ],
)
def test_real_handwriting(shared_data, name, least_right, least_sure):
    folder = shared_data / "handwriting" / name
    with (folder / "labels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if (name, row["file"][:4]) not in DISPUTED]
    pages = list(read_each([folder / row["file"] for row in rows]))
    right = np.array(
        [re.findall(r"\d", p.text) == re.findall(r"\d", r["label"]) for p, r in zip(pages, rows, strict=True)]
    )
    sure = np.array([page.sure for page in pages])
    assert right.mean() >= least_right and sure.mean() >= least_sure
    assert right[sure].mean() >= 0.99
