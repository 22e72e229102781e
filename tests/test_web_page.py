"""examples/web in a browser, against `predict`."""

import lzma
import os
import threading
from copy import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import glassnet
from glassnet.model import Classes
from tests.browser import browser, page  # noqa: F401

FOLDER = Path(__file__).parents[1] / "examples" / "web"
STORED = Path(__file__).parent / "model" / "stored" / "format-2"


@pytest.fixture
def opened(page):  # noqa: F811
    if not (FOLDER / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("run `npm install` in examples/web")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=FOLDER)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            page.goto(f"http://127.0.0.1:{server.server_port}/")
            yield page
        finally:
            server.shutdown()


def stored(kind, folder):
    (folder / kind).write_bytes(lzma.decompress((STORED / f"{kind}.safetensors.xz").read_bytes()))
    return glassnet.load_model(folder / kind)


def status_after(tab, field, file):
    tab.get_by_label(field).set_input_files(file)
    return tab.get_by_role("status").filter(has_not_text="Working").inner_text()


@pytest.mark.parametrize("kind", ["pixels", "dinov2"])
def test_the_page_gives_the_models_own_answer_under_its_own_names(opened, tmp_path, kind):
    model = stored(kind, tmp_path)
    model = replace(model, decoder=Classes(tuple(f"<b>é 数 {name}" for name in model.classes)))
    model.export(tmp_path / "model.onnx", web=True)
    height, width, channels = model.preparation.shape
    digit = np.asarray(Image.fromarray(glassnet.load_data().test.inputs[0, ..., 0]).resize((width, height)))
    pixels = np.dstack([digit, digit // 2, 255 - digit]) if channels == 3 else digit
    Image.fromarray(pixels).save(tmp_path / "digit.png")
    [answer] = model.predict(tmp_path / "digit.png")

    assert status_after(opened, "Model", tmp_path / "model.onnx") == "Choose a picture."
    status = status_after(opened, "Picture", tmp_path / "digit.png")
    assert status.startswith(f"{'It is' if answer.sure else 'Perhaps'} {answer.label}")
    rows = zip(opened.locator("th").all_inner_texts(), opened.locator("meter").all(), strict=True)
    for name, meter in rows:
        assert meter.evaluate("meter => meter.value") == pytest.approx(answer.probabilities[name], abs=0.02)
    assert opened.locator("th").first.inner_text() == answer.label


def test_the_page_says_what_is_wrong_with_a_file(opened, tmp_path):
    stored("pixels", tmp_path).export(tmp_path / "plain.onnx")
    assert "Export it again, with --web" in status_after(opened, "Model", tmp_path / "plain.onnx")
    assert "pixels cannot be used" in status_after(opened, "Model", tmp_path / "pixels")
