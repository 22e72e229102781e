"""From what the user names to the reader for that kind of data."""

import os
from dataclasses import replace
from pathlib import Path

from glassnet.data.dataset import Dataset
from glassnet.data.listing import visible
from glassnet.data.sources import idx
from glassnet.errors import GlassnetError

SAMPLE = Path(__file__).parent / "sample"
DOWNLOADS = ("mnist", "fashion-mnist")


def load_data(source: str | os.PathLike[str] = "sample") -> Dataset:
    """Load `sample` (bundled), `mnist` or `fashion-mnist` (downloaded once), or a path.

    A path is a folder of IDX files, a `.mat`, `.npz` or CSV file, or a folder per class with or without
    `train/`, `valid/` and `test/` above them. A path that exists goes before a name.
    """
    path = Path(source).expanduser()
    if path.exists():
        data = _load_folder(path) if path.is_dir() else _load_file(path)
    elif source == "sample":
        data = idx.load(visible(SAMPLE))
    elif source in DOWNLOADS:
        from glassnet.data.sources.downloads import fetch

        data = idx.load(fetch(str(source)))
    else:
        raise GlassnetError(
            f"{source} does not exist. Give a file or folder, or one of: sample, {', '.join(DOWNLOADS)}."
        )
    return replace(data, name=path.resolve().name)


def _load_folder(folder: Path) -> Dataset:
    return idx.load(visible(folder))


def _load_file(path: Path) -> Dataset:
    return idx.load(visible(path.parent))
