import copy
import json
import pickle
from dataclasses import dataclass, replace

import numpy as np
import onnx
import pytest
import safetensors
import safetensors.numpy
from PIL import Image

from glassnet import GlassnetError, load_data, load_model, nn, train
from glassnet.backbones.runtime import open_session
from glassnet.data import Dataset, Split
from glassnet.data.fingerprints import Learned, fingerprints
from glassnet.data.preparation import Preparation
from glassnet.model import Alphabet, Calibration, Classes, Model, Record, export
from glassnet.model.evaluation import evaluate, wilson_interval

EVERY_LAYER = nn.Network(
    *(nn.Conv(5, (3, 2), stride=(1, 2), padding=(1, 0)), nn.BatchNorm(), nn.ReLU(), nn.MaxPool((2, 1))),
    *(nn.Conv(4, 2, bias=False), nn.Tanh(), nn.AveragePool(2, stride=1)),
    nn.Residual(nn.Upsample((2, 3)), nn.Conv(4, (2, 3), (2, 3)), nn.BatchNorm(), nn.GELU()),
    nn.Concat(
        nn.Flatten(), nn.Sequential(nn.Residual(nn.ReLU(), shortcut=nn.Conv(4, 1)), nn.GlobalAveragePool())
    ),
    *(nn.Dense(7), nn.BatchNorm(), nn.Sigmoid(), nn.Dropout(), nn.Dense(3)),
)
PICTURES = np.random.default_rng(0).integers(0, 256, (6, 9, 11, 3), np.uint8)


@dataclass(frozen=True)
class Double(nn.Layer):
    def forward(self, x, weights, run):
        return 2 * x, lambda dy, gradients: 2 * dy


def random_model(network=EVERY_LAYER, **fields):
    preparation, random = Preparation((9, 11, 3), (100, 120, 140), (50, 60, 70)), np.random.default_rng(1)
    layout = network.layout(preparation.shape)
    parameters = random.normal(0, 0.5, layout.parameters.size).astype("f4")
    state = random.uniform(0.5, 2, layout.state.size).astype("f4")
    return replace(Model(preparation, network, parameters, state, Classes(("a", "猫", "c"))), **fields)


def brightest_pixel_model():
    """It answers with the place of the brightest of three pixels."""
    network, parameters = (
        nn.Network(nn.Flatten(), nn.Dense(3)),
        np.r_[np.eye(3).ravel(), 0, 0, 0].astype("f4"),
    )
    return Model(Preparation((1, 3, 1)), network, parameters, np.zeros(0, "f4"), Classes(("a", "b", "c")))


def lit(places, labels, brightness=255):
    inputs = (np.eye(3)[places] * np.reshape(brightness, (-1, 1))).astype(np.uint8)
    return Split(inputs.reshape(-1, 1, 3, 1), np.int32(labels))


def test_a_saved_model_comes_back_the_same_and_saves_the_same_bytes(tmp_path):
    strided = np.arange(12, dtype="f4").reshape(3, 4).T
    model = random_model(
        calibration=Calibration(0.5, 0.7),
        record=Record(other={"seed": np.int64(3)}),
        optimiser={"velocity": strided},
    )
    model.save(tmp_path / "a")
    loaded = load_model(tmp_path / "a")
    loaded.save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert loaded.predict(PICTURES) == model.predict(PICTURES)
    assert loaded.record == {"seed": 3}
    np.testing.assert_array_equal(loaded.optimiser["velocity"], strided)


def test_weights_cannot_be_edited_behind_the_kernels_back():
    own = random_model().parameters.copy()
    model = random_model(parameters=own)
    many = np.tile(PICTURES, (100, 1, 1, 1))
    before = model.logits(many)
    own[:] = 0
    for each in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model, 4))):
        with pytest.raises(ValueError, match="read-only"):
            each.parameters[0] = 1
        np.testing.assert_array_equal(each.logits(many), before)
    assert not copy.replace(model, parameters=own).logits(many).any()


def test_a_file_is_never_written_under_another_kinds_name(tmp_path):
    with pytest.raises(GlassnetError, match=r"does not end in \.onnx"):
        random_model().export(tmp_path / "a.html")
    with pytest.raises(GlassnetError, match=r"ending \.safetensors"):
        random_model().save(tmp_path / "a.ONNX")
    assert not list(tmp_path.iterdir())


def test_a_part_of_ones_own_that_would_come_back_different_is_not_written(tmp_path):
    class Weighted(nn.CrossEntropy):
        def __init__(self, weight=1):
            super().__init__()
            self.weight = weight

        def probabilities(self, logits):
            return super().probabilities(self.weight * logits)

    with pytest.raises(GlassnetError, match="weight as a field"):
        random_model(loss=Weighted(3)).save(tmp_path / "a")
    with pytest.raises(GlassnetError, match="probabilities in its own way"):
        random_model(loss=Weighted(3)).export(tmp_path / "a.onnx")
    with pytest.raises(GlassnetError, match="Rename it"):
        random_model(nn.Network(type("ReLU", (Double,), {})(), nn.Flatten(), nn.Dense(3))).save(
            tmp_path / "a"
        )


def test_a_users_layer_is_built_only_from_the_class_given(tmp_path):
    model = random_model(nn.Network(Double(), nn.Flatten(), nn.Dense(3)))
    model.save(tmp_path / "a")
    with pytest.raises(GlassnetError, match=r"layers=\[Double\]"):
        load_model(tmp_path / "a")
    assert load_model(tmp_path / "a", layers=[Double]).predict(PICTURES) == model.predict(PICTURES)
    with pytest.raises(GlassnetError, match="Double is not one of glassnet's layers"):
        model.export(tmp_path / "a.onnx")


@pytest.mark.parametrize(
    ("lie", "cause"),
    [
        (lambda about, tensors: about.update(format=99), "Upgrade glassnet"),
        (lambda about, tensors: about.pop("loss"), "lacks 'loss'"),
        (lambda about, tensors: about["decoder"]["names"].pop(), "do not match its classes"),
        (lambda about, tensors: about["network"][9].update(units=10**12), "do not match its network"),
        (lambda about, tensors: about["network"][0].update(type="os.system"), "not part of glassnet"),
        (lambda about, tensors: about["preparation"].update(std=[0]), "normalisation"),
        (lambda about, tensors: about["calibration"].update(temperature=0), "calibration"),
        (lambda about, tensors: tensors["parameters.0.b"].fill(np.nan), "not finite"),
        (lambda about, tensors: tensors.update({"parameters.0.b": np.zeros((1, 5), "f4")}), "has shape"),
    ],
)
def test_a_file_that_lies_is_refused(tmp_path, lie, cause):
    random_model().save(tmp_path / "a")
    with safetensors.safe_open(tmp_path / "a", "np") as file:
        about = json.loads(file.metadata()["glassnet"])
    tensors = safetensors.numpy.load_file(tmp_path / "a")
    lie(about, tensors)
    safetensors.numpy.save_file(tensors, tmp_path / "b", {"glassnet": json.dumps(about)})
    with pytest.raises(GlassnetError, match=cause):
        load_model(tmp_path / "b")


def test_cut_short_and_foreign_files_are_refused(tmp_path):
    random_model().save(tmp_path / "a")
    whole, foreign = (tmp_path / "a").read_bytes(), safetensors.numpy.save({"w": np.zeros(2)})
    for content in (b"", whole[:100], whole[:-1], pickle.dumps({}), foreign):
        (tmp_path / "a").write_bytes(content)
        with pytest.raises(GlassnetError, match="another program's" if content is foreign else "cut short"):
            load_model(tmp_path / "a")


def test_stored_fingerprints_never_change():
    assert fingerprints(load_data().train.take([0])).tolist() == [[4274774885424573195]]


def test_every_form_of_a_picture_gets_one_answer(tmp_path):
    model, picture = random_model(), PICTURES[0]
    Image.fromarray(picture).save(tmp_path / "a.png")
    (expected,) = model.predict(picture)
    for form in (
        tmp_path / "a.png",
        (tmp_path / "a.png").read_bytes(),
        Image.fromarray(picture),
        picture / 255,
    ):
        assert model.predict(form) == [expected]
    assert sum(expected.probabilities.values()) == pytest.approx(1)
    assert model.predict([]) == []


def test_a_model_of_rows_takes_only_rows():
    model = replace(brightest_pixel_model(), preparation=Preparation((3,)))
    assert [answer.label for answer in model.predict([[0, 9, 1], [0, 1, 9]])] == ["b", "c"]
    with pytest.raises(GlassnetError, match="rows of 3 numbers"):
        model.predict("a.png")
    with pytest.raises(GlassnetError, match="shape"):
        evaluate(model, Dataset(("a",), lit([0], [0])))


def test_classes_are_matched_by_name(caplog):
    data = Dataset(("C", "a", "new"), lit([2, 2, 1, 0, 0], [0, 0, 0, 1, 2]))
    score = evaluate(brightest_pixel_model(), data)
    assert score.confusion.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 2]]
    assert (score.accuracy, score.per_class) == (0.75, {"a": 1, "b": None, "c": 2 / 3})
    assert "(new)" in caplog.text
    with pytest.raises(GlassnetError, match="matched by name"):
        evaluate(brightest_pixel_model(), replace(data, classes=("0", "1", "2")))


def test_what_a_model_learned_from_is_no_test():
    known = lit([0, 1], [0, 1])
    model = replace(brightest_pixel_model(), learned=Learned.of(known))
    mixed = Dataset(model.classes, Split.joined([known, lit([2, 2], [2, 0], [99, 98])]))
    assert (evaluate(model, mixed).count, evaluate(model, mixed).accuracy) == (2, 0.5)
    with pytest.raises(GlassnetError, match="learned from all 2"):
        evaluate(model, Dataset(model.classes, known))
    assert evaluate(model, Dataset(model.classes, known), allow_learned=True).learned


def test_the_interval_is_scipys():
    from scipy.stats import binomtest

    for right, count in ((0, 5), (81, 263), (10, 10)):
        expected = binomtest(right, count).proportion_ci(method="wilson")
        assert wilson_interval(right / count, count) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("temperature", [0.3, 4])
def test_calibration_recovers_a_known_temperature(temperature):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 4))
    labels = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    fitted = Calibration.fit(logits * temperature, labels, nn.CrossEntropy())
    assert fitted.temperature == pytest.approx(temperature, rel=0.07)


def test_the_temperature_is_the_one_that_scipy_finds():
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    random = np.random.default_rng(0)
    logits = random.normal(0, 5, (200, 3))
    labels = (logits / 3 + random.gumbel(size=logits.shape)).argmax(axis=1)
    targets = np.where(np.eye(3)[labels], 201, 1 / 2)
    best = minimize_scalar(lambda t: -(targets * log_softmax(logits / t, axis=1)).sum(), bounds=(0.1, 10)).x
    assert Calibration.fit(logits, labels, nn.CrossEntropy()).temperature == pytest.approx(best, rel=0.02)


def test_four_right_answers_do_not_make_a_model_certain():
    logits = np.float32([[3, 0], [0, 3]] * 2)
    fitted = Calibration.fit(logits, np.int32([0, 1, 0, 1]), nn.CrossEntropy())
    assert nn.CrossEntropy().probabilities(logits / fitted.temperature).max() == pytest.approx(
        5 / 6, abs=0.01
    )


def test_the_torch_module_gives_the_models_logits():
    import torch

    model, random_state = random_model(), torch.get_rng_state()
    logits = model.to_torch()(torch.tensor(PICTURES).movedim(-1, 1).float())
    np.testing.assert_allclose(logits.detach(), model.logits(PICTURES), atol=1e-5)
    assert logits.requires_grad and torch.equal(random_state, torch.get_rng_state())
    with pytest.raises(GlassnetError, match=r"Double .* no PyTorch form"):
        random_model(nn.Network(nn.Flatten(), Double(), nn.Dense(3))).to_torch()


def test_an_embedding_is_what_the_last_layer_sees():
    model = random_model()
    head = model.layout.parameters.of_layer(model.parameters, len(EVERY_LAYER.layers) - 1)
    for given in (PICTURES, list(map(Image.fromarray, PICTURES))):
        np.testing.assert_allclose(
            model.embed(given) @ head["W"] + head["b"], model.logits(PICTURES), atol=1e-5
        )
    assert model.embed([]).shape == (0, 7)
    plain = random_model(nn.Network(nn.Flatten(), nn.Dense(3)))
    np.testing.assert_array_equal(plain.embed(PICTURES), plain.normalised(PICTURES).reshape(6, -1))


def test_the_summary_counts_every_weight_once():
    layers = (model := random_model()).summary().layers
    assert sum(layer.weights for layer in layers) == model.parameters.size
    assert layers[1] == ("0 Conv(5, (3, 2), stride=(1, 2), padding=(1, 0))", (9, 5, 5), 3 * 2 * 3 * 5 + 5)


def test_every_layer_has_an_onnx_and_a_torch_form_and_is_tested():
    from glassnet.model import torch_module

    assert (
        set(export.LAYERS) == set(torch_module.LAYERS) == set(nn.LAYERS) == set(map(type, EVERY_LAYER.walk()))
    )


@pytest.mark.parametrize("loss", [nn.CrossEntropy(), nn.Logistic()])
def test_onnx_gives_the_models_answers(tmp_path, loss):
    model = random_model(loss=loss)
    threshold = float(np.median(model.probabilities(PICTURES).max(axis=1)))
    for calibration in (Calibration(0.4), Calibration(1, threshold)):
        model = replace(model, calibration=calibration)
        model.export(tmp_path / "a.onnx")
        onnx.checker.check_model(tmp_path / "a.onnx", full_check=True)
        probabilities, sure = open_session((tmp_path / "a.onnx").read_bytes()).run(
            None, {"pictures": PICTURES}
        )
        np.testing.assert_allclose(probabilities, model.probabilities(PICTURES), atol=1e-5)
        assert sure.tolist() == [answer.sure for answer in model.predict(PICTURES)]


def test_a_model_of_pixels_doubts_pictures_unlike_its_own_and_so_does_its_export(shared_data, tmp_path):
    faces, bees = (load_data(shared_data / "folders" / name) for name in ("faces", "ants-bees"))
    train(faces, "softmax", epochs=1, lr=1e-4, out=tmp_path / "a")
    model = load_model(tmp_path / "a")
    model = replace(model, calibration=replace(model.calibration, threshold=0))
    pictures = np.concatenate([faces.test.inputs[:100], bees.test.inputs[:100]])
    sure = [answer.sure for answer in model.predict(pictures)]
    assert sum(sure[:100]) >= 96 and sum(sure[100:]) <= 16
    model.export(tmp_path / "a.onnx")
    assert (
        open_session((tmp_path / "a.onnx").read_bytes()).run(["sure"], {"pictures": pictures})[0].tolist()
        == sure
    )


def test_an_exported_reader_takes_any_width(tmp_path):
    model = random_model(nn.Network(nn.Conv(4, (9, 3))), decoder=Alphabet("123"), loss=nn.CTC())
    model.export(tmp_path / "a.onnx")
    wide = np.tile(PICTURES, (1, 1, 3, 1))
    (probabilities,) = open_session((tmp_path / "a.onnx").read_bytes()).run(None, {"pictures": wide})
    np.testing.assert_allclose(probabilities, model.probabilities(wide), atol=1e-5)
