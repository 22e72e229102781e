import itertools
import re
from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks.reading_pages import KINDS, Composer
from glassnet import GlassnetError
from glassnet.data.pictures import PictureError
from glassnet.reader import Number, Page, read, read_each, read_pages
from glassnet.reader.recogniser import SHIPPED
from glassnet.reader.training import marks


def printed(text, size=40, width=500, height=120):
    """White ink on black, in a font that the reader has not learned from."""
    page = Composer(Random(0), width, height)
    page.type(text, 30, height / 2, size)
    return page.ink


def test_the_shipped_reader_is_small():
    assert sum(path.stat().st_size for path in SHIPPED.parent.glob("*.safetensors")) < 15_000_000


@pytest.mark.parametrize("text", ["1", "10", "1.6", "2,5", "-27", "007", "12/03/2024", "09:45", "555-0142"])
def test_numbers_are_read_as_written(text):
    assert read(~printed(text)).text == text


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("$12.50", "12.50"),
        ("15%", "15"),
        ("21°", "21"),
        ("120.50-", "-120.50"),
        ("(81)", "(81)"),
        (">50", ">50"),
    ],
)
def test_signs_keep_the_value(written, text):
    assert read(~printed(written)).text == text


@pytest.mark.parametrize(
    "written",
    ["/25", "12k", pytest.param("~40", marks=pytest.mark.xfail(reason="a tilde passes for a minus"))],
)
def test_an_unfilled_mark_or_a_strange_sign_is_never_sure(written):
    assert not read(~printed(written)).sure


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "no number"])
def test_composed_pages(kind):
    made = [KINDS[kind](Random(f"test {index}")) for index in range(8)]
    pages = [read(picture) for picture, _ in made]
    layouts = [
        re.sub(r"\S+", "N", page.text) == re.sub(r"\S+", "N", text)
        for page, (_, text) in zip(pages, made, strict=True)
    ]
    assert sum(layouts) >= (6 if kind == "printed" else 7)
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


@pytest.mark.xfail(reason="the segmenter takes a bare stroke that touches the edge for a border")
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


def test_a_digit_in_two_pieces_is_one_digit():
    page = Composer(Random(0), 200, 200)
    page.draw([[(70, 50), (100, 40), (120, 60), (95, 88)], [(95, 100), (125, 120), (110, 150), (65, 150)]], 4)
    assert read(~page.ink).text == "3"


@pytest.mark.xfail(reason="the recogniser misses a point of a fifth of the pen's strength")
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
    assert [number.text for number in read(~page.ink).numbers if number.sure] == ["504", "75"]


@pytest.mark.parametrize(("gap", "second"), [(24, "374"), (24, "36"), (50, "36")])
def test_a_gap_parts_two_numbers_or_leaves_them_unsure(gap, second):
    page = Composer(Random(0), 400, 120)
    page.type(second, page.type("25", 30, 60, 40) + gap, 60, 40)
    reading = read(~page.ink)
    assert reading.text.replace(" ", "") == f"25{second}"
    assert (reading.sure, reading.text) == (True, "25 36") if gap > 40 else not reading.sure


def test_a_page_shows_as_a_table_in_a_notebook_and_its_name_stays_text():
    numbers = Number("7", 1, 2, (0, 0, 1, 1), 0.5, False), Number("<3", 4, 1, (0, 0, 1, 1), 1, True)
    shown = Page("<b>.jpg", 1, numbers)._repr_html_()
    assert (
        re.findall("<td[^>]*>([^<]*)", shown)[-6:] == ["1", "", "7?", "4", "&lt;3", ""] and "<b>" not in shown
    )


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
