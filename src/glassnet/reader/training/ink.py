"""A piece of writing or print, before it is put on a page."""

from dataclasses import dataclass

from glassnet.reader.geometry import Grey, Rect


@dataclass(frozen=True)
class Ink:
    picture: Grey  # how much of each pixel is covered
    box: Rect  # in the picture; flourishes may reach past it
    rise: float = 0.0  # how far the box's centre stands above the middle of the line
