"""Matching a table's features to those that a model learned from, by their headings."""

import re
from collections.abc import Sequence

from glassnet.errors import GlassnetError

_NAMED = 5


def places_of(wanted: Sequence[str], present: Sequence[str], source: str) -> list[int]:
    """Where each wanted column is. Letter case and the marks between words may differ."""
    exact = {name: place for place, name in enumerate(present)}
    loose = {_loosely(name): place for name, place in exact.items() if name not in wanted}
    places = [exact.get(name, loose.get(_loosely(name), -1)) for name in wanted]
    if missing := [repr(name) for name, place in zip(wanted, places, strict=True) if place < 0]:
        more = f" and {len(missing) - _NAMED} more" * (len(missing) > _NAMED)
        raise GlassnetError(
            f"{source} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing[:_NAMED])}{more}, which "
            "the training data has. Columns are matched by their headings: add or rename it."
        )
    return places


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())
