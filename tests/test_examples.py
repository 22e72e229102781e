"""The scripts in examples/, at a small size."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run(name, out, *arguments):
    command = [sys.executable, "-X", "utf8", ROOT / "examples" / name, "--out", out, *arguments]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr
    return result.stdout + result.stderr


def percent(pattern, text):
    return float(re.search(pattern + r".*?([\d.]+)%", text)[1])


def test_softmax_regression(tmp_path):
    text = run("softmax_regression.py", tmp_path, "--steps", "60")
    assert percent("momentum 0.99 +valid", text) > percent("plain descent +valid", text)
    assert "Every gradient is right" in text
    assert len(list(tmp_path.glob("*.png"))) == 7


def test_sigmoid_network(tmp_path):
    text = run("sigmoid_network.py", tmp_path, "--epochs", "5")
    for worse in ("uniform", "zeros", "lr 0.003", "lr 10", "L2 0.02"):
        assert percent(f"{worse} +valid", text) < percent("xavier +valid", text) - 5
    assert "are saturated" in text and "have the same weights" in text
    assert percent("only shrunk", text) < 50 < 75 < percent("centred", text)


def test_faces(tmp_path, shared_data):
    weights = shared_data / "weights" / "alexnet-features.safetensors"
    text = run("faces.py", tmp_path, shared_data / "folders" / "faces", "--weights", weights, "--epochs", "5")
    assert 40 < percent("pixels", text) < percent("AlexNet", text)


def test_own_layer(tmp_path):
    text = run("own_layer.py", tmp_path)
    assert "Swish is not one of glassnet's layers" in text
    assert int(re.search(r"gets (\d+) of the 1,000", text)[1]) > 880
    assert "2 Swish" in (tmp_path / "swish.html").read_text("utf-8")
    assert not (tmp_path / "swish.onnx").exists()


def test_u_net(tmp_path):
    assert percent("right digit", run("u_net.py", tmp_path, "--epochs", "1")) > 88
