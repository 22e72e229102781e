"""The one place that decides what layout a path has.

Each layout takes a folder and returns its data set, or None if the folder is not of its kind.
"""

from collections.abc import Callable
from pathlib import Path

from glassnet.data import table
from glassnet.data.dataset import Dataset
from glassnet.data.listing import is_picture_name, visible
from glassnet.data.sources import array_files, cifar, idx
from glassnet.data.sources.folder import Folder
from glassnet.data.sources.names import ARCHIVE_SUFFIX, is_container, split_named
from glassnet.errors import GlassnetError

_DEPTH = 5  # levels of folders in which data files are looked for
_NESTING = 2  # Kaggle's archives hold archives
_FEW_PICTURES = 10  # such as the figures that come with a data set
_WAYS_OUT = {
    **dict.fromkeys((".xlsx", ".xls", ".xlsm", ".ods", ".numbers"), "Save its sheet as CSV"),
    **dict.fromkeys((".7z", ".rar"), "Unpack it first"),
    **dict.fromkeys(
        (".parquet", ".arrow"), "Save its pictures in a folder for each class, or its rows as CSV"
    ),
    **dict.fromkeys((".h5", ".hdf5", ".pkl", ".pickle", ".p", ".pt"), "Save its arrays with numpy.savez"),
}


def load_path(path: Path) -> Dataset:
    if path.is_dir() or (ARCHIVE_SUFFIX.search(path.name) and not idx.is_idx(path)):
        return _load_folder(_opened(path), path)
    suffix = path.suffix.lower()
    if idx.is_idx(path):
        return idx.load(
            [
                each
                for each in visible(path.parent)
                if not idx.is_idx(each) or idx.set_name(each) == idx.set_name(path)
            ]
        )
    if cifar.is_batch(path):
        return cifar.load([path, *(each for each in visible(path.parent) if not cifar.is_batch(each))])
    if suffix in array_files.SUFFIXES:
        return array_files.load([path])
    if suffix in table.SUFFIXES + table.JSON_SUFFIXES:
        return _load_table(path)
    raise _unknown(path)


def _load_folder(folder: Folder, origin: Path) -> Dataset:
    for layout in (_idx_files, _cifar_batches, _pictures, _array_files, _number_tables):
        if data := layout(folder):
            return data
    for path in _nearest(folder, lambda path: path.suffix.lower() in _WAYS_OUT):
        raise _unknown(path)
    from glassnet.data.sources.picture_folders import unlabelled

    raise unlabelled(origin)


def _idx_files(folder: Folder) -> Dataset | None:
    files = _nearest(folder, idx.is_idx)
    return idx.load(files) if files else None


def _cifar_batches(folder: Folder) -> Dataset | None:
    files = _nearest(folder, cifar.is_batch)
    return cifar.load([path for path in visible(files[0].parent) if path.is_file()]) if files else None


def _pictures(folder: Folder) -> Dataset | None:
    if not folder.count:
        return None
    from glassnet.data.sources import picture_files, picture_sets

    listed = picture_sets.read(folder)
    # One folder of pictures beside a data file is no class: it holds figures, or a few examples.
    is_stray = len({entry.label for entry in listed}) == 1 and any(map(_is_data_file, folder.files))
    return picture_files.load(listed) if listed and not is_stray else None


def _array_files(folder: Folder) -> Dataset | None:
    files = [path for path in _nearest(folder, _is_data_file) if path.suffix.lower() in array_files.SUFFIXES]
    return array_files.load(files) if files else None


def _number_tables(folder: Folder) -> Dataset | None:
    files = _nearest(folder, _is_data_file)
    if len(files) == 1:
        return _load_table(files[0])
    from glassnet.data.sources import number_tables

    return number_tables.load(files) if files else None


def _load_table(path: Path) -> Dataset:
    from glassnet.data.sources import number_tables, picture_files
    from glassnet.data.sources.number_columns import has_pixels_in_a_cell
    from glassnet.data.sources.picture_index import Pictures
    from glassnet.data.sources.picture_table import PictureTable

    rows = table.read_rows(path)
    if not has_pixels_in_a_cell(rows) and (listing := PictureTable.find(rows, Pictures.near(path))):
        return picture_files.load(listing.labelled())
    if isinstance(rows, table.Table):
        return number_tables.load_one(rows)
    raise GlassnetError(f"{path} names no picture files. Give each record a file_name and a label.")


def _is_data_file(path: Path) -> bool:
    if (suffix := path.suffix.lower()) == ".txt":
        return split_named(path.stem) is not None
    return suffix in array_files.SUFFIXES or (suffix in table.SUFFIXES and table.may_hold_data(path))


def _nearest(folder: Folder, wanted: Callable[[Path], bool]) -> list[Path]:
    """The wanted files on the highest level that has any."""
    for level in folder.levels(_DEPTH):
        if files := [path for each in level for path in each.files if wanted(path)]:
            return files
    return []


def _opened(path: Path) -> Folder:
    """The folder, or the archive as a folder. Archives in it count as folders, unless it is all unpacked."""
    if path.is_dir() and not _packed_parts(folder := Folder(path)):
        return folder
    from glassnet.data.sources.archives import Unpacker

    unpacker = Unpacker()
    folder = Folder(path if path.is_dir() else unpacker.unpack(path))
    for _ in range(_NESTING):
        for holder, archive in _packed_parts(folder):
            inner = Folder(unpacker.unpack(archive))
            holder.files.remove(archive)
            if inner.count or inner.folders:
                holder.folders.append(inner)
            else:
                holder.files.extend(inner.files)
    return folder


def _packed_parts(folder: Folder) -> list[tuple[Folder, Path]]:
    """The archives that hold the data, or a split of it, each with the folder that it lies in."""
    archives = _nearest(folder, lambda path: bool(ARCHIVE_SUFFIX.search(path.name)))
    if (
        not archives
        or folder.count > _FEW_PICTURES
        or _nearest(folder, idx.is_idx)
        or _nearest(folder, cifar.is_batch)
    ):
        return []
    stems = {archive: ARCHIVE_SUFFIX.sub("", archive.name) for archive in archives}
    has_data = bool(_nearest(folder, _is_data_file)) or any(each.count for each in folder.folders)
    return [
        (holder, archive)
        for holder in folder.walk()
        for archive in holder.files
        if archive in stems
        and (not has_data or split_named(stems[archive]) or is_container(stems[archive]))
        and not (holder.path / stems[archive]).exists()
    ]


def _unknown(path: Path) -> GlassnetError:
    if is_picture_name(path.name):
        return GlassnetError(f"{path} is one picture. Give a folder of them, with a folder for each class.")
    way_out = _WAYS_OUT.get(
        path.suffix.lower(), "Give a folder, an archive, or an IDX, .mat, .npz or CSV file"
    )
    return GlassnetError(f"{path} is not a kind of data that glassnet reads. {way_out}.")
