from random import Random

import cv2
import numpy as np
import pytest

from glassnet.reader.strip import ALPHABET, HEIGHT, PAPER, STEP, stretch_contrast
from glassnet.reader.synth.glyphs import from_picture
from glassnet.reader.synth.scribe import ROW_WIDTH, pack
from glassnet.reader.teaching import ordinary_scribe


@pytest.fixture(scope="module")
def scribe():
    return ordinary_scribe(0)


def test_tracing_follows_the_middle_of_a_stroke():
    ring = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 35, 255, 10)
    glyph = from_picture(ring)
    assert np.linalg.norm(glyph.points, axis=1) == pytest.approx(35 / 81, abs=0.04)
    assert glyph.pen == pytest.approx(11 / 81, abs=0.03)


def test_contrast_is_the_same_however_faint_the_ink():
    faint = np.full((HEIGHT, 40), 10, np.uint8)
    faint[5:27, 18:21] = 40
    assert np.unique(stretch_contrast(faint)).tolist() == [PAPER, 255]


def test_lines_cover_the_alphabet_and_fit_their_steps(scribe):
    rng = Random(0)
    lines = [scribe.line(rng) for _ in range(1500)]
    assert {symbol for _, text in lines for symbol in text} == set(ALPHABET)
    assert all(strip.shape[0] == HEIGHT and strip.shape[1] // STEP > len(text) for strip, text in lines)


def test_a_seed_gives_the_same_lines(scribe):
    (first, text), (second, same_text) = scribe.line(Random(5)), scribe.line(Random(5))
    assert text == same_text and np.array_equal(first, second)


def test_packing_keeps_each_line_with_its_text():
    rng = Random(0)

    def line():
        digit = rng.randrange(10)
        return np.full((HEIGHT, rng.randint(20, ROW_WIDTH + 20)), digit + 1, np.uint8), str(digit)

    for picture, target in zip(*pack(line, 50, rng), strict=True):
        tones = picture[0, :, 0]
        starts = np.flatnonzero((tones > 0) & (np.diff(tones, prepend=0) != 0))
        assert tones[starts].tolist() == target[target >= 0].tolist() != []
