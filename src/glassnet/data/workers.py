"""Long jobs over many pictures: in order, on every core, with their progress reported."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from glassnet.kernels.tape import thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Within this, each long job calls `watcher(what, done, total)` as it goes."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def in_parallel(work: Callable[[Item], Result], items: Sequence[Item], what: str) -> Iterator[Result]:
    """`work(item)` for each item, in order. It runs only a little ahead, so memory stays level."""
    from concurrent.futures import Future, ThreadPoolExecutor

    threads, watcher = thread_count(), _watcher.get()
    pool = ThreadPoolExecutor(threads)
    try:
        ahead = 4 * threads
        running: deque[Future[Result]] = deque(pool.submit(work, item) for item in items[:ahead])
        for index in range(len(items)):
            result = running.popleft().result()
            if index + ahead < len(items):
                running.append(pool.submit(work, items[index + ahead]))
            if watcher:
                watcher(what, index + 1, len(items))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)
