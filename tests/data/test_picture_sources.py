import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from glassnet import GlassnetError, load_data
from glassnet.data import Split, hold_out
from glassnet.data.duplicates import find_groups, report_duplicates
from glassnet.data.fingerprints import Learned
from glassnet.data.rotations import rotated_pairs
from glassnet.data.sources import picture_files


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


def photo(seed, size=(120, 90)):
    pixels = np.random.default_rng(seed).integers(0, 256, (24, 24, 3), np.uint8)
    return Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)


def lay_out(root, *names):
    for seed, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        photo(seed).save(root / name, "JPEG")


def contents(data):
    return {
        name: [(data.classes[label], file.path.name) for label, file in zip(s.labels, s.files, strict=True)]
        for name, s in data.splits.items()
    }


def test_a_folder_per_class_with_the_usual_clutter(tmp_path, caplog):
    lay_out(tmp_path, "猫/1.jpg", "猫/2021/2.JPG", "cafe\u0301/3.jpeg", ".git/x.jpg", "__MACOSX/猫/._1.jpg")
    (tmp_path / "notes").mkdir()
    for name in ("notes/a.txt", "猫/Thumbs.db", "猫/broken.jpg", "results.csv"):
        (tmp_path / name).write_text("a,b")
    data = load_data(tmp_path)
    assert contents(data) == {"train": [("caf\xe9", "3.jpeg"), ("猫", "1.jpg"), ("猫", "2.JPG")]}
    assert data.train.inputs.shape == (3, 64, 64, 3)
    assert "broken.jpg" in caplog.text


def test_split_folders_in_any_case_under_an_archives_extra_level(tmp_path):
    names = "Train/a/1.jpg", "Train/b/2.jpg", "VAL/b/3.jpg", "Test/B/4.jpg"
    lay_out(tmp_path / "pets", *names)
    expected = {
        "train": [("a", "1.jpg"), ("b", "2.jpg")],
        "valid": [("b", "3.jpg")],
        "test": [("b", "4.jpg")],
    }
    assert contents(load_data(tmp_path)) == expected


def test_train_can_be_a_vehicle(tmp_path):
    lay_out(tmp_path, "train/1.jpg", "train/steam/2.jpg", "bus/3.jpg")
    assert load_data(tmp_path).classes == ("bus", "train")


def test_unlabelled_test_pictures_are_no_class(tmp_path):
    lay_out(tmp_path, "train/a/1.jpg", "train/b/2.jpg", "test/3.jpg")
    assert contents(load_data(tmp_path)) == {"train": [("a", "1.jpg"), ("b", "2.jpg")]}


def test_loose_pictures_get_advice(tmp_path):
    lay_out(tmp_path, "1.jpg")
    with pytest.raises(GlassnetError, match="folder of their own"):
        load_data(tmp_path)


def test_small_grey_pictures_keep_their_pixels(tmp_path):
    digits = load_data().train.inputs[:4]
    for index, digit in enumerate(digits):
        (tmp_path / str(index)).mkdir()
        Image.fromarray(digit[..., 0]).convert("RGB").save(tmp_path / str(index) / "a.png")
    np.testing.assert_array_equal(load_data(tmp_path).train.inputs, digits)


@pytest.mark.parametrize(
    "text",
    [
        "pics/a.png,red,0,0,50,40\npics/a.png,blue,50,0,100,40",
        'file,label,box\npics/a.png,red,"0,0,50,40"\npics\\a.png,blue,"50,0,100,40"',
        "name\timage_id\tfile\tbbox\nred\t1\tpics/a.png\t0,0,50,40\nblue\t2\tpics/a.png\t50,0,100,40",
        "Faces\n\nFile;Label;X;Y;Width;Height\npics/a.png;red;0;0;50;40\n;;\npics/a.png; blue;50;0;50,0;40",
    ],
)
def test_a_csv_of_files_with_boxes(tmp_path, text):
    (tmp_path / "pics").mkdir()
    picture = Image.new("RGB", (100, 40), "red")
    picture.paste("blue", (50, 0, 100, 40))
    picture.save(tmp_path / "pics" / "a.png")
    (tmp_path / "labels.csv").write_text(text)
    data = load_data(tmp_path)
    assert [data.classes[label] for label in data.train.labels] == ["red", "blue"]
    assert data.train.inputs.mean(axis=(1, 2)).tolist() == [[255, 0, 0], [0, 0, 255]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("file,label\na.jpg,x\nb.jpg,", "line 3 needs both"),
        ("file,label,box\na.jpg,x,1 2 3", "line 2: '1 2 3' is not a box"),
        ("file,colour,size\na.jpg,x,y", "Head it 'label'"),
        ("file,split\na.jpg,train", "Head it 'label'"),
        ('file,label\na.jpg,"x\nb.jpg,y', "line 2 opens a quotation mark"),
        ("file,label\nmissing.jpg,x", "None of the 1 pictures"),
    ],
)
def test_bad_csv_of_files(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(GlassnetError, match=cause):
        load_data(tmp_path / "a.csv")


def test_a_large_file_is_decoded_once_until_it_changes(tmp_path, monkeypatch):
    (tmp_path / "a").mkdir()
    photo(0, (900, 600)).save(tmp_path / "a" / "1.bmp")
    first = load_data(tmp_path).train
    with monkeypatch.context() as patch:
        patch.delattr(picture_files, "open_cropped")
        again = load_data(tmp_path).train
    assert again.files == first.files and np.array_equal(again.inputs, first.inputs)
    photo(1, (900, 600)).save(tmp_path / "a" / "1.bmp")
    assert not np.array_equal(load_data(tmp_path).train.inputs, first.inputs)


@given(st.lists(st.integers(0, 30), min_size=1, max_size=5).filter(any), st.integers(0, 99))
def test_each_class_is_held_out_in_proportion(sizes, seed):
    labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    for groups in (None, np.arange(len(labels))):
        kept, held = hold_out(labels, 0.2, seed, groups)
        assert sorted([*kept, *held]) == list(range(len(labels)))
        wanted = [min(max(round(size / 5), 1), size - 1) if size else 0 for size in sizes]
        assert np.bincount(labels[held], minlength=len(sizes)).tolist() == wanted
        assert np.array_equal(held, hold_out(labels, 0.2, seed, groups)[1])


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 12)), min_size=1, max_size=60), st.integers(0, 99)
)
def test_groups_stay_on_one_side_and_every_class_stays_in_training(examples, seed):
    labels, groups = np.array(examples, np.int32).T
    kept, held = hold_out(labels, 0.3, seed, groups)
    assert not set(groups[kept]) & set(groups[held])
    assert set(labels[kept]) == set(labels)


def test_copies_and_bursts_are_grouped(tmp_path):
    lay_out(tmp_path, *(f"{label}/{number}.jpg" for label in "ab" for number in range(5)))
    photo(0).crop((1, 1, 120, 90)).resize((200, 150)).save(tmp_path / "a" / "copy.jpg", quality=50)
    for seed, second in ((20, 1), (21, 3), (22, 30)):
        exif = Image.Exif()
        exif.get_ifd(0x8769)[0x9003] = f"2024:05:06 07:08:{second:02}"
        photo(seed).save(tmp_path / "b" / f"at{second}.jpg", exif=exif)
    split = load_data(tmp_path).train
    groups = find_groups(split)
    names = np.array([file.path.stem for file in split.files])
    together = [names[groups == group].tolist() for group in set(groups) if (groups == group).sum() > 1]
    assert sorted(together) == [["0", "copy"], ["at1", "at3"]]


TURNS = {
    "mirrored": ImageOps.mirror,
    "quarter": lambda image: image.rotate(90, expand=True),
    "tilted": lambda image: image.rotate(17),
    "framed": lambda image: ImageOps.flip(image).rotate(-40, expand=True),
}


def test_mirrored_and_rotated_copies_are_grouped_with_their_photo_alone(tmp_path):
    for seed in range(12):
        (tmp_path / "ab"[seed % 2]).mkdir(exist_ok=True)
        for name, turn in {"plain": Image.Image.copy, **TURNS}.items():
            turn(photo(seed, (240, 180))).save(tmp_path / "ab"[seed % 2] / f"{seed}-{name}.jpg")
    split = load_data(tmp_path).train
    seeds = [file.path.stem.partition("-")[0] for file in split.files]
    groups = find_groups(split).tolist()
    assert len(set(zip(seeds, groups, strict=True))) == len(set(groups)) == 12


def test_real_photos_are_not_taken_for_rotated_copies(shared_data):
    for name in ("faces", "trashnet", "ants-bees"):
        assert rotated_pairs(load_data(shared_data / "folders" / name).train) == []


def test_turned_copies_in_an_array_are_grouped():
    digits = load_data().train.take(np.arange(200))
    turned = [digits.inputs, digits.inputs[:, :, ::-1], np.rot90(digits.inputs, axes=(1, 2))]
    groups = find_groups(Split(np.concatenate(turned), np.tile(digits.labels, 3))).reshape(3, -1)
    assert (groups == groups[0]).all() and len(set(groups[0])) == 200


def test_a_turned_copy_in_the_test_split_is_named_and_is_no_test(tmp_path, caplog):
    lay_out(tmp_path, "train/a/1.jpg", "train/a/2.jpg", "train/b/3.jpg", "test/b/new.jpg")
    for name in ("mirrored", "quarter"):
        TURNS[name](photo(2)).save(tmp_path / "test" / "b" / f"{name}.jpg")
    report_duplicates(data := load_data(tmp_path))
    assert all(word in caplog.text for word in ("two splits", "mirrored.jpg", "quarter.jpg"))
    assert Learned.of(data.train).includes(data.test).tolist() == [True, False, True]


def test_duplicates_across_splits_and_labels_are_named(tmp_path, caplog):
    lay_out(
        tmp_path,
        "train/a/1.jpg",
        "train/a/2.jpg",
        "train/b/3.jpg",
        "test/a/4.jpg",
        "test/b/5.jpg",
        "train/b/6.jpg",
    )
    report_duplicates(load_data(tmp_path))
    assert not caplog.messages
    shutil.copy(tmp_path / "train/a/1.jpg", tmp_path / "train/b/again.jpg")
    photo(2, (240, 180)).save(tmp_path / "test/b/larger.jpg")
    data = load_data(tmp_path)
    report_duplicates(data)
    labels, splits = caplog.messages
    assert "two labels" in labels and "again.jpg" in labels
    assert "two splits" in splits and "larger.jpg" in splits
    assert Learned.of(data.train).includes(data.test).tolist() == [False, False, True]


def test_a_list_finds_files_whatever_system_spelled_their_names(tmp_path):
    lay_out(tmp_path, "Pics/cafe\u0301.JPG", "Pics/th\xe9.jpg")
    (tmp_path / "Labels.csv").write_text("pics\\caf\xe9.jpg,a\nPics/the\u0301.jpg,b", "utf-8")
    first, second = load_data(tmp_path).train.files
    assert first.path.samefile(tmp_path / "Pics/cafe\u0301.JPG")
    assert second.path.samefile(tmp_path / "Pics/th\xe9.jpg")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("file,label\n0.jpg,12|34\n1.jpg,5|6", ["12|34", "5|6"]),
        ('file,kind,notes\n0.jpg,a,"torn,\n\nand wet"\n1.jpg,5" nail,', ["a", '5" nail']),
    ],
)
def test_bars_quotes_and_line_breaks_inside_cells(tmp_path, text, labels):
    lay_out(tmp_path, "0.jpg", "1.jpg")
    (tmp_path / "labels.csv").write_text(text)
    assert [label for label, _ in contents(load_data(tmp_path))["train"]] == labels
