"""What the name of a file, folder or column says about its contents."""

import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval", "trn"), "train"),
    **dict.fromkeys(("valid", "val", "validation", "validate", "dev"), "valid"),
    **dict.fromkeys(("test", "testing", "tst", "t10k", "eval", "evaluation", "holdout"), "test"),
}
LABEL_WORDS = frozenset({"y", "labels", "label", "targets", "target"})
CONTAINER_WORDS = frozenset({"images", "image", "imgs", "img", "data", "dataset", "jpegimages"})
_PART_WORDS = frozenset({"part", "batch", "shard", "chunk", "fold"})
_FILLER_WORDS = (
    CONTAINER_WORDS | _PART_WORDS | {"set", "sets", "split", "files", "pictures", "photos", "pics"}
)

ARCHIVE_SUFFIX = re.compile(
    r"(?i)\.(?:(?P<zip>zip)|(?P<tar>tar(?:\.(?:gz|bz2|xz|zst))?|tgz|tbz2?|txz)|gz|bz2|xz|zst)$"
)
_JOINED = re.compile(
    rf"^({'|'.join(SPLIT_WORDS)})({'|'.join(sorted(_FILLER_WORDS))}|labels|[xy])$|^([xy])(train|test|val)$"
)
_WORD_EDGE = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """In lower case: "TrainSet2", "trainset_2" and "train set 2" all give train, set, 2."""
    found = (word.lower() for word in _WORD_EDGE.split(re.sub("(?i)t10k", "test", name)))
    return tuple(part for word in found for part in _JOINED.split(word) if part)


def split_named(name: str) -> str | None:
    """The split that a name such as "mnist_test" or "X_val" speaks of. "train_test_split" speaks of none."""
    splits = {SPLIT_WORDS[word] for word in words(name) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def split_of_file(path: Path) -> str | None:
    return split_named(path.stem) or (None if subject(path.parent.name) else split_named(path.parent.name))


def splits_named(names: Iterable[str]) -> dict[str, str | None]:
    """`split_named` for a column's values. Beside a private test, the public one is for validation."""
    splits = {name: split_named(name) for name in set(names)}
    if any("private" in words(name) for name in splits):
        splits |= {name: "valid" for name in splits if "public" in words(name)}
    return splits


def subject(name: str) -> tuple[str, ...]:
    """The words that say more than a split and a number: "seg" in "seg_train", none in "test_images_2"."""
    return tuple(
        word for word in words(name) if not (word in SPLIT_WORDS or word in _FILLER_WORDS or word.isdigit())
    )


def is_container(name: str) -> bool:
    """Whether a name only says that pictures lie here."""
    return not subject(name) and not CONTAINER_WORDS.isdisjoint(words(name))


def is_part(name: str) -> bool:
    """Whether it names one piece of a large set, as "images_part_1" and "images_003" do."""
    own = words(name)
    return len(own) > 1 and own[-1].isdigit() and own[-2] in _PART_WORDS | CONTAINER_WORDS


def plainest[T](named: dict[T, str]) -> list[T]:
    """Of several for one split, those with least else in their names: `train`, not `train_small`."""
    least = min(len(subject(name)) for name in named.values())
    return [each for each, name in named.items() if len(subject(name)) == least]
