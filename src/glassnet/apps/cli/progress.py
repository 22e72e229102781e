"""One progress bar on standard error, for whatever job is running."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PATIENCE = 0.4  # seconds; a job that is done by then shows nothing, and does not pay for importing rich


class Bar:
    """Call it with `(what, done, total)`. It draws only on a terminal."""

    def __init__(self, enabled: bool) -> None:
        self._due = time.monotonic() + _PATIENCE if enabled else float("inf")
        self._display: Any = None
        self._job = ("", 0)

    def __call__(self, what: str, done: int, total: int, note: str = "") -> None:
        if time.monotonic() < self._due:
            return
        if self._display is None:
            self._start()
        task = self._display.task_ids[0]
        if self._job != (what, total):
            self._job = what, total
            self._display.reset(task, total=total, completed=done, description=what, note=note)
        self._display.update(task, completed=done, note=note)

    def _start(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

        self._display = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn(),
            TimeRemainingColumn(compact=True),
            TextColumn("left  {task.fields[note]}", markup=False),
            console=Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )
        self._display.add_task("", note="")
        self._display.start()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()


@contextmanager
def progress_bar(*, printing_results: bool = False) -> Iterator[Bar]:
    """A bar that also follows every `in_parallel` job. Results that scroll by on the terminal need none."""
    from glassnet.data.workers import watching

    bar = Bar(sys.stderr.isatty() and not (printing_results and sys.stdout.isatty()))
    try:
        with watching(bar):
            yield bar
    finally:
        bar.close()
