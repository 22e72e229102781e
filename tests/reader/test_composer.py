import itertools
from random import Random

import cv2
import numpy as np
import pytest

from glassnet.reader.geometry import Rect
from glassnet.reader.preprocess import PAPER, STRIP_HEIGHT, View, strip
from glassnet.reader.segment import MAPS, STRIDE, Kind, marks_in
from glassnet.reader.symbols import ALPHABET
from glassnet.reader.training import examples, networks
from glassnet.reader.training.camera import Photo
from glassnet.reader.training.glyphs import from_picture
from glassnet.reader.training.sheet import Item
from glassnet.reader.training.teaching import bundled_sources


@pytest.fixture(scope="module")
def sources():
    return bundled_sources(0)


def test_tracing_follows_the_middle_of_a_stroke():
    ring = cv2.circle(np.zeros((100, 100), np.uint8), (50, 50), 35, 255, 10)
    glyph = from_picture(ring)
    assert np.linalg.norm(glyph.points, axis=1) == pytest.approx(35 / 81, abs=0.04)
    assert glyph.pen == pytest.approx(11 / 81, abs=0.03)


@pytest.mark.parametrize("tilt", [0, 0.3])
def test_a_strip_is_level_and_of_one_contrast_however_faint_the_ink(tilt):
    box, page = Rect(150, 100, 120, 60, tilt), np.full((200, 300), 200, np.uint8)
    cv2.fillConvexPoly(page, Rect(150, 100, 120, 20, tilt).corners.round().astype(np.int32), 180)
    crop = strip(page, box, False, View())
    assert cv2.boundingRect((crop > 140).astype(np.uint8)) == pytest.approx((8, 15, 56, 10), abs=1)
    assert (crop.min(), crop.max()) == (PAPER, 232)


def test_lines_use_the_whole_alphabet_and_a_seed_gives_the_same_ones(sources):
    lines = list(itertools.islice(examples.lines(sources, Random(0)), 2500))
    assert {symbol for _, text in lines for symbol in text} == set(ALPHABET)
    for (crop, text), (again, same_text) in zip(lines[:50], examples.lines(sources, Random(0)), strict=False):
        assert text == same_text and np.array_equal(crop, again) and len(crop) == STRIP_HEIGHT


def test_packing_keeps_each_line_with_its_text():
    rng = Random(0)

    def lines():
        while True:
            digit, width = rng.randrange(10), rng.randint(20, examples.ROW_WIDTH + 20)
            yield np.full((STRIP_HEIGHT, width), digit + 1, np.uint8), str(digit)

    for picture, target in zip(*examples.pack(lines(), 50, ALPHABET, rng), strict=True):
        tones = picture[0, :, 0]
        starts = np.flatnonzero((tones > 0) & (np.diff(tones, prepend=0) != 0))
        assert tones[starts].tolist() == target[target >= 0].tolist() != []


def test_perfect_maps_give_back_the_boxes_that_they_were_made_from():
    boxes = [Rect(40, 30, 8, 22), Rect(170, 90, 250, 24, 0.2), Rect(70, 160, 50, 30, -0.1)]
    items = [Item(box, kind, "1", is_bright=kind == Kind.WORD) for box, kind in zip(boxes, Kind, strict=True)]
    grey = np.random.default_rng(0).integers(0, 256, (200, 320), np.uint8)
    targets = examples.maps(Photo(grey, 22, items, []), grey.shape)
    wanted, _ = networks.page_targets(np, targets, np.float32)
    pose, levels, _ = networks.core_targets(np, targets, np.float32)
    found = marks_in(np.concatenate([20 * wanted - 10, 20 * pose - 10, levels], axis=-1), 1, 1)
    assert [(mark.kind, mark.is_bright) for mark in found] == [(item.kind, item.is_bright) for item in items]
    for box, own in zip(boxes, (mark.box for mark in found), strict=True):
        np.testing.assert_allclose(own.corners, box.corners, atol=1)


def test_the_segmenters_loss_has_the_slope_that_differences_give(sources):
    targets = np.stack([examples.patch(sources, Random(seed))[1] for seed in range(2)])
    assert targets.shape[1] == examples.PATCH // STRIDE and networks.in_cores(targets).any()
    rng, loss = np.random.default_rng(0), networks.Segmentation()
    logits, way = rng.normal(size=(2, *targets.shape[:3], len(MAPS)))
    difference = (
        loss.cost(logits + 1e-6 * way, targets)[0] - loss.cost(logits - 1e-6 * way, targets)[0]
    ) / 2e-6
    np.testing.assert_allclose(
        (loss.cost(logits, targets)[1] * way).sum(axis=(1, 2, 3)), difference, rtol=1e-5
    )
