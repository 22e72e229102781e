"""From what the user names to a data set, and a line that says what was understood."""

import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from copy import replace
from pathlib import Path
from typing import Any

from glassnet.data.dataset import Dataset
from glassnet.data.listing import visible
from glassnet.data.sources import idx
from glassnet.data.sources.findings import Findings, collecting
from glassnet.data.sources.names import ARCHIVE_SUFFIX
from glassnet.data.wording import counted, some_of
from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")

type Data = Dataset | str | os.PathLike[str] | tuple[Any, ...] | Mapping[str, tuple[Any, Any]]

SAMPLE = Path(__file__).parent / "sample"
DOWNLOADS = ("mnist", "fashion-mnist", "cifar10")
_NAMED_CLASSES, _NAMED_OMISSIONS = 10, 5


def load_data(source: Data = "sample", *, transpose: bool = False, verbose: bool = False) -> Dataset:
    """Load `sample` (bundled), `mnist`, `fashion-mnist` or `cifar10` (downloaded once), a path, or arrays.

    A path is a folder or an archive of pictures, IDX files or CIFAR batches, or a `.mat`, `.npz` or CSV file.
    A path that exists goes before a name. `transpose` is for rows of pixels that run down the picture's
    columns, as MATLAB's do. One line is logged that says what was understood, if anything was passed over or
    with `verbose`.

    Arrays come as (x, y), or as {"train": (x, y), "test": (x, y)}. x may also be a data frame, a tensor, or a
    list of pictures or of their paths.

    >>> import glassnet
    >>> glassnet.load_data("sample")
    <Dataset sample: 10 classes, train 5,000, test 1,000, each 28 x 28 x 1>
    >>> glassnet.load_data(([[0.1, 5], [0.3, 2], [0.2, 4]], ["cat", "dog", "cat"])).classes
    ('cat', 'dog')
    """
    with collecting() as findings:
        data = _load(source)
    if transpose:
        data = data.transposed()
    if findings.passed_over or verbose:
        log.log(logging.WARNING if findings.passed_over else logging.INFO, "%s", _summary(data, findings))
    if findings.may_be_transposed and not transpose:
        log.warning(
            "MATLAB's rows often run down a picture's columns. If `glassnet show` draws these pictures "
            "mirrored and on their sides, add --transpose."
        )
    return data


def _load(source: Data) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        data = replace(_load_named(source, path), name=ARCHIVE_SUFFIX.sub("", path.resolve().name))
    else:
        from glassnet.data.sources import in_memory

        data = in_memory.load(source)
    _warn_of_twins(data.classes)
    return data


def _load_named(source: str | os.PathLike[str], path: Path) -> Dataset:
    if source == "sample" and not path.exists():
        return idx.load(visible(SAMPLE))
    from glassnet.data.sources.layouts import load_path

    if path.exists():
        return load_path(path)
    if source in DOWNLOADS:
        from glassnet.data.sources.downloads import fetch

        return load_path(fetch(str(source)))
    raise GlassnetError(
        f"{source} does not exist. Give a file or folder, or one of: sample, {', '.join(DOWNLOADS)}."
    )


def _warn_of_twins(classes: Sequence[str]) -> None:
    """Single letters are left alone: A and a may well be two classes."""
    firsts: dict[str, str] = {}
    for name in classes:
        first = firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(" ."), name)
        if first != name and len(name) > 1:
            log.warning("%r and %r count as two classes. If they are one, spell them alike.", first, name)


def _summary(data: Dataset, findings: Findings) -> str:
    classes = f"{len(data.classes):,} {'class' if len(data.classes) == 1 else 'classes'}"
    classes += f" ({some_of(data.classes, _NAMED_CLASSES)})"
    origin = f" from {some_of(findings.labels_from, 3)}" if findings.labels_from else ""
    sizes = ", ".join(f"{len(split):,} {name}" for name, split in data.splits.items())
    height, *rest = data.train.inputs.shape[1:]
    if data.train.files is not None:
        kind = "pictures"
    elif rest:
        kind = f"{'grey' if rest[1] < 3 else 'colour'} pictures of {rest[0]} x {height}"
    else:
        kind = f"rows of {counted(height, 'feature')}"
    if len(data.splits) == 1:
        sizes = f"{len(data.train):,}"
    omitted = (
        f" Passed over: {some_of(findings.passed_over, _NAMED_OMISSIONS)}." if findings.passed_over else ""
    )
    return re.sub(r"\s", " ", f"Read {data.name}: {classes}{origin}; {sizes} {kind}.{omitted}")
