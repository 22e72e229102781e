"""Finite differences, in float64, and how their error depends on the step."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import numpy as np

from glassnet.explain.view import BLUE, INK, RED, Panel
from glassnet.nn import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEP = 1e-6
TOLERANCE = 1e-4  # of the relative error
STEPS = 10.0 ** np.arange(-15, -0.9, 0.5)


def slopes_beside(
    values: Array, place: int, step: float, terms: Callable[[], Array], middle: Array
) -> tuple[float, float]:
    """The cost's slope just left and just right of one value. Their mean is the central difference."""
    kept, slopes = values.flat[place], []
    for signed in (-step, step):
        values.flat[place] = kept + signed
        slopes.append(float((terms() - middle).sum()) / signed)
    values.flat[place] = kept
    return slopes[0], slopes[1]


def errors_by_step(
    values: Array, gradient: Array, places: Iterable[int], terms: Callable[[], Array]
) -> Array:
    """(2, STEPS, places): the relative errors of one-sided differences, and of central ones."""
    places, middle = list(places), terms()
    slopes = np.array([[slopes_beside(values, place, h, terms, middle) for place in places] for h in STEPS])
    return relative_error(np.stack([slopes[..., 1], slopes.mean(axis=2)]), gradient.flat[places])


def relative_error(measured: Array, derived: Array) -> Array:
    size = np.maximum(np.abs(measured), np.abs(derived))
    return np.asarray(np.abs(measured - derived) / size.clip(1e-300))


def step_panel(one_sided: Array, central: Array, chosen: float | None = None) -> Panel:
    """Each array holds an error for each of STEPS. A line marks the `chosen` step."""

    def draw(axes: Axes) -> None:
        axes.loglog(STEPS, one_sided.clip(1e-16), "s--", color=RED, markersize=3, label="one-sided")
        axes.loglog(STEPS, central.clip(1e-16), "o-", color=BLUE, markersize=3, label="central")
        if chosen:
            axes.axvline(chosen, color=INK, linestyle=":", linewidth=1.2, label=f"h = {chosen:g}")
        axes.set(xlabel="← rounding          step h          curvature →", ylabel="relative error")
        axes.legend(loc="upper center")
        axes.grid()

    alt = (
        f"At their best, with h = {STEPS[central.argmin()]:.0e}, central differences agree to "
        f"{central.min():.0e}; one-sided ones reach {one_sided.min():.0e}. Larger steps feel the curvature, "
        "and smaller ones drown in rounding: "
        f"a central step of 1e-12 is off by {central[np.argmin(abs(STEPS - 1e-12))]:.0e}."
    )
    return Panel("Error against step size", alt, draw)
