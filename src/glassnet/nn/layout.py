"""Where each layer's weights lie in the flat vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from glassnet.nn.layer import Specs
from glassnet.nn.weights import Array, Matrix, Shape


class Packing:
    """Named arrays laid end to end. Matrices come first, so the part that decays is one slice."""

    def __init__(self, specs: Sequence[Specs]) -> None:
        self.specs = specs
        self.slices: dict[tuple[int, str], slice] = {}
        self.size = self.decayed = 0
        entries = [(index, name, spec) for index, named in enumerate(specs) for name, spec in named.items()]
        for index, name, spec in sorted(entries, key=lambda entry: not isinstance(entry[2], Matrix)):
            self.slices[index, name] = slice(self.size, self.size + spec.size)
            self.size += spec.size
            if isinstance(spec, Matrix):
                self.decayed = self.size

    def of_layer(self, flat: Array, index: int) -> dict[str, Array]:
        """Views of one layer's arrays in `flat`."""
        specs = self.specs[index]
        return {name: flat[self.slices[index, name]].reshape(spec.shape) for name, spec in specs.items()}

    def named(self, flat: Array) -> dict[str, Array]:
        """Views of every array in `flat`, under names such as "0.W"."""
        layers = range(len(self.specs))
        return {f"{i}.{name}": view for i in layers for name, view in self.of_layer(flat, i).items()}

    def start(self, init: str = "he", seed: int = 0) -> Array:
        """A new float32 vector of starting values."""
        flat, rng = np.empty(self.size, np.float32), np.random.default_rng(seed)
        for (index, name), place in self.slices.items():
            flat[place] = np.ravel(self.specs[index][name].start(init, rng))
        return flat


@dataclass(frozen=True)
class Layout:
    """A network, worked out for one input shape."""

    shapes: tuple[Shape, ...]  # one picture's input, then each layer's output
    parameters: Packing
    state: Packing

    @property
    def output_shape(self) -> Shape:
        return self.shapes[-1]
