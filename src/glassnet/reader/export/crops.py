"""Cuts what was read out of its picture again."""

from PIL import Image

from glassnet.data.pictures import flatten
from glassnet.reader.preprocess import backdrop
from glassnet.reader.results import Box


def upright_crop(image: Image.Image, box: Box, turns: int) -> tuple[Image.Image, float]:
    """The writing in a box, with enough around it to show what the box may have missed; and its height."""
    scale = image.width / image.info["full_size"][0]
    left, top, right, bottom = (edge * scale for edge in box)
    height = right - left if turns % 2 else bottom - top
    dx, dy = (0.15 * height, 0.35 * height) if turns % 2 else (0.35 * height, 0.15 * height)
    window = (
        max(left - dx - 1, 0),
        max(top - dy - 1, 0),
        min(right + dx + 1, image.width),
        min(bottom + dy + 1, image.height),
    )
    part = image.crop(window)
    return flatten(part, backdrop(part)).rotate(90 * turns, expand=True), height
