"""Matching a table's features to those that a model learned from, by their headings."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from glassnet.data.wording import some_of
from glassnet.errors import GlassnetError


def places_of(wanted: Sequence[str], present: Sequence[str], source: str) -> list[int]:
    """Where each wanted column is. Letter case and the marks between words may differ."""
    exact = {name: place for place, name in enumerate(present)}
    loose = {_loosely(name): place for name, place in exact.items() if name not in wanted}
    places = [exact.get(name, loose.get(_loosely(name), -1)) for name in wanted]
    if missing := [repr(name) for name, place in zip(wanted, places, strict=True) if place < 0]:
        raise GlassnetError(
            f"{source} lacks the column{'s' * (len(missing) > 1)} {some_of(missing)}, which "
            "the training data has. Columns are matched by their headings: add or rename it."
        )
    return places


def headings_of(table: Any) -> tuple[str, ...]:
    """Those of a data frame, one of its rows, or a dict. An array has none, and 0, 1, 2 are none."""
    keys = table.keys() if hasattr(table, "keys") else getattr(table, "columns", ())
    return tuple(keys) if all(isinstance(key, str) for key in keys) else ()


def in_order(table: Any, wanted: Sequence[str]) -> Any:
    """The wanted columns, side by side. If either side has no headings, the table as it is."""
    if not (wanted and (present := headings_of(table))):
        return table
    return np.column_stack([table[present[place]] for place in places_of(wanted, present, "The table")])


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
