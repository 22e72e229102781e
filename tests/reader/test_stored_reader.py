"""A reader as glassnet 0.1.0 shipped and taught them. The JSON file holds that release's own readings."""

import json
from pathlib import Path

import numpy as np

from glassnet import load_data, load_model, read

STORED = Path(__file__).parent / "stored"


def crops():
    """One to four of the sample's test digits, side by side."""
    digits = 255 - load_data("sample").test.inputs[:250, :, 3:-3, 0]
    rows = np.split(digits, np.cumsum([1, 2, 3, 4] * 25)[:-1])
    return [np.pad(np.hstack(row).repeat(2, 0).repeat(2, 1), 10, constant_values=255) for row in rows]


def test_it_reads_cropped_numbers_as_it_did():
    before = json.loads((STORED / "format-1.json").read_text())
    model = load_model(STORED / "format-1.safetensors")
    now = [read(crop, model).text.replace(" ", "") for crop in crops()]
    assert sum(a == b for a, b in zip(before, now, strict=True)) >= 96
