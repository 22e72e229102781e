"""A store on disk for results that take long to make. Losing it costs time and nothing else."""

import sqlite3
import threading
from contextlib import suppress
from typing import Self

from glassnet.files import cache_folder

MAX_BYTES = 2 * 2**30
_BATCH = 64
_BYTES_USED = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class Cache:
    """Bytes by key, for any number of threads and processes. Past 2 GB, the oldest entries go.

    Where the cache cannot be read or written, it acts as an empty one.
    """

    def __init__(self, kind: str) -> None:
        self._lock = threading.Lock()
        self._waiting: list[tuple[bytes, bytes]] = []
        self._database: sqlite3.Connection | None = None
        with suppress(OSError, sqlite3.Error):
            folder = cache_folder(kind)
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries are made from private pictures
            self._database = sqlite3.connect(folder / "entries.sqlite", check_same_thread=False)
            self._database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._write()
            if self._database:
                self._database.close()

    def get(self, key: bytes) -> bytes | None:
        with self._lock, suppress(sqlite3.Error):
            if self._database:
                for (value,) in self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)):
                    return bytes(value)
        return None

    def put(self, key: bytes, value: bytes) -> None:
        with self._lock:
            self._waiting.append((key, value))
            if len(self._waiting) >= _BATCH:
                self._write()

    def _write(self) -> None:
        entries, self._waiting = self._waiting, []
        if not (entries and self._database):
            return
        with suppress(sqlite3.Error), self._database as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries)
            while database.execute(_BYTES_USED).fetchone()[0] > MAX_BYTES:
                oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
                if not database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", (_BATCH,)).rowcount:
                    break
