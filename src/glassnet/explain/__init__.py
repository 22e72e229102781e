"""Views of what goes on inside a model.

Each function returns a `View`: its fields are the numbers, `print` gives them in words, `.figure()` draws
them, `.save(path)` writes the drawing, and a notebook shows it.
"""

from glassnet.explain.cost import gradient_cost
from glassnet.explain.curves import learning_curves
from glassnet.explain.gradcheck import check_gradient
from glassnet.explain.health import check_health
from glassnet.explain.labels import suspect_labels
from glassnet.explain.landscape import two_weight_landscape
from glassnet.explain.map import data_map
from glassnet.explain.mistakes import find_mistakes
from glassnet.explain.plane import run_plane
from glassnet.explain.rates import sweep_rates
from glassnet.explain.report import write_report
from glassnet.explain.samples import show
from glassnet.explain.side_by_side import compare_gradient
from glassnet.explain.view import View
from glassnet.explain.weights import weight_pictures
from glassnet.explain.why import why_this_answer

__all__ = [
    "View",
    "check_gradient",
    "check_health",
    "compare_gradient",
    "data_map",
    "find_mistakes",
    "gradient_cost",
    "learning_curves",
    "run_plane",
    "show",
    "suspect_labels",
    "sweep_rates",
    "two_weight_landscape",
    "weight_pictures",
    "why_this_answer",
    "write_report",
]
