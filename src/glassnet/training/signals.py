"""Keeping Ctrl-C, `kill` and a closed terminal out of the middle of a step, or of saving."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_deferring = threading.local()


class Interrupted(Exception):
    """An engine gave up a long step for a signal, and left the weights as they were."""


def check_signals() -> None:
    """Raises `Interrupted` if this thread is holding a signal back."""
    if getattr(_deferring, "received", None):
        raise Interrupted


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collects the signals that would end the program, and passes the first one on when the block ends."""
    received: list[int] = []
    _deferring.received = received
    usual = {}
    if threading.current_thread() is threading.main_thread():
        for number in _STOPS:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                usual[number] = signal.signal(number, lambda number, frame: received.append(number))
    try:
        yield received
    finally:
        _deferring.received = None
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
