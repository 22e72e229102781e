"""A folder of pictures, labelled by its tables, else by its folders, else by the pictures' names."""

import logging
from collections import Counter
from pathlib import Path

from glassnet.data import table
from glassnet.data.dataset import PictureFile
from glassnet.data.listing import folded
from glassnet.data.sources.file_names import labels_in_names
from glassnet.data.sources.findings import labels_from, pass_over
from glassnet.data.sources.folder import Folder
from glassnet.data.sources.names import SPLIT_WORDS, split_named, words
from glassnet.data.sources.picture_files import Listed
from glassnet.data.sources.picture_folders import Placement, lone_class
from glassnet.data.sources.picture_index import Pictures
from glassnet.data.sources.picture_table import PictureTable
from glassnet.data.wording import counted
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")

_LABEL_WORDS = frozenset(
    {"labels", "label", "metadata", "classes", "annotations", "truth", "groundtruth", "gt"}
)
_MOST_TABLES = 20  # in one folder; more are annotations, one for each picture
_DEPTH = 4


def read(root: Folder) -> list[Listed]:
    """The labelled pictures. There may be none."""
    everything = root.all_pictures()
    tables = _tables(root, Pictures(root.path, lambda: everything))
    try:
        placement = Placement(root)
    except GlassnetError:
        if not any(map(_speaks_for_its_pictures, tables)):
            raise
        placement = None
    placed, reasons = (placement.listed, placement.reasons) if placement else ([], {})
    from_tables = _from_tables(tables, placed)
    splits, paths = {entry.split for entry in from_tables}, {entry.file.path for entry in from_tables}
    placed = [entry for entry in placed if entry.split not in splits and entry.file.path not in paths]
    if any(entry.label for entry in placed):
        labels_from("folder names")
        if "train" not in splits:  # the training pictures are whole, so the others must be
            from_tables = [entry._replace(file=PictureFile(entry.file.path)) for entry in from_tables]
        for doubt in placement.doubts if placement else ():
            log.warning(doubt)
    listed = _without_foreign_splits(_splits_in_labels(_named(from_tables, placed, root)))
    if listed:
        _report_rest(root, {entry.file.path for entry in listed}, reasons)
    return listed


def _tables(root: Folder, pictures: Pictures) -> list[PictureTable]:
    """The tables near the top that list pictures."""
    found = []
    for folder in (folder for level in root.levels(_DEPTH) for folder in level):
        paths = [path for path in folder.files if table.may_hold_data(path)]
        for path in paths if len(paths) <= _MOST_TABLES else filter(_is_named_for_labels, paths):
            try:
                listing = PictureTable.find(table.read_rows(path), pictures)
            except GlassnetError:
                if _is_named_for_labels(path) and path.suffix.lower() in (".csv", ".tsv", ".jsonl"):
                    raise
                continue
            if listing and (_is_named_for_labels(path) or not listing.is_predictions):
                found.append(listing)
    return found


def _is_named_for_labels(path: Path) -> bool:
    return not _LABEL_WORDS.isdisjoint(words(path.stem))


def _speaks_for_its_pictures(listing: PictureTable) -> bool:
    """Beside folders of classes, any other table is probably notes."""
    return _is_named_for_labels(listing.path) or split_named(listing.path.stem) is not None


def _from_tables(tables: list[PictureTable], placed: list[Listed]) -> list[Listed]:
    in_folders = {entry.file.path: entry.label for entry in placed if entry.label}
    foldered = {entry.split for entry in placed if entry.label}
    contents: dict[PictureTable, list[Listed]] = {}
    faults = []
    for listing in tables:
        try:
            listed = listing.listed()
        except GlassnetError as error:
            if listing.path.name.lower() == "labels.csv":
                raise
            faults.append((listing, error))
            continue
        labelled = [entry for entry in listed if entry.file.path in in_folders]
        if not _speaks_for_its_pictures(listing) and "train" in foldered and not listing.split:
            if any(folded(entry.label) != folded(in_folders[entry.file.path]) for entry in labelled):
                pass_over(listing.path.name, "it disagrees with the folders; to use it, give its path")
        elif listed:
            contents[listing] = listed
        elif listing.path.name.lower() == "labels.csv" and not foldered:
            raise listing.unclear()
    chosen = _without_repeats(contents)
    for listing, fault in faults:
        if (listing.split or "train") not in foldered | {entry.split for entry in chosen}:
            if listing.split in (None, "train"):
                raise fault
            pass_over(listing.path.name, str(fault).removeprefix(str(listing.path)).strip(" ,."))
    return _with_folder_names(chosen, in_folders)


def _without_repeats(contents: dict[PictureTable, list[Listed]]) -> list[Listed]:
    """Where tables list the same pictures, one that gives a split goes first, then the more plainly named."""

    def rank(listing: PictureTable) -> tuple[bool, bool, int]:
        extra = [word for word in words(listing.path.stem) if word not in {*SPLIT_WORDS, *_LABEL_WORDS}]
        return not listing.split, not _speaks_for_its_pictures(listing), len(extra)

    chosen: dict[Path, tuple[PictureTable, str]] = {}
    listed = []
    for listing in sorted(contents, key=rank):
        own = contents[listing]
        repeats = [(entry, *chosen[entry.file.path]) for entry in own if entry.file.path in chosen]
        if len(repeats) <= len(own) / 2 or listing.split not in (None, repeats[0][1].split):
            labels_from(listing.path.name)
            listed += own
            chosen |= {entry.file.path: (listing, entry.label) for entry in own}
            continue
        for entry, other, label in repeats:
            if entry.label != label and rank(other) == rank(listing):
                raise GlassnetError(
                    f"{other.path} and {listing.path} label {entry.file.path.name} differently. Name one."
                )
        pass_over(listing.path.name, f"{repeats[0][1].path.name} lists the same pictures")
    return listed


def _with_folder_names(listed: list[Listed], in_folders: dict[Path, str]) -> list[Listed]:
    """Where each of a table's numbers goes with one folder, the folder names the class."""
    pairs = {(entry.label, in_folders[entry.file.path]) for entry in listed if entry.file.path in in_folders}
    names = dict(pairs)
    if not (len(pairs) == len(names) == len(set(names.values())) and all(map(str.isdigit, names))):
        return listed
    return [entry._replace(label=names.get(entry.label, entry.label)) for entry in listed]


def _named(from_tables: list[Listed], placed: list[Listed], root: Folder) -> list[Listed]:
    """With the classes in the pictures' names, for each split that has no others."""
    listed = from_tables + [entry for entry in placed if entry.label]
    for split in ("train", "valid", "test"):
        own = [entry for entry in placed if entry.split == split]
        if not own or any(entry.label for entry in own):
            continue
        known = {entry.label for entry in listed}
        labels = labels_in_names([entry.file.path for entry in own], known)
        lone = [lone_class(entry, root.path) for entry in own] if split == "train" and not known else []
        # In cats/, cats_1.jpg beside copy_1.jpg makes no second class.
        if labels and not (lone and lone[0] and folded(lone[0]) in map(folded, labels)):
            labels_from("file names")
        else:
            labels = lone
        listed += [entry._replace(label=label) for entry, label in zip(own, labels, strict=False) if label]
    return listed


def _splits_in_labels(listed: list[Listed]) -> list[Listed]:
    """`train_cats` beside `test_cats` is the class `cats`, twice."""
    parts = {
        label: (split_named(label), _without_split(label)) for label in {entry.label for entry in listed}
    }
    splits = {split for split, _ in parts.values()}
    if None in splits or "train" not in splits:
        return listed
    if len(splits) > 1 and len({name for _, name in parts.values()}) == len(parts):
        return listed  # such as "train station" and "test tube"
    renamed = (Listed(parts[label][0] or "", parts[label][1], file) for _, label, file in listed)
    return [entry for entry in renamed if entry.label] if len(splits) > 1 else listed


def _without_split(label: str) -> str:
    word = next((word for word in words(label) if word in SPLIT_WORDS), "")
    start = label.lower().find(word)
    return (label[:start].rstrip(" ._-") + label[start + len(word) :]).strip(" ._-")


def _without_foreign_splits(listed: list[Listed]) -> list[Listed]:
    """Test pictures that are all `unknown`, or all -1, have no labels."""
    trained = {folded(entry.label) for entry in listed if entry.split == "train"}
    labels = {(entry.split, folded(entry.label)) for entry in listed}
    sizes = Counter(split for split, _ in labels)
    blank = {
        (split, label)
        for split, label in labels
        if trained and label not in trained and (sizes[split] == 1 or label in ("unknown", "-1"))
    }
    return [entry for entry in listed if (entry.split, folded(entry.label)) not in blank]


def _report_rest(folder: Folder, used: set[Path], reasons: dict[Path, str], above: str = "") -> None:
    """Names the highest folders that hold pictures which are not used."""
    why = reasons.get(folder.path, "no label")
    place = above.rstrip("/") or folder.name
    if not any(path in used for inner in folder.walk() for path in inner.pictures):
        if folder.count:
            pass_over(f"{counted(folder.count, 'picture')} in {place}", why)
        return
    if rest := sum(path not in used for path in folder.pictures):
        pass_over(f"{counted(rest, 'picture')} in {place}", why)
    for inner in folder.folders:
        _report_rest(inner, used, reasons, f"{above}{inner.name}/")
