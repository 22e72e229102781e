"""Tables from marks and rules that are placed by arithmetic, so that no network is on trial."""

import math
from random import Random

import numpy as np
import pytest

from glassnet.reader.confidence import Evidence, in_lines, in_table, judge
from glassnet.reader.geometry import Rect
from glassnet.reader.recogniser import Hypotheses
from glassnet.reader.results import Doubt
from glassnet.reader.segment import Kind, Mark, Segmentation
from glassnet.reader.structure import Entry, lay_out

UNIT, WIDTH, PITCH = 20, 110, 40
PAGE = Evidence(0.9, 0.7, True, (999, 999), 8)


def mark(x, y, width=36, kind=Kind.NUMBER, tilt=0.0):
    return Mark(Rect(x, y, width, UNIT, tilt), 1.0, tuple(float(kind == k) for k in Kind), False)


def table(rng, rows, columns, *, across=True, down=True, left=0, bend=lambda x, y: (x, y)):
    """Headings, names and numbers with blanks among them. Returns what is seen, and each mark's cell."""
    places = {}
    for row in range(rows):
        for column in range(columns):
            if row < 2 or column == 0 or rng.random() > 0.25:
                x, y = (
                    left + (column + rng.uniform(0.35, 0.65)) * WIDTH,
                    (row + rng.uniform(0.4, 0.6)) * PITCH,
                )
                dx, dy = np.subtract(bend(x + 1, y), bend(x, y))
                kind = Kind.NUMBER if row and column else Kind.WORD
                places[mark(*bend(x, y), rng.uniform(15, 55), kind, math.atan2(dy, dx))] = row + 1, column + 1
    xs, ys = left + WIDTH * np.arange(columns + 1), PITCH * np.arange(rows + 1)
    along, downwards = np.linspace(xs[0], xs[-1], 50), np.linspace(0, ys[-1], 50)
    rules_across = [np.float32([bend(x, y) for x in along]) for y in ys if across]
    rules_down = [np.float32([bend(x, y) for y in downwards]) for x in xs if down]
    return Segmentation(list(places), rules_across, rules_down), places


def cells(grid):
    return {entry.mark: (entry.row, entry.column) for entry in grid.entries}


@pytest.mark.parametrize(("across", "down"), [(True, True), (True, False), (False, True), (False, False)])
@pytest.mark.parametrize("seed", range(5))
def test_a_tilted_curled_table_keeps_its_cells_however_it_is_ruled(seed, across, down):
    rng = Random(seed)
    tilt, fan, curl = rng.uniform(-0.25, 0.25), rng.uniform(-2e-4, 2e-4), rng.uniform(-12, 12)

    def bend(x, y):
        x, y = x / (1 + fan * y), y / (1 + fan * y) + curl * math.sin(x / 220)
        return x * math.cos(tilt) - y * math.sin(tilt), x * math.sin(tilt) + y * math.cos(tilt)

    found, places = table(rng, 11, 6, across=across, down=down, bend=bend)
    [grid] = lay_out(found, UNIT).grids
    assert cells(grid) == places
    assert grid.ruled == (across and down)
    assert {(e.row, e.column) for e in grid.entries if e.label} == {p for p in places.values() if 1 in p}


def test_tables_side_by_side_are_two():
    (a, first), (b, second) = table(Random(0), 5, 3), table(Random(1), 7, 2, left=3 * WIDTH + 30)
    layout = lay_out(Segmentation(b.marks + a.marks, a.across + b.across, a.down + b.down), UNIT)
    assert list(map(cells, layout.grids)) == [first, second]


def test_spaced_digits_in_a_cell_are_one_number_and_one_on_a_rule_has_no_sure_place():
    found, _ = table(Random(0), 3, 3)
    found.marks[:] = [mark(WIDTH + x, 1.5 * PITCH, 13) for x in (20, 55, 90)] + [
        mark(2 * WIDTH + 3, 2.5 * PITCH)
    ]
    [grid] = lay_out(found, UNIT).grids
    assert [(e.row, e.column, round(e.mark.box.width), e.doubts) for e in grid.entries] == [
        (2, 2, 83, set()),
        (3, 3, 36, {Doubt.PLACE}),
    ]


def test_one_line_of_numbers_is_no_table():
    layout = lay_out(Segmentation([mark(100 * n, 0) for n in range(9)], [], []), UNIT)
    assert (layout.grids, [(e.row, e.column) for e in layout.loose]) == ([], [(1, n + 1) for n in range(9)])


@pytest.mark.parametrize("seed", range(30))
def test_every_mark_gets_a_place(seed):
    rng = Random(seed)
    found, _ = table(
        rng, rng.randint(1, 8), rng.randint(1, 5), across=rng.random() < 0.7, down=rng.random() < 0.7
    )
    for _ in range(rng.randint(0, 25)):
        found.marks.append(
            mark(rng.uniform(-99, 600), rng.uniform(-99, 400), rng.uniform(5, 90), rng.choice([*Kind]))
        )
    layout = lay_out(found, UNIT)
    entries = [entry for grid in layout.grids for entry in grid.entries] + layout.loose
    placed = [e.mark for e in entries] + [other for e in entries for other in e.company]
    assert all(any(own.box.holds(m.box.x, m.box.y) for own in placed) for m in found.marks)
    assert all(len({(e.row, e.column) for e in grid.entries}) == len(grid.entries) for grid in layout.grids)


def judged(*chances, row=lambda index: index + 1, x=lambda index: 100):
    entries = [Entry(mark(x(index), 50 * row(index)), row(index), 1) for index in range(len(chances))]
    return [judge(entry, Hypotheses(own), PAGE) for entry, own in zip(entries, chances, strict=True)]


def test_a_column_of_decimals_restores_a_faint_point_and_doubts_a_missing_one():
    findings = in_table(judged(*({f"{n}.5": 1} for n in range(6)), {"65": 0.8, "6.5": 0.2}, {"75": 1}), PAGE)
    assert [(f.text, Doubt.COLUMN in f.doubts) for f in findings[5:]] == [
        ("5.5", False),
        ("6.5", True),
        ("75", True),
    ]


def test_a_column_of_whole_numbers_doubts_a_point_but_keeps_it():
    last = in_table(judged(*({f"{n}5": 1} for n in range(1, 6)), {"6.5": 0.93, "65": 0.07}), PAGE)[-1]
    assert (last.text, last.doubts) == ("6.5", {Doubt.COLUMN})


@pytest.mark.parametrize(
    ("chances", "text", "doubts"),
    [
        ({"57": 0.99}, "57", set()),
        ({"57": 0.6, "51": 0.4}, "57", {Doubt.UNCLEAR}),
        ({"57?": 0.99}, "57", {Doubt.SIGN}),
        ({"120-": 0.99}, "120", {Doubt.SIGN}),
        ({"12|34": 0.99}, "1234", {Doubt.CROWDED}),
        ({"1111": 0.99}, "1111", {Doubt.TALLY}),
        ({"/25": 0.99}, "", set()),
    ],
)
def test_each_doubt_has_its_name(chances, text, doubts):
    [finding] = judged(chances)
    assert (finding.text, finding.doubts) == (text, doubts)


@pytest.mark.parametrize(("second", "doubts"), [("374", {Doubt.CROWDED}), ("36", set())])
def test_a_narrow_gap_that_may_be_inside_one_number_is_doubted(second, doubts):
    findings = judged({"25": 1}, {second: 1}, row=lambda _: 1, x=lambda index: 100 + 48 * index)
    assert [finding.doubts for finding in in_lines(findings, has_tables=False)] == [doubts] * 2
