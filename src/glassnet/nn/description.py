"""Layers and losses as JSON: a class's name and its fields. A field may hold more layers."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from glassnet.errors import GlassnetError

type Description = dict[str, Any]


def describe(thing: Any) -> Description:
    def plain(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(plain, value))
        return describe(value) if dataclasses.is_dataclass(value) else value

    names = (
        [field.name for field in dataclasses.fields(thing)]
        if dataclasses.is_dataclass(thing)
        else vars(thing)
    )
    return {"type": type(thing).__name__} | {name: plain(getattr(thing, name)) for name in names}


def rebuild[Kind](description: Mapping[str, Any], kinds: Iterable[type[Kind]]) -> Kind:
    """The inverse of `describe`. Only the classes in `kinds` can be built: nothing is imported by name."""
    by_name = {kind.__name__: kind for kind in kinds}

    def built(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(built, value))
        return rebuild(value, by_name.values()) if isinstance(value, dict) and "type" in value else value

    if (name := description["type"]) not in by_name:
        raise GlassnetError(
            f"This model uses {name!r}, which is not part of glassnet. If it is a layer of yours, open the "
            f"model in Python with load_model(path, layers=[{name}])."
        )
    return by_name[name](**{key: built(value) for key, value in description.items() if key != "type"})
