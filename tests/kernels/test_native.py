"""Compiling, caching and replaying kernels."""

import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from glassnet import GlassnetError
from glassnet.kernels import processor
from glassnet.kernels.tape import Counting, EachStep, Tape, replay
from glassnet.kernels.threads import thread_count

USE_A_KERNEL = """
import logging, sys, numpy
from glassnet.kernels.tape import Tape, replay
logging.basicConfig(level=logging.INFO)
values, tape = numpy.ones(5), Tape()
tape.zero(values[:3])
replay([tape])
assert values.tolist() == [0, 0, 0, 1, 1]
print("compiled" if "numba" in sys.modules else "loaded")
"""


def start(cache):
    environment = os.environ | {"GLASSNET_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", USE_A_KERNEL], env=environment, text=True, **pipes)


def test_two_first_runs_at_once_leave_a_cache_that_a_third_loads_without_numba(tmp_path):
    runs = [start(tmp_path), start(tmp_path)]
    messages = [run.communicate()[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert any("Compiling" in message for message in messages)
    assert start(tmp_path).communicate() == ("loaded\n", "")

    for file in (tmp_path / "kernels").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert start(tmp_path).communicate()[0] == "compiled\n"


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "a file").touch()
    assert start(tmp_path / "a file").communicate()[0] == "compiled\n"


@pytest.mark.skipif(sys.platform != "linux" or platform.machine() != "x86_64", reason="needs Linux on x86-64")
@pytest.mark.parametrize(
    ("name", "features", "registers", "lanes"),
    [
        ("haswell", "+avx,+avx2,+fma", 16, 8),
        ("haswell", "+avx,+avx2,+fma", 32, 16),  # the tiles of AVX-512
        ("generic", "", 32, 4),  # the tiles of ARM
    ],
    ids=["AVX2", "wide", "narrow"],
)
def test_kernels_are_right_and_in_bounds_on_each_kind_of_processor(
    name, features, registers, lanes, tmp_path
):
    if (registers, lanes) == (processor.REGISTERS, processor.LANES):
        name, features = processor.NAME, processor.FEATURES
    elif "+avx2" in features and "+avx2" not in processor.FEATURES:
        pytest.skip("this processor lacks AVX2")
    settings = {"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features, "GLASSNET_CACHE_DIR": str(tmp_path)}
    command = [
        sys.executable,
        Path(__file__).with_name("on_another_processor.py"),
        str(registers),
        str(lanes),
    ]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, env=os.environ | settings, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_threads_wait_for_each_other_at_a_barrier():
    steps, cells = np.arange(300), np.zeros(3, np.int64)
    seen, tapes = np.zeros((3, 300, 3), np.int64), [Tape() for _ in range(3)]
    for thread, tape in enumerate(tapes):
        tape.copy(EachStep(steps), cells[thread:], 8)
        tape.barrier()
        tape.copy(cells, EachStep(seen[thread]), 24)
        tape.barrier()
    replay(tapes, 300)
    assert (seen == steps[:, None]).all()


def test_a_thread_that_waits_long_sleeps_and_is_woken():
    tapes, events = [Tape(), Tape()], []
    tapes[1].python(lambda: (time.sleep(0.03), events.append("late")))
    for tape in tapes:
        tape.barrier()
    tapes[0].python(lambda: events.append(time.thread_time()))
    for tape in tapes:
        tape.barrier()
    replay(tapes, 10)
    assert events[::2] == ["late"] * 10
    assert events[-1] - events[1] < 0.1  # Spinning would take 0.27 s of the processor.


def test_a_tape_can_repeat_another():
    inner, outer, values = Tape(), Tape(), np.zeros((2, 4), np.uint8)
    inner.copy(np.arange(1, 5, dtype=np.uint8), EachStep(values), Counting(1, 2))
    outer.repeat(inner, 2)
    replay([outer])
    assert values.tolist() == [[1, 0, 0, 0], [1, 2, 3, 0]]


@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_in_python_on_one_thread_stops_them_all(failing):
    tapes = [Tape(), Tape()]
    tapes[failing].python(lambda: 1 / 0)
    for tape in tapes:
        tape.barrier()
    with pytest.raises(ZeroDivisionError):
        replay(tapes, 10**12)


def test_a_wrong_number_of_threads_is_explained(monkeypatch):
    monkeypatch.setenv("GLASSNET_THREADS", "all")
    with pytest.raises(GlassnetError, match="whole number"):
        thread_count()
