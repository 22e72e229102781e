"""Arrays, data frames and lists go wherever a path does."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from glassnet import GlassnetError, load_data, train

DIGITS = load_data().test
X, Y = DIGITS.inputs[:60], DIGITS.labels[:60]


@pytest.mark.parametrize(
    "pair",
    [
        (X, Y),
        [X[..., 0] / 255, Y.tolist()],
        (X.reshape(60, -1), np.eye(10)[Y]),
        (torch.tensor(X).movedim(-1, 1) / 255, torch.tensor(Y)),
        ([Image.fromarray(x[..., 0]) for x in X], pd.Series(Y).astype(str)),
        (pd.DataFrame(X.reshape(60, -1)).add_prefix("pixel"), pd.DataFrame(Y)),
    ],
    ids=["as they are", "fractions", "rows and one-hot", "tensors", "images", "frames"],
)
def test_each_form_gives_the_same_examples(pair):
    data = load_data(pair)
    np.testing.assert_array_equal(data.train.inputs, X)
    assert [int(data.classes[label]) for label in data.train.labels] == Y.tolist()


def test_a_pair_for_each_split():
    first, second = (X[:40], Y[:40]), (X[40:], Y[40:])
    for given, other in (((first, second), "test"), ({"val": second, "train": first}, "valid")):
        assert {name: len(split) for name, split in load_data(given).splits.items()} == {
            "train": 40,
            other: 20,
        }


def test_paths_with_labels(tmp_path):
    for number, picture in enumerate(X[:4]):
        Image.fromarray(picture[..., 0]).save(tmp_path / f"{number}.png")
    data = load_data((sorted(tmp_path.iterdir()), ["b", "a", "b", "a"]))
    np.testing.assert_array_equal(data.train.inputs, X[:4])
    assert (data.classes, data.train.labels.tolist()) == (("a", "b"), [1, 0, 1, 0])


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"]).assign(c=True)
    frame["kind"] = np.where(frame.a > frame.b, "high", "low")
    model, new = train((frame[:200].drop(columns="kind"), frame.kind[:200]), "softmax"), frame[200:]
    accuracy = model.evaluate((new[["c", "b", "a"]], new.kind)).accuracy
    assert (
        np.mean([answer.label for answer in model.predict(new.iloc[:, ::-1])] == new.kind) == accuracy > 0.95
    )
    assert model.evaluate(new[["b", "a", "c"]], new.kind).accuracy == accuracy
    assert model.predict(new.iloc[0])[0].label == new.kind.iloc[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((X, Y), r"one pair: train\(\(x, y\)\)"),
        ((X,), r"no data set.*\(x, y\)"),
        (({"x": X, "y": Y},), "no data set"),
        (((np.array(1), np.array(2)),), "no data set"),
        (((X, Y[:5]),), "60 examples, but labels of shape"),
        ((([X[0], X[1, :9]], [0, 1]),), "differ in shape"),
        (((X[:2], ["a", None]),), "Example 2 has the label None"),
        (((pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}), [0, 1]),), "column 'b' holds more than numbers"),
        ((([], []),), "needs numbers"),
    ],
)
def test_a_wrong_guess_is_told_the_right_one(arguments, cause):
    with pytest.raises(GlassnetError, match=cause):
        train(*arguments)
