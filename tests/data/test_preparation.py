import itertools
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw

from glassnet import load_data
from glassnet.data.drawing_style import measure
from glassnet.data.preparation import Preparation

FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture(scope="module")
def digits():
    return load_data()


@pytest.fixture(scope="module")
def preparation(digits):
    return Preparation.learn(digits.train.inputs)


def seven(paper="white", ink="black", size=200, at=(60, 40), pen=12, canvas=(400, 300)):
    image = Image.new("RGBA", canvas, paper)
    points = [(at[0] + x * size, at[1] + y * size) for x, y in ((0, 0), (0.6, 0), (0.2, 1))]
    ImageDraw.Draw(image).line(points, ink, pen, joint="curve")
    return image


def test_it_finds_how_mnist_was_made(preparation):
    style = preparation.drawing  # a 20 x 20 box, with its centre of mass on pixel (14, 14)
    assert (style.background, style.size, style.by_mass) == (0, 20, 1)
    assert (style.row, style.column) == pytest.approx((14, 14), abs=0.1)
    assert preparation.mean + preparation.std == pytest.approx((0.1307 * 255, 0.3081 * 255), rel=0.03)
    assert Preparation.from_description(json.loads(json.dumps(preparation.describe()))) == preparation


@pytest.mark.parametrize(
    "drawing",
    [
        seven("black", "white"),
        seven((0, 0, 0, 0), "black"),
        seven((255, 255, 255, 0), "white"),
        seven("yellow", "red"),
        seven(pen=1),
        seven(pen=28),
        seven(size=30, at=(350, 250), pen=3),
        seven(size=1500, pen=20, canvas=(4000, 3000)),
    ],
)
def test_any_drawing_of_one_shape_becomes_the_same_input(preparation, drawing):
    usual, own = preparation.prepare(seven()), preparation.prepare(drawing)
    assert np.corrcoef(usual.ravel(), own.ravel())[0, 1] > 0.9
    shapes = measure(own[None, ..., 0] / np.float32(255))
    assert shapes.mass_centre[0] == pytest.approx((14, 14), abs=0.3)
    assert 19 <= shapes.size[0] <= 22
    assert shapes.pen[0] == pytest.approx(preparation.drawing.pen, rel=0.25)


def test_shadow_specks_and_a_frame_are_not_ink(preparation):
    drawing = seven()
    ImageDraw.Draw(drawing).rectangle((0, 0, 399, 299), outline="black", width=2)
    ImageDraw.Draw(drawing).ellipse((340, 250, 344, 254), "black")
    shaded = np.asarray(drawing.convert("L")) * np.linspace(0.45, 1, 400)
    usual, own = preparation.prepare(seven()), preparation.prepare(shaded)
    assert np.corrcoef(usual.ravel(), own.ravel())[0, 1] > 0.9


@pytest.mark.parametrize(
    "blank", [Image.new("L", (1, 1)), Image.new("RGBA", (50, 9)), np.full((30, 30), 255)]
)
def test_a_blank_stays_blank(preparation, blank):
    assert not preparation.prepare(blank).any()


def test_pictures_like_the_training_set_pass_through(digits, preparation):
    assert np.mean([np.array_equal(preparation.prepare(x), x) for x in digits.test.inputs]) > 0.99
    assert preparation.takes_as_is(digits.test.inputs)
    assert not preparation.takes_as_is(255 - digits.test.inputs)


def test_a_batch_is_prepared_like_its_pictures_one_by_one(digits, preparation):
    mixed = np.concatenate([digits.test.inputs[:5], 255 - digits.test.inputs[:5]])[..., 0]
    np.testing.assert_array_equal(preparation.prepare_batch(mixed), [preparation.prepare(x) for x in mixed])


def test_dark_ink_on_white_is_a_style_too(digits):
    redrawn = Preparation.learn(255 - digits.train.inputs).prepare(seven("black", "white"))
    assert (redrawn[0, 0, 0], redrawn.min()) == (255, 0)


@pytest.mark.skipif(not FASHION.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_clothes_are_not_drawings():
    fashion = load_data(FASHION)
    assert fashion.classes[fashion.test.labels[0]] == "Ankle boot"
    preparation = Preparation.learn(fashion.train.inputs)
    assert not preparation.is_drawing
    assert all(np.array_equal(preparation.prepare(x), x) for x in fashion.test.inputs[:50])


def test_an_enlarged_training_picture_is_only_scaled_down(digits, preparation):
    digit = digits.test.inputs[0]
    enlarged = Image.fromarray(digit[..., 0]).resize((280, 280), Image.Resampling.BICUBIC)
    np.testing.assert_array_equal(preparation.prepare(enlarged)[..., 0], enlarged.resize((28, 28)))


def test_a_style_may_centre_the_box_instead_of_the_mass(preparation):
    boxed = replace(preparation, drawing=replace(preparation.drawing, by_mass=0, row=12, column=15))
    shapes = measure(boxed.prepare(seven())[None, ..., 0] / np.float32(255))
    assert shapes.box_centre[0] == pytest.approx((12, 15), abs=0.5)


def test_marks_on_a_picture_of_any_small_size_are_redrawn(preparation):
    random = np.random.default_rng(0)
    for shape in itertools.product((1, 2, 3, 4, 9, 700), (1, 2, 3, 4, 9), (1, 2, 3, 4)):
        redrawn = preparation.prepare(random.choice(np.uint8([0, 140, 255]), shape))
        assert (redrawn.shape, redrawn.dtype) == ((28, 28, 1), np.uint8)
