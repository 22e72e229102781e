"""What a picture's folders say of it: its class, and its split."""

from pathlib import Path

from glassnet.data.dataset import PictureFile
from glassnet.data.listing import UNSURE, folded
from glassnet.data.sources.folder import Folder
from glassnet.data.sources.names import is_container, is_part, plainest, split_named, subject, words
from glassnet.data.sources.picture_files import Listed
from glassnet.errors import GlassnetError

_UNSORTED = {UNSURE, "unsorted", "unlabelled", "unlabeled"}
_ANNOTATIONS = {"masks", "mask", "labels", "annotations", "segmentation", "segmentations", "trimaps"}


def label_list(folder: Path) -> Path | None:
    """The folder's labels.csv, in any letter case."""
    return next((path for path in folder.iterdir() if path.name.lower() == "labels.csv"), None)


def read(root: Path) -> list[Listed]:
    """The pictures below `root`, each labelled with the name of its folder."""
    placed = Placement(Folder(root)).listed
    listed = [entry._replace(label=entry.label or lone_class(entry, root)) for entry in placed]
    if not (listed := [entry for entry in listed if entry.label]):
        raise unlabelled(root)
    return listed


def lone_class(entry: Listed, root: Path) -> str:
    """A folder with no other beside it may be a class too."""
    folder = entry.file.path.parent
    is_class = folder != root and (subject(folder.name) or folder.name.isdigit())
    return folder.name if is_class and not split_named(folder.name) else ""


def unlabelled(root: Path) -> GlassnetError:
    return GlassnetError(
        f"{root} holds no labelled data. Put the pictures of each class in a folder of their own, "
        "or list them in a CSV file of file,label."
    )


class Placement:
    """`listed` has the pictures that belong to the data set, with "" for a class that no folder gives.

    `reasons` says why the pictures in some folders do not belong to it. `doubts` are worth a warning, unless
    a table settles the classes.
    """

    def __init__(self, root: Folder) -> None:
        self.listed: list[Listed] = []
        self.reasons: dict[Path, str] = {}
        self.doubts: list[str] = []
        root = self._unwrapped(root)
        splits = self._splits(root)
        for folder in splits.get("train", [] if splits else [root]):
            self._add_classes(folder, "train")
        known = {folded(entry.label) for entry in self.listed}
        for split in ("valid", "test"):
            for folder in splits.get(split, []):
                self._add_classes(folder, split, known)

    def _inner(self, folder: Folder) -> list[Folder]:
        """Its folders of pictures, except those that are still to be sorted, and masks beside images."""
        inner = [each for each in folder.folders if each.count]
        has_container = any(is_container(each.name) for each in inner)
        for each in inner:
            if each.name.lower() in _UNSORTED:
                self.reasons[each.path] = "not sorted yet; if it is a class, rename it"
            elif has_container and each.name.lower() in _ANNOTATIONS:
                self.reasons[each.path] = "annotations of other pictures"
        return [each for each in inner if each.path not in self.reasons]

    def _unwrapped(self, folder: Folder, known: set[str] | None = None) -> Folder:
        """Past the folders that only hold the rest, as unpacking an archive leaves them."""
        inner = self._inner(folder)
        if not inner or (known and any(folded(each.name) in known for each in inner)):
            return folder
        largest = max(inner, key=lambda each: each.count)
        others = sum(each.count for each in inner) - largest.count
        holds_all = is_container(largest.name) and not (is_part(largest.name) or split_named(largest.name))
        if largest.count <= len(folder.pictures) or others >= (largest.count / 2 if holds_all else 1):
            return folder
        self._pass_over([each for each in inner if each is not largest], f"not in {largest.name}")
        return self._unwrapped(largest, known)

    def _splits(self, folder: Folder) -> dict[str, list[Folder]]:
        """The folders of each split, or nothing if its folders are no splits."""
        inner = self._inner(folder)
        named: dict[str, dict[Folder, str]] = {}
        for each in inner:
            if split := split_named(each.name):
                named.setdefault(split, {})[each] = each.name
        splits = {split: plainest(folders) for split, folders in named.items()}
        subjects = [{subject(each.name) for each in folders} for folders in splits.values()]
        trains = splits.get("train", [])
        # A train may be a vehicle, so a split needs another sign: classes inside, or a namesake.
        has_classes = any(self._has_classes(each) for each in trains)
        has_namesake = len(splits) > 1 and all(len(own) == 1 and own & subjects[0] for own in subjects)
        if not (has_classes or has_namesake):
            return {}
        chosen = {each for folders in splits.values() for each in folders}
        strays = [each for each in inner if each not in chosen]
        self._pass_over(strays, "not one of the splits")
        return splits

    def _has_classes(self, folder: Folder) -> bool:
        inner = self._inner(folder)
        if len(inner) == 1 and not folder.pictures:
            return self._has_classes(inner[0])
        return len(inner) > 1 and len(folder.pictures) < min(each.count for each in inner)

    def _add_classes(self, folder: Folder, split: str, known: set[str] | None = None) -> None:
        folder = self._unwrapped(folder, known)
        inner = self._inner(folder)
        if len(inner) > 1 and all(is_part(each.name) for each in inner):
            for part in inner:
                self._add_classes(part, split, known)
        elif len(inner) > 1 or (inner and known and folded(inner[0].name) in known):
            self._check_are_classes(folder, inner)
            self.reasons.setdefault(folder.path, "in no class's folder")
            for each in inner:
                self._add_class(each, split)
        else:
            self._add(folder, split, "")

    def _add_class(self, folder: Folder, split: str) -> None:
        """A class may have splits of its own, as in cats/train and cats/test."""
        inner = self._inner(folder)
        if not inner or not all(split_named(each.name) for each in inner):
            self._add(folder, split, folder.name)
            return
        self.listed += [Listed(split, folder.name, PictureFile(path)) for path in folder.pictures]
        for each in inner:
            self._add(each, split_named(each.name) or split, folder.name)

    def _add(self, folder: Folder, split: str, label: str) -> None:
        self.listed += [Listed(split, label, PictureFile(path)) for path in folder.pictures]
        for each in self._inner(folder):
            self._add(each, split, label)

    def _check_are_classes(self, folder: Folder, inner: list[Folder]) -> None:
        """Folders that each hold a whole data set, or the same classes, may be no classes themselves."""
        for each in inner:
            below = self._inner(each)
            while len(below) == 1 and not split_named(below[0].name):
                below = self._inner(below[0])
            if any(split_named(one.name) == "train" and self._has_classes(one) for one in below):
                raise GlassnetError(f"{folder.path} holds several data sets. Name one, such as {each.path}.")
        contents = {frozenset(folded(one.name) for one in self._inner(each)) for each in inner}
        names = contents.pop()
        if contents or len(names) < 2 or any(each.pictures for each in inner) or any(map(split_named, names)):
            return
        listing = ", ".join(sorted(names, key=words)[:3])
        if any(split_named(each.name) or "train" in each.name.lower() for each in inner):
            raise GlassnetError(
                f"It is not clear which folder in {folder.path} to learn from. Name that one 'train', and "
                "any other 'valid' or 'test'."
            )
        self.doubts.append(
            f"Each folder in {folder.path} holds the same folders ({listing}). If those are the classes, "
            f"give one of the outer folders instead, such as {inner[0].path}."
        )

    def _pass_over(self, folders: list[Folder], why: str) -> None:
        self.reasons |= {folder.path: why for folder in folders}
