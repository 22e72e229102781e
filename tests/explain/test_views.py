import dataclasses

import numpy as np
import pytest
from PIL import Image

import glassnet
from glassnet import GlassnetError, explain, nn
from glassnet.data import Dataset, Split
from glassnet.data.preparation import Preparation
from glassnet.explain.mistakes import Mistakes
from glassnet.explain.tiles import diverging
from glassnet.explain.view import _style
from glassnet.model import Classes, Model
from glassnet.model.evaluation import Evaluation
from glassnet.reader.recogniser import reader_model
from glassnet.training.learner import Learner


def by_hand(network, shape, weights, classes="ab"):
    layout = network.layout(shape)
    parameters = layout.parameters.start("zeros")
    for name, array in weights.items():
        layout.parameters.named(parameters)[name][...] = array
    return Model(Preparation(shape), network, parameters, layout.state.start(), Classes(tuple(classes)))


def test_show_picks_ten_of_each_class_from_each_split(digits):
    view = explain.show(digits)
    for name, split in digits.splits.items():
        for number, label in enumerate(digits.classes):
            assert split.labels[view.chosen[name][label]].tolist() == [number] * 10
    strips = view.figure().axes[1].images
    assert len(strips) == 10
    last = strips[3].get_array()[:, -28:, :1]
    np.testing.assert_array_equal(last, digits.test.inputs[view.chosen["test"]["3"][-1]])


def test_show_one_example(digits):
    view = explain.show(digits, 17, split="test")
    assert view.label == str(digits.test.labels[17])
    np.testing.assert_array_equal(
        view.figure().axes[0].images[0].get_array()[..., :1], digits.test.inputs[17]
    )
    with pytest.raises(GlassnetError, match="has 0 to 999"):
        explain.show(digits, 1000, split="test")


def test_curves_draw_the_history_and_the_test_split_only_on_request(softmax, fast):
    view = explain.learning_curves({"a": softmax, "b": fast})
    assert [(curve.run, curve.split) for curve in view.curves] == [
        ("a", "train"),
        ("a", "valid"),
        ("b", "train"),
    ]
    drawn = view.figure().axes[1].lines[1].get_ydata()
    assert drawn.tolist() == [entry["valid"]["accuracy"] for entry in softmax.record["history"]]
    assert (
        explain.learning_curves(softmax, test=True).curves[-1].accuracy[-1]
        == softmax.record["accuracy"]["test"]
    )
    with pytest.raises(GlassnetError, match="--test-curve"):
        explain.learning_curves(fast, test=True)


def test_softmax_weights_are_pictures_on_a_scale_centred_on_zero(softmax):
    view = explain.weight_pictures(softmax)
    assert view.weights.shape == (10, 28, 28, 1)
    assert view.weights[0, 12:16, 13:15].mean() < 0 < view.weights[1, 12:16, 13:15].mean()  # 0 is hollow.
    blue, white, red = diverging(np.array([-0.1, 0, 3.0]), limit=0.1).astype(int)
    assert blue[2] > blue[0] and red[0] > red[2] and white.min() > 240


def test_hidden_units_are_ranked_by_what_they_say_for_a_class():
    network = nn.Network(nn.Flatten(), nn.Dense(3), nn.Sigmoid(), nn.Dense(2))
    model = by_hand(network, (2, 2, 1), {"1.W": np.eye(4, 3), "3.W": [[0, 1], [5, 5], [2, 0]]})
    assert explain.weight_pictures(model, "a").units == [2, 1, 0]
    view = explain.weight_pictures(model, "b")
    assert view.units == [0, 1, 2]
    assert view.weights[2, ..., 0].tolist() == [[0, 0], [1, 0]]
    with pytest.raises(GlassnetError, match="no class 'c'"):
        explain.weight_pictures(model, "c")


def test_what_hidden_units_learned_is_like_their_actors_face(shared_data):
    data = glassnet.load_data(shared_data / "folders" / "faces")
    model = glassnet.train(data, "mlp", hidden=[128], epochs=10)
    faces = model.normalised(model.inputs_of(data.train))

    def likeness(pictures, number):
        own = faces[data.train.labels == number].mean(axis=0) - faces.mean(axis=0)
        return np.mean([np.corrcoef(picture.ravel(), own.ravel())[0, 1] for picture in pictures])

    views = [explain.weight_pictures(model, name) for name in data.classes]
    likenesses = np.array([[likeness(view.tiles(), n) for n in range(6)] for view in views])
    raw = [likeness(explain.weight_pictures(model, data.classes[n], raw=True).tiles(), n) for n in range(6)]
    assert likenesses.diagonal().mean() > 0.25 and np.mean(raw) < 0.05
    assert np.sum(likenesses.argmax(axis=1) == range(6)) >= 5
    assert "less its random start" in str(views[0])


def test_filters_keep_their_orientation():
    kernel = np.arange(12).reshape(2, 3, 1, 2)
    model = by_hand(nn.Network(nn.Conv(2, (2, 3)), nn.Flatten(), nn.Dense(2)), (4, 4, 1), {"0.W": kernel})
    np.testing.assert_array_equal(explain.weight_pictures(model).weights[1], kernel[..., 1])


def test_why_finds_the_pixels_that_a_model_looks_at():
    looks = np.zeros((20, 20, 2))
    looks[3, 15, 0] = looks[16, 2, 1] = 1
    model = by_hand(nn.Network(nn.Flatten(), nn.Dense(2)), (20, 20, 1), {"1.W": looks.reshape(-1, 2)})
    picture = np.zeros((20, 20), np.uint8)
    picture[3, 15], picture[16, 2], picture[10, 10] = 255, 100, 255
    view = explain.why_this_answer(model, picture)
    assert view.label == "a"
    assert view.importance[3, 15] == pytest.approx(1, abs=0.02)
    assert view.importance[16, 2] == pytest.approx(-100 / 255, abs=0.02)
    assert view.importance[10, 10] == 0
    assert "top right" in str(view)
    np.testing.assert_allclose(
        explain.why_this_answer(model, picture, "b").importance, -view.importance, atol=1e-6
    )


def test_why_gives_every_layers_activations_and_the_models_own_answer(fast, digits):
    picture = digits.test.inputs[0]
    view, answer = explain.why_this_answer(fast, picture), fast.predict(picture)[0]
    assert [output.shape for output in view.activations.values()] == list(fast.layout.shapes[1:])
    assert view.probabilities == pytest.approx(answer.probabilities)


def test_whys_gradient_is_the_slope_of_the_log_odds_in_each_pixel(digits):
    model, picture = glassnet.train(digits, "sigmoid", epochs=3), digits.test.inputs[0]
    view = explain.why_this_answer(model, picture, "3")

    def log_odds(pixels):
        x = (pixels - model.preparation.mean[0]) / model.preparation.std[0]
        logits = model.network.forward(x[None], model.parameters.astype(float), model.state)[0][0]
        odds = np.exp(logits / model.calibration.temperature)
        return np.log(odds[3] / (odds.sum() - odds[3]))

    nudge = np.random.default_rng(0).normal(0, 1e-3, picture.shape)
    rise = (log_odds(view.seen + nudge) - log_odds(view.seen - nudge)) / 2
    assert np.sum(view.gradient * nudge) == pytest.approx(rise, rel=1e-3)


def test_why_refuses_a_reader(digits):
    with pytest.raises(GlassnetError, match="reads numbers"):
        explain.why_this_answer(reader_model(), digits.test.inputs[0])


def test_why_sees_through_a_backbone(shared_data):
    random, classes = np.random.default_rng(0), np.arange(24, dtype=np.int32) % 2
    pictures = random.integers(110, 140, (24, 64, 64, 3), np.uint8)
    pictures[classes == 1, 6:20, 42:58] = 255, 0, 0
    weights = shared_data / "weights" / "alexnet-features.safetensors"
    model = glassnet.train(
        Dataset(("plain", "marked"), Split(pictures, classes)), "alexnet", weights=weights, epochs=20, valid=0
    )
    view = explain.why_this_answer(model, pictures[1])
    assert "The top right of the picture speaks most for marked" in str(view)
    assert view.activations["alexnet 1"].shape == (56, 56, 64)
    assert view.activations["alexnet 4"].shape == (13, 13, 256)
    assert explain.weight_pictures(model).weights.shape == (64, 11, 11, 3)


def test_health_counts_dead_units(rows):
    network = nn.Network(nn.Dense(4), nn.ReLU(), nn.Dense(2))
    model = by_hand(
        network, (5,), {"0.W": np.eye(5, 4), "0.b": [1, -9, -9, -9], "2.W": np.eye(4, 2)}, rows.classes
    )
    view = explain.check_health(model, rows)
    assert view.idle == {"1 ReLU, dead": 0.75}
    assert list(view.gradients) == ["0 Dense", "2 Dense"]


def test_health_explains_a_saturated_network_after_training_too(digits):
    view = explain.check_health(glassnet.train(digits, "sigmoid", init="uniform", epochs=1), digits)
    assert view.idle["2 Sigmoid, saturated"] > 0.8
    assert "saturated" in view.verdict


def test_mistakes_worked_by_hand():
    probabilities = np.array([[0.95, 0.05], [0.95, 0.05], [0.35, 0.65], [0.01, 0.99]])
    examples = Split(np.zeros((4, 3), np.float32), np.array([0, 1, 1, 0], np.int32))
    view = Mistakes(Evaluation(("a", "b"), examples, probabilities, "four"))
    assert view.confusion.tolist() == [[1, 1], [1, 1]]
    assert view.errors.tolist() == [3, 1]
    assert view.mix_ups == [("a", "b", 1), ("b", "a", 1)]
    assert view.calibration_error == pytest.approx((0.35 + abs(0.95 + 0.95 + 0.99 - 1)) / 4)


def flipped(data, share=0.02):
    random, labels = np.random.default_rng(1), data.train.labels.copy()
    flips = random.choice(len(labels), int(share * len(labels)), replace=False)
    labels[flips] = (labels[flips] + random.integers(1, 10, len(flips))) % 10
    return dataclasses.replace(data, train=Split(data.train.inputs, labels)), flips


def test_nearly_all_flipped_mnist_labels_are_among_the_first_three_percent(shared_data):
    data, flips = flipped(glassnet.load_data(shared_data / "mnist"))
    found = np.isin(flips, explain.suspect_labels(data).order[:1800])
    print(f"{found.sum()} of {len(flips)}")
    assert found.mean() >= 0.98


def test_judges_of_a_large_set_learn_from_a_part_but_judge_it_all(monkeypatch):
    x = np.random.default_rng(0).normal(size=(3000, 3)).astype(np.float32)
    labels = (x[:, 0] > 0).astype(np.int32)
    x[:30, 1], labels[:30], wrong = 9, 2, 30 + x[30:, 0].argmax()
    labels[wrong] = 0
    sizes, fit = [], Learner.fit

    def counted(learner, splits, *rest):
        sizes.append(np.bincount(splits.train.labels).tolist())
        return fit(learner, splits, *rest)

    monkeypatch.setattr(Learner, "fit", counted)
    monkeypatch.setattr("glassnet.explain.labels._MOST_EXAMPLES", 300)
    monkeypatch.setattr("glassnet.explain.labels._MOST_OF_A_CLASS", 50)
    view = explain.suspect_labels(Dataset(("low", "high", "rare"), Split(x, labels)))
    assert sizes == [[100, 100, 20]] * 3
    assert (view.judged.count, view.order[0]) == (3000, wrong)
    assert view.judged.examples.inputs is x


def test_a_class_too_small_to_judge_is_not_accused(rows):
    labels = rows.train.labels.copy()
    labels[:2], labels[10] = 2, 1 - labels[10]
    inputs = rows.train.inputs.copy()
    inputs[10, 2] *= 3 / abs(inputs[10, 2])
    view = explain.suspect_labels(Dataset(("low", "high", "rare"), Split(inputs, labels)))
    assert view.order[0] == 10
    assert not {0, 1} & set(view.order)


def test_every_view_draws_rows_of_numbers(rows):
    model = glassnet.train(rows, "mlp", hidden=[8], lr=0.02)
    why = explain.why_this_answer(model, rows.test.inputs[np.abs(rows.test.inputs[:, 2]).argmax()])
    assert why.importance.argmax() == 2
    views = [
        why,
        explain.show(rows),
        explain.weight_pictures(model),
        explain.two_weight_landscape(model, rows, grid=5),
    ]
    for view in [*views, explain.check_health(model, rows), explain.find_mistakes(model, rows)]:
        assert view._repr_png_().startswith(b"\x89PNG")


def test_names_are_drawn_as_they_are_written(rows, tmp_path):
    view = explain.show(dataclasses.replace(rows, classes=(r"$\frac{$", "猫\n")))
    for suffix in ("png", "svg", "pdf"):
        view.save(tmp_path / f"figure.{suffix}")
    assert Image.open(tmp_path / "figure.png").width > 1000
    with pytest.raises(GlassnetError, match="does not end in"):
        view.save(tmp_path / "figure.doc")


def test_a_system_font_without_a_bold_causes_no_complaint(rows, monkeypatch, caplog):
    monkeypatch.setitem(_style(), "font.family", ["DejaVu Sans", "cmtt10"])  # as Arial Unicode MS on a Mac
    assert explain.show(rows)._repr_png_().startswith(b"\x89PNG")
    assert caplog.messages == []
