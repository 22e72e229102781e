"""Nothing in a shared file shows one training picture."""

import json

import numpy as np
import onnx
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from glassnet import load_data, load_model, train
from glassnet.data.fingerprints import sketches
from glassnet.model import familiarity
from glassnet.model.familiarity import CLUSTER, Familiarity


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@given(st.integers(4, 70), st.integers(1, 3))
def test_each_centre_is_an_even_mean_of_many_different_pictures(count, copies):
    pictures = np.repeat(np.eye(count, dtype="f4"), copies, axis=0)  # each has a dimension to itself
    centres = Familiarity.learn(pictures, np.repeat(np.arange(count), copies)).centres
    assert (centres > 0).sum(axis=0).tolist() == [1] * count
    assert centres.max() <= 1.001 / min(count, CLUSTER) ** 0.5


def test_three_pictures_cannot_hide_each_other():
    assert Familiarity.learn(np.eye(3, dtype="f4"), np.arange(3)) is None


def test_the_intended_share_of_new_pictures_is_familiar():
    random = np.random.default_rng(0)
    kinds = random.normal(size=(6, 50))
    known, new = (kinds[np.arange(1000) % 5] + random.normal(size=(1000, 50)) for _ in range(2))
    learned = Familiarity.learn(known, np.arange(1000))
    assert learned.of(new).mean() == pytest.approx(familiarity._FAMILIAR_SHARE, abs=0.02)
    assert learned.of(kinds[5] + random.normal(size=(1000, 50))).mean() < 0.05


@pytest.fixture(scope="module")
def photos(shared_data):
    return load_data(shared_data / "folders" / "ants-bees")


def as_format_1(model, examples, path):
    """With each picture's own 8 x 8 copy and sketch, as the first release wrote them."""
    model.save(path)
    with safetensors.safe_open(path, "np") as file:
        about = json.loads(file.metadata()["glassnet"])
    tensors = safetensors.numpy.load_file(path)
    del about["familiarity"], tensors["familiarity.centres"], tensors["learned.labelling"]
    about["format"], about["calibration"]["familiar"] = 1, 0.99
    tensors["calibration.references"] = unit(model.preparation.embeddings(examples.inputs)).astype("f2")
    tensors["learned.sketches"] = sketches(examples)
    safetensors.numpy.save_file(tensors, path, {"glassnet": json.dumps(about)})
    return load_model(path)


@pytest.mark.parametrize("is_old", [False, True], ids=["new", "from format 1"])
def test_no_picture_is_in_the_file_or_the_export(photos, tmp_path, is_old):
    model = train(photos, "softmax", epochs=1, lr=1e-4, valid=0)
    if is_old:
        model = as_format_1(model, photos.train, tmp_path / "old")
        assert model.is_familiar(photos.train.inputs).all()  # It answers as it did.
        assert not model.is_familiar(photos.test.inputs).any()
    model.save(tmp_path / "a")
    model.export(tmp_path / "a.onnx")
    copies = unit(model.preparation.embeddings(photos.train.inputs))
    stored = safetensors.numpy.load_file(tmp_path / "a")
    constants = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "a.onnx").graph.initializer)
    (exported,) = (each.T for each in constants if each.shape[:1] == copies.shape[1:])
    for centres in (stored["familiarity.centres"], exported):
        assert len(centres) <= len(copies) / CLUSTER and (copies @ centres.T).max() < 0.95

    # A sketch's bits are the signs of its photo's waves. No stored bit may follow any of them.
    signs, kept = (
        np.unpackbits(bits, axis=1) for bits in (sketches(photos.train), stored["learned.sketches"])
    )
    assert np.abs(np.corrcoef(signs.T, kept.T)[:256, 256:]).max() < 0.5
    assert load_model(tmp_path / "a").learned.includes(photos.train).all()
