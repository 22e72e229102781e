"""From what the user names to the reader for that kind of data."""

import os
from dataclasses import replace
from pathlib import Path

from glassnet.data import table
from glassnet.data.dataset import Dataset
from glassnet.data.listing import holds_pictures, visible
from glassnet.data.sources import idx
from glassnet.data.sources.arrays import split_named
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
    entries = visible(folder)
    if any(map(idx.is_idx, entries)):
        return idx.load(entries)
    from glassnet.data.sources import picture_files, picture_folders

    # Beside folders of classes, a table is probably notes or an earlier run's predictions.
    files = [path for path in entries if path.suffix.lower() in (".csv", ".tsv", ".npz", ".mat")]
    if not picture_folders.has_classes(folder):
        by_split = {split: path for path in files if (split := split_named(path.stem))}
        if "train" in by_split and all(path.suffix.lower() in table.SUFFIXES for path in by_split.values()):
            return _load_tables(by_split)
        files = [path for path in files if path.stem.lower() == "labels"] or files
        if len(files) == 1:
            return _load_file(files[0])
        if files:
            raise GlassnetError(f"{folder} holds several data files, such as {files[0].name}. Name one.")
        if len(entries) == 1 and entries[0].is_dir() and not holds_pictures(folder):
            return _load_folder(entries[0])  # torchvision keeps its IDX files in MNIST/raw
    return picture_files.load(picture_folders.read(folder))


def _load_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if idx.is_idx(path):
        return idx.load(visible(path.parent))
    if suffix in table.SUFFIXES:
        return _load_tables({"train": path})
    if suffix in (".npz", ".mat"):
        from glassnet.data.sources.archives import load_mat, load_npz

        return load_npz(path) if suffix == ".npz" else load_mat(path)
    way_out = "Unpack it first" if suffix in (".zip", ".gz", ".tar", ".tgz") else "Give one of those"
    raise GlassnetError(f"{path} is not a folder, nor an IDX, .mat, .npz or CSV file. {way_out}.")


def _load_tables(paths: dict[str, Path]) -> Dataset:
    from glassnet.data.sources import number_table, picture_files, picture_table

    tables = {split: table.Table.read(path) for split, path in paths.items()}
    if not picture_table.lists_pictures(tables["train"]):
        return number_table.load(tables)
    return picture_files.load(
        [entry for split in tables for entry in picture_table.read(tables[split], split)]
    )
