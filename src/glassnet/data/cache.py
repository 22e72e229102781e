"""A store on disk for results that take long to make. Losing it costs time and nothing else."""

import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

from glassnet.files import cache_folder

MAX_BYTES = 2 * 2**30
_BATCH = 64
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
_LOOK_UP = "SELECT value, checksum FROM entries WHERE key = ?"
_BYTES_USED = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class Cache:
    """Bytes by key, for any number of threads and processes. Past 2 GB, the oldest entries go.

    A damaged entry counts as missing, and a damaged store is begun anew. Where the cache cannot be read or
    written, it acts as an empty one.
    """

    def __init__(self, kind: str) -> None:
        self._lock = threading.Lock()
        self._waiting: list[tuple[bytes, bytes, int]] = []
        self._path = cache_folder(kind) / "entries.sqlite"
        self._database: sqlite3.Connection | None = None
        with self._guarded():
            self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._write()
            if self._database:
                self._database.close()

    def get(self, key: bytes) -> bytes | None:
        with self._lock, self._guarded():
            if self._database:
                for value, checksum in self._database.execute(_LOOK_UP, (key,)).fetchall():
                    if isinstance(value, bytes) and _checksum(key, value) == checksum:
                        return value
        return None

    def put(self, key: bytes, value: bytes) -> None:
        with self._lock:
            self._waiting.append((key, value, _checksum(key, value)))
            if len(self._waiting) >= _BATCH:
                self._write()

    def _open(self) -> None:
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)  # entries are of private pictures
        self._database = sqlite3.connect(self._path, check_same_thread=False)
        self._database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB UNIQUE, value BLOB, checksum)")
        self._database.execute(_LOOK_UP, (b"",))

    def _write(self) -> None:
        entries, self._waiting = self._waiting, []
        if not (entries and self._database):
            return
        with self._guarded(), self._database as database:
            database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", entries)
            while database.execute(_BYTES_USED).fetchone()[0] > MAX_BYTES:
                oldest = "SELECT rowid FROM entries ORDER BY rowid LIMIT ?"
                if not database.execute(f"DELETE FROM entries WHERE rowid IN ({oldest})", (_BATCH,)).rowcount:
                    break

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A store that is busy or full is left alone. One that is damaged, or of another form, is removed."""
        try:
            yield
        except (OSError, UnicodeError, sqlite3.Error) as error:
            is_damaged = getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED or isinstance(
                error, UnicodeError
            )
            if is_damaged and self._database:
                self._database.close()
                self._database = None
                with suppress(OSError, sqlite3.Error):
                    self._path.unlink()
                    self._open()


def _checksum(key: bytes, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key))
