"""Full disks, kills, rivals and lying headers: each gets a clear message, and nothing is lost."""

import json
import os
import random
import signal
import subprocess
import sys
import time
import zipfile

import numpy as np
import pytest
from PIL import Image

from glassnet import load_model

resource = pytest.importorskip("resource", reason="needs POSIX's limits and signals")

COMMAND = [sys.executable, "-m", "glassnet"]
TRAIN = ["train", "--recipe", "softmax", "--epochs", "2"]


def run(folder, *arguments, limit=None, **environment):
    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=folder,
        env=os.environ | environment,
        preexec_fn=limit and (lambda: resource.setrlimit(limit[0], (limit[1],) * 2)),
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def test_a_full_disk_keeps_the_old_model(tmp_path):
    run(tmp_path, *TRAIN, "--out", "m")
    before = (tmp_path / "m").read_bytes()
    done = run(tmp_path, *TRAIN, "--seed", "1", "--out", "m", "--force", limit=(resource.RLIMIT_FSIZE, 9999))
    assert done.returncode == 1 and "m: File too large" in done.stderr
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"m": before}


def test_a_home_that_cannot_be_written(tmp_path):
    (tmp_path / "home").touch()  # nothing can be made inside a file, even by root
    done = run(tmp_path, *TRAIN, GLASSNET_CACHE_DIR=str(tmp_path / "home" / "cache"))
    assert (
        done.returncode == 0 and load_model(tmp_path / "sample.safetensors").record["accuracy"]["test"] > 0.8
    )


def test_two_runs_at_once_keep_both_models(tmp_path):
    commands = [[*COMMAND, *TRAIN, "--json", "--seed", seed] for seed in "12"]
    runs = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE) for command in commands]
    names = [json.loads(process.communicate()[0])["model"] for process in runs]
    assert [load_model(tmp_path / name).record["seed"] for name in names] == [1, 2]


def test_a_run_that_is_killed_before_its_first_checkpoint_leaves_nothing(tmp_path):
    kill = "from glassnet.training import loop; import os; loop.advanced = lambda *_: os.kill(os.getpid(), 9)"
    done = subprocess.run([sys.executable, "-c", f"{kill}; import glassnet.__main__", *TRAIN], cwd=tmp_path)
    assert done.returncode == -9 and not list(tmp_path.iterdir())


def test_kills_at_random_moments_end_in_the_same_model(tmp_path):
    options = ["train", "--recipe", "softmax", "--epochs", "150", "--batch-size", "500"]
    run(tmp_path, *options, "--out", "once")
    # Saving after every few steps makes a kill likely to land inside a save.
    eager = "from glassnet.training import loop; loop.CHECKPOINT_SECONDS = 0; import glassnet.__main__"
    generator, path = random.Random(0), tmp_path / "killed"
    for arguments in ([*options, "--out", "killed"], *[["train", "--resume", "killed"]] * 3):
        before = path.exists() and path.stat().st_mtime_ns
        with subprocess.Popen([sys.executable, "-c", eager, *arguments], cwd=tmp_path) as process:
            while before == (path.exists() and path.stat().st_mtime_ns) and process.poll() is None:
                time.sleep(0.001)
            time.sleep(generator.uniform(0, 0.02))
            process.kill()
        if not load_model(path).optimiser:
            break
    else:
        run(tmp_path, "train", "--resume", "killed")
    assert path.read_bytes() == (tmp_path / "once").read_bytes()


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_headers_that_lie_about_sizes_under_a_memory_cap(tmp_path):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(
        b"\0\0\x08\x03" + np.array([9**7, 50, 50], ">u4").tobytes()
    )
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(b"\0\0\x08\x01\0\0\0\0")
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "|u1", "fortran_order": False, "shape": (10**11,)}
        )
    (tmp_path / "model").write_bytes((10**11).to_bytes(8, "little") + b"{}")
    for arguments in (["train", "."], ["train", "a.npz"], ["test", "model", "sample"]):
        done = run(tmp_path, *arguments, limit=(resource.RLIMIT_AS, 2 * 2**30))
        assert done.returncode == 1 and "cut short" in done.stderr, done.stderr


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_run_that_is_ended_from_outside_leaves_no_empty_or_half_made_file(tmp_path, name):
    script = f"""import os, signal
signal.signal(signal.{name}, signal.SIG_DFL)
os.fsync = lambda _: signal.raise_signal(signal.{name})
import glassnet.__main__"""
    done = subprocess.run([sys.executable, "-c", script, *TRAIN], cwd=tmp_path)
    assert done.returncode == 128 + getattr(signal, name)
    assert not list(tmp_path.iterdir())


def test_two_ctrl_cs_end_the_reading_of_a_large_folder(tmp_path):
    Image.new("L", (1500, 1500), "white").save(tmp_path / "0.png")
    for number in range(1, 3000):
        (tmp_path / f"{number}.png").hardlink_to(tmp_path / "0.png")
    environment = os.environ | {"GLASSNET_THREADS": "2", "PYTHONUNBUFFERED": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "read", tmp_path], env=environment, process_group=0, **pipes) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        _, messages = process.communicate(timeout=60)  # which waits for the workers too: they hold the pipes
    assert process.returncode in (130, -signal.SIGINT) and b"Traceback" not in messages
