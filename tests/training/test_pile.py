import shutil

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from glassnet import GlassnetError, Pile, load_data
from glassnet.data.label_file import LabelFile
from glassnet.training import active_learning


def test_a_few_answers_label_a_pile_and_train_reads_only_them(shared_data, tmp_path):
    truth = {}
    for name in ("ants", "bees"):
        for file in sorted((shared_data / "folders" / "ants-bees" / "train" / name).iterdir())[:15]:
            truth[shutil.copyfile(file, tmp_path / f"={len(truth)}, é.jpg")] = name
    (tmp_path / "broken.jpg").touch()
    pile = Pile(tmp_path)
    assert pile.guesses() == {} and not (tmp_path / "labels.csv").exists()
    for _ in range(4):
        for path in pile.suggest(2):
            pile.label(path, truth[path])
    answers, guesses = pile.answers, pile.guesses()
    assert len(answers) == 8 and set(pile.suggest(99)) == guesses.keys() == truth.keys() - answers.keys()
    # Rounding changes which pictures are asked about, and each guess is 4.5%. The worst seen is 82%.
    assert np.mean([guess.label == truth[path] for path, guess in guesses.items()]) > 0.75

    data = load_data(tmp_path)
    labels = [data.classes[label] for label in data.train.labels]
    assert dict(zip((file.path for file in data.train.files), labels, strict=True)) == answers
    first, second, *_ = answers
    pile.label(first.name, "wasps")
    pile.label([second], None)
    assert Pile(tmp_path).answers == {path: answers[path] for path in answers if path != second} | {
        first: "wasps"
    }
    with pytest.raises(GlassnetError, match="not in the pile"):
        pile.label("broken.jpg", "ants")


def test_the_label_file_keeps_what_others_wrote_in_it(tmp_path):
    file, path = LabelFile(tmp_path), tmp_path / "labels.csv"
    file.set({"a.jpg": "cat"})
    path.write_text("File;Label\na.jpg;chat\nsub\\gone.jpg;bête\n", "cp1252")
    file.set({"b.jpg": 'big, "old" dog'})
    expected = {"a.jpg": "chat", "sub/gone.jpg": "bête", "b.jpg": 'big, "old" dog'}
    assert LabelFile(tmp_path).labels() == expected
    for label in ("", "=1+1", "two\nlines"):
        with pytest.raises(GlassnetError, match="cannot name a class"):
            file.set({"a.jpg": label})
    path.write_text(text := "file,label,note\na.jpg,cat,blurred\n")
    with pytest.raises(GlassnetError, match="could lose"):
        file.set({"b.jpg": "dog"})
    assert path.read_text() == text


def test_the_scores_are_a_ridge_regressions_with_each_answer_really_left_out():
    points, answered = np.random.default_rng(0).normal(size=(30, 8)).astype("f4"), np.arange(12)
    targets = np.eye(3)[answered % 3] - 1 / 3
    scores, left_out = active_learning.class_scores(points, answered, answered % 3)
    ridge = Ridge(0.1, fit_intercept=False)
    np.testing.assert_allclose(scores, ridge.fit(points[:12], targets).predict(points), atol=1e-4)
    np.testing.assert_allclose(
        left_out[:1], ridge.fit(points[1:12], targets[1:]).predict(points[:1]), atol=1e-3
    )


def test_the_closest_calls_are_asked_first_and_not_their_neighbours():
    angles = np.linspace(0, np.pi / 2, 101)
    points = np.column_stack([np.cos(angles), np.sin(angles)]).astype("f4")
    order = active_learning.by_doubt(points, np.array([0, 100]), np.int32([0, 1])).tolist()
    first, second = active_learning.unalike(points, order, 2)
    assert first == 50 and abs(second - 50) in (5, 6)
