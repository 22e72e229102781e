from contextlib import nullcontext
from pathlib import Path

import pytest

from glassnet import files
from glassnet.files import atomic_write


def test_a_name_may_be_as_long_as_the_system_allows(tmp_path):
    with atomic_write(tmp_path / ("a" * 255)) as file:
        file.write(b"whole")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]


def test_an_error_names_the_file_and_not_its_draft(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError) as caught, atomic_write(tmp_path / "file" / "inside"):
        pass
    assert caught.value.filename == str(tmp_path / "file" / "inside")


@pytest.mark.parametrize(("refusals", "kept"), [(2, b"new"), (3, b"old")])
def test_windows_waits_a_while_for_a_file_that_another_program_holds(tmp_path, monkeypatch, refusals, kept):
    path, replace, attempts = tmp_path / "model", Path.replace, []
    path.write_bytes(b"old")

    def held(draft, target):
        attempts.append(target)
        if len(attempts) <= refusals:
            raise PermissionError(13, "Access is denied", str(draft))
        replace(draft, target)

    monkeypatch.setattr(files, "_PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", held)
    with nullcontext() if kept == b"new" else pytest.raises(PermissionError), atomic_write(path) as file:
        file.write(b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [kept]
