"""Which of an array's values stand for black and for white."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FRACTION = 2  # A picture whose values stay below this is usually taken for fractions of 1.
_DIM = 16  # Rounded to whole tones, values below this would lose their detail.


type Span = tuple[float, float]  # a picture's lowest and highest value


@dataclass(frozen=True)
class Levels:
    black: float = 0.0
    white: float = 255.0
    is_usual: bool = field(default=False, compare=False)  # Each picture would get them even by itself.

    def __post_init__(self) -> None:
        if not -np.inf < self.black < self.white < np.inf:
            raise ValueError("its levels of black and white are out of range")

    @classmethod
    def spanning(cls, arrays: Sequence[NDArray[Any]]) -> Levels:
        """One scale for all these arrays of pictures (n, ...): 0 to 1, 0 to 255, or else their own range."""
        brightest = np.concatenate([array.max(axis=tuple(range(1, array.ndim))) for array in arrays])
        low, high = min(float(array.min()) for array in arrays), float(brightest.max())
        if low >= 0 and high <= 1:
            return cls(0, 1, is_usual=True)
        are_whole = all(array.dtype.kind in "iu" for array in arrays)
        if low >= 0 and high <= 255 and (are_whole or high >= _DIM):
            return cls(is_usual=not ((brightest > 0) & (brightest < _FRACTION)).any())
        return cls(low, high if high > low else low + 1)

    @classmethod
    def guessed(cls, span: Span) -> Levels:
        """For one picture by itself: fractions of 1, 0 to 255, or 10 to 16 bits in a wider type."""
        low, high = span
        if low < 0:  # standardised values have no natural black or white
            return cls(low, high if high > low else low + 1)
        if high < _FRACTION:  # resizing and sharpening overshoot a little
            return cls(0, 1)
        return cls(0, 2 ** max(8, 2 * math.ceil(int(high).bit_length() / 2)) - 1)  # of the low bits in use

    @classmethod
    def shared_by(cls, spans: Sequence[Span | None]) -> Levels | None:
        """For a set's files of over 8 bits; the others have no span."""
        if not (wide := [span for span in spans if span]):
            return None
        low, high = min(low for low, _ in wide), max(high for _, high in wide)
        levels = cls.guessed((low, high))
        if len(wide) == len(spans) and 0 < high - low < (levels.white - levels.black) / _DIM:
            return cls(low, high)  # a narrow band, as a thermal camera gives
        are_strays = len(wide) < len(spans) / 2 and all(cls.guessed(span) == levels for span in wide)
        return cls(levels.black, levels.white, is_usual=are_strays)

    def scaled(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """With black at 0 and white at 255."""
        return np.asarray((values - np.float64(self.black)) * (255 / (self.white - self.black)), np.float32)

    def tones(self, values: NDArray[Any]) -> NDArray[np.uint8]:
        tones = np.empty(values.shape, np.uint8)
        for start in range(0, len(values), 256):  # all at once, the steps would take twice the data's memory
            tones[start : start + 256] = np.rint(self.scaled(values[start : start + 256])).clip(0, 255)
        return tones

    def retoned(self, tones: NDArray[np.uint8], wanted: Levels | None) -> NDArray[np.uint8]:
        """Tones made with these levels, as the `wanted` ones (or else the usual) would have made them."""
        if wanted is None and self.black >= 0 and self.white <= 255:
            wanted = Levels(0, 1) if self.white < _FRACTION else Levels()
        if wanted is None or wanted == self:
            return tones
        return wanted.tones(np.linspace(self.black, self.white, 256))[tones]
