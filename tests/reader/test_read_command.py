import csv
import json
import multiprocessing
import os
import subprocess
import sys
from random import Random

import pytest
from PIL import Image

from benchmarks.reading_pages import Composer


@pytest.fixture
def run(tmp_path):
    (tmp_path / "in").mkdir()
    for name, rows in {"=a.png": ["042   7.5", "-36"], "b.png": [], "c.png": ["1111"]}.items():
        page = Composer(Random(0), 400, 200)
        for index, row in enumerate(rows):
            page.type(row, 30, 50 + 80 * index, 36)
        Image.fromarray(~page.ink).save(tmp_path / "in" / name)
    return lambda *words: subprocess.run(
        [sys.executable, "-m", "glassnet", "read", *words],
        cwd=tmp_path / "in",
        capture_output=True,
        text=True,
    )


def test_one_picture_prints_its_numbers_alone(run):
    assert run("=a.png").stdout == "042 7.5\n-36\n"


def test_text_marks_what_is_unsure(run):
    assert run("b.png", "c.png").stdout == "b.png: (no number)\nc.png: 1111?\n"


def test_json_lines(run):
    page = json.loads(run("=a.png", "--format", "jsonl").stdout)
    assert list(page) == ["file", "page", "text", "confidence", "sure", "numbers"]
    assert list(page["numbers"][0]) == ["text", "row", "column", "box", "confidence", "sure", "doubts"]
    assert [(n["text"], n["row"], n["column"]) for n in page["numbers"]] == [
        ("042", 1, 1),
        ("7.5", 1, 2),
        ("-36", 2, 1),
    ]


def test_csv_has_every_page_and_survives_a_bad_file(run, tmp_path):
    (tmp_path / "in" / "bad.jpg").write_text("oops")
    result = run(".", "--out", "../out.csv")
    assert result.returncode == 1 and "bad.jpg is not a picture" in result.stderr
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["file"], row["text"], row["sure"]) for row in csv.DictReader(file)]
    assert rows[2:] == [("'=a.png", "-36", "true"), ("b.png", "", "false"), ("c.png", "1111", "false")]
    assert "exists already" in run(".", "--out", "../out.csv").stderr


def test_annotations_replace_nothing_unasked(run, tmp_path):
    Image.open(tmp_path / "in" / "b.png").save(tmp_path / "in" / "b.jpg")
    assert run(".", "--annotate", "boxes").returncode == 0
    names = {"=a-read.jpg", "b-read.jpg", "b-2-read.jpg", "c-read.jpg"}
    assert {path.name for path in (tmp_path / "in" / "boxes").iterdir()} == names
    assert "exists already" in run(".", "--annotate", "boxes").stderr
    assert run(".", "--annotate", "boxes", "--force").returncode == 0
    assert {path.name for path in (tmp_path / "in" / "boxes").iterdir()} == names


@pytest.mark.parametrize("start", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_worker_processes_read_as_one_process_does(run, tmp_path, start):
    for copy in range(10):
        for name in ("=a.png", "c.png"):
            (tmp_path / "in" / f"{copy}{name}").write_bytes((tmp_path / "in" / name).read_bytes())
    (tmp_path / "in" / "bad.jpg").write_text("oops")
    script = (
        "from glassnet.data import workers; from glassnet.apps.cli import main; "
        f"workers.START_METHOD = '{start}'; workers._WORTH_PROCESSES['{start}'] = 2; main()"
    )
    alone, shared = (
        subprocess.run(
            [sys.executable, "-c", script, "read", "in", "--format", "jsonl", "--annotate", threads],
            cwd=tmp_path,
            env=os.environ | {"GLASSNET_THREADS": threads},
            capture_output=True,
            text=True,
        )
        for threads in "12"
    )
    assert (shared.stdout, shared.stderr) == (alone.stdout, alone.stderr)
    assert len(shared.stdout.splitlines()) == len(list((tmp_path / "2").iterdir())) == 23
    assert "bad.jpg is not a picture" in shared.stderr


def test_reading_numbers_alone_does_not_import_the_reader_of_words(run, tmp_path):
    script = "import sys, glassnet; print(glassnet.read('in/=a.png').text, 'rapidocr' in sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "042 7.5\n-36 False\n"
