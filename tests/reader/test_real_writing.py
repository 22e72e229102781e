"""The scoring sets. Each floor is a little under the figure in the manual, and no picture is left out."""

import csv
import json
import re

import numpy as np
import pytest

from benchmarks.real_pages import scores
from glassnet.reader import read_each


@pytest.mark.parametrize(
    ("name", "least_right", "least_sure", "least_right_when_sure"),
    [
        ("drawn-digits", 0.99, 0.98, 0.99),
        ("drawn-numbers", 0.955, 0.78, 0.99),
        ("usps", 0.97, 0.89, 0.99),
        ("photos", 0.91, 0.75, 0.99),
        ("ledger", 0.9, 0.6, 0.96),
        ("cheques", 0.855, 0.4, 0.985),
        ("clinic-cells", 0.895, 0.54, 0.98),
    ],
)
def test_handwriting(shared_data, name, least_right, least_sure, least_right_when_sure):
    folder = shared_data / "handwriting" / name
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    pages = list(read_each([folder / row["file"] for row in rows]))
    right = np.array(
        [re.findall(r"\d", p.text) == re.findall(r"\d", r["label"]) for p, r in zip(pages, rows, strict=True)]
    )
    sure = np.array([page.sure for page in pages])
    assert right.mean() >= least_right and sure.mean() >= least_sure
    assert right[sure].mean() >= least_right_when_sure


def test_pages(shared_data):
    pages = read_each(sorted(shared_data.glob("pages/*/*.jpg")))
    found, placed, sure, right_when_sure = scores([page.as_json() for page in pages])["all"]
    assert found >= 0.89 and placed >= 0.84 and sure >= 0.67 and right_when_sure >= 0.98


def test_cases(shared_data):
    folder = shared_data / "cases"
    cases = [json.loads(line) for line in (folder / "expected.jsonl").read_text("utf-8").splitlines()]
    right, misleading = [], []
    for case, page in zip(cases, read_each([folder / case["file"] for case in cases]), strict=True):
        texts = [number.text for number in page.numbers]
        found = [text in texts for text in case["numbers"]]
        right += [] if case["may_be_unsure"] else found
        if any(n.sure and n.text not in case["numbers"] for n in page.numbers) or (
            page.sure and not all(found)
        ):
            misleading.append(case["file"])
    assert np.mean(right) >= 0.95 and misleading == []
