"""Writing files whole or not at all, and where caches live."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete and on disk."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.filename in (None, str(draft)):  # A full disk names no file; the draft's name is no help.
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def cache_folder(kind: str) -> Path:
    """Where things that can be made or fetched again are kept. The folder may not exist yet."""
    if chosen := os.environ.get("GLASSNET_CACHE_DIR"):
        return Path(chosen) / kind
    from platformdirs import user_cache_path

    return user_cache_path("glassnet", appauthor=False) / kind
