"""Refusing the wrong kind of object at a public function, in words, by the function's own annotations."""

import functools
import inspect
import numbers
import os
import types
import typing
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any

from glassnet.errors import GlassnetError

_ACCEPTED: dict[type, type | tuple[type, ...]] = {
    int: numbers.Integral,  # which NumPy's numbers are too
    float: numbers.Real,
    bool: object,
    tuple: Iterable,
    list: Iterable,
}
_WORDS: dict[object, str] = {
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a tuple",
    os.PathLike: "a path",
    Callable: "a function",
    Iterable: "a list",
    Mapping: "a dict",
}
_MAKERS = {"Model": "glassnet.load_model or glassnet.train", "Dataset": "glassnet.load_data", "Network": "nn"}


def checked[**Arguments, Result](function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Only an argument's own kind is checked, not that of what it holds."""

    owner = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]

    @functools.cache  # at the first call, when the annotations' names are defined
    def signature() -> inspect.Signature:
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

    @functools.wraps(function)
    def wrapper(*positional: Arguments.args, **named: Arguments.kwargs) -> Result:
        given = dict(zip(signature().parameters, positional, strict=False)) | named
        for name, parameter in signature().parameters.items():
            if name in given:
                require(f"{owner}'s {name}", given[name], parameter.annotation)
        return function(*positional, **named)

    return wrapper


def require(name: str, value: object, annotation: Any) -> None:
    """`Annotated[kind, "words"]` adds those words to the refusal."""
    annotation, *hints = (
        typing.get_args(annotation) if typing.get_origin(annotation) is Annotated else [annotation]
    )
    kinds = _classes(annotation)
    if not any(isinstance(value, _accepted(kind)) for kind in kinds):
        wanted = " or ".join(dict.fromkeys(_in_words(kind) for kind in kinds if kind is not types.NoneType))
        got = "None" if value is None else _with_article(type(value).__name__)
        raise GlassnetError(" ".join([f"{name} is {got}, but it must be {wanted}.", *hints]))


def _classes(annotation: Any) -> list[type]:
    """The classes that an annotation allows. One that was imported only for type checking allows anything."""
    origin = typing.get_origin(annotation)
    if isinstance(origin or annotation, typing.TypeAliasType):
        try:
            return _classes((origin or annotation).__value__)
        except NameError:
            return [object]
    if origin is typing.Union:
        return [kind for member in typing.get_args(annotation) for kind in _classes(member)]
    if origin is typing.Literal:
        return [type(value) for value in typing.get_args(annotation)]
    kind = origin or annotation
    return [kind if isinstance(kind, type) and kind not in (Any, inspect.Parameter.empty) else object]


def _accepted(kind: type) -> type | tuple[type, ...]:
    return (str, os.PathLike) if issubclass(kind, os.PathLike) else _ACCEPTED.get(kind, kind)


def _in_words(kind: type) -> str:
    if maker := _MAKERS.get(kind.__name__):
        return f"{_with_article(kind.__name__)} (from {maker})"
    return _WORDS.get(os.PathLike if issubclass(kind, os.PathLike) else kind) or _with_article(kind.__name__)


def _with_article(name: str) -> str:
    return "an array" if name == "ndarray" else f"{'an' if name[0].lower() in 'aeiou' else 'a'} {name}"
