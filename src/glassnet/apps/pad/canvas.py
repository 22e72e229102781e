"""The paper and the strokes on it."""

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Vector2

PAPER, INK = (255, 255, 255), (24, 28, 40)
PEN = 11
_ZOOM = 2  # strokes are drawn larger and shrunk, which smooths their edges


class Canvas:
    def __init__(self, size: tuple[int, int]) -> None:
        self.strokes: list[list[Vector2]] = []
        self.edits = 0  # counts every change, so that a reading can tell whether it is out of date
        self._size, self._cleared = size, self.strokes
        self._large = pygame.Surface((size[0] * _ZOOM, size[1] * _ZOOM), depth=32)
        self._large.fill(PAPER)

    def start(self, point: Vector2) -> None:
        self.strokes = [*self.strokes, []]
        self.extend(point)

    def extend(self, point: Vector2) -> None:
        self.strokes[-1].append(point * _ZOOM)
        self._draw(self.strokes[-1], len(self.strokes[-1]) - 1)

    def finish(self) -> None:
        self.extend(self.strokes[-1][-1] / _ZOOM)  # the curve trails the pen by half a step

    def clear(self) -> None:
        self._cleared = self.strokes or self._cleared
        self._replace([])

    def undo(self) -> None:
        """Takes back the last stroke, or a clearing."""
        if self.strokes:
            self._cleared = []
        self._replace(self.strokes[:-1] if self.strokes else self._cleared)

    def surface(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self._large, self._size)

    def pixels(self) -> NDArray[np.uint8]:
        """(height, width), dark ink on white."""
        return np.ascontiguousarray(pygame.surfarray.array_green(self.surface()).T, np.uint8)

    def _replace(self, strokes: list[list[Vector2]]) -> None:
        self.strokes, self.edits = strokes, self.edits + 1
        self._large.fill(PAPER)
        for stroke in strokes:
            for index in range(len(stroke)):
                self._draw(stroke, index)

    def _draw(self, stroke: list[Vector2], index: int) -> None:
        """A curve between the midpoints of the last two steps, so that a fast mouse leaves no corners."""
        before, corner, after = (stroke[max(index - back, 0)] for back in (2, 1, 0))
        start, end = (before + corner) / 2, (corner + after) / 2
        steps = int(start.distance_to(corner) + corner.distance_to(end)) // 2 + 2
        for t in np.linspace(0, 1, steps).tolist():
            centre = start.lerp(corner, t).lerp(corner.lerp(end, t), t)
            pygame.draw.circle(self._large, INK, round(centre), PEN * _ZOOM / 2)
        self.edits += 1
