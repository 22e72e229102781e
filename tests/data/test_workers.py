import os
import select
import subprocess
import sys
import time
from multiprocessing import get_all_start_methods

import pytest

from glassnet import GlassnetError
from glassnet.data import workers


def square_and_process(number):
    if number < 0:
        os._exit(9)
    return number * number, os.getpid()


@pytest.fixture(params=sorted({"fork", "spawn"} & set(get_all_start_methods())))
def processes(request, monkeypatch):
    monkeypatch.setenv("GLASSNET_THREADS", "2")
    monkeypatch.setattr(workers, "START_METHOD", request.param)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_processes_answer_in_order_and_report_progress(processes):
    reports = []
    with workers.watching(lambda *report: reports.append(report)):
        results = list(workers.in_processes(square_and_process, range(701), "Squaring"))
    assert [square for square, _ in results] == [number**2 for number in range(701)]
    assert os.getpid() not in {process for _, process in results[1:]}
    assert reports == [("Squaring", done, 701) for done in range(1, 702)]


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_a_worker_that_dies_gives_a_message(processes):
    with pytest.raises(GlassnetError, match="worker was stopped"):
        list(workers.in_processes(square_and_process, [*range(700), -1], "Squaring"))


@pytest.mark.skipif(sys.platform == "win32", reason="select takes only sockets there")
def test_workers_leave_when_their_parent_is_killed():
    script = """import time; from glassnet.data.workers import in_processes
for _ in in_processes(time.sleep, [0.001] * 100_000, ''): print('started', flush=True); time.sleep(60)"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, env=os.environ | {"GLASSNET_THREADS": "3"}
    ) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.kill()
        # The pipe ends only when the last worker has let go of it.
        assert select.select([parent.stdout], [], [], 30)[0]
        assert parent.stdout.read() == b""


def touch_slowly(path):
    time.sleep(0.05)
    path.touch()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")
def test_workers_drop_what_they_were_given_once_it_is_not_wanted(processes, tmp_path):
    results = workers.in_processes(touch_slowly, [tmp_path / str(number) for number in range(1000)], "")
    next(results)
    done = len(list(tmp_path.iterdir()))
    results.close()  # as Ctrl-C does
    assert len(list(tmp_path.iterdir())) - done < 32  # They held at least three more bundles of that many.
