"""Arrays, batches and tables of numbers as people download them."""

import pickle
import unicodedata

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from glassnet import GlassnetError, load_data

RANDOM = np.random.default_rng(0)
COARSE = RANDOM.integers(0, 256, (12, 4, 4, 3), np.uint8)
PHOTOS = np.stack([Image.fromarray(each).resize((32, 32), Image.Resampling.BICUBIC) for each in COARSE])
GREY, PLANES, LABELS = PHOTOS[..., :1], PHOTOS.transpose(0, 3, 1, 2).reshape(12, -1), np.arange(12) % 3
FEATURES = RANDOM.normal(size=(30, 3)).round(2).astype(np.float32)
KINDS = ["ash"] * 15 + ["elm"] * 15


def assert_holds(split, inputs, labels=LABELS):
    np.testing.assert_array_equal(split.inputs, inputs, strict=True)
    np.testing.assert_array_equal(split.labels, labels)


def write(path, header, *columns, separator=",", encoding="utf-8"):
    rows = zip(*(np.reshape(column, (len(column), -1)).tolist() for column in columns), strict=True)
    lines = [separator.join(str(cell) for part in row for cell in part) for row in rows]
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join([header.replace(",", separator)] * bool(header) + lines), encoding)
    return path


def test_cifar_100_in_binary(tmp_path):
    (tmp_path / "fine_label_names.txt").write_text("pear\napple\nbee\n")
    for name in ("train.bin", "test.bin"):
        np.c_[LABELS * 0, LABELS, PLANES].astype(np.uint8).tofile(tmp_path / name)
    data = load_data(tmp_path)
    assert data.classes == ("pear", "apple", "bee")
    assert_holds(data.test, PHOTOS)
    (tmp_path / "test.bin").write_bytes(bytes(5000))
    with pytest.raises(GlassnetError, match=r"test\.bin is cut short"):
        load_data(tmp_path)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("names", [("data_batch_1", "batches.meta", ""), ("train", "meta", "fine_")])
def test_pickled_cifar(tmp_path, protocol, names):
    batch, meta, fine = names
    values = {b"data": PLANES, f"{fine}labels".encode(): LABELS.tolist(), b"filenames": [b"a"] * 12}
    (tmp_path / batch).write_bytes(pickle.dumps(values, protocol))
    (tmp_path / meta).write_bytes(pickle.dumps({f"{fine}label_names": [b"c", b"b", b"a"]}, protocol))
    for data in map(load_data, (tmp_path, tmp_path / batch)):
        assert data.classes == ("c", "b", "a")
        assert_holds(data.train, PHOTOS)


def test_a_batch_as_python_2_pickled_it(tmp_path):
    pixels = b"T" + PLANES[0].size.to_bytes(4, "little") + PLANES[0].tobytes()
    kind = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    array = b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R"
    state = b"(K\x01K\x01M\x00\x0c\x86" + kind + b"\x89" + pixels + b"tb"
    (tmp_path / "data_batch_1").write_bytes(b"\x80\x02}(U\x04data" + array + state + b"U\x06labels]K\x07au.")
    assert_holds(load_data(tmp_path).train, PHOTOS[:1], [0])


def test_a_pickles_code_is_not_run(tmp_path):
    (tmp_path / "data_batch_1").write_text(f"cos\nmkdir\n(V{(tmp_path / 'ran').as_posix()}\ntR.", newline="")
    with pytest.raises(GlassnetError, match=r"asks to run os\.mkdir.*binary version"):
        load_data(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("rows", [PLANES, PHOTOS.reshape(12, -1)], ids=["planes", "pixels"])
def test_colour_pixels_in_rows(tmp_path, rows):
    header = ",".join(f"pixel{n:04}" for n in range(3072))
    assert_holds(load_data(write(tmp_path / "a.csv", f"{header},label", rows, LABELS)).train, PHOTOS)
    assert_holds(load_data(write(tmp_path / "b.csv", "", LABELS, rows)).train, PHOTOS)
    np.savez(tmp_path / "a.npz", x=rows / 255, y=LABELS)
    assert_holds(load_data(tmp_path / "a.npz").train, PHOTOS)


def test_features_that_only_count_like_pixels_stay_features(tmp_path):
    np.savez(tmp_path / "a.npz", x=RANDOM.random((12, 768)), y=LABELS)
    assert load_data(tmp_path / "a.npz").train.inputs.shape == (12, 768)
    header = ",".join(a + b for a in "abcdefgh" for b in "stuvwxyz")
    data = load_data(write(tmp_path / "a.csv", f"label,{header}", LABELS, RANDOM.random((12, 64))))
    assert data.train.inputs.shape == (12, 64)


def test_pixel_columns_that_were_sorted_as_text(tmp_path):
    order = sorted(range(1024), key=str)
    header = ",".join(f"pixel{n}" for n in order)
    path = write(tmp_path / "a.csv", f"label,{header}", LABELS, GREY.reshape(12, -1)[:, order])
    assert_holds(load_data(path).train, GREY)


@pytest.mark.parametrize("pictures", [GREY, PHOTOS], ids=["grey", "colour"])
@pytest.mark.parametrize(
    "spell", [lambda x: " ".join(map(str, x)), lambda x: f'"{x}"'], ids=["spaces", "list"]
)
def test_all_pixels_in_one_cell(tmp_path, pictures, spell):
    cells = [spell(picture.ravel().tolist()) for picture in pictures]
    usage = ["Training"] * 6 + ["PublicTest"] * 3 + ["PrivateTest"] * 3
    data = load_data(write(tmp_path / "a.csv", "emotion, Usage, pixels", LABELS, usage, cells))
    for split, rows in zip(data.splits.values(), np.split(np.arange(12), [6, 9]), strict=True):
        assert_holds(split, pictures[rows], LABELS[rows])
    assert_holds(load_data(write(tmp_path / "b.csv", "", LABELS, cells)).train, pictures)
    files = [f"{number}.jpg" for number in range(12)]
    assert_holds(load_data(write(tmp_path / "c.csv", "file,label,x", files, LABELS, cells)).train, pictures)


@pytest.mark.parametrize(
    ("heading", "numbers"),
    [
        *((heading, np.arange(30) + 1) for heading in ("PlantId", "No.", "", "specimen", None)),
        ("specimen", np.arange(30) % 15),
        ("specimen", np.arange(30)[::-1] + 1000),
        ("specimen", RANDOM.permutation(30)),
        ("specimen", np.cumsum(RANDOM.integers(1, 9, 30))),
        ("plant_id", np.arange(30) // 2 * 77),
    ],
)
def test_a_running_number_is_no_feature(tmp_path, heading, numbers, caplog):
    path = write(
        tmp_path / "a.csv", "" if heading is None else f"{heading},a,b,c,kind", numbers, FEATURES, KINDS
    )
    assert_holds(load_data(path).train, FEATURES, [0] * 15 + [1] * 15)
    assert "Passed over" in caplog.text


def test_a_running_number_in_every_split_and_beside_pixels(tmp_path):
    for name, start in (("train", 0), ("test", 12)):
        write(tmp_path / f"{name}.csv", "", np.arange(12) + start, LABELS, GREY.reshape(12, -1))
    assert_holds(load_data(tmp_path).test, GREY)


def test_a_running_number_with_gaps_after_the_features(tmp_path):
    numbers = np.cumsum(np.arange(30) % 3 + 2)
    path = write(tmp_path / "a.csv", "a,b,c,specimen,kind", FEATURES, numbers, KINDS)
    assert load_data(path).train.columns == ("a", "b", "c")


def test_whole_measurements_are_features_and_the_labels_twin_is_none(tmp_path):
    masses, targets = RANDOM.permutation(900)[:30], [0] * 15 + [1] * 15
    path = write(tmp_path / "a.csv", "mass,humid,target,label", masses, masses % 7, targets, KINDS)
    assert load_data(path).train.columns == ("mass", "humid")


def test_a_test_file_without_labels_lends_no_feature_as_one(tmp_path, caplog):
    write(tmp_path / "train.csv", "a,b,c,rooms,sold", FEATURES, np.arange(30) % 4, KINDS)
    write(tmp_path / "test.csv", "a,b,c,rooms", FEATURES, np.arange(30) % 4)
    write(tmp_path / "sample_submission.csv", "id,sold", np.arange(30), KINDS)
    assert list(load_data(tmp_path).splits) == ["train"] and "test.csv (no labels)" in caplog.text
    write(tmp_path / "test.csv", "a,b,rooms,sold", FEATURES, KINDS)
    with pytest.raises(GlassnetError, match=r"test\.csv lacks the column 'c'"):
        load_data(tmp_path)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "names", [("crème", "pâté"), ("maçã", "pão"), ("blå", "größe"), ("5 €", "niño"), ("é", "è")]
)
def test_excels_encodings(tmp_path, encoding, names):
    labels = np.repeat(names, 15)
    data = load_data(
        write(tmp_path / "a.csv", "a,label", FEATURES[:, 0], labels, separator="\t", encoding=encoding)
    )
    assert [data.classes[label] for label in data.train.labels] == labels.tolist()


@settings(max_examples=100)
@given(st.text(st.characters(categories=["L", "S"], min_codepoint=0xA1), min_size=1, max_size=12))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, name):
    path = write(tmp_path_factory.getbasetemp() / "any.csv", "a,label", LABELS / 2, [name, "x"] * 6)
    assert set(load_data(path).classes) == {unicodedata.normalize("NFC", name), "x"}


def save(path, *arrays, **named):
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".csv":
        write(path, "", *arrays)
    elif path.suffix == ".txt":
        np.savetxt(path, np.c_[arrays[0], arrays[1].reshape(12, -1)])
    elif path.suffix == ".mat":
        scipy.io.savemat(path, named)
    else:
        (np.save if path.suffix == ".npy" else np.savez)(path, *arrays, **named)


@pytest.mark.parametrize(
    "files",
    [
        {"X_{}.npy": [GREY], "y_{}.npy": [LABELS]},
        {"{}/images.npy": [GREY], "{}/labels.npy": [LABELS]},
        {"k49-{}-imgs.npz": [GREY], "k49-{}-labels.npz": [LABELS]},
        {"{}.npz": [GREY, LABELS]},
        {"{}_32x32.mat": {"X": np.moveaxis(GREY, 0, -1), "y": LABELS[:, None]}},
        {"X_{}.csv": [GREY], "y_{}.csv": [LABELS]},
        {"{}.txt": [LABELS, GREY]},
        {"{}/data.csv": [LABELS, GREY]},
        {"mnist_{0}.csv/mnist_{0}.csv": [LABELS, GREY]},
        {"mnist_{}.csv": [LABELS, GREY], "mnist_{}_small.csv": [LABELS[:2], GREY[:2]]},
    ],
    ids=lambda files: " ".join(files),
)
def test_a_file_or_two_for_each_split(tmp_path, files):
    Image.new("L", (9, 9)).save(tmp_path / "preview.png")
    for split in ("train", "test"):
        for name, arrays in files.items():
            save(
                tmp_path / name.format(split),
                *([] if isinstance(arrays, dict) else arrays),
                **(arrays if isinstance(arrays, dict) else {}),
            )
    data = load_data(tmp_path)
    assert_holds(data.train, GREY)
    assert_holds(data.test, GREY)


def test_a_file_for_each_class(tmp_path):
    save(tmp_path / "full_numpy_bitmap_cat.npy", GREY[:5].reshape(5, -1))
    save(tmp_path / "full_numpy_bitmap_dog.npy", GREY[5:].reshape(7, -1))
    data = load_data(tmp_path)
    assert data.classes == ("cat", "dog")
    assert_holds(data.train, GREY, [0] * 5 + [1] * 7)


def test_matlabs_rows_get_a_hint_and_can_be_transposed(tmp_path, caplog):
    for name, pictures in (("a.mat", GREY), ("b.mat", PHOTOS)):
        save(tmp_path / name, X=pictures.reshape(12, -1, order="F"), y=LABELS)
        assert_holds(load_data(tmp_path / name, transpose=True).train, pictures)
    assert not caplog.text
    assert_holds(load_data(tmp_path / "a.mat").train, GREY.swapaxes(1, 2))
    assert "--transpose" in caplog.text
    with pytest.raises(GlassnetError, match="holds features"):
        load_data(write(tmp_path / "a.csv", "", FEATURES, KINDS), transpose=True)


def test_emnist_as_a_table_stands_upright_and_has_its_letters(tmp_path):
    (tmp_path / "emnist-letters-mapping.txt").write_text("1 65 97\n2 66 98\n3 67 99\n")
    data = load_data(write(tmp_path / "emnist-letters-train.csv", "", LABELS + 1, GREY.swapaxes(1, 2)))
    assert data.classes == ("A", "B", "C")
    assert_holds(data.train, GREY)


def test_utf_8_among_many_numbers(tmp_path):
    cells = [" ".join(map(str, picture.ravel()[:64])) for picture in GREY]
    names = ["Duë Sîrä-Gaçlôvô"] * 9 + ["other"] * 3
    assert load_data(write(tmp_path / "a.csv", "pixels,label", cells, names)).classes == (names[0], "other")


@pytest.mark.parametrize(
    ("names", "warns"), [(("CAT", "cat"), True), (("cat", "cat."), True), (("A", "a"), False)]
)
def test_two_spellings_of_a_class_are_named(tmp_path, caplog, names, warns):
    load_data(write(tmp_path / "a.csv", "a,b,c,label", FEATURES, np.repeat(names, 15)))
    assert ("count as two classes" in caplog.text) == warns
