"""A folder per class, with or without `train/`, `valid/` and `test/` above them."""

import logging
from pathlib import Path

from glassnet.data.dataset import PictureFile
from glassnet.data.listing import SUFFIXES, holds_pictures, pictures_below, visible
from glassnet.data.sources.arrays import SPLIT_WORDS, split_named
from glassnet.data.sources.picture_files import Listed
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")


def label_list(folder: Path) -> Path | None:
    """The folder's labels.csv, in any letter case."""
    return next((path for path in folder.iterdir() if path.name.lower() == "labels.csv"), None)


def has_classes(root: Path) -> bool:
    """Whether its folders can say what its pictures are."""
    folders = _folders_of_pictures(root)
    named = [folder for folder in folders if not split_named(folder.name) or _folders_of_pictures(folder)]
    return len(named) > 1 and label_list(root) is None


def read(root: Path) -> list[Listed]:
    """The pictures below `root`, with the class and split that their folders give them."""
    folders = _folders_of_pictures(root)
    while len(folders) == 1 and len(_folders_of_pictures(folders[0])) > 1 and not _loose(root):
        root = folders[0]  # unpacking an archive often adds a level
        folders = _folders_of_pictures(root)
    splits = {folder: split for folder in folders if (split := _split_of(folder, folders))}
    if not splits:
        listed = _classes_in(root, "train")
    else:
        listed = [entry for folder, split in splits.items() for entry in _classes_in(folder, split)]
        for other in (folder for folder in folders if folder not in splits):
            log.warning("%s is not train, valid or test, so it is left out.", other)
    if not listed:
        raise GlassnetError(
            f"{root} holds no labelled data. Put the pictures of each class in a folder of their own, "
            "or list them in a CSV file of file,label."
        )
    return listed


def _split_of(folder: Path, siblings: list[Path]) -> str | None:
    """`train/` may be a class of vehicles, so a split needs more signs, such as classes inside it."""
    split = split_named(folder.name)
    nested = [other for other in siblings if split_named(other.name) and _folders_of_pictures(other)]
    if split is None or not nested:
        return None
    others = [other for other in siblings if not split_named(other.name)]
    has_signs = len(siblings) - len(others) > 1 or not others or not _loose(nested[0])
    return (
        split
        if has_signs and (folder.name.lower() in SPLIT_WORDS or len(others) < len(siblings) - 1)
        else None
    )


def _classes_in(folder: Path, split: str) -> list[Listed]:
    if loose := _loose(folder):
        log.warning("%s has %d pictures in no class's folder; they are left out.", folder, len(loose))
    return [
        Listed(split, inner.name, PictureFile(path))
        for inner in _folders_of_pictures(folder)
        for path in pictures_below(inner)
    ]


def _folders_of_pictures(folder: Path) -> list[Path]:
    return [inner for inner in visible(folder) if inner.is_dir() and holds_pictures(inner)]


def _loose(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in SUFFIXES and path.is_file()]
