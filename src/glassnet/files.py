"""Writing files whole or not at all, and where caches live."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# Windows cannot replace an open file, and virus scanners and search indexers open each new one for a moment.
_PAUSES = (0.02, 0.1, 0.3, 0.6, 1.0) if sys.platform == "win32" else ()


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    draft = path.parent / f".{os.urandom(4).hex()}.part"  # short, as the path may be near the longest allowed
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        _replace(draft, path)
    except OSError as error:
        if error.filename in (None, str(draft)):  # A full disk names no file; the draft's name is no help.
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def _replace(draft: Path, path: Path) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def cache_folder(kind: str) -> Path:
    """Where things that can be made or fetched again are kept. The folder may not exist yet."""
    if chosen := os.environ.get("GLASSNET_CACHE_DIR"):
        return Path(chosen) / kind
    from platformdirs import user_cache_path

    return user_cache_path("glassnet", appauthor=False) / kind
