import pytest
from PIL import Image

from glassnet import load_data
from glassnet.model import Prediction
from glassnet.model.sorting import JOURNAL, Sorter


def answer(label):
    return Prediction(label or "cat", 1, label is not None, True, {})


def contents(root):
    return {path.relative_to(root).as_posix(): path.read_text() for path in root.glob("*/*")}


@pytest.fixture
def sort(tmp_path):
    """One run over pictures that each hold their own name, with these answers. None is unsure."""

    def run(classes=("cat", "dog"), **answers):
        (tmp_path / "in").mkdir(exist_ok=True)
        sorter = Sorter(tmp_path / "out", classes)
        for name, label in answers.items():
            (tmp_path / "in" / f"{name}.png").write_text(name)
            sorter.copy(tmp_path / "in" / f"{name}.png", answer(label))
        assert set(answers) <= {path.stem for path in (tmp_path / "in").iterdir()}
        return contents(tmp_path / "out")

    return run


def test_folders_stay_inside_and_unsure_is_always_for_doubts(sort):
    classes = "../up", "T-shirt/top", "Unsure", "NUL"
    assert sort(classes, **dict(zip("abcd", classes, strict=True)), e=None) == {
        "_up/a.png": "a",
        "T-shirt_top/b.png": "b",
        "Unsure-2/c.png": "c",
        "_NUL/d.png": "d",
        "unsure/e.png": "e",
    }


def test_sorted_folders_differ_and_are_allowed_on_every_system(tmp_path):
    classes = "caf\xe9", "CAFE\u0301", "COM\xb9", "nul .txt", "conin$"
    folders = [folder.name for folder in Sorter(tmp_path, classes).folders.values()]
    assert folders == ["caf\xe9", "CAFE\u0301-2", "_COM\xb9", "_nul .txt", "_conin$"]


def test_pictures_of_one_name_are_numbered_alike_in_a_later_run(tmp_path):
    pictures = [tmp_path / str(n) / "p.png" for n in range(4)]
    for picture, content in zip(pictures, "xyxz", strict=True):
        picture.parent.mkdir()
        picture.write_text(content)
    for step in (1, -1):
        sorter = Sorter(tmp_path / "out", ("a",))
        names = [sorter.copy(picture, answer("a")).name for picture in pictures[::step]]
        assert names[::step] == ["p.png", "p-2.png", "p.png", "p-3.png"]
    assert len(contents(tmp_path / "out")) == 3


def test_a_copy_follows_a_better_models_answer(sort, tmp_path):
    sort(a="cat", b=None, c="dog")
    assert sort(a="dog", b="cat", c="dog") == {"dog/a.png": "a", "cat/b.png": "b", "dog/c.png": "c"}
    assert sort(("ox", "cat"), a="ox", c=None) == {"ox/a.png": "a", "cat/b.png": "b", "unsure/c.png": "c"}
    assert not (tmp_path / "out" / "dog").exists()


def test_what_the_user_moved_edited_or_added_stays(sort, tmp_path):
    sort(a="cat", b="cat", c=None, d="cat")
    out = tmp_path / "out"
    for folder in ("dog", "bird"):
        (out / folder).mkdir()
    (out / "cat/a.png").rename(out / "dog/rex.png")
    (out / "cat/b.png").write_text("b, cropped")
    (out / "unsure/c.png").rename(out / "bird/c.png")
    (out / "dog/d.png").write_text("another")
    expected = {"dog/rex.png": "a", "cat/b.png": "b, cropped", "bird/c.png": "c", "dog/d.png": "another"}
    for _ in range(2):
        assert sort(a="cat", b="dog", c="cat", d="dog") == expected | {"dog/d-2.png": "d"}


def test_a_copy_that_the_user_moves_back_stays_there(sort, tmp_path):
    sort(a="cat", b="cat")
    sort(a="dog")
    (tmp_path / "out/dog/a.png").rename(tmp_path / "out/cat/a.png")
    assert sort(a="dog") == {"cat/a.png": "a", "cat/b.png": "b"}


def test_without_a_journal_only_the_unsure_move(sort, tmp_path):
    sort(a="cat", b=None)
    (tmp_path / "out" / JOURNAL).write_text('["..", "x", "1"]\n[3, 4, 5]\n["cat", "a.p')
    assert sort(a="dog", b="dog") == {"cat/a.png": "a", "dog/b.png": "b"}


def test_sorting_among_the_pictures_themselves(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/a.png").write_text("a")
    for label in ("cat", "dog"):
        sorter = Sorter(tmp_path, (label,))
        (picture,) = sorter.not_yet_sorted(sorted(tmp_path.glob("*/*")))
        sorter.copy(picture, answer(label))
        assert contents(tmp_path) == {"inbox/a.png": "a", f"{label}/a.png": "a"}


def test_training_on_sorted_folders_passes_over_unsure(tmp_path, caplog):
    sorter = Sorter(tmp_path / "out", ("cat", "dog"))
    for tone, label in enumerate(["cat", "dog", None, "cat", None]):
        Image.new("L", (8, 8), tone).save(tmp_path / "a.png")
        sorter.copy(tmp_path / "a.png", answer(label))
    data = load_data(tmp_path / "out")
    assert (data.classes, data.train.inputs[:, 0, 0, 0].tolist()) == (("cat", "dog"), [3, 0, 1])
    assert "2 pictures in unsure (not sorted yet" in caplog.text
