"""What a newcomer does first. Other systems run these alone, as their short pass."""

import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

import glassnet
from glassnet.data.pictures import open_pages
from tests.apps.studio.conftest import studio  # noqa: F401

STORED = Path(__file__).parents[1] / "model" / "stored" / "format-1"


def run(*arguments, status=0, **environment):
    command = [sys.executable, "-m", "glassnet", *arguments]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, encoding="utf-8")
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture
def number(tmp_path):
    page = Image.new("L", (400, 150), "white")
    ImageDraw.Draw(page).text((50, 30), "2047", font=ImageFont.load_default(70))
    page.save(tmp_path / "número 一.png")
    return tmp_path / "número 一.png"


def test_train(tmp_path):
    done = run("train", "sample", "--epochs", "1", "--out", tmp_path / "digits", "--json")
    assert json.loads(done.stdout)["accuracy"]["test"] > 0.9
    assert glassnet.load_model(tmp_path / "digits").record["accuracy"]["test"] > 0.9


def test_read(number):
    assert run("read", number).stdout == "2047\n"


def test_studio(studio, number):  # noqa: F811
    assert "<title>" in studio.session.get(studio.address).text
    assert studio.ask("POST", "inspection", number.read_bytes()).json()["text"] == "2047"


@pytest.mark.parametrize(("module", "library"), [("numba", "Numba"), ("onnxruntime", "ONNX Runtime")])
def test_a_library_that_cannot_load_is_named_with_its_cure(tmp_path, number, module, library):
    (tmp_path / f"{module}.py").write_text("raise ImportError('DLL load failed: Module not found.')")
    (tmp_path / "model").write_bytes(lzma.decompress((STORED / "alexnet.safetensors.xz").read_bytes()))
    arguments = ["read", number] if module == "numba" else ["predict", tmp_path / "model", number]
    paths = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    message = run(*arguments, status=1, PYTHONPATH=paths, GLASSNET_CACHE_DIR=str(tmp_path)).stderr
    assert f"{library} cannot be loaded (DLL load failed" in message and "damaged" not in message
    assert ("Visual C++" if sys.platform == "win32" else "Install glassnet again") in message


@pytest.mark.parametrize(("module", "start"), [("pillow_heif", b"1234ftypheic"), ("pypdfium2", b"%PDF-1.7")])
def test_a_picture_is_not_blamed_for_a_decoder_that_cannot_load(monkeypatch, module, start):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=module):
        list(open_pages(start))
