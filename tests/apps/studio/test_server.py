import csv
import io
import mimetypes
import queue
import sys
import time
from urllib.parse import urlsplit

import openpyxl
import pytest
import requests
from PIL import Image

import glassnet
from glassnet.apps.studio.project import Project
from glassnet.apps.studio.routes import LARGEST_UPLOAD, Studio
from glassnet.apps.studio.server import _opened, serve
from glassnet.training.run_state import is_unfinished


def test_only_the_right_token_host_and_origin_get_in(studio):
    get, port = studio.session.get, urlsplit(studio.address).port
    assert get(studio.address).status_code == 200
    assert get(studio.address, headers={"Host": f"localhost:{port}"}).status_code == 200
    for address in (
        f"http://127.0.0.1:{port}/",
        f"http://127.0.0.1:{port}/api/project",
        studio.address[:-2] + "/",
    ):
        assert get(address).status_code == 403
    for headers in ({"Host": f"example.org:{port}"}, {"Origin": "http://example.org"}, {"Origin": "null"}):
        assert studio.session.post(f"{studio.address}api/classes?class=x", headers=headers).status_code == 403
    assert not (studio.folder / "classes" / "x").exists()
    assert "default-src 'self'" in get(studio.address).headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "name", ["..", "../outside", "..\\outside", "a/b", "", "NUL", ".hidden", "a\0b", "x" * 300]
)
def test_no_name_reaches_outside_the_project(studio, written, name):
    outside = studio.folder.parent / "outside"
    outside.mkdir(exist_ok=True)
    assert studio.ask("POST", "example", written("1"), name="a.png", **{"class": name}).status_code == 400
    assert studio.ask("DELETE", "classes", **{"class": name}).status_code == 404
    for method, thing in (
        ("GET", "model"),
        ("GET", "report"),
        ("GET", "page"),
        ("DELETE", "runs"),
        ("DELETE", "pages"),
    ):
        assert studio.ask(method, thing, run=name, page=name).status_code == 404
    assert studio.ask("POST", "example", written("1"), name=name, **{"class": "safe"}).ok
    assert studio.ask("POST", "runs", {"data": str(outside)}).status_code == 400
    assert sorted(path.name for path in studio.folder.parent.iterdir()) == ["outside", "project"]
    assert not any(outside.iterdir())


def test_bad_uploads_are_refused_by_name_and_leave_nothing(studio):
    answer = studio.ask("POST", "pages", b"not a picture", name="notes.jpg")
    assert answer.status_code == 400
    assert "notes.jpg" in answer.json()["error"]
    request = studio.session.prepare_request(requests.Request("POST", f"{studio.address}api/pages?name=a"))
    request.headers["Content-Length"] = str(LARGEST_UPLOAD + 1)
    assert studio.session.send(request, timeout=60).status_code == 413
    studio.session.close()
    assert not list(studio.folder.glob("pages/notes*"))
    for asked in (
        {"data": "sample", "lr": -1},
        {"data": "sample", "lr": "fast"},
        {"data": "sample", "recipe": []},
        b"{",
    ):
        assert studio.ask("POST", "runs", asked).status_code == 400


def numbers_in_csv(studio):
    rows = csv.DictReader(io.StringIO(studio.ask("GET", "csv").content.decode("utf-8-sig")))
    return [(row["file"], row["text"], row["sure"]) for row in rows]


def test_corrections_reach_the_downloads_and_the_folder_that_teach_takes(studio, written):
    picture = written("41", "70")
    studio.ask("POST", "pages", picture, name="=sum.png")
    [reading] = studio.ask("GET", "pages").json()
    assert [entry["text"] for entry in reading["entries"]] == glassnet.read(picture).text.split()
    assert studio.ask("POST", "check", page=reading["id"], entry=0, text="4x").status_code == 400
    studio.ask("POST", "check", page=reading["id"], entry=0, text="8.5")
    studio.ask("POST", "check", page=reading["id"], entry=1, text="99")
    studio.ask("POST", "check", page=reading["id"], entry=1, text="")  # no number after all
    studio.ask("POST", "pages", picture, name="=sum.png")  # Adding it again undoes nothing.

    assert numbers_in_csv(studio) == [("'=sum.png", "8.5", "true")]
    book = openpyxl.load_workbook(io.BytesIO(studio.ask("GET", "workbook").content))
    values = {cell.value for sheet in book for row in sheet for cell in row}
    assert 8.5 in values
    assert not values & {41, 70, 99}
    [lesson] = csv.DictReader((studio.folder / "corrections" / "labels.csv").read_text().splitlines())
    assert lesson["label"] == "8.5"
    assert glassnet.read(studio.folder / "corrections" / lesson["file"]).text == "41"

    studio.ask("DELETE", "pages", page=reading["id"])
    assert [path.read_bytes() for path in studio.folder.glob("trash/*/pages/*")] == [picture]


def test_each_page_of_a_document_is_read(studio, written):
    first, second = (Image.open(io.BytesIO(written(text))) for text in ("41", "70"))
    first.save(file := io.BytesIO(), "TIFF", save_all=True, append_images=[second])
    studio.ask("POST", "pages", file.getvalue(), name="two.tif")
    assert [text for name, text, _ in numbers_in_csv(studio) if name == "two.tif"] == ["41", "70"]


def test_a_run_that_explodes_says_so(studio):
    studio.ask("POST", "runs", {"data": "sample", "recipe": "mlp", "lr": 1e9})
    run = studio.until("runs", lambda runs: not runs[-1]["job"])[-1]
    assert "too large" in run["error"]
    assert not run["has_model"]


@pytest.mark.skipif(sys.platform == "win32", reason="it waits for an orphaned process")
def test_a_killed_server_loses_nothing(studio, written):
    studio.ask("POST", "pages", written("41"), name="kept.png")
    studio.ask("POST", "check", page=studio.ask("GET", "pages").json()[-1]["id"], entry=0, text="47")
    name = studio.ask("POST", "runs", {"data": "sample", "recipe": "softmax", "epochs": 100_000}).json()
    assert studio.ask("POST", "runs", {"data": "sample"}).status_code == 400  # one at a time
    studio.until("runs", lambda runs: runs[-1]["job"]["done"] > 0)
    studio.process.kill()
    studio.process.wait()

    path, deadline = studio.folder / "runs" / f"{name}.safetensors", time.monotonic() + 60
    while '"notes"' not in path.with_suffix(".json").read_text() and time.monotonic() < deadline:
        time.sleep(0.1)
    stopped = glassnet.load_model(path)
    assert is_unfinished(stopped)
    studio.start()
    assert ("kept.png", "47", "true") in numbers_in_csv(studio)
    studio.ask("POST", "resume", run=name)
    studio.until("runs", lambda runs: runs[-1]["job"]["done"] > stopped.record["step"])
    studio.stop()  # Ctrl-C saves too.
    assert glassnet.load_model(path).record["step"] > stopped.record["step"]
    studio.start()


def test_on_windows_and_macos_the_browser_is_given_the_address(tmp_path, monkeypatch):
    monkeypatch.setattr("glassnet.apps.studio.server._HIDES_ADDRESSES", True)
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    with _opened("http://127.0.0.1:1/secret/", tmp_path):
        assert opened.get(timeout=60) == "http://127.0.0.1:1/secret/"


@pytest.mark.skipif(sys.platform in ("win32", "darwin"), reason="other users cannot see the address there")
def test_the_browser_is_given_a_private_file_and_never_the_token(tmp_path, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    with _opened("http://127.0.0.1:1/secret/", tmp_path):
        [page] = tmp_path.glob(".*/*.html")
        assert opened.get(timeout=60) == page.as_uri()
        assert "url=http://127.0.0.1:1/secret/" in page.read_text()
        assert page.parent.stat().st_mode & 0o077 == 0
    assert not any(tmp_path.iterdir())


def test_a_finished_run_is_not_continued(studio):
    name = studio.ask("POST", "runs", {"data": "sample", "recipe": "softmax", "epochs": 1}).json()
    studio.until("runs", lambda runs: not runs[-1]["job"])
    assert "finished already" in studio.ask("POST", "resume", run=name).json()["error"]


def test_the_pages_files_keep_their_types_whatever_the_registry_says(tmp_path, monkeypatch):
    mimetypes.init()
    for suffix in (".js", ".css", ".html"):
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("a.css")[0] == "text/plain"
    Studio(Project(tmp_path)).application("token")
    kinds = [mimetypes.guess_type(name)[0] for name in ("a.js", "a.css", "a.html")]
    assert kinds == ["text/javascript", "text/css", "text/html"]


def test_a_port_in_use_is_explained(studio, tmp_path):
    with pytest.raises(glassnet.GlassnetError, match=r"cannot be used \(it is in use\)"):
        serve(tmp_path, port=urlsplit(studio.address).port)
