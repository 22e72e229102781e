"""The ink of a flat table's rules, each of which may be thick or thin, solid or dotted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from glassnet.reader.blobs import FAINTEST
from glassnet.reader.ink import as_grey
from glassnet.reader.strip import Grey

Places = NDArray[np.intp]

_STEP = 4  # along a rule, every few pixels tell as much as all of them


@dataclass(frozen=True)
class Ruling:
    """A table's level rules; or its upright ones, transposed."""

    places: Places
    reaches: Places  # how far each rule's ink lies from its place
    runs: Grey  # ink that is no darker than this belongs to a line

    @staticmethod
    def of(ink: Grey, places: Places, pitch: float, paper: int, false: Sequence[int] = ()) -> "Ruling":
        """`pitch` is the usual cell's shorter side. The lines at `false` places are known to be no rules."""
        height, width = ink.shape
        coarse = cv2.resize(ink, (width // _STEP, height), interpolation=cv2.INTER_AREA)
        coarse = cv2.dilate(coarse, np.ones((3, 1), np.uint8))
        bar = np.ones((1, round(1.5 * pitch / _STEP) | 1), np.uint8)
        runs = as_grey(cv2.dilate(cv2.erode(coarse, bar), np.ones((1, bar.size + 2), np.uint8)))
        # A dotted rule is as dark as its dots, which are in nearly every short stretch of it.
        dots = cv2.dilate(ink, np.ones((1, 13), np.uint8))[:, 6::13]
        dotted = np.sort(dots, axis=1)[:, dots.shape[1] // 5].astype(int) - paper
        solid = np.sort(runs[:, :: bar.size // 2 + 1], axis=1)
        solid = solid[:, solid.shape[1] // 2].astype(int) - paper
        places = np.setdiff1d(_with_missed(places, ink, paper), np.array(false, np.intp))
        offsets = np.arange(-(most := round(0.2 * pitch)), most + 1)
        near, reaches = np.zeros(height, bool), []
        for place in places.tolist():
            close = slice(place - 2, place + 3)
            is_dotted = dotted[close].max() > 1.6 * solid[close].max() + FAINTEST
            profile = (dotted if is_dotted else solid)[place + offsets]
            is_rule = profile >= max(0.3 * profile.max(), FAINTEST / 2)
            reach = min(max(int(np.abs(offsets[is_rule]).max(initial=0)), 2), 4 if is_dotted else most)
            if is_dotted:
                runs[place - reach : place + reach + 1] = min(paper + profile.max(), 255)
            near[place - reach - 2 : place + reach + 3] = True
            reaches.append(reach)
        # Away from the rules, a faint line is the paper's own, and a dark one crosses something out.
        runs[~near] = np.minimum(runs[~near], paper + 0.3 * (int(ink.max()) - paper))
        clear = cv2.threshold(runs, paper + FAINTEST / 2, 0, cv2.THRESH_TOZERO)[1]
        # A run is as dark as its faintest part, so allow for the rest of it.
        wide = cv2.resize(
            cv2.convertScaleAbs(clear, alpha=1.3, beta=2), (width, height), interpolation=cv2.INTER_NEAREST
        )
        return Ruling(places, np.array(reaches), as_grey(wide))

    @cached_property
    def reach(self) -> int:
        return int(np.median(self.reaches))

    def hides(self, start: int, end: int) -> bool:
        """Whether all from `start` to `end` lies on one rule."""
        is_within = (self.places - self.reaches - 1 <= start) & (end <= self.places + self.reaches + 2)
        return bool(is_within.any())


def _with_missed(places: Places, ink: Grey, paper: int) -> Places:
    """Adds rules that tracing lost. Now that the table is flat, even a trace shows where one is due."""
    pitch, found = float(np.quantile(np.diff(places), 0.4)), places.tolist()
    if np.diff(places).max() < 1.5 * pitch:
        return places
    margin = places[0]  # which is the same on every side
    stretches = cv2.resize(
        ink[:, margin:-margin], (ink.shape[1] // 6, len(ink)), interpolation=cv2.INTER_AREA
    )
    stretches = cv2.dilate(stretches, np.ones((3, 1), np.uint8))
    profile = np.sort(stretches, axis=1)[:, stretches.shape[1] // 8].astype(int) - paper
    least = max(0.3 * np.median([profile[place - 2 : place + 3].max() for place in found]), 4)
    for start, end in pairwise(places.tolist()):
        for due in (
            np.linspace(start, end, max(round((end - start) / pitch), 1) + 1)[1:-1].astype(int).tolist()
        ):
            slack = round(0.2 * pitch)
            place = due - slack + int(profile[due - slack : due + slack + 1].argmax())
            flank = max(profile[place - 5], profile[place + 5])
            if profile[place] - flank > least and flank < 0.4 * profile[place]:
                found.append(place)
    return np.array(sorted(found))
