"""What the data looks like."""

from dataclasses import dataclass

import numpy as np

from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.data.dataset import Indices
from glassnet.errors import GlassnetError
from glassnet.explain.examples import class_number, example_name
from glassnet.explain.tiles import as_rgb, tile_panel
from glassnet.explain.view import Panel, View, table

PER_CLASS, MOST_CLASSES = 10, 30
SPLIT_WORDS = {"train": "Training", "valid": "Validation", "test": "Test"}


@dataclass(frozen=True, eq=False, repr=False)
class Samples(View):
    """`chosen[split][class]` are the indices of the examples shown."""

    data: Dataset
    chosen: dict[str, dict[str, Indices]]

    @property
    def counts(self) -> dict[str, list[int]]:
        """How many examples each split has of each class."""
        size = len(self.data.classes)
        return {
            name: np.bincount(part.labels, minlength=size).tolist() for name, part in self.data.splits.items()
        }

    def panels(self) -> list[Panel]:
        panels = []
        for name, chosen in self.chosen.items():
            split = self.data.splits[name]
            rows = [[as_rgb(split.inputs[index]) for index in indices] for indices in chosen.values()]
            title = f"{SPLIT_WORDS[name]}: {len(split):,} examples"
            alt = f"{title}. A row of up to {PER_CLASS} for each of the classes {', '.join(chosen)}."
            left_out = len(self.data.classes) - len(chosen)
            note = f"and {left_out:,} more classes" if left_out else ""
            panels.append(tile_panel(title, alt, rows, names=list(chosen), across=PER_CLASS, note=note))
        return panels

    def __str__(self) -> str:
        rows = zip(self.data.classes, *self.counts.values(), strict=True)
        counts = table([["class", *self.counts], *([name, *(f"{n:,}" for n in row)] for name, *row in rows)])
        return f"{repr(self.data).strip('<>')}\n\n{counts}"


@dataclass(frozen=True, eq=False, repr=False)
class Sample(View):
    """The example at `index` in one split of `data`."""

    data: Dataset
    split: str
    index: int

    @property
    def label(self) -> str:
        return self.data.classes[int(self.data.splits[self.split].labels[self.index])]

    def panels(self) -> list[Panel]:
        split = self.data.splits[self.split]
        alt = f"{SPLIT_WORDS[self.split]} example {example_name(split, self.index)} is labelled {self.label}."
        title = f"{SPLIT_WORDS[self.split]} example {self.index}: {self.label}"
        return [tile_panel(title, alt, [[as_rgb(split.inputs[self.index])]])]


@checked
def show(
    data: Dataset, index: int | None = None, *, split: str = "train", label: str | None = None, seed: int = 0
) -> Samples | Sample:
    """Ten examples of each class (or of the class `label`) in each split; or example `index` of `split`."""
    if index is not None:
        if split not in data.splits:
            raise GlassnetError(f"{data.name} has no {split!r} split. It has {', '.join(data.splits)}.")
        size = len(data.splits[split])
        if not 0 <= index < size:
            raise GlassnetError(f"There is no example {index}: the {split} split has 0 to {size - 1}.")
        return Sample(data, split, index)
    random = np.random.default_rng(seed)
    numbers = (
        range(len(data.classes))[:MOST_CLASSES] if label is None else [class_number(data.classes, label)]
    )
    chosen = {
        name: {
            data.classes[n]: random.permutation(np.flatnonzero(part.labels == n))[:PER_CLASS] for n in numbers
        }
        for name, part in data.splits.items()
    }
    return Samples(data, chosen)
