"""Redrawing someone's drawing in a training set's style: polarity, crop, pen width, size and centre."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from glassnet.data.drawing_style import DrawingStyle, Floats, measure
from glassnet.data.pictures import flatten

_WORKING_SIDE = 512
_FINE = 4  # strokes are reshaped at this many times the input's resolution
_LEAST_CONTRAST = 12


def redraw(image: Image.Image, style: DrawingStyle, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """The drawing in an image from `open_picture`, as uint8 (height, width, 1). A blank one stays blank."""
    ink = _main_strokes(_find_ink(image))
    placed = np.zeros(shape[:2], np.float32)
    if ink.any():
        placed = _centred(_with_our_pen(ink, style), style, shape)
    tones: NDArray[np.uint8] = np.rint(style.background + placed * (style.ink - style.background)).astype(
        "u1"
    )
    return tones[..., None]


def _find_ink(image: Image.Image) -> Floats:
    """How far each pixel is from the paper's colour there, from 0 to 1, whatever the colours."""
    if image.mode.endswith("A"):
        grey, alpha = np.moveaxis(np.asarray(image.convert("LA")), 2, 0)
        painted = grey[alpha > alpha.max() // 2]
        is_only_ink = painted.size == 0 or painted.std() < 30 or painted.size < alpha.size / 4
        image = image.getchannel("A") if is_only_ink else flatten(image, int(np.median(painted)))
    image = image.reduce(-(-max(image.size) // _WORKING_SIDE))
    pixels = np.array(image.split(), np.float32)
    distance = np.abs(pixels - _paper(pixels)).max(axis=0)
    if distance.max() < _LEAST_CONTRAST:
        return np.zeros(distance.shape, np.float32)
    full = np.percentile(distance[distance > distance.max() / 2], 75)
    ink: Floats = np.clip((distance / np.float32(full) - 0.2) / 0.8, 0, 1)
    return ink


def _paper(pixels: Floats) -> Floats:
    """The paper's colour in (channels, height, width): a smooth surface, as photos are lit unevenly."""
    channels, height, width = pixels.shape
    down, across = (np.vander(np.linspace(-1, 1, side), 3, True).astype("f4") for side in (height, width))
    powers = [0, 0, 1, 0, 1, 2], [0, 1, 0, 2, 1, 0]  # of y and x, in 1, x, y, x^2, xy and y^2
    step = max(1, min(height, width) // 48)
    places = (down[::step, None, powers[0]] * across[::step, powers[1]]).reshape(-1, 6)
    colours = pixels[:, ::step, ::step].reshape(channels, -1)
    outer = np.abs(places[:, 1:3]).sum(axis=1) >= 1.5  # the corners: even a tight crop has paper there
    fit = np.zeros((channels, 6), np.float32)
    fit[:, 0] = np.median(colours[:, outer], axis=1)
    for _ in range(3):
        misses = np.abs(colours - fit @ places.T).max(axis=0)
        is_paper = misses <= 2.5 * np.median(misses[outer]) + 1
        if misses[is_paper].max() < 0.5:  # a plain canvas
            break
        fit[:] = np.linalg.lstsq(places[is_paper], colours.T[is_paper], rcond=1e-3)[0].T
    paper: Floats = (down[:, powers[0]] * fit[:, None]) @ across[:, powers[1]].T
    return paper


def _main_strokes(ink: Floats) -> Floats:
    """The ink without specks, or lines along the picture's edge, cropped to its box."""
    blobs, _ = ndimage.label(ink > 0.3, np.ones((3, 3)))
    areas = np.bincount(blobs.ravel())
    areas[0] = 0
    if not areas.any():
        return np.zeros_like(ink)
    margin = max(1, min(ink.shape) // 25)
    inner = np.bincount(blobs[margin:-margin, margin:-margin].ravel(), minlength=len(areas))
    if (is_inside := inner > areas / 4)[1:].any():
        areas *= is_inside
    kept = (areas > 0.06 * areas.max())[blobs]
    ink = ink * ndimage.maximum_filter(kept, 3)
    (box,) = ndimage.find_objects(kept.astype(np.int8))
    return ink[box]  # type: ignore[no-any-return]


def _with_our_pen(ink: Floats, style: DrawingStyle) -> Floats:
    """The cropped ink at `_FINE` times the style's size, its strokes brought to the style's pen."""
    size, pen = style.size * _FINE, style.pen * _FINE
    own_pen = float(measure(np.pad(ink, 1)[None]).pen[0]) * size / max(ink.shape)
    # Thinning is held back: it breaks the parts of a stroke that are thinner than the rest.
    growth = float(np.clip(pen - own_pen, -own_pen / 3, size / 2))
    scale = (size - _FINE / 2 - growth) / max(ink.shape)
    width, height = (max(1, round(side * scale)) for side in ink.shape[::-1])
    scaled = np.asarray(Image.fromarray(ink).resize((width, height), Image.Resampling.BILINEAR))
    stroke = np.pad(scaled > min(0.5, 0.4 * own_pen) * scaled.max(), int(pen) + 1)
    own_pen = float(measure(stroke[None].astype(np.float32)).pen[0])
    depth = np.where(
        stroke, ndimage.distance_transform_edt(stroke) - 0.5, 0.5 - ndimage.distance_transform_edt(~stroke)
    )
    return np.asarray(np.clip(depth + max(pen - own_pen, -own_pen / 3) / 2 + 0.5, 0, 1), np.float32)


def _centred(fine: Floats, style: DrawingStyle, shape: tuple[int, ...]) -> Floats:
    shapes = measure(fine[None])
    centre = (shapes.mass_centre if style.by_mass else shapes.box_centre)[0]
    top, left = (
        round(own + 0.5 - (ours + 0.5) * _FINE)
        for own, ours in zip(centre, (style.row, style.column), strict=True)
    )
    window = Image.fromarray(fine).crop((left, top, left + shape[1] * _FINE, top + shape[0] * _FINE))
    return np.asarray(window.reduce(_FINE))
