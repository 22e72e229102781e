import io
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks.reading_pages import Composer
from benchmarks.sheets import hands
from benchmarks.sheets_composer import KINDS, compose
from glassnet.reader import read
from glassnet.reader.training import marks

SIZE, PITCH, WIDTH, MARGIN = 32, 58, 150, 110
COUNTS = [
    ["Name", "Eggs", "Hens", "Mass"],
    ["Anna", "27", "", "35"],
    ["Mark", "", "48", "62"],
    ["", "", "", ""],
    ["Edna", "354", "7", ""],
    ["Hugh", "83", "92", "470"],
]


def drawn(cells, *, width=WIDTH, pitch=PITCH, rule=lambda page, line: page.draw([line], 2, 200), height=None):
    """A table in print, so that only its layout is on trial."""
    xs, ys = MARGIN + width * np.arange(len(cells[0]) + 1), MARGIN + pitch * np.arange(len(cells) + 1)
    page = Composer(Random(1), xs[-1] + MARGIN, height or ys[-1] + MARGIN)
    for y, row in zip(ys, cells, strict=False):
        for x, text in zip(xs, row, strict=False):
            page.type(text, x + 14, y + pitch / 2, SIZE * (0.55 if text.isalpha() else 1))
    for line in [((xs[0], y), (xs[-1], y)) for y in ys] + [((x, ys[0]), (x, ys[-1])) for x in xs]:
        rule(page, np.array(line))
    return page


def cells_of(page, index=0):
    table = page.tables[index]
    found = {(cell.row, cell.column): "?" for cell in table.unread}
    found |= {(number.row, number.column): number.text for number in page.numbers}
    rows = range(table.first_row, table.first_row + table.rows)
    return [[found.get((row, column + 1), "") for column in range(table.columns)] for row in rows]


def expected(cells):
    return [["?" if text.isalpha() else text for text in row] for row in cells]


KNOWN_GAPS = {
    "touching": "numbers that touch across a rule are one unsure number",
    "everything": "numbers that touch across a rule are one unsure number",
    "squared paper": "the paper's own lines add an empty column",
}


@pytest.mark.parametrize(
    "kind",
    [
        pytest.param(kind, marks=pytest.mark.xfail(kind in KNOWN_GAPS, reason=KNOWN_GAPS.get(kind, "")))
        for kind in KINDS
    ],
)
def test_no_row_or_column_shifts_on_a_hard_sheet(kind):
    sheet = compose(replace(KINDS[kind], pixels=(min(KINDS[kind].pixels[0], 26), 30)), seed=1)
    found = cells_of(read(sheet.jpeg))
    assert [[bool(text) for text in row] for row in found] == [[bool(t) for t in row] for row in sheet.cells]
    assert (np.array(found) == np.array(sheet.cells)).mean() > 0.75


def test_ruled_columns_under_a_ruled_heading_are_not_one_row(shared_data):
    sheet = compose(KINDS["rules down"], 1471, hands(shared_data)[1])
    assert np.shape(cells_of(read(sheet.jpeg))) == np.shape(sheet.cells) == (8, 4)


@pytest.mark.parametrize("turns", range(4))
def test_a_page_any_way_up_has_the_same_cells_and_boxes_on_the_picture(turns):
    upright = np.asarray(drawn(COUNTS).photo())
    page = read(np.rot90(upright, turns))
    assert cells_of(page) == expected(COUNTS)
    assert page.turns == -turns % 4
    assert all(cell.is_label for cell in page.unread_cells)
    marked = np.zeros(np.rot90(upright, turns).shape[:2], bool)
    left, top, right, bottom = page.numbers[0].box
    marked[top:bottom, left:right] = True
    ys, xs = np.nonzero(np.rot90(marked, -turns))
    assert MARGIN + WIDTH < xs.min() < xs.max() < MARGIN + 1.5 * WIDTH
    assert MARGIN + PITCH < ys.min() < ys.max() < MARGIN + 2 * PITCH


def dotted(page, line):
    steps = np.linspace(*line, int(np.hypot(*(line[1] - line[0])) / 3))
    page.draw(list(zip(steps[::2], steps[1::2], strict=False)), 1, 200)


def framed(page, line):
    page.draw([line], 7 if MARGIN in (line[:, 0].max(), line[:, 1].max()) else 1)


def doubled(page, line):
    page.draw([line, line + 6 * (line[:, 1].max() == MARGIN + PITCH)], 1)


@pytest.mark.parametrize("rule", [dotted, framed, doubled])
def test_rules_of_other_styles(rule):
    assert cells_of(read(drawn(COUNTS, rule=rule).photo(tilt=2))) == expected(COUNTS)


def test_headings_in_white_on_dark_count_as_a_row():
    page = drawn(COUNTS)
    band = page.ink[MARGIN : MARGIN + PITCH, MARGIN : MARGIN + 4 * WIDTH]
    band[:] = np.where(band == 255, 0, 230)
    assert [row[1:] for row in cells_of(read(page.photo()))[1:]] == [row[1:] for row in COUNTS[1:]]


def test_a_line_through_a_row_is_not_a_rule_and_leaves_nothing_sure():
    page = drawn(COUNTS)
    page.draw([[(MARGIN + 5, MARGIN + 5.45 * PITCH), (MARGIN + 4 * WIDTH - 5, MARGIN + 5.55 * PITCH)]], 2)
    found = read(page.photo())
    assert cells_of(found)[:5] == expected(COUNTS)[:5]
    assert found.tables[0].rows == 6
    assert not any(number.sure for number in found.numbers if number.row == 6)


def test_tallies_and_dashes_keep_their_cells_and_are_never_sure():
    page = drawn(COUNTS)
    x, y = MARGIN + 2 * WIDTH + 30, MARGIN + 1.5 * PITCH
    page.draw([[(x + 11 * stroke, y - 16), (x + 11 * stroke + 1, y + 16)] for stroke in range(4)], 2)
    page.draw([marks.arc(x - WIDTH, y + PITCH, x - WIDTH + 30, y + PITCH)], 3)
    found = read(page.photo())
    assert cells_of(found)[1][2] in ("?", "1111")
    assert cells_of(found)[2][1] == "?"
    assert not any(number.sure for number in found.numbers if (number.row, number.column) == (2, 3))
    assert not found.sure


def test_a_second_table_and_a_number_outside_follow_the_first_table():
    page, other = drawn(COUNTS, height=900), [["Days", "Rain"], ["25", "36"], ["", "74"]]
    lower = drawn(other).ink
    page.ink[500 : 500 + len(lower), : lower.shape[1]] = lower
    page.type("2043", 500, 50, SIZE)
    found = read(page.photo())
    assert [cells_of(found, 0), cells_of(found, 1)] == [expected(COUNTS), expected(other)]
    assert (found.numbers[-1].text, found.numbers[-1].row) == ("2043", 10)


def test_one_column_keeps_its_blanks():
    cells = [["Mass"], ["25"], [""], ["37"], ["48"]]
    assert cells_of(read(drawn(cells).photo())) == expected(cells)


def test_squared_paper_is_not_a_table():
    page = Composer(Random(0), 500, 400)
    page.rule(list(range(4, 500, 41)), list(range(4, 400, 41)), 1, 90)
    page.type("2753", 130, 146, 30)
    page.type("846", 130, 228, 30)
    found = read(page.photo())
    assert (found.text, found.tables) == ("2753\n846", ())


def test_a_grid_with_nothing_in_it_gives_nothing_sure():
    found = read(drawn([[""] * 4] * 5).photo())
    assert found.tables == () and not any(number.sure for number in found.numbers)


def test_a_phone_sized_photo_gives_the_same_cells():
    file = io.BytesIO()
    photo = drawn(COUNTS).photo(tilt=4)
    photo.resize((5 * photo.width, 5 * photo.height), Image.Resampling.BILINEAR).save(file, "JPEG")
    assert cells_of(read(file.getvalue())) == expected(COUNTS)


def test_the_shared_sheets(shared_data):
    right = total = 0
    for path in sorted((shared_data / "sheets").glob("*.csv")):
        truth = np.array([line.split(",") for line in path.read_text().splitlines()])
        found = np.array(cells_of(read(path.with_suffix(".jpg"))))
        assert found.shape == truth.shape
        right, total = right + (found == truth)[truth != ""].sum(), total + (truth != "").sum()
    assert right / total > 0.96


def test_upright_prose_is_not_turned():
    page = Composer(Random(0), 900, 420)
    for row in range(9):
        page.type("some wooden rooms on our common boat cost 42 more", 20, 30 + 42 * row, 20)
    found = read(page.photo())
    assert (found.turns, found.tables) == (0, ())
    assert {number.text for number in found.numbers if number.sure} <= {"42"}


@pytest.mark.xfail(reason="the segmenter takes some tallies for words")
def test_names_after_a_column_of_numbers_are_labels_but_tallies_are_not():
    names = ["Anna", "Mark", "Edna", "Hugh"]
    page = drawn(
        [["No", "Name", "Seen", "Mass"], *([f"{n + 2}", name, "", "35"] for n, name in enumerate(names))]
    )
    for row in range(4):
        tally, centre = marks.tally(Random(row)), (MARGIN + 2.5 * WIDTH, MARGIN + (row + 1.5) * PITCH)
        page.draw([tally.points[stroke] * SIZE + centre for stroke in tally.strokes], 2)
    body = [cell for cell in read(page.photo()).unread_cells if cell.row > 1]
    assert {(cell.column, cell.is_label) for cell in body} == {(2, True), (3, False)}


def test_a_number_far_from_its_label_is_not_swallowed_by_it():
    page = Composer(Random(0), 800, 400)
    for row, (text, x) in enumerate([("47", 420), ("253", 420), ("239273", 230)]):
        page.type("Members", 40, 80 + 100 * row, 18)
        page.type(text, x, 80 + 100 * row, SIZE)
    assert read(page.photo()).text == "47\n253\n239273"


def test_a_faint_rule_parts_close_numbers():
    page = drawn(COUNTS, rule=lambda page, line: page.draw([line], 1, 60))
    x, y = MARGIN + 2 * WIDTH, MARGIN + 3 * PITCH
    page.type("6", x - 31, y + PITCH / 2, SIZE)
    page.type("47", x + 5, y + PITCH / 2, SIZE)
    assert cells_of(read(page.photo()))[3] == ["", "6", "47", ""]
