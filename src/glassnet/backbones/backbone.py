"""A frozen network that turns a picture into features."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from glassnet.errors import EXPECTED, GlassnetError
from glassnet.nn import Array

if TYPE_CHECKING:
    from glassnet.backbones.graph import Graph

type Tensors = Mapping[str, NDArray[Any]]

ARCHITECTURES = ("dinov2", "alexnet")
MAX_SIZE = 1036
_IMAGENET_MEAN, _IMAGENET_STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
_opening = threading.Lock()


class Architecture(Protocol):
    """What each module named in ARCHITECTURES has."""

    SIZE: int
    TAPS: tuple[str, ...]  # the default ones; the first is the embedding
    published: Callable[[], Path]  # the publisher's weights, downloaded once
    convert: Callable[[Tensors], dict[str, NDArray[Any]]]  # from the publisher's tensors to ours
    width: Callable[[str, int], int]  # of a tap, at a picture size
    build: Callable[[Graph, str, Tensors, int, tuple[str, ...]], list[str]]


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise GlassnetError(f"There is no backbone {name!r}. Choose {' or '.join(ARCHITECTURES)}.")
    return cast(Architecture, import_module(f"glassnet.backbones.{name}"))


@dataclass(frozen=True, eq=False)
class Backbone:
    """From uint8 (size, size, 3) to the features at each of `taps`, side by side."""

    name: str
    size: int
    taps: tuple[str, ...]
    tensors: Tensors = field(repr=False)

    @classmethod
    def pretrained(cls, name: str, weights: Path | None = None) -> Backbone:
        """With the publisher's weights, or with those in a file that has the publisher's tensor names."""
        from glassnet.backbones.weights import read_weights

        kind = architecture(name)
        path = weights or kind.published()
        try:
            tensors = kind.convert(read_weights(path))
        except (KeyError, ValueError) as error:
            raise GlassnetError(
                f"{path} does not hold the weights of {name} ({error}). Give that backbone's own file."
            ) from None
        return cls(name, kind.SIZE, kind.TAPS, tensors)

    @classmethod
    def from_description(cls, description: Mapping[str, Any], tensors: Tensors) -> Backbone:
        if not 56 <= description["size"] <= MAX_SIZE:
            raise ValueError("its backbone's size is out of range")
        backbone = cls(description["name"], int(description["size"]), tuple(description["taps"]), tensors)
        try:
            backbone.features(np.zeros(backbone.shape, np.uint8))
        except EXPECTED:  # the machine's fault, not the file's
            raise
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise ValueError("its backbone's tensors do not fit together") from error
        return backbone

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "size": self.size, "taps": self.taps}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_session"}

    @property
    def columns(self) -> dict[str, slice]:
        """Where each tap lies among the features."""
        widths = [architecture(self.name).width(tap, self.size) for tap in self.taps]
        ends = np.cumsum(widths).tolist()
        return {tap: slice(end - width, end) for tap, width, end in zip(self.taps, widths, ends, strict=True)}

    @property
    def width(self) -> int:
        return int(self.columns[self.taps[-1]].stop)

    @property
    def embedding_width(self) -> int:
        return int(self.columns[self.taps[0]].stop)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.size, self.size, 3

    @cached_property
    def identity(self) -> bytes:
        """A hash of all that decides the features."""
        digest = hashlib.sha256(repr(self.describe()).encode())
        for name in sorted(self.tensors):
            digest.update(np.ascontiguousarray(self.tensors[name]).data)
        return digest.digest()[:16]

    def embeddings(self, features: Array) -> NDArray[np.float32]:
        """The part of `features` (n, width) that says what a picture is of, whatever the classes are."""
        return features[:, : self.embedding_width].astype(np.float32)

    def add_to(self, graph: Graph, pictures: str) -> str:
        """The graph's value for the features (n, width) of uint8 `pictures` (n, size, size, 3)."""
        from glassnet.backbones.graph import FLOAT

        x = graph.op("Transpose", graph.op("Cast", pictures, to=FLOAT), perm=[0, 3, 1, 2])
        x = graph.op("Sub", x, 255 * _IMAGENET_MEAN[:, None, None])
        x = graph.op("Mul", x, 1 / (255 * _IMAGENET_STD[:, None, None]))
        taps = architecture(self.name).build(graph, x, self.tensors, self.size, self.taps)
        return graph.op("Concat", *(graph.op("Flatten", tap) for tap in taps), axis=1)

    def features(self, picture: NDArray[np.uint8]) -> Array:
        """float16 (width,) for one picture (size, size, 3). Any number of threads may call it at once."""
        with _opening:
            if "_session" not in vars(self):
                from glassnet.backbones.graph import FLOAT, UINT8, Graph
                from glassnet.backbones.runtime import open_session

                graph = Graph()
                graph.name(self.add_to(graph, "pictures"), "features")
                model = graph.to_bytes(
                    {"pictures": (UINT8, picture.shape)}, {"features": (FLOAT, [self.width])}
                )
                vars(self)["_session"] = open_session(model)
        features: Array = vars(self)["_session"].run(None, {"pictures": picture[None]})[0].reshape(self.width)
        return features.astype(np.float16)
