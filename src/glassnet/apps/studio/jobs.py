"""Long work, in a process of its own, so that the page stays quick and a killed server costs nothing.

The two talk through one pipe. When the server's end speaks or closes, the work stops and saves.
"""

import logging
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from glassnet.data.workers import watching
from glassnet.errors import EXPECTED, in_words

_PAUSE = 0.1  # seconds between reports of progress


class Stopped(Exception):
    """The work was stopped at a point where it has nothing to save. Features are in their cache by then."""


class Line(logging.Handler):
    """The working end of the pipe. It passes on what the library logs, too."""

    def __init__(self, connection: Any) -> None:
        super().__init__()
        self._connection, self._due = connection, 0.0
        self.notes: list[str] = []

    def tell(self, **news: Any) -> None:
        with suppress(OSError):  # The server has gone, and the work must still be saved.
            self._connection.send(news)
        self._due = time.monotonic() + _PAUSE

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def must_stop(self) -> bool:
        try:
            return bool(self._connection.poll())
        except OSError:
            return True

    def step(self, what: str, done: int, total: int) -> None:
        """Reports progress of a kind that has no checkpoint."""
        if self.must_stop():
            raise Stopped
        if self.is_due():
            self.tell(what=what, done=done, total=total)

    def emit(self, record: logging.LogRecord) -> None:
        self.notes.append(record.getMessage())
        self.tell(notes=self.notes)


class Job:
    """Runs `work(line, *arguments)`. `state` is the latest of all that it has told."""

    def __init__(self, work: Callable[..., None], *arguments: Any, **state: Any) -> None:
        self.state: dict[str, Any] = {
            "running": True,
            "what": "Starting",
            "done": 0,
            "total": 0,
            "notes": [],
            "error": None,
        } | state
        context = multiprocessing.get_context("spawn")  # Forking a process that has threads is not safe.
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_run, args=(work, theirs, arguments))
        self._process.start()
        theirs.close()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def stop(self) -> None:
        with suppress(OSError):
            self._connection.send("stop")

    def wait(self) -> None:
        self._listener.join()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self.state = self.state | self._connection.recv()
        self._process.join()
        self._connection.close()
        failure = self._process.exitcode and "It ended unexpectedly. The terminal may say why."
        self.state = self.state | {"running": False, "error": self.state["error"] or failure or None}


def _run(work: Callable[..., None], connection: Any, arguments: tuple[Any, ...]) -> None:
    # Ctrl-C is for the server, which then stops us in good order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # So is the closing of its terminal.
        os.nice(5)  # Drawing and reading go first.
    line, log = Line(connection), logging.getLogger("glassnet")
    log.setLevel(logging.INFO)
    log.addHandler(line)
    try:
        with suppress(Stopped), watching(line.step):
            work(line, *arguments)
    except EXPECTED as error:
        line.tell(error=in_words(error))
