"""Arrays reach a model in the order and on the scale that it learned from."""

import numpy as np
import pytest
from PIL import Image

from glassnet import Classifier, GlassnetError, load_data, load_model, train
from glassnet.backbones.runtime import open_session
from glassnet.model.evaluation import evaluate

QUICK = {"recipe": "softmax", "epochs": 30}


def flat_pictures(levels, shape=(8, 8), seed=0):
    labels = np.arange(90) % len(levels)
    noise = np.random.default_rng(seed).uniform(0, 0.1 * np.diff(levels).min(), (90, *shape))
    return noise + np.reshape(np.array(levels)[labels], (-1, *[1] * len(shape))), labels


def stored(folder, x, y):
    np.savez(folder / "data.npz", x=x, y=y)
    return load_data(folder / "data.npz")


def labels_of(answers):
    return [int(answer.label) for answer in answers]


@pytest.mark.parametrize(
    "levels", [(0.5, 3.5), (0.2, 0.8), (1.1, 1.4), (-2, 1), (0.3, 200), (300, 900), (-1000, 3000)]
)
def test_arrays_are_scaled_as_in_training_however_they_come(tmp_path, levels):
    x, y = flat_pictures(np.array(levels, float))
    x[y == 0] = levels[0] + (x[y == 0] - levels[0]) / 100
    train(stored(tmp_path, x, y), out=tmp_path / "model", **QUICK)
    model = load_model(tmp_path / "model")
    assert labels_of(model.predict(x)) == labels_of(model.predict(list(x))) == y.tolist()
    assert [labels_of(model.predict(picture)) for picture in x[:2]] == [[0], [1]]
    assert model.logits(x).argmax(axis=1).tolist() == y.tolist()
    for label in (0, 1):  # By itself, one class has a narrower range.
        new = x[y == label] + np.random.default_rng(1).uniform(0, 0.01, x[y == label].shape)
        assert evaluate(model, stored(tmp_path, new, y[y == label]), allow_learned=True).accuracy == 1


def test_the_export_takes_arrays_on_their_own_scale_and_another_scale_is_refused(tmp_path):
    x, y = flat_pictures([0.5, 3.5])
    model = train(stored(tmp_path, x, y), **QUICK)
    model.export(tmp_path / "a.onnx")
    exported = open_session((tmp_path / "a.onnx").read_bytes()).run(
        None, {"pictures": np.float32(x[..., None])}
    )
    expected = [list(answer.probabilities.values()) for answer in model.predict(x)]
    np.testing.assert_allclose(exported[0], expected, atol=1e-3)
    for method in (model.predict, model.logits):
        with pytest.raises(GlassnetError, match=r"on a scale of 0\.5 to 3\.8"):
            method(255 * x)


def test_logits_understand_the_usual_scales_and_refuse_others():
    data = load_data()
    model, x = train(data, "softmax", epochs=1), data.test.inputs[:50]
    for form in (x / 255, x.astype(float), x[..., 0], x.reshape(50, -1) / 255, x.transpose(0, 3, 1, 2)):
        np.testing.assert_allclose(model.logits(form), model.logits(x), atol=1e-4)
    for form in (model.normalised(x), x / 127.5 - 1, x * 257.0):
        with pytest.raises(GlassnetError, match="0 to 255, or 0 to 1"):
            model.logits(form)
    with pytest.raises(GlassnetError, match="Use predict"):
        model.logits(x[:, :20])


@pytest.mark.parametrize("channels", [1, 3])
def test_predict_takes_channels_first_as_train_does(tmp_path, channels):
    x, y = flat_pictures([0.2, 0.8], (channels, 8, 10))
    x[:, 0, :, :3] = 1 - x[:, 0, :, :3]
    model = train(stored(tmp_path, x, y), **QUICK)
    expected = model.predict(x.transpose(0, 2, 3, 1))
    assert labels_of(expected) == y.tolist()
    assert model.predict(x) == model.predict(list(x)) == expected
    assert [one.confidence for one in model.predict(x[1])] == pytest.approx([expected[1].confidence])


def test_an_estimators_model_takes_the_arrays_that_it_learned_from():
    x, y = flat_pictures([-2, 1])
    model = Classifier("softmax").fit(x, y).model_
    assert labels_of(model.predict(x)) == model.logits(x).argmax(axis=1).tolist() == y.tolist()


def wide_files(folder, x, y, suffix):
    for number, (picture, label) in enumerate(zip(x, y, strict=True)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(folder / str(label) / f"{number}{suffix}")
    return [folder / str(label) / f"{number}{suffix}" for number, label in enumerate(y)]


@pytest.mark.parametrize(
    ("levels", "dtype", "suffix"),
    [((14_000, 56_000), "u2", ".png"), ((29_000, 29_100), "u2", ".tif"), ((0.9, 230), "f4", ".tif")],
    ids=["alike by themselves", "a narrow band", "floats"],
)
def test_files_of_over_8_bits_keep_their_sets_scale(tmp_path, levels, dtype, suffix):
    x, y = flat_pictures(np.array(levels, float))
    x[y == 0] = levels[0] + (x[y == 0] - levels[0]) / 100
    files = wide_files(tmp_path / "all", x := x.astype(dtype), y, suffix)
    train(tmp_path / "all", out=tmp_path / "model", **QUICK)
    model = load_model(tmp_path / "model")
    for given in (files, list(map(Image.open, files)), x):
        assert labels_of(model.predict(given)) == y.tolist()
    wide_files(tmp_path / "dim", x[y == 0], y[y == 0], suffix)  # By themselves, they have another scale.
    assert evaluate(model, load_data(tmp_path / "dim"), allow_learned=True).accuracy == 1


def test_one_16_bit_file_among_ordinary_ones_changes_nothing(tmp_path):
    x, y = flat_pictures([130, 230])
    files = wide_files(tmp_path, x.astype("u1"), y, ".png")
    expected = load_data(tmp_path).train.inputs
    Image.fromarray(x[0].astype("u1").astype("u2") * 257).save(files[0])
    np.testing.assert_array_equal(load_data(tmp_path).train.inputs, expected)
    assert train(tmp_path, **QUICK).preparation.levels is None


def table(path, order, seed):
    rows = np.random.default_rng(seed).normal(size=(200, 3)).round(3)
    columns = dict(zip(("Petal Width", "height", "age"), rows.T, strict=True))
    columns["label"] = (rows[:, 0] > rows[:, 1]).astype(int)
    columns["petal_width"], columns["other"] = rows[:, 0], -rows[:, 0]
    lines = zip(*([name, *map(str, columns[name])] for name in order), strict=True)
    path.write_text("\n".join(map(",".join, lines)))
    return load_data(path)


def test_a_tables_columns_are_matched_by_name(tmp_path):
    path = tmp_path / "table.csv"
    usual, other = (
        ("Petal Width", "height", "age", "label"),
        ("age", "label", "height", "other", "petal_width"),
    )
    train(table(path, usual, 0), out=tmp_path / "model", **QUICK)
    model = load_model(tmp_path / "model")
    expected = evaluate(model, table(path, usual, 1))
    assert expected.accuracy > 0.95
    np.testing.assert_array_equal(
        evaluate(model, table(path, other, 1)).probabilities, expected.probabilities
    )
    with pytest.raises(GlassnetError, match="learned from all 200"):
        evaluate(model, table(path, other, 0))
    further = [train(table(path, order, 2), resume=model).parameters for order in (usual, other)]
    np.testing.assert_array_equal(*further)
    with pytest.raises(GlassnetError, match=r"table\.csv lacks the column 'height'"):
        evaluate(model, table(path, ("age", "other", "petal_width", "label"), 1))

    named = {"age": [0, 0], "height": [1, -1], "Petal Width": [-1, 1]}
    assert labels_of(model.predict(named)) == model.logits(named).argmax(axis=1).tolist() == [0, 1]
    model.export(tmp_path / "a.onnx")
    metadata = open_session((tmp_path / "a.onnx").read_bytes()).get_modelmeta().custom_metadata_map
    assert metadata["columns"] == '["petal_width", "height", "age"]'
