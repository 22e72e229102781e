"""Progress and live curves in a Jupyter notebook."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from glassnet.data.workers import watching
from glassnet.markup import Html, element
from glassnet.model import Model
from glassnet.model.record import HistoryEntry
from glassnet.model.summary import curves, training_as_html
from glassnet.training.loop import Progress

_PAUSE = 0.25  # seconds between updates


class LiveDisplay:
    """One output of the running cell, drawn anew as the run goes on."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._due = time.monotonic() + _PAUSE

    def on_step(self, now: Progress) -> None:
        self.on_job(
            f"Training: cost {now.cost:.3f}, {now.accuracy:.1%} right", now.step, now.total, now.history
        )

    def on_job(self, what: str, done: int, total: int, history: Sequence[HistoryEntry] = ()) -> None:
        if time.monotonic() >= self._due:
            self._show(
                element("div", element("progress", value=done, max=total), f" {what}", curves(history))
            )

    def on_end(self, model: Model) -> None:
        self._show(training_as_html(model.record))

    def _show(self, html: Html) -> None:
        if self._handle is None:
            self._handle = sys.modules["IPython.display"].display(
                {"text/html": html}, raw=True, display_id=True
            )
        else:
            self._handle.update({"text/html": html}, raw=True)
        self._due = time.monotonic() + _PAUSE


@contextmanager
def live_display() -> Iterator[LiveDisplay]:
    """It also follows every `in_parallel` job."""
    display = LiveDisplay()
    with watching(display.on_job):
        yield display


def is_in_notebook() -> bool:
    """A terminal's IPython has no kernel."""
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
