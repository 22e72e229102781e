import csv
import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from glassnet import GlassnetError, load_data, load_model
from glassnet.apps import cli
from glassnet.apps.cli.output import check_free
from glassnet.data.listing import find_pictures

COMMAND = [sys.executable, "-m", "glassnet"]
QUICK = ["--recipe", "softmax", "--epochs", "2"]


def glassnet(folder, *arguments, status=0, **environment):
    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | environment,
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A folder with a model, its training's JSON, and two drawings: a 7 and a 0."""
    folder = tmp_path_factory.mktemp("home")
    (folder / "trained.json").write_text(glassnet(folder, "train", "--json", *QUICK).stdout)
    (folder / "drawings").mkdir()
    for name, index in (("七.png", 0), ("=1+1.png", 3)):
        digit = Image.fromarray(255 - load_data().test.inputs[index, ..., 0])
        digit.resize((200, 200)).save(folder / "drawings" / name)
    (folder / "drawings" / "notes.txt").touch()
    return folder


def test_help_loads_no_numpy(tmp_path):
    done = glassnet(tmp_path, "--help", PYTHONPROFILEIMPORTTIME="1")
    assert "predict" in done.stdout and "numpy" not in done.stderr


def test_train_and_test_agree_in_json(home):
    trained = json.loads((home / "trained.json").read_text())
    assert list(trained) == ["model", "recipe", "classes", "epochs", "seconds", "accuracy"]
    assert (trained["model"], trained["recipe"], trained["epochs"]) == ("sample.safetensors", "softmax", 2)
    tested = json.loads(glassnet(home, "test", trained["model"], "sample", "--json").stdout)
    assert list(tested) == ["accuracy", "count", "per_class", "confusion"]
    assert tested["accuracy"] == trained["accuracy"]["test"] > 0.8
    assert [sum(row) for row in tested["confusion"]] == [100] * 10
    assert (
        f"{tested['accuracy']:.1%} (95% interval" in glassnet(home, "test", trained["model"], "sample").stdout
    )


def test_no_file_is_replaced_unasked(home):
    before = (home / "sample.safetensors").read_bytes()
    for command in (["train", "--out"], ["export", "sample.safetensors"]):
        assert "--force" in glassnet(home, *command, "sample.safetensors", status=1).stderr
    assert "Saved sample-2.safetensors" in glassnet(home, "train", "--resume", "sample.safetensors").stdout
    assert (home / "sample.safetensors").read_bytes() == before
    glassnet(home, "train", *QUICK, "--out", "sample-2.safetensors", "--force")
    assert (home / "sample-2.safetensors").read_bytes() == before


def test_predict_in_each_format(home):
    predict = ["predict", "../sample.safetensors", "."]
    lines = glassnet(home / "drawings", *predict, "--format", "jsonl").stdout.splitlines()
    answers = [json.loads(line) for line in lines]
    assert [(answer["file"], answer["label"]) for answer in answers] == [("=1+1.png", "0"), ("七.png", "7")]
    assert list(answers[0]) == ["file", "label", "confidence", "sure"]
    assert "七.png: 7 (" in glassnet(home / "drawings", *predict, PYTHONIOENCODING="cp1252").stdout
    glassnet(home / "drawings", *predict, "--out", "../new/answers.csv", "--sort-into", "../sorted")
    with (home / "new" / "answers.csv").open(encoding="utf-8-sig") as file:
        assert [row["file"] for row in csv.DictReader(file)] == ["'=1+1.png", "七.png"]
    expected = {(answer["label"] if answer["sure"] else "unsure", answer["file"]) for answer in answers}
    assert {path.parts[-2:] for path in (home / "sorted").glob("*/*")} == expected


def test_predict_gives_the_runners_up_and_every_probability(home):
    [answer] = load_model(home / "sample.safetensors").predict(home / "drawings" / "七.png")
    ranked = sorted(answer.probabilities, key=answer.probabilities.get, reverse=True)
    predict = "predict", "sample.safetensors", "drawings/七.png", "--top", "3"
    assert re.findall(r"(\d) \(", glassnet(home, *predict).stdout) == ranked[:3]
    record = json.loads(glassnet(home, *predict, "--format", "jsonl").stdout)
    assert [entry["label"] for entry in record["top"]] == ranked[:3]
    [row] = csv.DictReader(glassnet(home, *predict, "--format", "csv", "--probabilities").stdout.splitlines())
    assert [row["label"], row["label_2"], row["label_3"]] == ranked[:3]
    assert float(row["confidence_2"]) == pytest.approx(answer.probabilities[ranked[1]], abs=1e-4)
    assert {name: float(row[f"p({name})"]) for name in ranked} == pytest.approx(
        answer.probabilities, abs=1e-6
    )


def test_train_prints_the_settings_in_force(tmp_path):
    usual, plain = (
        glassnet(tmp_path, "train", "--epochs", "0.2", *more).stdout for more in ([], ["--plain"])
    )
    assert "adamw, lr 0.006 one-cycle" in usual and "; weight decay 0.05, label smoothing 0.1\n" in usual
    assert "sgd, lr 0.1 constant, batch 128, init small, CrossEntropy; no regularisation\n" in plain


def test_one_bad_picture_does_not_lose_the_rest(home):
    arguments = "sample.safetensors", "drawings/notes.txt", "drawings", "--out", "rest.txt"
    assert "notes.txt is not a picture" in glassnet(home, "predict", *arguments, status=1).stderr
    assert len((home / "rest.txt").read_text("utf-8").splitlines()) == 2


@pytest.mark.parametrize("times", [1, 300], ids=["at the end", "on the way"])
def test_a_closed_pipe_is_no_error(home, times):
    command = [*COMMAND, "predict", "sample.safetensors", *["drawings"] * times]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_many_pictures_get_the_same_answers_from_worker_processes(home):
    predict = "predict", "sample.safetensors", "--format", "jsonl", "drawings/notes.txt", *["drawings"] * 20
    alone, shared = (glassnet(home, *predict, status=1, GLASSNET_THREADS=count) for count in "12")
    assert (alone.stdout, alone.stderr) == (shared.stdout, shared.stderr)
    assert [json.loads(line)["label"] for line in shared.stdout.splitlines()] == ["0", "7"] * 20


def test_wildcards_on_windows_take_brackets_as_they_stand(tmp_path, monkeypatch):
    (tmp_path / "scans [2024]").mkdir()
    for name in ("a[1].png", "a1.png", "b.txt"):
        (tmp_path / "scans [2024]" / name).touch()
    monkeypatch.chdir(tmp_path)
    expanded = cli._expanded(["scans [2024]/*.png", "scans [2024]/a[1].png", "*.jpg", "100%%"])
    assert [Path(name).name for name in expanded] == ["a1.png", "a[1].png", "a[1].png", "*.jpg", "100%%"]


def test_a_file_that_another_program_holds_is_refused_before_the_work(tmp_path, monkeypatch):
    def held(path, mode):
        raise PermissionError(13, "Permission denied")

    (tmp_path / "answers.csv").touch()
    monkeypatch.setattr(Path, "open", held)
    with pytest.raises(GlassnetError, match="open in another program"):
        check_free(tmp_path / "answers.csv", force=True)


def test_every_sample_format_is_predicted_and_loaded(home, shared_data, tmp_path):
    formats = shared_data / "formats"
    count = len(find_pictures([formats]))
    assert len(glassnet(home, "predict", "sample.safetensors", formats).stdout.splitlines()) == count
    (tmp_path / "all.csv").write_text(
        "".join(f"{file},{file.suffix == '.png'}\n" for file in find_pictures([formats]))
    )
    assert len(load_data(tmp_path / "all.csv").train) == count


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["train", "mnsit"], 1, "one of: sample, mnist"),
        (["train", "--lr", "1e9", "--recipe", "mlp"], 1, "learning rate"),
        (["train", "--epochs", "1e308"], 1, "at most"),
        (["train", "--hidden", "50x50"], 2, "like 50,50"),
        (["test", "nothing", "sample"], 1, "no model file"),
    ],
)
def test_mistakes_get_a_message_and_leave_no_file(tmp_path, arguments, status, message):
    assert message in glassnet(tmp_path, *arguments, status=status).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_leaves_a_checkpoint_and_says_how_to_go_on(tmp_path):
    eager = "from glassnet.training import loop; loop.CHECKPOINT_SECONDS = 0; import glassnet.__main__"
    handled = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    command = [sys.executable, "-c", handled + eager, "train", "--epochs", "100000", "--out", "run"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not (tmp_path / "run").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "--resume run" in process.stderr.read()
    assert process.returncode == 130
    assert load_model(tmp_path / "run").optimiser
