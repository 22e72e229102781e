"""Photos that are mirrored or rotated copies of each other, by any angle about the centre.

Sampled on rings around the centre, a rotation is a shift along the rings. So the sizes of each ring's Fourier
coefficients stay as they are, and find the candidates. Their phases then say whether one angle lines up all
the rings at once.
"""

import numpy as np
from numpy.typing import NDArray

from glassnet.data.dataset import Indices, Split

type Floats = NDArray[np.float32]

_LEAST_SIDE = 32  # smaller pictures, such as digits, are alike without being copies
_RADII = np.linspace(0.2, 0.92, 10, dtype=np.float32)  # of the largest circle in the picture
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False, dtype=np.float32)
_WAVES = np.arange(2, 22)  # around a ring; the longest is mostly the lighting
_CANDIDATE, _MOST_CANDIDATES = 0.7, 8
_SAME = 0.9  # a correlation
_PLAIN = 8  # tones by which a plain corner may vary
_BLOCK = 256


def rotated_pairs(split: Split) -> list[tuple[int, int]]:
    """A few for each picture, enough to link it with its copies."""
    if split.files is None or min(split.inputs.shape[1:3]) < _LEAST_SIDE:
        return []
    owners, spectra = _spectra(split)
    pairs = _candidates(np.abs(spectra).reshape(-1, len(_RADII) * len(_WAVES)))
    blocks = np.array_split(pairs, len(pairs) // 4096 + 1)
    is_same = np.concatenate([_correlations(spectra[b[:, 0]], spectra[b[:, 1]]) >= _SAME for b in blocks])
    return [(min(a, b), max(a, b)) for a, b in owners[pairs[is_same]].tolist() if a != b]


def _spectra(split: Split) -> tuple[Indices, NDArray[np.complex64]]:
    """Which picture each is of, and unit spectra (n, rings, waves). A picture with a margin has a second."""
    owners, spectra = [], []
    weights = (np.sqrt(_RADII[:, None]) * _WAVES).astype(np.float32)  # fine detail counts as much as coarse
    for start, block in zip(range(0, len(split), _BLOCK), split.blocks(_BLOCK), strict=True):
        grey = np.einsum("nyxc->nyx", block.inputs, dtype=np.float32) / block.inputs.shape[3]
        aspects = np.array([file.aspect for file in block.files or ()], np.float32)
        # Pixels, down and across, in half of the original's shorter side.
        reach = np.stack([np.minimum(aspects, 1), np.minimum(1 / aspects, 1)], axis=1) * grey.shape[1:] / 2
        shares = np.array([*map(_share_inside_margin, grey, reach, strict=True)])
        framed = np.flatnonzero(shares < 0.97)
        which = np.concatenate([np.arange(len(grey)), framed])
        rings = _rings(grey[which], np.concatenate([reach, reach[framed] * shares[framed, None]]))
        owners.append(start + which)
        spectra.append(np.fft.rfft(rings)[..., _WAVES].astype(np.complex64) * weights)
    joined = np.concatenate(spectra)
    sizes = np.linalg.norm(joined, axis=(1, 2))
    has_detail = sizes > 1000  # rounding alone gives about 500
    return np.concatenate(owners)[has_detail], joined[has_detail] / sizes[has_detail, None, None]


def _share_inside_margin(grey: Floats, reach: Floats) -> float:
    """A rotation that keeps the whole photo adds plain corners. This much of the circle's radius is photo."""
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]]
    if np.ptp(corners) > _PLAIN:
        return 1
    is_photo = np.abs(grey - corners.mean()) > 3 * _PLAIN
    if not (rows := np.flatnonzero(is_photo.any(axis=1))).size:
        return 1
    left, right = is_photo[rows].argmax(axis=1), grey.shape[1] - 1 - is_photo[rows, ::-1].argmax(axis=1)
    outline = np.stack([np.tile(rows, 2), np.concatenate([left, right])], axis=1)
    centred = (outline - (np.array(grey.shape) - 1) / 2) / reach
    # In each direction, how far the photo reaches; the least of these is the nearest edge.
    share = (centred @ np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])).max(axis=0).min() - 0.5 / reach.mean()
    return float(share) if share > 0.4 else 1


def _rings(grey: Floats, reach: Floats) -> Floats:
    """(n, rings, angles), interpolated between the four nearest pixels."""
    count, height, width = grey.shape
    reach = reach.astype(np.float32)[:, :, None, None]
    y = (height - 1) / 2 + reach[:, 0] * np.outer(_RADII, np.sin(_ANGLES))
    x = (width - 1) / 2 + reach[:, 1] * np.outer(_RADII, np.cos(_ANGLES))
    top, left = np.floor(y), np.floor(x)
    at = (top * width + left).astype(np.intp) + np.arange(count)[:, None, None] * height * width
    upper, lower = (
        grey.take(row) + (x - left) * (grey.take(row + 1) - grey.take(row)) for row in (at, at + width)
    )
    rings: Floats = upper + (y - top) * (lower - upper)
    return rings


def _candidates(sizes: Floats) -> Indices:
    """(pairs, 2): for each row, the earlier ones that are most like it."""
    unit = sizes - sizes.mean(axis=1, keepdims=True)
    unit /= np.linalg.norm(unit, axis=1, keepdims=True) + 1e-9
    pairs = [np.empty((0, 2), np.intp)]
    for start in range(0, len(unit), _BLOCK):
        likeness = unit[start : start + _BLOCK] @ unit[: start + _BLOCK].T
        likeness[:, start:] = np.tril(likeness[:, start:], -1)
        for row in np.flatnonzero(likeness.max(axis=1) >= _CANDIDATE):
            others = np.flatnonzero(likeness[row] >= _CANDIDATE)
            others = others[np.argsort(likeness[row, others])[-_MOST_CANDIDATES:]]
            pairs.append(np.stack([others, np.full_like(others, start + row)], axis=1))
    return np.concatenate(pairs)


def _correlations(some: NDArray[np.complex64], others: NDArray[np.complex64]) -> Floats:
    """For each pair, at the best angle, mirrored or not."""
    turns = np.exp(1j * np.outer(_WAVES, np.linspace(0, 2 * np.pi, 360, endpoint=False))).astype(np.complex64)
    plain, mirrored = ((some * each).sum(axis=1) @ turns for each in (others.conj(), others))
    best: Floats = np.maximum(plain.real, mirrored.real).max(axis=1)
    return best
