"""What lies between a composed sheet and its picture: a curl, an angle, light, a lens and a sensor."""

import math
from dataclasses import dataclass, replace
from random import Random

import cv2
import numpy as np

from glassnet.reader.geometry import Floats, Grey, Points, Rect, as_floats, as_grey
from glassnet.reader.preprocess import resized
from glassnet.reader.training import paper
from glassnet.reader.training.sheet import Item, Rule, Sheet


@dataclass(frozen=True)
class Photo:
    grey: Grey
    unit: float  # a usual digit's height in pixels
    items: list[Item]
    rules: list[Rule]

    def resized(self, scale: float) -> Photo:
        grey = resized(self.grey, scale)
        both = as_floats(np.divide(grey.shape, self.grey.shape)[::-1])
        across, down = both.tolist()
        items = [
            replace(
                item, box=Rect(box.x * across, box.y * down, box.width * across, box.height * down, box.tilt)
            )
            for item in self.items
            if (box := item.box)
        ]
        return Photo(
            grey, self.unit * scale, items, [replace(rule, points=rule.points * both) for rule in self.rules]
        )

    def shows(self, item: Item) -> bool:
        """Whether anything is left of it, after light and lens have done their worst."""
        box = item.box
        rows = slice(max(int(box.y - box.height / 3), 0), max(int(box.y + box.height / 3) + 1, 0))
        window = self.grey[rows, max(int(box.x - box.width / 2), 0) : max(int(box.x + box.width / 2) + 1, 0)]
        return bool(window.size and int(window.max()) - int(window.min()) >= 14)

    def inverted(self) -> Photo:
        return replace(
            self, grey=~self.grey, items=[replace(item, is_bright=not item.is_bright) for item in self.items]
        )


def screenshot(sheet: Sheet) -> Photo:
    """A drawing program's picture, or a data set's: clean, and perhaps of very few pixels."""
    rng, low = sheet.rng, float(sheet.tones.min())
    grey = as_grey(cv2.convertScaleAbs(sheet.tones - low, alpha=255 / max(1 - low, 0.05)))
    photo = Photo(grey, sheet.unit, sheet.items, sheet.rules)
    if rng.random() < 0.4:
        photo = photo.resized(min(rng.uniform(11, 22) / photo.unit, 1))
        if rng.random() < 0.4:
            photo = replace(photo, grey=~as_grey(cv2.convertScaleAbs(~photo.grey, alpha=rng.uniform(1, 1.8))))
    if rng.random() < 0.15 and photo.unit > 15:
        photo = replace(photo, grey=as_grey(255 * (photo.grey > rng.uniform(150, 190))))
    return photo.inverted() if rng.random() < 0.35 else photo


def photograph(sheet: Sheet, is_cropped: bool = False) -> Photo:
    rng, unit = sheet.rng, sheet.unit
    is_scan = rng.random() < 0.3
    tones, items, rules = _seen_askew(sheet, 0.25 if is_scan or is_cropped else 1, is_cropped)
    tones *= 1 + rng.uniform(0, 0.04) * rng.random() * paper.cloud(
        rng, tones.shape, rng.uniform(0.1, 2) * unit
    )
    if not is_scan:
        tones *= _light(rng, tones.shape, 3 * unit if is_cropped else unit)
    is_small = rng.random() < (0.28 if is_cropped else 0.15)  # which blurs enough
    tones = tones if is_small and rng.random() < 0.7 else _blurred(rng, tones, unit)
    photo = Photo(as_grey(cv2.convertScaleAbs(tones, alpha=rng.uniform(150, 250))), unit, items, rules)
    if is_small:
        photo = photo.resized(min(rng.uniform(11 if is_cropped else 14, 24) / unit, 1))
    photo = replace(photo, grey=_recorded(rng, photo.grey, photo.unit, is_scan))
    return photo.inverted() if rng.random() < 0.03 else photo


def _seen_askew(sheet: Sheet, strength: float, is_cropped: bool) -> tuple[Floats, list[Item], list[Rule]]:
    rng, size = sheet.rng, as_floats([sheet.width, sheet.height])
    tilt = rng.gauss(0, 0.035 * strength) if rng.random() < 0.85 or is_cropped else rng.uniform(-0.36, 0.36)
    axes, slant = (
        Rect(0, 0, 1, 1, tilt).axes,
        as_floats([rng.gauss(0, 0.07 * strength) for _ in range(2)]) / size.max(),
    )
    axes[0, 1] += rng.gauss(0, 0.03 * strength)
    zoom = 1.0 if is_cropped or rng.random() < 0.72 else rng.uniform(1.05, 1.35)  # which shows the desk
    centre = size / 2 + size * (zoom - 1) / 2 * as_floats([rng.uniform(-1, 1), rng.uniform(-1, 1)])
    waves = as_floats([[rng.gauss(0, 0.09 / sheet.unit) for _ in range(2)] for _ in range(2)])
    curl, phase = (
        as_floats([rng.gauss(0, 0.22 * strength * sheet.unit) for _ in range(2)]),
        rng.uniform(0, 7),
    )

    def source(seen: Points) -> Points:
        """Where on the sheet each point of the picture lies."""
        offset = seen - size * zoom / 2
        flat: Points = (
            offset @ axes.T / (1 + offset @ slant)[..., None] + centre + curl * np.sin(offset @ waves + phase)
        )
        return flat

    def seen(flat: Points) -> Points:
        guess = flat.copy()
        for _ in range(5):
            guess += (flat - source(guess)) @ axes
        return guess

    width, height = (size * zoom).astype(int).tolist()
    coarse = np.stack(
        np.meshgrid(*(np.arange(-1, side // 8 + 2, dtype=np.float32) * 8 + 4 for side in (width, height))),
        axis=-1,
    )
    where = cv2.resize(source(coarse) - 0.5, None, fx=8, fy=8)[8 : 8 + height, 8 : 8 + width]
    has_desk = zoom > 1 or (not is_cropped and rng.random() < 0.15)
    tones = as_floats(
        cv2.remap(
            sheet.tones,
            where,
            None,
            cv2.INTER_LINEAR,
            borderValue=0 if has_desk else float(np.median(sheet.tones[::7, ::7])),
        )
    )
    if has_desk:
        inside = cv2.remap(np.ones_like(sheet.tones), where, None, cv2.INTER_LINEAR)
        tones += (1 - inside) * paper.scenery(rng, tones.shape, sheet.unit)
    items = []
    if sheet.items:
        for item, quad in zip(
            sheet.items, seen(np.stack([item.box.corners for item in sheet.items])), strict=True
        ):
            (x, y), along, down = (
                quad.mean(axis=0).tolist(),
                (quad[1] - quad[0]).tolist(),
                (quad[3] - quad[0]).tolist(),
            )
            items.append(
                replace(
                    item,
                    box=Rect(x, y, math.hypot(*along), math.hypot(*down), math.atan2(along[1], along[0])),
                )
            )
    rules = []
    if sheet.rules:
        ends = np.cumsum([len(rule.points) for rule in sheet.rules])[:-1]
        moved = np.split(seen(np.concatenate([rule.points for rule in sheet.rules])), ends)
        rules = [replace(rule, points=points) for rule, points in zip(sheet.rules, moved, strict=True)]
    return tones, items, rules


def _light(rng: Random, shape: tuple[int, ...], unit: float) -> Floats:
    small = shape[0] // 8 + 2, shape[1] // 8 + 2
    light = np.exp(rng.uniform(0, 0.2) * paper.cloud(rng, small, rng.uniform(1, 4) * unit))
    if rng.random() < 0.3:  # the shadow of a hand or a phone, or a fold
        edge = paper.cloud(rng, small, rng.uniform(1.5, 4) * unit) - rng.uniform(0, 0.8)
        light *= 1 - rng.uniform(0.1, 0.5) * np.clip(edge * rng.uniform(1.5, 15), 0, 1)
    return as_floats(cv2.resize(light / light.max(), shape[::-1]))


def _blurred(rng: Random, tones: Floats, unit: float) -> Floats:
    kind = rng.random()
    if kind < 0.35:
        return as_floats(cv2.GaussianBlur(tones, (0, 0), max(rng.triangular(0.005, 0.055, 0.01) * unit, 0.3)))
    if kind < 0.38:  # the phone moved
        reach, angle = rng.uniform(0.03, 0.08) * unit, rng.uniform(0, math.pi)
        side = math.ceil(reach)
        kernel, (x, y) = (
            np.zeros((2 * side + 1,) * 2, np.float32),
            (round(reach * way(angle)) for way in (math.cos, math.sin)),
        )
        cv2.line(kernel, (side - x, side - y), (side + x, side + y), 1)
        return as_floats(cv2.filter2D(tones, -1, kernel / kernel.sum()))
    return tones


def _recorded(rng: Random, grey: Grey, unit: float, is_scan: bool) -> Grey:
    tones = grey + rng.uniform(0, 7) * rng.random() * paper.cloud(rng, grey.shape, rng.choice((1, 1, 1.7)))
    if rng.random() < 0.25:  # phones sharpen
        tones += rng.uniform(0.4, 1.5) * (
            tones - as_floats(cv2.GaussianBlur(tones, (0, 0), rng.uniform(0.8, 2)))
        )
    if is_scan and unit > 15 and rng.random() < 0.4:  # a scanner's app makes the paper white
        white = float(np.quantile(grey[::3, ::3], 0.7))
        tones = 255 + (tones - white * rng.uniform(0.88, 0.95)) * rng.choice((1.5, 2, 3, 5))
    elif is_scan and unit > 18 and rng.random() < 0.15:  # a fax
        tones = np.where(
            tones > np.interp(rng.uniform(0.6, 0.75), (0, 1), np.quantile(grey[::3, ::3], (0.01, 0.7))),
            255,
            0,
        )
    curve = as_grey(255 * np.linspace(0, 1, 256) ** rng.lognormvariate(0, 0.25))
    grey = as_grey(cv2.LUT(as_grey(tones.clip(0, 255)), curve))
    if rng.random() < 0.5:
        quality = rng.randint(35 if unit > 20 else 65, 92)
        grey = as_grey(
            np.asarray(
                cv2.imdecode(
                    cv2.imencode(".jpg", grey, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_GRAYSCALE
                )
            )
        )
    return grey
