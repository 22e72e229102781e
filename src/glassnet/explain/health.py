"""Saturated and dead units, and the size of the gradient, layer by layer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from glassnet.arguments import checked
from glassnet.data import Dataset
from glassnet.explain.examples import training_sample
from glassnet.explain.view import BLUE, RED, Panel, View, mark_powers, table
from glassnet.model import Model
from glassnet.training.health import LayerHealth, diagnose, vital_signs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_EXAMPLES = 256
_LEARNED = 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Health(View):
    """`layers` has each layer's vital signs, and `problems` puts in words whatever is wrong with them."""

    layers: list[LayerHealth]
    problems: list[str]
    accuracy: float  # on the training examples that were looked at

    @property
    def idle(self) -> dict[str, float]:
        """The share of each layer's units that passes no gradient."""
        dead = {f"{layer.name}, dead": layer.dead for layer in self.layers}
        saturated = {f"{layer.name}, saturated": layer.saturated for layer in self.layers}
        return {name: share for name, share in (dead | saturated).items() if share is not None}

    @property
    def gradients(self) -> dict[str, float]:
        return {layer.name: layer.gradient for layer in self.layers if layer.gradient is not None}

    @property
    def verdict(self) -> str:
        return (
            " ".join(self.problems)
            or f"Nothing here hinders learning. It gets {self.accuracy:.0%} of a training sample right."
        )

    def panels(self) -> list[Panel]:
        height = 1.2 + 0.3 * max(len(self.idle), len(self.gradients), 2)
        shares = "; ".join(f"{name}: {share:.0%}" for name, share in self.idle.items())
        sizes = "; ".join(f"{name}: {size:.1e}" for name, size in self.gradients.items())
        idle = Panel(
            "Units that pass no gradient", f"Idle units by layer. {shares}.", self._draw_idle, height
        )
        gradients = Panel(
            "Size of the gradient", f"The gradient by layer. {sizes}.", self._draw_gradients, height
        )
        return [idle, gradients] if self.idle else [gradients]

    def _draw_idle(self, axes: Axes) -> None:
        from matplotlib.ticker import PercentFormatter

        axes.bar_label(
            axes.barh(list(self.idle), list(self.idle.values()), 0.6, color=RED), fmt="{:.0%}", padding=3
        )
        axes.set(xlim=(0, 1.15), xticks=[0, 0.5, 1], ylim=(len(self.idle) - 0.5, -0.5))
        axes.xaxis.set_major_formatter(PercentFormatter(1))

    def _draw_gradients(self, axes: Axes) -> None:
        sizes = [max(size, 1e-12) for size in self.gradients.values()]
        axes.plot(sizes, list(self.gradients), "o", color=BLUE)
        axes.set(xscale="log", xlim=(min(sizes) / 10, max(sizes) * 10), ylim=(len(sizes) - 0.5, -0.5))
        mark_powers(axes.xaxis)
        axes.set_xlabel("root mean square of dC/dweight")
        axes.grid()

    def __str__(self) -> str:
        def cell(value: float | None, form: str) -> str:
            return "" if value is None else format(value, form)

        rows = [
            [s.name, cell(s.saturated, ".0%"), cell(s.dead, ".0%"), cell(s.gradient, ".1e")]
            for s in self.layers
        ]
        return f"{table([['layer', 'saturated', 'dead', 'gradient'], *rows])}\n\n{self.verdict}"


@checked
def check_health(model: Model, data: Dataset) -> Health:
    """From one training pass over a few hundred of the training examples. A backbone is frozen, and left
    out."""
    inputs, labels = training_sample(model, data, _EXAMPLES)
    layers = vital_signs(model, inputs, labels, _EXAMPLES)
    accuracy = float(model.loss.correct(model.logits(inputs), labels).mean())
    # A network that has learned its examples has saturated units and small gradients by right.
    problems = [] if accuracy >= _LEARNED else diagnose(layers, trained=bool(model.record.run))
    return Health(layers, problems, accuracy)
