"""Layers and losses as JSON: a class's name and its fields."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from glassnet.errors import GlassnetError

Description = dict[str, Any]


def describe(thing: Any) -> Description:
    fields = dataclasses.asdict(thing) if dataclasses.is_dataclass(thing) else vars(thing)  # type: ignore[arg-type]
    return {"type": type(thing).__name__, **fields}


def rebuild[Kind](description: Mapping[str, Any], kinds: Iterable[type[Kind]]) -> Kind:
    """The inverse of `describe`. Only the classes in `kinds` can be built: nothing is imported by name."""
    fields = {key: tuple(value) if isinstance(value, list) else value for key, value in description.items()}
    name = fields.pop("type")
    by_name = {kind.__name__: kind for kind in kinds}
    if name not in by_name:
        raise GlassnetError(
            f"This model uses {name!r}, which is not part of glassnet. If it is a layer of yours, open the "
            f"model in Python with load_model(path, layers=[{name}])."
        )
    return by_name[name](**fields)
