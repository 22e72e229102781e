import gzip
import hashlib
import http.server
import shutil
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.io

from glassnet import GlassnetError, load_data
from glassnet.data.sources import SAMPLE, downloads

DIGITS = tuple("0123456789")


@pytest.fixture(scope="module")
def digits():
    split = load_data().train.take(np.arange(60))
    return split.inputs, split.labels


def assert_holds(split, inputs, labels):
    assert split.inputs.flags.c_contiguous
    assert (split.inputs.dtype, split.labels.dtype) == (inputs.dtype, np.int32)
    np.testing.assert_array_equal(split.inputs, inputs)
    np.testing.assert_array_equal(split.labels, labels)


def test_mnist_matches_its_published_checksum_and_the_sample_comes_from_it(shared_data):
    mnist, sample = load_data(shared_data / "mnist"), load_data()
    header = np.array([0x803, 10_000, 28, 28], ">u4").tobytes()
    assert hashlib.md5(header + mnist.test.inputs.tobytes()).hexdigest() == "2646ac647ad5339dbf082846283269ea"
    assert mnist.classes == sample.classes == DIGITS
    for name, count in (("train", 5000), ("test", 1000)):
        whole, part = mnist.splits[name], sample.splits[name]
        label_of = dict(zip(map(np.ndarray.tobytes, whole.inputs), whole.labels, strict=True))
        assert [label_of[picture.tobytes()] for picture in part.inputs] == part.labels.tolist()
        assert len(part) == count


def test_loading_idx_imports_no_slow_library():
    code = "import sys, glassnet; glassnet.load_data(); print({'PIL', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_idx_unzipped_with_windows_names(tmp_path):
    for file in SAMPLE.glob("*.gz"):
        (tmp_path / file.stem.replace("-idx", ".idx")).write_bytes(gzip.decompress(file.read_bytes()))
    assert_holds(load_data(tmp_path).test, load_data().test.inputs, load_data().test.labels)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-999], "cut short"),
        (lambda data: gzip.decompress(data)[:-1], "cut short"),
        (lambda data: b"<html>Not found</html>", "not an IDX"),
        (lambda data: b"\0\0\x08\x03" + b"\x7f" * 12, "claims over"),
    ],
)
def test_damaged_idx(tmp_path, damage, cause):
    file = shutil.copytree(SAMPLE, tmp_path / "set") / "test-images-idx3-ubyte.gz"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(GlassnetError, match=f"test-images.*{cause}"):
        load_data(file.parent)


def test_mnist_all_mat(tmp_path, digits):
    x, y = digits
    arrays = {f"{split}{d}": x[y == d].reshape(-1, 784) for split in ("train", "test") for d in range(10)}
    scipy.io.savemat(tmp_path / "mnist_all.mat", arrays)
    order = np.argsort(y, kind="stable")
    assert_holds(load_data(tmp_path / "mnist_all.mat").test, x[order], y[order])


@pytest.mark.parametrize("kind", [object, str])
def test_matlab_counts_its_named_classes_from_1(tmp_path, kind):
    names = np.array(["ox", "zebra", "cat"], kind)  # cells, or padded rows
    scipy.io.savemat(tmp_path / "a.mat", {"x": np.eye(3, 2), "y": [3, 1, 2], "classes": names})
    scipy.io.savemat(tmp_path / "b.mat", {"x": np.eye(3, 2), "y": names[[2, 0, 1]]})
    for data in map(load_data, tmp_path.iterdir()):
        assert [data.classes[label] for label in data.train.labels] == ["cat", "ox", "zebra"]


@pytest.mark.parametrize(
    "arrays",
    [
        lambda x, y: {"x_train": x[..., 0], "y_train": y, "x_test": x[:5, ..., 0], "y_test": y[:5]},
        lambda x, y: {"train_images": x, "train_labels": y[:, None]},
        lambda x, y: {"X": x.reshape(-1, 784) / 255, "Y": np.eye(10)[y]},
        lambda x, y: {"trainX": x.transpose(0, 3, 1, 2), "trainY": y.astype(str)},
        lambda x, y: {"data": x.reshape(-1, 784).T, "label": y[None].astype(float)},
        lambda x, y: {"arr_0": x, "arr_1": y},
    ],
)
def test_npz_layouts(tmp_path, digits, arrays):
    np.savez(tmp_path / "a.npz", **arrays(*digits))
    assert_holds(load_data(tmp_path / "a.npz").train, *digits)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": np.zeros((3, 4)), "y": np.zeros(2)}, "3 examples, but labels"),
        ({"x": np.full((2, 4), np.nan), "y": [0, 1]}, "example 1 has a missing"),
        ({"x": np.zeros((2, 4)), "y": [0.5, 1]}, "not whole numbers"),
        ({"x": np.array([{}, {}]), "y": [0, 1]}, "plain arrays"),
        ({"weights": np.zeros(2)}, "holds weights, but no inputs"),
    ],
)
def test_bad_npz(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(GlassnetError, match=cause):
        load_data(tmp_path / "a.npz")


PIXELS = [f"pixel{index}" for index in range(784)]
TABLES = {
    "kaggle": lambda x, y: [["label", *PIXELS], *([b, *a] for a, b in zip(x, y, strict=True))],
    "label first": lambda x, y: [[b, *a] for a, b in zip(x, y, strict=True)],
    "label last": lambda x, y: [[*a, b] for a, b in zip(x, y, strict=True)],
    "openml": lambda x, y: [[*PIXELS, "class"], *([*a, b] for a, b in zip(x, y, strict=True))],
    "pandas": lambda x, y: [["", *range(785)], *([n, y[n], *x[n]] for n in range(len(y)))],
    "savetxt": lambda x, y: [[f"{v:.3e}" for v in (b, *a)] for a, b in zip(x, y, strict=True)],
    "title": lambda x, y: [["My digits"], [], *TABLES["kaggle"](x, y), [""] * 785],
}


@pytest.mark.parametrize("layout", TABLES)
@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "utf-8-sig"), ("\t", "utf-8")])
def test_csv_layouts(tmp_path, digits, layout, separator, encoding):
    rows = TABLES[layout](digits[0].reshape(-1, 784).tolist(), digits[1].tolist())
    (tmp_path / "a.csv").write_text("\r\n".join(separator.join(map(str, row)) for row in rows), encoding)
    data = load_data(tmp_path / "a.csv")
    assert data.classes == DIGITS
    assert_holds(data.train, *digits)


@pytest.mark.parametrize("last", [False, True])
def test_csv_sorted_by_class_without_a_header(tmp_path, last):
    split = load_data().train
    split = split.take(np.argsort(split.labels, kind="stable")[:600])
    columns = [split.labels[:, None], split.inputs.reshape(-1, 784)]
    np.savetxt(tmp_path / "a.csv", np.hstack(columns[::-1] if last else columns), "%d", ",")
    assert_holds(load_data(tmp_path / "a.csv").train, split.inputs, split.labels)


def test_kaggles_unlabelled_test_file_is_left_out_or_refused(tmp_path, digits):
    rows = digits[0].reshape(-1, 784)
    np.savetxt(tmp_path / "train.csv", np.c_[digits[1], rows], "%d", ",")
    np.savetxt(tmp_path / "test.csv", rows, "%d", ",", header=",".join(PIXELS), comments="")
    assert list(load_data(tmp_path).splits) == ["train"]
    with pytest.raises(GlassnetError, match="no labels"):
        load_data(tmp_path / "test.csv")


def test_columns_are_matched_by_heading_and_notes_are_left_out(tmp_path):
    (tmp_path / "train.csv").write_text("a,b,label,note\n1,2,x,checked\n3,4,y,fine")
    (tmp_path / "test.csv").write_text("label,b,a\ny,6,5")
    assert_holds(load_data(tmp_path).test, np.float32([[5, 6]]), [1])


@pytest.mark.parametrize(
    "text",
    [
        "x,y,kind\n1,2,a\n3,4,b\n5,6,a",
        "u,v,kind,notes\n1,2,a,\n3,4,b,odd one\n5,6,a",
        "who,u,v,kind,state\nAl,1,2,a,seen\nBo,3,4,b,seen\nCy,5,6,a,seen",
        'u,v,label,comment\n1,2,a,"two\nlines"\n3,4,b,\n5,6,a,',
    ],
)
def test_the_label_is_told_from_coordinates_and_notes(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    data = load_data(tmp_path / "a.csv")
    assert data.classes == ("a", "b")
    assert_holds(data.train, np.float32([[1, 2], [3, 4], [5, 6]]), [0, 1, 0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("value", [256, -1, 0.5])
def test_one_late_value_that_is_no_byte_is_kept(tmp_path, value):
    (tmp_path / "a.csv").write_text("label,a\n" + "0,7\n" * 5000 + f"1,{value}")
    assert load_data(tmp_path / "a.csv").train.inputs.ravel().tolist() == [7] * 5000 + [value]


def test_pixels_of_0_and_1_are_black_and_white(tmp_path, digits):
    ink = digits[0] > 127
    np.savetxt(tmp_path / "a.csv", np.c_[digits[1], ink.reshape(-1, 784)], "%d", ",")
    assert_holds(load_data(tmp_path / "a.csv").train, ink * np.uint8(255), digits[1])


def test_csv_of_features_with_decimal_commas_and_named_classes(tmp_path):
    (tmp_path / "a.csv").write_text("length;width;kind\n1,5;-2;Äpfel\n3;0,25;pear, red\n", "utf-8")
    data = load_data(tmp_path / "a.csv")
    assert data.classes == ("pear, red", "Äpfel")
    assert_holds(data.train, np.float32([[1.5, -2], [3, 0.25]]), [1, 0])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("label,a,b\n0,1,2\n1,3\n0,1,2\n", "line 3 has 2 values, not 3"),
        ("label,a,b\n0,1,2\n\n1,x,2\n", "line 4, column 2: 'x'"),
        ("label,a,b\n0,1,2\n,1,2\n", "line 3 has no label"),
        ("0,5,1\n1,6,0\n0,7,1\n", "which column holds the labels"),
        ("a,kind,site\n1,x,p\n2,y,p\n3,x,q", "which column holds the labels"),
        ("grade,site,a\n1,p,0.5\n2,q,1.5\n1,q,2.5", "which column holds the labels"),
        ("label,a,b\n", "no rows"),
        ("label,a\n" + "0,1\n1,2\n" * 20 + "n/a,3", "line 42 has the label 'n/a' among numbers"),
        ("0,n/a,1.5\n1,2,2.5\n", "line 1, column 2: 'n/a'"),
        ("label;a;b\n0;1,5;1.200\n1;2;900", "line 2: '1.200' has a point"),
        ("a,b\n" + "".join(f"0.{n},{n * n}\n" for n in range(8)), "which column holds the labels"),
        ("label,a\n0,1\n1,2\nNaN,3", "line 4 has the label 'NaN' among numbers"),
        ("label,a,split\n0,1,train\n1,2,extra", "line 3 has 'extra' for a split"),
        ("label,pixels\n0," + "1 " * 64 + "\n1," + "1 " * 65, "line 3 has 65 pixels, not 64"),
        ("", "is empty"),
        ("cat\ndog\ncat", "no columns of numbers"),
    ],
)
def test_bad_csv(tmp_path, text, cause):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(GlassnetError, match=cause):
        load_data(tmp_path / "a.csv")


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server that has the sample under good/ and rubbish under bad/."""
    contents = [(SAMPLE / name.replace("t10k", "test")).read_bytes() for name in downloads.FILES["mnist"]]
    for name, content in zip(downloads.FILES["mnist"], contents, strict=True):
        for folder, served in (("good", content), ("bad", b"rubbish")):
            (tmp_path / folder).mkdir(exist_ok=True)
            (tmp_path / folder / name).write_bytes(served)
    monkeypatch.setitem(downloads.MD5, "mnist", [hashlib.md5(content).hexdigest() for content in contents])
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()

        def use(*folders):
            urls = [f"http://127.0.0.1:{server.server_port}/{folder}/" for folder in folders]
            monkeypatch.setitem(downloads.MIRRORS, "mnist", urls)
            return server

        yield use
        server.shutdown()


def test_download_passes_over_bad_mirrors_and_happens_once(mirror):
    mirror("missing", "bad", "good")
    assert len(load_data("mnist").test) == 1000
    mirror("missing")
    assert len(load_data("mnist").train) == 5000


def test_cifar10_by_name(mirror, tmp_path, monkeypatch):
    folder = tmp_path / "cifar-10-batches-bin"
    folder.mkdir()
    (folder / "batches.meta.txt").write_text("plane\ncar\n\n")
    for name, label in (("data_batch_1", 1), ("data_batch_2", 0), ("test_batch", 1)):
        (folder / f"{name}.bin").write_bytes(bytes([label]) + bytes([9] * 1024 + [8] * 1024 + [7] * 1024))
    packed = Path(shutil.make_archive("good/cifar-10-binary", "gztar", tmp_path, folder.name))
    monkeypatch.setitem(downloads.MD5, "cifar10", [hashlib.md5(packed.read_bytes()).hexdigest()])
    mirror("good")
    monkeypatch.setitem(downloads.MIRRORS, "cifar10", downloads.MIRRORS["mnist"])
    for _ in range(2):
        data = load_data("cifar10")
        assert (data.name, data.classes, len(data.test)) == ("cifar10", ("plane", "car"), 1)
        assert_holds(data.train, np.tile(np.uint8([9, 8, 7]), (2, 32, 32, 1)), [1, 0])
        packed.unlink(missing_ok=True)


def test_a_failed_download_says_why_and_keeps_nothing(mirror, tmp_path):
    server = mirror("missing", "bad")
    with pytest.raises(GlassnetError, match=r"answered 404.*wrong checksum"):
        load_data("mnist")
    server.shutdown()
    server.server_close()
    with pytest.raises(GlassnetError, match=r"no connection.*folder's path"):
        load_data("mnist")
    assert not list((tmp_path / "cache" / "data" / "mnist").iterdir())
