import errno
import gc
import io
import json
import shutil
import subprocess
import sys
import zipfile

import openpyxl
import pytest
from PIL import Image

from glassnet import GlassnetError, write_workbook
from glassnet.data.pictures import open_picture
from glassnet.reader import Cell, Doubt, Number, Page, Table
from glassnet.reader.workbook import write_pages
from tests.reader.test_tables import COUNTS, drawn

BOX = (10, 10, 70, 40)
ROWS = [[int(text) if text.isdigit() else text or None for text in row] for row in COUNTS]


def page_of(texts, file="a.jpg", unsure=(), unread=(), turns=0):
    numbers = tuple(
        Number(text, row, column, BOX, 0.9, text not in unsure, (Doubt.UNCLEAR,) * (text in unsure))
        for row, cells in enumerate(texts, 1)
        for column, text in enumerate(cells, 1)
        if text
    )
    table = Table(1, len(texts), len(texts[0]), True, tuple(unread))
    return open_picture(Image.linear_gradient("L")), Page(file, 1, numbers, (), (table,), turns)


def written(*pages):
    file = io.BytesIO()
    write_pages(pages, file)
    return openpyxl.load_workbook(file)


def glassnet(*arguments):
    command = [sys.executable, "-m", "glassnet", "read", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sheets/june").mkdir(parents=True)
    for name in ("1.jpg", "june/1.jpg"):
        drawn(COUNTS).photo().save(tmp_path / "sheets" / name)
    return tmp_path / "sheets"


def test_quantities_are_numbers_and_the_rest_stays_text():
    texts = ["12,5", "-3", "", "007", "3-1", "4915112345678", "2.50"]
    cells = written(page_of([texts]))["1 rows x 7 columns"][2][3:10]
    assert [cell.value for cell in cells] == [12.5, -3, None, "007", "3-1", "4915112345678", 2.5]
    assert {cell.number_format for cell in cells[3:6]} == {"@"}


def test_brackets_are_negative_and_a_fraction_has_its_value():
    cells = written(page_of([["(81)", "2 1/4", "<3", "12/25"]])).active[2][3:7]
    assert [cell.value for cell in cells] == [-81, 2.25, "<3", "12/25"]


def test_a_label_is_text_never_a_formula_and_has_its_crop_if_doubtful():
    labels = [Cell(1, 1, BOX, True, (BOX,), "=1+1", sure=True), Cell(1, 2, BOX, True, (BOX,), "Anna")]
    worksheet = written(page_of([["", ""], ["5", "6"]], unread=labels)).active
    assert [(cell.value, cell.data_type) for cell in worksheet[2][3:5]] == [("=1+1", "s"), ("Anna", "s")]
    assert [image.anchor._from.col for image in worksheet._images] == [4]


def test_more_crops_than_a_plain_zip_archive_holds(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 5)
    assert len(written(page_of([["5", "6"]], unsure=["6"])).active._images) == 1


@pytest.mark.parametrize("name", ["=1+1.jpg", "{=A1}", "https://example.org/a.jpg", "mailto:a.jpg", "007"])
def test_a_name_stays_text(name):
    for worksheet in written(page_of([["1", "2"]], file=name)):
        assert (worksheet["A2"].value, worksheet["A2"].data_type, worksheet["A2"].hyperlink) == (
            name,
            "s",
            None,
        )


def test_only_doubtful_cells_are_highlighted_and_each_has_its_crop():
    unread = [Cell(1, 1, BOX, is_label=True), Cell(2, 3, BOX, is_label=False)]
    worksheet = written(
        page_of([["", "", ""], ["5", "6", ""], ["1,250", "8", "9"]], unsure=["6"], unread=unread)
    ).active
    fills = {
        cell.coordinate: cell.fill.fgColor.rgb for row in worksheet for cell in row if cell.fill.fill_type
    }
    assert fills.keys() == {"D2", "E3", "F3", "D4"}
    assert fills["E3"] == fills["D4"] not in (fills["F3"], fills["D2"])
    anchors = [image.anchor for image in worksheet._images]
    assert {worksheet.cell(a._from.row + 1, a._from.col + 1).coordinate for a in anchors} == fills.keys()
    assert all((a._from.row, a._from.col) == (a.to.row, a.to.col) for a in anchors)
    assert [cell.value for cell in worksheet[3][3:]] == [5, 6, "?", "E (unclear); F (unread)"]
    assert worksheet["G4"].value == "D (thousands)"


def test_the_crop_of_a_turned_page_is_upright():
    worksheet = written(page_of([["5", "6"]], unsure=["6"], turns=2)).active
    crop = Image.open(worksheet._images[0].ref)
    assert (
        crop.getpixel((5, 0)) > crop.getpixel((5, crop.height - 1)) + 100
    )  # the gradient runs the other way


def test_a_correction_takes_the_place_of_an_unread_cell():
    worksheet = written(page_of([["5", "6"]], unread=[Cell(1, 2, BOX, False)])).active
    assert (worksheet["E2"].value, worksheet._images) == (6, [])


def test_tables_of_one_shape_are_stacked():
    book = written(
        page_of([["1", "2"]] * 2, "a"), page_of([["3"] * 3] * 2, "b"), page_of([["4", ""]] * 2, "c")
    )
    assert book.sheetnames == ["2 rows x 2 columns", "2 rows x 3 columns", "Pages"]
    assert [row[:5] for row in book.active.values][2:4] == [("a", 1, 2, 1, 2), ("c", 1, 1, 4, None)]
    assert book["Pages"]["D4"].hyperlink.location == "'2 rows x 2 columns'!A4"


def test_the_command_stacks_a_folder_and_reports_a_bad_file(folder):
    (folder / "torn.jpg").write_text("not a picture")
    result = glassnet(folder, "--out", out := folder.parent / "results.xlsx")
    assert result.returncode == 1 and "torn.jpg is not a picture" in result.stderr
    book = openpyxl.load_workbook(out)
    rows = list(book["6 rows x 4 columns"].values)[1:]
    assert [list(row[3:7]) for row in rows] == 2 * ROWS
    assert [row[0].replace("\\", "/") for row in rows[::6]] == ["1.jpg", "june/1.jpg"]
    assert any("torn.jpg" in str(cell.value) for cell in book["Pages"]["D"])


def test_a_workbook_is_never_replaced_unasked(folder):
    out = folder.parent / "results.xlsx"
    out.write_bytes(b"corrected")
    assert "--force" in glassnet(folder, "--out", out).stderr
    with pytest.raises(GlassnetError, match="exists already"):
        write_workbook(folder, out)
    with pytest.raises(GlassnetError, match="No page could be read"):
        write_workbook(b"not a picture", out, replace=True)
    assert out.read_bytes() == b"corrected"
    assert write_workbook(folder, out, replace=True).pages == 2
    assert sorted(path.name for path in folder.parent.iterdir()) == ["results.xlsx", "sheets"]


def test_nor_is_one_that_appears_while_reading(folder):
    out = folder.parent / "results.xlsx"
    with pytest.raises(GlassnetError, match="exists already"):
        write_workbook(folder, out, watch=lambda *_: out.write_bytes(b"corrected"))
    assert out.read_bytes() == b"corrected"


def test_pictures_may_come_from_a_generator(folder):
    assert write_workbook(folder.rglob("1.jpg"), io.BytesIO()).pages == 2


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # the ZipFile tries again
def test_a_full_disk_is_named_as_such():
    class Full(io.BytesIO):
        def write(self, content):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        write_pages([page_of([["1"]])], Full())
    gc.collect()


def test_text_and_json_keep_the_grid(folder):
    lines = glassnet(folder / "1.jpg").stdout.replace("?", "").splitlines()
    assert lines[2:4] == ["(label)\t\t48\t62", "\t\t\t"]
    [table] = json.loads(glassnet(folder / "1.jpg", "--format", "jsonl").stdout)["tables"]
    assert (table["rows"], table["columns"], len(table["unread"])) == (6, 4, 8)


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_shows_the_numbers_as_written(tmp_path):
    write_pages([page_of([["2.50", "007", "-3", "3-1", "0.125"]], file="=1+1")], tmp_path / "a.xlsx")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    shown = "csv:Text - txt - csv (StarCalc):44,34,76,1,,1033,false,true,true"
    subprocess.run(
        ["soffice", profile, "--headless", "--convert-to", shown, "a.xlsx"], cwd=tmp_path, check=True
    )
    assert (tmp_path / "a.csv").read_text().splitlines()[1] == "=1+1,1,1,2.50,007,-3,3-1,0.125,"
