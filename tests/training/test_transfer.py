import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps
from sklearn.kernel_ridge import KernelRidge

from glassnet import GlassnetError, load_data, load_model, train
from glassnet.backbones import Backbone, dinov2
from glassnet.backbones.runtime import open_session
from glassnet.data import PictureFile, Split
from glassnet.data.duplicates import find_groups
from glassnet.model.evaluation import evaluate
from glassnet.model.inputs import backbone_features
from glassnet.training import transfer, transfer_taps


@pytest.fixture(scope="module")
def folders(shared_data, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        cache = tmp_path_factory.mktemp("cache")
        patch.setattr("glassnet.data.cache.cache_folder", lambda kind: cache / kind)
        yield shared_data / "folders"


def gather(source, target, **counts):
    for name, count in counts.items():
        (target / name).mkdir(parents=True, exist_ok=True)
        for file in sorted((source / name).iterdir())[:count]:
            shutil.copyfile(file, target / name / file.name)
    return target


@pytest.fixture(scope="module")
def rubbish(folders, tmp_path_factory):
    root = tmp_path_factory.mktemp("rubbish")
    for split, count in (("train", 20), ("test", 12)):
        gather(folders / "trashnet" / split, root / split, cardboard=count, glass=count, paper=count)
    return root, train(root, out=root / "model.safetensors")


def test_the_default_learns_photos_and_doubts_bees(folders, rubbish):
    root, model = rubbish
    assert model.record["recipe"]["name"] == "transfer"
    assert model.record["accuracy"]["test"] >= 33 / 36 and model.record.features.accuracy > 0.91
    own = model.predict(sorted((root / "test").glob("*/*")))
    bees = model.predict(sorted((folders / "ants-bees" / "test" / "bees").iterdir())[:20])
    assert np.mean([answer.sure for answer in own]) >= 28 / 36
    assert not any(answer.familiar for answer in bees)


def test_a_second_run_looks_at_no_picture_and_gives_the_same_file(rubbish, monkeypatch, tmp_path):
    monkeypatch.delattr(Backbone, "features")
    train(rubbish[0], out=tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (rubbish[0] / "model.safetensors").read_bytes()


def test_a_photo_model_embeds_and_goes_to_torch(rubbish):
    import torch

    root, model = rubbish
    files = [path for name in model.classes for path in sorted((root / "test" / name).iterdir())[:2]]
    embeddings = model.embed(files)
    unit = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    cosines, is_same = unit @ unit.T, np.kron(np.eye(3), [[0, 1], [1, 0]]) > 0
    assert embeddings.shape == (6, 384) and cosines[is_same].mean() > np.median(cosines)
    pictures = np.stack([model.preparation.prepare(file) for file in files[:2]])
    expected = model.logits(np.stack([model.backbone.features(picture) for picture in pictures]))
    logits = model.to_torch()(torch.tensor(pictures).movedim(-1, 1).float())
    np.testing.assert_allclose(logits.detach(), expected, atol=1e-3)


def test_the_file_holds_its_backbone(rubbish, monkeypatch):
    root, model = rubbish
    monkeypatch.delattr(dinov2, "published")
    loaded, pictures = load_model(root / "model.safetensors"), sorted((root / "test").glob("*/*"))[::9]
    assert loaded.predict(pictures) == model.predict(pictures)
    assert train(root, resume=loaded).record["accuracy"] == model.record["accuracy"]


def test_the_manuals_onnx_lines_give_predicts_answers(folders, rubbish, tmp_path, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "own-pictures.md").read_text("utf-8")
    (lines,) = re.findall(r"```python\n(import json.*?)```", manual, re.DOTALL)
    assert lines.count("\n") <= 10
    monkeypatch.chdir(tmp_path)
    photos = [*sorted((rubbish[0] / "test").glob("*/*"))[::12], next((folders / "ants-bees").rglob("*.jpg"))]
    Image.open(photos[0]).resize((2048, 2728)).save("large.jpg")
    Image.fromarray(load_data().test.inputs[0, ..., 0]).save("digit.png")
    for model, files in ((rubbish[1], [*photos, "large.jpg"]), (train(epochs=1), ["digit.png"])):
        model.export("model.onnx")
        for file, answer in zip(files, model.predict(files), strict=True):
            shutil.copyfile(file, "photo.jpg")
            exec(lines, {})
            label, confidence, sure = capsys.readouterr().out.split()
            assert (label, sure) == (answer.label, str(answer.sure))
            assert float(confidence) == pytest.approx(
                answer.confidence, abs=0.05 if file == "large.jpg" else 1e-3
            )


def test_the_export_answers_alike_for_a_picture_alone_and_in_a_batch(rubbish, tmp_path):
    root, model = rubbish
    model.export(tmp_path / "model.onnx")
    session, files = open_session((tmp_path / "model.onnx").read_bytes()), sorted(root.glob("test/*/*"))[::6]
    pictures = np.stack([model.preparation.prepare(file) for file in files])
    together = session.run(None, {"pictures": pictures})[0]
    alone = np.concatenate([session.run(None, {"pictures": picture[None]})[0] for picture in pictures])
    np.testing.assert_allclose(together, alone, atol=1e-6)
    expected = [list(answer.probabilities.values()) for answer in model.predict(files)]
    np.testing.assert_allclose(together, expected, atol=1e-3)


def test_resuming_on_a_few_new_photos_is_refused_and_on_all_it_keeps_what_it_knew(folders, rubbish, tmp_path):
    root, model = rubbish
    new = folders / "trashnet" / "test"
    with pytest.raises(GlassnetError, match=r"no examples of paper.*Give all"):
        train(gather(new, tmp_path, cardboard=3, glass=3), resume=model)
    with pytest.raises(GlassnetError, match=r"0 of the 60 pictures.*Give all"):
        train(gather(new, tmp_path, paper=3), resume=model)
    further = train(gather(root / "train", tmp_path, cardboard=20, glass=20, paper=20), resume=model)
    assert further.record.refitted == 69
    assert evaluate(further, load_data(root)).accuracy >= model.record["accuracy"]["test"] - 0.04


def test_a_refit_balances_its_classes_once(folders, tmp_path):
    data = load_data(gather(folders / "trashnet" / "train", tmp_path, glass=20, paper=6))
    refitted, direct = train(data), train(data, valid=0)
    assert refitted.record.refitted and any(refitted.record.offsets)
    np.testing.assert_array_equal(refitted.parameters, direct.parameters)


@pytest.mark.parametrize(("count", "right"), [(2, 19), (5, 20)])
def test_two_classes_of_a_few_pictures(folders, rubbish, tmp_path, count, right):
    model = train(gather(folders / "trashnet" / "train", tmp_path, cardboard=count, glass=count))
    assert model.record["refitted"] == 2 * count
    assert evaluate(model, load_data(rubbish[0])).accuracy >= (right - 1) / 24


def test_a_small_class_is_not_drowned(folders, tmp_path):
    gather(folders / "trashnet" / "train", tmp_path / "train", glass=60, plastic=6)
    gather(folders / "trashnet" / "test", tmp_path / "test", glass=15, plastic=15)
    assert min(evaluate(train(tmp_path), load_data(tmp_path)).per_class.values()) >= 10 / 15


def test_cropped_and_mirrored_copies_stay_with_their_original(folders, tmp_path):
    gather(folders / "ants-bees" / "train", tmp_path, bees=8)
    original = Image.open(load_data(tmp_path).train.files[0].path)
    ImageOps.crop(original, 8).save(tmp_path / "bees" / "z1.jpg")
    ImageOps.mirror(original).save(tmp_path / "bees" / "z2.jpg")
    split, backbone = load_data(tmp_path).train, Backbone.pretrained("dinov2")
    groups = find_groups(split, backbone.embeddings(backbone_features(split, backbone)))
    assert groups[0] == groups[-1] == groups[-2] and len(set(groups)) == 8


def test_alexnet_learns_faces(shared_data, folders, tmp_path):
    for split, count in (("train", 25), ("valid", 15)):
        gather(folders / "faces" / split, tmp_path / split, bracco=count, carell=count, harmon=count)
    model = train(tmp_path, "alexnet", weights=shared_data / "weights" / "alexnet-features.safetensors")
    assert model.record["accuracy"]["valid"] >= 43 / 45


def test_the_closed_form_equals_really_leaving_each_group_out():
    random = np.random.default_rng(0)
    labels, groups = np.arange(24, dtype=np.int32) % 3, np.r_[np.arange(18), [0, 0, 1, 5, 5, 5]]
    x = random.normal(size=(24, 9)) + 0.8 * np.eye(9)[labels]
    kernel, targets, guesses = x @ x.T / 9, np.eye(3)[labels], np.zeros((24, 3))
    for out in (groups == group for group in range(18)):
        ridge = KernelRidge(0.1, kernel="precomputed").fit(kernel[~out][:, ~out] + 1, targets[~out])
        guesses[out] = ridge.predict(kernel[out][:, ~out] + 1)
    expected = np.square(guesses - targets).sum(axis=1).mean(), np.mean(guesses.argmax(axis=1) == labels)
    assert transfer_taps._left_out(kernel, labels, groups) == pytest.approx(expected)


def test_the_tap_that_tells_the_classes_apart_gets_the_most_weight():
    labels = np.arange(90, dtype=np.int32) % 3
    features = np.random.default_rng(0).normal(size=(90, 60)).astype("f4")
    features[:, 20:23] += 3 * np.eye(3)[labels]
    columns = {"loud": slice(0, 20), "telling": slice(20, 40), "quiet": slice(40, 60)}
    mixture = transfer_taps.choose_taps(
        features * np.repeat([100, 1, 0.1], 20), columns, labels, np.arange(90)
    )
    assert mixture.shares["telling"] > 0.5


@pytest.mark.parametrize(
    ("side", "telling", "expected"), [(999, 224, 224), (999, 448, 448), (300, 448, 224), (999, 0, 224)]
)
def test_a_larger_size_is_taken_only_where_it_helps(monkeypatch, side, telling, expected):
    labels = np.arange(60, dtype=np.int32) % 3

    def features(examples, backbone):
        random = np.random.default_rng(0)
        noise, classes = random.normal(size=(60, backbone.width)), random.normal(size=(3, backbone.width))
        return noise + classes[labels] * (backbone.size >= telling > 0)

    monkeypatch.setattr(transfer, "backbone_features", features)
    pixels = np.arange(60, dtype=np.uint8).reshape(60, 1, 1, 1)
    examples = Split(pixels, labels, (PictureFile(None, side=side),) * 60)
    backbone, _ = transfer._choose_features(
        examples, Backbone("dinov2", 224, dinov2.TAPS, {}), [448, 672], 0.05
    )
    assert backbone.size == expected


def test_the_saved_model_has_the_picture_size_that_was_scored(folders, tmp_path, monkeypatch):
    choose, sizes = transfer._choose_features, []

    def smaller_at_first(examples, backbone, larger, least_gain):
        backbone = backbone if sizes else replace(backbone, size=112)
        sizes.append(larger)
        return choose(examples, backbone, [], least_gain)

    monkeypatch.setattr(transfer, "_choose_features", smaller_at_first)
    model = train(gather(folders / "trashnet" / "train", tmp_path, glass=6, paper=6))
    assert (model.record["refitted"], model.backbone.size, sizes) == (12, 112, [[448, 672], []])
