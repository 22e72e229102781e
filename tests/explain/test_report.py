import base64
import dataclasses
import html
import re
import shlex
import sys

import numpy as np
import pytest
from PIL import Image

import glassnet
from glassnet import explain, nn
from glassnet.data import Dataset, Split
from glassnet.explain.activations import layer_outputs, stages
from glassnet.explain.report.advice import Adviser
from glassnet.explain.report.gallery import _thumbnail
from glassnet.training.health import vital_signs

MARKUP = ["<img src=x onerror=alert(1)>", "\"'><script>alert(2)<script>", "{{ 7 * 7 }} &amp; $x^$"]


@pytest.fixture(scope="module")
def report(fast, digits, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    return path, explain.write_report(fast, digits, path)


def test_it_opens_with_the_true_score_and_is_small(report, fast, digits):
    path, sentences = report
    right = int((fast.logits(digits.test.inputs).argmax(axis=1) == digits.test.labels).sum())
    assert f"gets {right} of the 1,000 examples" in sentences[0]
    assert path.stat().st_size < 5e6


def test_the_views_see_inside_a_residual_network(digits, tmp_path):
    stem = nn.Sequential(nn.Conv(8, 5, 2), nn.ReLU())
    block = nn.Residual(nn.Conv(8, 3, padding=1, bias=False), nn.BatchNorm(), nn.ReLU())
    network = nn.Network(stem, block, nn.MaxPool(), nn.Flatten(), nn.Dense(10))
    model = glassnet.train(digits, "fast", network=network, epochs=1)
    explain.write_report(model, digits, tmp_path / "report.html")
    assert "1.1 BatchNorm" in (tmp_path / "report.html").read_text("utf-8")
    filters = explain.weight_pictures(model).weights
    np.testing.assert_array_equal(
        filters[3], model.layout.parameters.named(model.parameters)["0.0.W"][..., 3]
    )
    outputs = layer_outputs(model, digits.test.inputs[0])
    assert list(stages(model, outputs)) == ["0.1 ReLU", "1.2 ReLU", "4 Dense"]
    np.testing.assert_allclose(outputs["1 Residual"], outputs["0.1 ReLU"] + outputs["1.2 ReLU"])
    signs = vital_signs(model, digits.train.inputs, digits.train.labels)
    assert [sign.name for sign in signs if sign.gradient] == [
        "0.0 Conv",
        "1.0 Conv",
        "1.1 BatchNorm",
        "4 Dense",
    ]


def test_a_click_on_a_cell_shows_its_pictures(report, fast, digits, page):
    page.goto(report[0].as_uri())
    own, other, count = explain.find_mistakes(fast, digits).mix_ups[0]
    assert page.locator("[popover]:visible").count() == 0
    page.get_by_label(f"{count} of {own} answered {other}", exact=True).click()
    shown = page.locator("[popover]:visible")
    assert shown.locator("img:visible").count() == count
    for name in shown.locator("li > :last-child").all_inner_texts():
        index = int(name.removeprefix("#"))
        assert (str(digits.test.labels[index]), fast.predict(digits.test.inputs[index])[0].label) == (
            own,
            other,
        )
    page.keyboard.press("Escape")
    assert shown.count() == 0


def test_it_fits_a_phone_and_every_picture_loads_and_has_words(report, page):
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto(report[0].as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".figures img").count() >= 14
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt.length > 15)")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file names")
def test_names_full_of_markup_stay_text(digits, tmp_path, page):
    for split, examples in digits.splits.items():
        for number, name in enumerate(MARKUP):
            folder = tmp_path / "<b>data" / split / name
            folder.mkdir(parents=True)
            chosen = np.flatnonzero(examples.labels == number)[:12]
            for index in [
                *chosen,
                np.flatnonzero(examples.labels == (number + 1) % 3)[20],
            ]:  # and one mislabelled
                Image.fromarray(examples.inputs[index, ..., 0]).save(
                    folder / f"{index}<svg onload=alert(3)>.png"
                )
    data = glassnet.load_data(tmp_path / "<b>data")
    explain.write_report(glassnet.train(data, "softmax"), data, tmp_path / "report.html", title="</title><i>")
    page.set_viewport_size({"width": 360, "height": 720})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("script, svg, i, [onerror], [onload]").count() == 0
    assert page.locator("h1").inner_text() == "</title><i>"
    assert sorted(page.locator("th[scope=row]").all_text_contents()) == sorted(MARKUP)
    page.locator("button.wrong").first.click()
    assert "<svg onload=alert(3)>.png" in page.locator("[popover]:visible").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_model_is_never_praised_for_examples_that_it_learned(rows, tmp_path):
    noise = Split(rows.train.inputs, np.random.default_rng(0).integers(2, size=300, dtype=np.int32))
    data = dataclasses.replace(rows, train=noise, test=None)
    model = glassnet.train(data, "mlp", hidden=[256, 256], lr=0.01)
    assert explain.find_mistakes(model, data).score.accuracy > 0.9
    sentences = explain.write_report(model, data, tmp_path / "report.html")
    assert "cannot test it" in sentences[0]
    assert "cross-validation" in sentences[2]
    held_out = model.record["accuracy"]["test"]
    assert held_out < 0.7
    assert f"<strong>{held_out:.1%}</strong>" in (tmp_path / "report.html").read_text("utf-8")


def test_many_classes_of_few_examples_and_no_errors(tmp_path):
    labels = np.arange(300, dtype=np.int32) % 150
    x = np.eye(150, dtype=np.float32)[labels] + np.random.default_rng(0).normal(0, 0.01, (300, 150)).astype(
        "f4"
    )
    data = Dataset(tuple(f"class {n}" for n in range(150)), Split(x, labels), test=Split(x * 1.01, labels))
    sentences = explain.write_report(glassnet.train(data, "softmax"), data, tmp_path / "report.html")
    assert sentences[-1] == "It makes no errors on these examples."
    assert "20 of 150 classes" in (tmp_path / "report.html").read_text("utf-8")


def test_a_photos_comment_stays_out_of_the_report(tmp_path):
    for number in range(4):
        (folder := tmp_path / str(number % 2)).mkdir(exist_ok=True)
        pixels = np.random.default_rng(number).integers(255, size=(200, 200, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", comment=b"at 12 Mill Lane")
    content = base64.b64decode(_thumbnail(glassnet.load_data(tmp_path).train, 0).partition(",")[2])
    assert content.startswith(b"\xff\xd8") and b"Mill Lane" not in content


def steps_in(path):
    advice = re.search("<ol>(.*?)</ol>", path.read_text("utf-8"), re.DOTALL)[1]
    return [html.unescape(step) for step in re.findall("<li>(.*?)</li>", advice, re.DOTALL)]


def test_the_pop_up_takes_the_focus_and_its_pictures_can_be_enlarged_by_key(report, page):
    page.goto(report[0].as_uri())
    assert page.locator(".confusion .axis").all_inner_texts() == ["the model's answer", "label"]
    page.locator("button.wrong").first.click()
    assert page.locator("[popover]:visible :focus").inner_text() == "Close"
    picture = page.locator("[popover]:visible img").first
    small = picture.bounding_box()["width"]
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    assert picture.bounding_box()["width"] > 4 * small
    picture.click()
    assert picture.bounding_box()["width"] == small


def test_with_few_pictures_the_first_advice_is_more_of_them_and_each_shows_its_split(digits, tmp_path):
    for split, examples in digits.splits.items():
        for label in (4, 7, 9):
            (folder := tmp_path / "my digits" / split / str(label)).mkdir(parents=True)
            for index in np.flatnonzero(examples.labels == label)[:60]:
                Image.fromarray(examples.inputs[index, ..., 0]).save(folder / f"{index}.png")
    stray = min((tmp_path / "my digits" / "train" / "4").iterdir())
    stray.move_into(stray.parents[1] / "7")
    data, path = glassnet.load_data(tmp_path / "my digits"), tmp_path / "report.html"
    explain.write_report(glassnet.train(data, "fast", epochs=20), data, path, data_arguments=["my digits"])
    first = steps_in(path)[0]
    assert first.startswith("Add more pictures. With only 60 a class")
    command = re.search("<code>(.*)</code>", first)[1]
    assert shlex.split(command) == ["glassnet", "train", "my digits", "--recipe", "fast", "--epochs", "20"]
    assert " · test</small>" in path.read_text("utf-8") and " · train</small>" in path.read_text("utf-8")


def test_after_a_failed_run_the_advice_is_a_command_that_works(rows, tmp_path):
    failed = glassnet.train(rows, "mlp", hidden=[8], lr=1e-7, epochs=30, seed=1)
    explain.write_report(failed, rows, tmp_path / "report.html")
    [step] = steps_in(tmp_path / "report.html")
    rate = re.search(
        r"<code>glassnet train data --recipe mlp --hidden 8 --lr (\S+) --epochs 30</code>", step
    )[1]
    assert (
        glassnet.train(rows, "mlp", hidden=[8], lr=float(rate), epochs=30).record["accuracy"]["test"] > 0.95
    )


def test_few_examples_are_the_first_advice_even_when_none_is_answered_wrongly(rows):
    clear = {
        name: split.take(np.flatnonzero(abs(split.inputs[:, 2]) > 1)) for name, split in rows.splits.items()
    }
    data = dataclasses.replace(rows, **clear)
    model = glassnet.train(data, "softmax")
    mistakes = explain.find_mistakes(model, data)
    adviser = Adviser(model, data, mistakes, explain.check_health(model, data), None, ["rows.csv"], "model")
    assert not len(mistakes.errors) and adviser.next_steps()[0].text.startswith("Add more examples")
