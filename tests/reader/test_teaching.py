from random import Random

import numpy as np
import pytest
from PIL import Image

from benchmarks.reading_pages import KINDS, Composer
from glassnet import GlassnetError, load_model
from glassnet.data.pictures import open_picture
from glassnet.reader import read
from glassnet.reader.corrections import save_correction
from glassnet.reader.decoding import decode
from glassnet.reader.recogniser import probabilities, reader_model
from glassnet.reader.training.fine_tuning import examples_in, labelled_pictures, vary
from glassnet.reader.training.teaching import teach


def odd_seven(seed):
    """A seven that nobody writes: a triangle."""
    rng = Random(seed)
    page = Composer(rng, 120, 120)
    corners = [(x + rng.gauss(0, 4), y + rng.gauss(0, 4)) for x, y in ((60, 25), (95, 95), (25, 95))]
    page.draw([[*corners, corners[0]]], rng.randint(3, 6))
    return Image.fromarray(~page.ink)


def test_teaching_learns_a_new_form_and_keeps_the_old(tmp_path):
    (tmp_path / "7").mkdir()
    for seed in range(25):
        odd_seven(seed).save(tmp_path / "7" / f"{seed}.png")
    odd_seven(0).save(tmp_path / "7" / "copy.png")
    (tmp_path / "7" / "broken.png").write_bytes(b"no picture")
    taught = teach(tmp_path, steps=60)
    assert (taught.learned_from, taught.before.pictures, taught.after.right) == (20, 5, 5)
    assert taught.before.right < 3
    taught.model.save(tmp_path / "mine.safetensors")
    mine = load_model(tmp_path / "mine.safetensors")
    ordinary = [KINDS["punctuated"](Random(seed)) for seed in range(40)]
    before, after = (
        sum(read(picture, model).text == text for picture, text in ordinary) for model in (None, mine)
    )
    assert after >= before - 3


def test_a_label_without_its_unit_does_not_unteach_the_unit():
    page = Composer(Random(0), 300, 100)
    page.type("15%", 20, 50, 40)
    [example] = examples_in(reader_model(), open_picture(~page.ink), ["15"], digits_only=False)
    assert example.text == "15¤"


def test_labels_of_digits_alone_do_not_unteach_the_point():
    page = Composer(Random(0), 300, 100)
    page.type("12.75", 20, 50, 40)
    [example] = examples_in(reader_model(), open_picture(~page.ink), ["1275"], digits_only=True)
    assert example.text == "12.75"


def test_variations_still_say_their_text():
    model, page, rng = reader_model(), Composer(Random(0), 300, 100), Random(0)
    page.type("20485", 20, 50, 40)
    examples = examples_in(model, open_picture(~page.ink), ["20485"], digits_only=False)
    lines = [vary(model, examples, rng) for _ in range(40)]
    assert len({text for _, text in lines}) > 5
    found = [
        decode(along, model.decoder.symbols) for along in probabilities(model, [strip for strip, _ in lines])
    ]
    assert sum(max(own, key=own.get) == text for own, (_, text) in zip(found, lines, strict=True)) >= 34


def test_corrections_are_what_teach_takes(tmp_path):
    first = save_correction(tmp_path, odd_seven(0), "1")
    second = save_correction(tmp_path, odd_seven(1), "0,5 -2\n3")
    assert save_correction(tmp_path, odd_seven(0), "007") == first
    found = {picture.file.path: picture.rows for picture in labelled_pictures(tmp_path)}
    assert found == {first: ("007",), second: ("0,5 -2", "3")}
    assert np.array_equal(Image.open(first), odd_seven(0))


def test_corrections_leave_another_kind_of_table_alone(tmp_path):
    (tmp_path / "labels.csv").write_text("label;file\n1;a.png\n")
    with pytest.raises(GlassnetError, match="another folder"):
        save_correction(tmp_path, odd_seven(0), "7")
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]


@pytest.mark.parametrize(("label", "message"), [("seven", "not a number"), ("7", "teaching needs 5")])
def test_folders_that_cannot_teach(tmp_path, label, message):
    odd_seven(0).save(tmp_path / "a.png")
    (tmp_path / "labels.csv").write_text(f"file,label\na.png,{label}\n")
    with pytest.raises(GlassnetError, match=message):
        teach(tmp_path)
