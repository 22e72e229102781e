"""Classes that stand in the pictures' own names, as in `cat.17.jpg`."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from glassnet.data.listing import folded
from glassnet.data.sources.names import subject

_GAP = r"[\s._-]"
_SCHEMES = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(.+?)(?:{_GAP}*+\(\d++\)|{_GAP}++\d++)++",  # cat.17, great_dane_2_17, cat (17), 3_0017
        r"(\D++)\d++(?:[\s._(-].*)?",  # cat17, cat_17_dark
        rf".*\d{_GAP}++(\D++)",  # 17_cat, img_17_cat
        rf"\d++{_GAP}(\d\d?)",  # 0017_3
        rf"([^\s._-]++){_GAP}.+",  # cat_9f3a
    )
)
_ADDED = re.compile(
    r"(?i)(?:_(?:jpe?g|png)\.rf\.\w+|(?: -)? copy(?: \(?\d+\)?)?)$"
)  # by Roboflow, by copying
_CAMERA = re.compile(
    r"(?i)(?:(?:images?|img|mvimg|dsc[fn]?|pxl|dji|gopr|vid|photo|pic(?:ture)?|screen ?shot|whatsapp|snapchat"
    r"|received|fb|scan|download|untitled|frame|capture|file|fig(?:ure)?|page)(?![a-z])[\s._-]*)*"
)
_DATE = re.compile(r"(?<!\d)(?:19|20)\d\d(?:[._-]?\d\d){0,2}(?!\d)")
_MOST = 0.9  # of the names must follow one scheme
_LEAST_EACH = 3  # pictures in the average class


def labels_in_names(pictures: list[Path], known: Collection[str] = ()) -> list[str] | None:
    """Each picture's class, or "". None if the names hold no classes, or not the `known` ones."""
    stems = [_ADDED.sub("", path.stem) for path in pictures]
    readings = [[_label(scheme, stem) for stem in stems] for scheme in _SCHEMES]
    found = known or next(filter(None, (_classes(stems, labels) for labels in readings)), ())
    classes = {folded(name): name for name in found}
    readings = [[classes.get(folded(label), "") for label in labels] for labels in readings]
    readings.sort(key=lambda labels: labels.count(""))
    labels = [next(filter(None, choices), "") for choices in zip(*readings, strict=True)]
    return labels if labels.count("") <= (1 - _MOST) * len(labels) + 1e-9 else None


def _label(scheme: re.Pattern[str], stem: str) -> str:
    if (match := scheme.fullmatch(stem)) is None or _DATE.search(match[1]):
        return ""
    return _CAMERA.sub("", match[1], count=1).strip(" ._-(")


def _classes(stems: list[str], labels: list[str]) -> list[str]:
    """The labels that repeat, each in its first spelling, if they look like classes."""
    distinct = dict(zip(stems, labels, strict=True))
    spelling = {folded(label): label for label in reversed(labels)}
    sizes = {key: size for key, size in Counter(map(folded, distinct.values())).items() if key and size > 1}
    # Stray names of another kind make no second class, and nor do train_1.jpg and val_1.jpg.
    sound = [key for key, size in sizes.items() if size >= _LEAST_EACH]
    are_classes = (len(sound) > 1 and any(map(subject, sound))) or sum(map(str.isdigit, sound)) > 1
    covers = sum(sizes.values()) >= max(_MOST * len(distinct), _LEAST_EACH * len(sizes))
    return [spelling[key] for key in sizes] if are_classes and covers else []
