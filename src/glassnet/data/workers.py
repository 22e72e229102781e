"""Long jobs over many pictures: in order, on every core, with their progress reported."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from ctypes import c_bool
from itertools import islice
from typing import TYPE_CHECKING, Any

from glassnet.errors import GlassnetError
from glassnet.kernels.threads import thread_count

if TYPE_CHECKING:
    from concurrent.futures import Executor

type Watcher = Callable[[str, int, int], None]

START_METHOD = "fork" if sys.platform == "linux" else "spawn"  # Windows has no fork, and macOS's is unsafe
_WORTH_PROCESSES = {"fork": 24, "spawn": 600}  # items; a spawned worker has to import everything again

_work: ContextVar[Callable[[Any], Any]] = ContextVar("work")
_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Within this, each long job calls `watcher(what, done, total)` as it goes."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def in_parallel[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], what: str
) -> Iterator[Result]:
    """`work(item)` for each item, in order. Its threads run only a little ahead, so memory stays level."""
    return _counted(on_threads(work, items), what, len(items))


def on_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `in_parallel`, for items that are made as they are needed, and so with no progress to report."""
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(thread_count())
    try:
        yield from _in_order(pool, work, items)
    finally:
        _shut_down(pool)


def in_processes[Item, Result](
    work: Callable[[Item], Result], items: Sequence[Item], what: str
) -> Iterator[Result]:
    """Like `in_parallel`, for work that is mostly Python, which threads would have to take turns at.

    `work`, the items and the results must pickle. It is for commands: a library may not fork its caller, nor
    have the caller's script imported again.
    """
    if thread_count() == 1 or len(items) < _WORTH_PROCESSES[START_METHOD]:
        return in_parallel(work, items, what)
    return _counted(_from_processes(work, items), what, len(items))


def _from_processes[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    first = work(items[0])  # here, so that what it loads or compiles is there for every worker
    size = min(len(items) // (16 * thread_count()) + 1, 32)
    bundles = [items[start : start + size] for start in range(1, len(items), size)]
    context = get_context(START_METHOD)
    is_wanted = context.RawValue(c_bool, True)
    pool = ProcessPoolExecutor(thread_count(), context, _start_worker, (work, is_wanted))
    try:
        for number, results in enumerate(_in_order(pool, _work_on, bundles)):
            yield from results if number else [first, *results]
    except BrokenProcessPool:
        raise GlassnetError(
            "A worker was stopped, perhaps for lack of memory. Set GLASSNET_THREADS=1 and try again."
        ) from None
    finally:
        is_wanted.value = False  # or Ctrl-C would wait for every bundle that has been handed out
        _shut_down(pool)


def _shut_down(pool: Executor) -> None:
    with suppress(KeyboardInterrupt):  # A second Ctrl-C ends the wait; the first is on its way up.
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any], is_wanted: c_bool) -> None:
    from multiprocessing import parent_process

    def leave_with_parent() -> None:  # a pool's workers would wait for ever for one that was killed
        parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to answer
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # not the parent's handler: this is how the pool ends us
    threading.Thread(target=leave_with_parent, daemon=True).start()
    _work.set(lambda item: work(item) if is_wanted.value else None)


def _work_on(bundle: Sequence[Any]) -> list[Any]:
    return list(map(_work.get(), bundle))


def _in_order[Item, Result](
    pool: Executor, work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    coming = (pool.submit(work, item) for item in items)
    running = deque(islice(coming, 4 * thread_count()))
    while running:
        result = running.popleft().result()
        running.extend(islice(coming, 1))
        yield result


def _counted[Result](results: Iterator[Result], what: str, total: int) -> Iterator[Result]:
    watcher = _watcher.get()
    with closing(results):  # type: ignore[type-var]
        for done, result in enumerate(results, 1):
            if watcher:
                watcher(what, done, total)
            yield result
