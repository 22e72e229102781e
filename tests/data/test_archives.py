import gzip
import io
import os
import shutil
import tarfile
import zipfile

import pytest
from PIL import Image

from glassnet import GlassnetError, load_data
from glassnet.data.sources import SAMPLE, archives


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GLASSNET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache" / "archives"


def png(tone):
    file = io.BytesIO()
    Image.new("L", (8, 8), tone).save(file, "PNG")
    return file.getvalue()


PETS = {"cat/1.png": png(10), "cat/2.png": png(20), "dög/1.png": png(30)}
EXPECTED = [("cat", 10), ("cat", 20), ("dög", 30)]


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def tarred(members, compression="gz"):
    """A member whose content is a string is a link to that path."""
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=f"w:{compression}") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def load(folder, name, content):
    (folder / name).write_bytes(content)
    return load_data(folder / name)


def tones(data, split="train"):
    own = data.splits[split]
    return [(data.classes[label], x[0, 0, 0]) for label, x in zip(own.labels, own.inputs, strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pets.zip", zipped(PETS)),
        ("pets.ZIP", zipped({f"v1/pets/{name}": x for name, x in PETS.items()} | {"__MACOSX/._a.png": b""})),
        ("pets.zip", zipped({name.replace("/", "\\"): x for name, x in PETS.items()})),
        (
            "pets.zip",
            zipped({n.replace("ö", "@@"): x for n, x in PETS.items()}).replace(b"d@@g", "dög".encode()),
        ),
        ("pets.zip", zipped({"inner.zip": zipped(PETS)})),
        (
            "pets.zip",
            zipped(
                {
                    "cat.zip": zipped({"1.png": png(10), "2.png": png(20)}),
                    "dög.tgz": tarred({"1.png": png(30)}),
                }
            ),
        ),
        ("pets.tar", tarred(PETS, "")),
        ("pets.tgz", tarred({f"./{name}": x for name, x in PETS.items()})),
        *((f"pets.tar.{kind}", tarred(PETS, kind)) for kind in ("gz", "bz2", "xz", "zst")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_reads_as_its_folder_would(tmp_path, name, content):
    data = load(tmp_path, name, content)
    assert (data.name, tones(data)) == ("pets", EXPECTED)


def test_a_competitions_archive_of_archives_and_tables(tmp_path):
    members = {
        "train.zip": zipped({"train/7.png": png(10), "train/8.png": png(30)}),
        "test.zip": zipped({"test/7.png": png(99)}),
        "labels.csv.zip": zipped({"labels.csv": "id,label\n7,cat\n8,dog"}),
        "sample_submission.csv": "id,label\n7,cat",
    }
    data = load(tmp_path, "contest.zip", zipped(members))
    assert (tones(data), data.test) == ([("cat", 10), ("dog", 30)], None)
    shutil.unpack_archive(tmp_path / "contest.zip", tmp_path / "unpacked")
    assert tones(load_data(tmp_path / "unpacked")) == tones(data)


def test_packed_tables_and_idx_files(tmp_path):
    table = b"label,a\nx,1.5\ny,2"
    assert load(tmp_path, "a.csv.gz", gzip.compress(table)).train.inputs.tolist() == [[1.5], [2]]
    assert len(load(tmp_path, "a.zip", zipped({"train.csv": table, "test.csv": table})).test) == 2
    members = {f"MNIST/raw/{path.name}": path.read_bytes() for path in SAMPLE.iterdir()}
    assert len(load(tmp_path, "b.zip", zipped(members)).test) == 1000


def test_an_archive_beside_its_unpacked_folder_is_left_packed(tmp_path, cache):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "train.zip").write_bytes(zipped(PETS))
    shutil.unpack_archive(tmp_path / "set" / "train.zip", tmp_path / "set" / "train")
    assert tones(load_data(tmp_path / "set")) == EXPECTED and not cache.exists()


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    "name", ["../../../../../stray.txt", "a/../../../../../../stray.txt", "{}/stray.txt"]
)
def test_no_member_is_written_outside_the_cache(tmp_path, cache, pack, name):
    name = name.format(tmp_path.as_posix())
    try:
        data = load(tmp_path, "a.zip" if pack is zipped else "a.tgz", pack(PETS | {name: b"x"}))
        assert tones(data) == EXPECTED
    except GlassnetError as error:
        assert "outside its own folder" in str(error) and not any(cache.iterdir())
    assert all(path.is_relative_to(cache) for path in tmp_path.rglob("stray.txt"))


def test_links_are_passed_over(tmp_path, caplog):
    (tmp_path / "mine").mkdir()
    members = PETS | {"link": str(tmp_path / "mine"), "link/stray.txt": b"x"}
    assert tones(load(tmp_path, "a.tgz", tarred(members))) == EXPECTED
    assert "only plain files" in caplog.text and not any((tmp_path / "mine").iterdir())


@pytest.mark.parametrize("pack", [zipped, tarred])
@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [
        ("MAX_BYTES", 10**6, "GB"),
        ("ANY_RATIO_BYTES", 0, "200 times its own size"),
        ("MAX_MEMBERS", 3, "3 files"),
    ],
)
def test_limits(tmp_path, cache, monkeypatch, pack, limit, value, cause):
    monkeypatch.setattr(archives, limit, value)
    with pytest.raises(GlassnetError, match=f"unpacks to over .*{cause}"):
        load(tmp_path, "a.zip" if pack is zipped else "a.tgz", pack(PETS | {"zeros": bytes(10**7)}))
    assert not any(cache.iterdir())


def test_a_huge_member_is_refused_by_its_header_alone(tmp_path):
    member = tarfile.TarInfo("huge")
    member.size = 2**40
    with pytest.raises(GlassnetError, match="over 16 GB"):
        load(tmp_path, "a.tgz", gzip.compress(member.tobuf()))


@pytest.mark.parametrize(
    ("name", "content"), [("a.zip", zipped(PETS)), ("a.tgz", tarred(PETS))], ids=["zip", "tar"]
)
def test_a_broken_download(tmp_path, name, content):
    for broken in (content[: len(content) // 2], b"<html>Sign in</html>"):
        with pytest.raises(GlassnetError, match=r"a\.\w+ is damaged or cut short"):
            load(tmp_path, name, broken)


def test_a_tar_with_a_changed_byte_is_not_read_as_a_smaller_one(tmp_path):
    content = bytearray(tarred(PETS, ""))
    content[2 * 1024 + 3] ^= 1  # in the third member's header
    with pytest.raises(GlassnetError, match="damaged"):
        load(tmp_path, "a.tar", content)
    content = bytearray(tarred(PETS))
    content[-6] ^= 1  # in gzip's checksum
    with pytest.raises(GlassnetError, match="damaged"):
        load(tmp_path, "a.tgz", content)


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(png(99)), os.unlink])
def test_it_is_unpacked_once_and_again_after_damage(tmp_path, monkeypatch, damage):
    path = load(tmp_path, "a.zip", zipped(PETS)).train.files[0].path
    with monkeypatch.context() as patch:
        patch.delattr(archives, "_extract")
        assert tones(load_data(tmp_path / "a.zip")) == EXPECTED
    damage(path)
    assert tones(load_data(tmp_path / "a.zip")) == EXPECTED


def test_archives_that_were_not_used_lately_make_room(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(archives, "MAX_BYTES", sum(map(len, PETS.values())))
    load(tmp_path, "old.zip", zipped(PETS))
    os.utime(next(cache.iterdir()), (0, 0))
    load(tmp_path, "new.zip", zipped(PETS))
    assert [path.name for path in cache.glob("*/[a-z]*")] == ["new"]
