"""What a network's outputs stand for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Classes:
    """One output for each class."""

    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Alphabet:
    """At each step along a line, output 0 is CTC's blank and output i + 1 is `symbols[i]`.

    `crops` says how a line is prepared: "raw" as it lies on its page, or "ink" with its paper divided out.
    """

    symbols: str
    crops: str = "ink"

    @property
    def outputs(self) -> int:
        return len(self.symbols) + 1


@dataclass(frozen=True)
class Maps:
    """One output for each name, at each place in a picture."""

    names: tuple[str, ...]

    @property
    def outputs(self) -> int:
        return len(self.names)
