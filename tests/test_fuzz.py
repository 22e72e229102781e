"""Whatever happens to a file, opening it gives a result or a GlassnetError. GLASSNET_FUZZ sets the rounds."""

import gzip
import io
import json
import os
import random
from contextlib import suppress

import numpy as np
import pytest
import safetensors.numpy
import scipy.io
from PIL import Image

from glassnet import GlassnetError, load_data, load_model, nn, train
from glassnet.data import Dataset, Split
from glassnet.data.pictures import open_pages

ROUNDS = int(os.environ.get("GLASSNET_FUZZ", 60))
PIXELS, LABELS = np.arange(6 * 64, dtype=np.uint8).reshape(6, 8, 8), np.uint8([0, 1, 2] * 2)
PIECES = [
    b"",
    b"\0",
    b"\xff" * 4,
    b"\x7f",
    b",",
    b";",
    b'"',
    b"\n",
    b"\t",
    b"-",
    b"9" * 12,
    b"e999",
    b" ",
    b"x",
]
VALUES = [None, True, -1, 0, 3, 0.5, 10**9, 10**30, float("nan"), "", "x", [], [0], [2, 2, 2], [[1]], {}]


def mutations(content):
    generator = random.Random(0)
    for _ in range(ROUNDS):
        changed = bytearray(content)
        for _ in range(generator.choice([1, 1, 2, 6])):
            place = int(generator.random() ** 2 * len(changed))  # headers come first
            piece = generator.choice([*PIECES, generator.randbytes(1)])
            changed[place : place + generator.choice([0, len(piece), len(piece), 1, 9, len(changed)])] = piece
        yield bytes(changed)


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def idx(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


DATA_FILES = {
    "train-images-idx3-ubyte": idx(PIXELS),
    "train-images-idx3-ubyte.gz": gzip.compress(idx(PIXELS), mtime=0),
    "a.npz": written(lambda file: np.savez(file, x=PIXELS, y=LABELS, classes=["a", "b", "c"])),
    "a.mat": written(
        lambda file: scipy.io.savemat(file, {"train0": PIXELS[0], "train1": PIXELS[1]}, format="4")
    ),
    "numbers.csv": b"id,a,b,label\n1,0.5,2,x\n2,-1,3,y\n3,4,5,x\n",
    "bare.csv": b"0;1,5;2,5\n1;3;4,5\n",
    "files.csv": b'file,label,box,split\na.png,x,"0,0,4,4",train\na.png,y,,test\n',
}


@pytest.mark.parametrize("name", DATA_FILES)
def test_data_files(tmp_path, name):
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx(LABELS))
    Image.fromarray(PIXELS[0]).save(tmp_path / "a.png")
    (tmp_path / name).write_bytes(DATA_FILES[name])
    assert len(load_data(tmp_path / name).classes) > 1
    for content in mutations(DATA_FILES[name]):
        (tmp_path / name).write_bytes(content)
        with suppress(GlassnetError):
            data = load_data(tmp_path / name)
            assert len(data.train.inputs) == len(data.train) > 0
            assert data.train.labels.max() < len(data.classes) and np.isfinite(data.train.inputs).all()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "PDF"])
def test_pictures(kind):
    for content in mutations(written(lambda file: Image.fromarray(PIXELS[0]).save(file, kind))):
        with suppress(GlassnetError):
            assert all(page.mode in ("L", "LA", "RGB", "RGBA") for page in open_pages(content))


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list) and key != "record":
            yield from places(inner)


def test_model_files(tmp_path):
    digits, path = load_data().train, tmp_path / "model"
    network = nn.Network(nn.Conv(2, 3), nn.BatchNorm(), nn.MaxPool(), nn.Dropout(), nn.Flatten(), nn.Dense(2))
    data = Dataset(("a", "b"), Split(digits.inputs[:40], digits.labels[:40] % 2))
    train(data, network=network, epochs=1, valid=0, out=path)
    whole, tensors, generator = path.read_bytes(), safetensors.numpy.load_file(path), random.Random(0)
    with safetensors.safe_open(path, "np") as file:
        text = file.metadata()["glassnet"]
    contents = list(mutations(whole))
    for _ in range(3 * ROUNDS):
        description = json.loads(text)
        holder, key = generator.choice(list(places(description)))
        holder[key] = generator.choice(VALUES)
        contents.append(safetensors.numpy.save(tensors, {"glassnet": json.dumps(description)}))
    for content in contents:
        path.write_bytes(content)
        with suppress(GlassnetError):
            (answer,) = load_model(path).predict(np.kron(255 - digits.inputs[0, ..., 0], np.ones((2, 2))))
            assert 0 <= answer.confidence <= 1
