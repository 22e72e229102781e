"""A data set in CSV files with an example on each row: its label, and its pixels or features."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Dataset
from glassnet.data.sources.arrays import Examples, assemble
from glassnet.data.sources.findings import labels_from, pass_over
from glassnet.data.sources.idx import emnist_classes
from glassnet.data.sources.names import LABEL_WORDS, plainest, split_of_file, splits_named, words
from glassnet.data.sources.number_columns import Columns, Sheet, running_numbers
from glassnet.data.sources.number_parsing import parse
from glassnet.data.table import Table, number_in
from glassnet.data.wording import counted
from glassnet.errors import GlassnetError

_MISSING = re.compile(r"(?i)nan|-?inf|n/?a|null|\?|#.+[!?a]")  # as pandas, R and spreadsheets write it


def load_one(table: Table) -> Dataset:
    return _load({"train": Sheet(table)}, {})


def load(paths: list[Path]) -> Dataset:
    """From a file for each split. The labels may stand apart, as in X_train.csv and y_train.csv."""
    label_files = [path for path in paths if not LABEL_WORDS.isdisjoint(words(path.stem))]
    inputs = _by_split([path for path in paths if path not in label_files] or paths)
    labels = _by_split(label_files) if len(label_files) < len(paths) else {}
    sheets = {split: Sheet(Table.read(path)) for split, path in inputs.items()}
    return _load(sheets, {split: Table.read(path) for split, path in labels.items()})


def _by_split(paths: list[Path]) -> dict[str, Path]:
    named: dict[str | None, dict[Path, str]] = {}
    for path in paths:
        named.setdefault(split_of_file(path), {})[path] = path.stem
    if "train" not in named and None in named:
        named["train"] = named.pop(None)
    chosen = {}
    for split, own in named.items():
        if split:
            chosen[split], *rivals = plainest(own) if split_of_file(next(iter(own))) else own
            for path in rivals:
                raise GlassnetError(f"{path.parent} holds several data files, such as {path.name}. Name one.")
    for path in (path for path in paths if path not in chosen.values()):
        pass_over(path.name, "not one of the splits")
    return chosen


def _load(sheets: dict[str, Sheet], label_tables: dict[str, Table]) -> Dataset:
    first_split = "train" if "train" in sheets else next(iter(sheets))
    first, is_apart = sheets[first_split], first_split in label_tables
    columns = first.columns(has_label=not is_apart)
    if columns.label is not None and first.header:
        labels_from(f"the column {first.titles[columns.label]!r}")
    parts: dict[str, Examples] = {}
    for split, sheet in ({first_split: first} | sheets).items():
        own = columns if sheet is first else sheet.columns_like(first, columns)
        if own.label is None and split not in label_tables:
            pass_over(sheet.table.path.name, "no labels")
            continue
        texts, inputs = parse(sheet, own)
        if sheet is first:
            columns, inputs = _without_running_numbers(sheet, columns, inputs)
        labels = _label_file(label_tables[split], len(inputs)) if own.label is None else texts[own.label]
        splits = np.full(len(inputs), split) if own.split is None else _splits(sheet, texts[own.split], split)
        parts |= _examples(sheet, inputs, labels, splits)
    data = assemble(parts, emnist_classes(first.table.path), first.names(columns))
    return data.transposed() if _is_emnist(first.table.path, data) else data


def _is_emnist(path: Path, data: Dataset) -> bool:
    """EMNIST stores its pictures column by column."""
    return path.name.lower().startswith("emnist") and data.train.inputs.ndim == 4


def _without_running_numbers(
    sheet: Sheet, columns: Columns, inputs: NDArray[Any]
) -> tuple[Columns, NDArray[Any]]:
    """Shuffled or with gaps, they show only once all rows are read."""
    running = [] if columns.is_one_cell or inputs.shape[1] == 1 else running_numbers(inputs)
    for place in running:
        sheet.pass_over(columns.inputs[place], "a running number")
    if not running or len(running) == inputs.shape[1]:
        return columns, inputs
    kept = [column for place, column in enumerate(columns.inputs) if place not in running]
    return columns._replace(inputs=kept), np.delete(inputs, running, axis=1)


def _label_file(table: Table, count: int) -> NDArray[np.str_]:
    labels = ["".join(cells[-1:]) for _, cells in table.rows()]
    if len(labels) not in (count, count + 1):
        raise GlassnetError(
            f"{table.path} has {len(labels):,} rows, for {count:,} examples. Give each one label."
        )
    labels_from(table.path.name)
    return np.array(labels[-count:])


def _splits(sheet: Sheet, cells: NDArray[np.str_], default: str) -> NDArray[np.str_]:
    values, which = np.unique(cells, return_inverse=True)
    named = splits_named(values.tolist()) | {"": default}
    for value in (value for value, split in named.items() if split is None):
        raise sheet.fault(
            int((cells == value).argmax()), f"has {value!r} for a split. Write train, valid or test"
        )
    splits: NDArray[np.str_] = np.array([named[value] for value in values.tolist()])[which]
    return splits


def _examples(
    sheet: Sheet, inputs: NDArray[Any], labels: NDArray[np.str_], splits: NDArray[np.str_]
) -> dict[str, Examples]:
    names, which = np.unique(labels, return_inverse=True)
    values = np.array([number_in(name) for name in names], float)[which]
    is_word = np.isnan(values) & np.array([not _MISSING.fullmatch(name) for name in names])[which]
    parts = {}
    for split in dict.fromkeys(splits.tolist()):
        rows = np.flatnonzero(splits == split)
        if split != "train" and set(labels[rows].tolist()) <= {"", "?"}:
            pass_over(f"{counted(len(rows), f'{split} row')} of {sheet.table.path.name}", "no labels")
            continue
        is_numbered = is_word[rows].mean() < 0.05
        for row in rows[np.isnan(values[rows]) if is_numbered else labels[rows] == ""][:1].tolist():
            fault = f"the label {str(labels[row])!r} among numbers" if labels[row] else "no label"
            raise sheet.fault(row, f"has {fault}. Mend or remove it")
        own = inputs if len(rows) == len(inputs) else inputs[rows]
        parts[split] = Examples(str(sheet.table.path), own, (values if is_numbered else labels)[rows])
    return parts
