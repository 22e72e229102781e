"""The loss at the end of a training plan."""

from glassnet.kernels.native import kernel
from glassnet.kernels.tape import Tape
from glassnet.nn.losses import CrossEntropy, Logistic, Loss, Targets
from glassnet.nn.weights import Array


def objective(tape: Tape, loss: Loss, logits: Array, targets: Targets, dlogits: Array, totals: Array) -> None:
    """Writes dC/dlogits, and adds the pictures' cost and the number right to `totals`."""
    arguments = logits, targets, len(logits), logits.shape[-1], dlogits, totals
    has_labels = targets.ndim == 1 and logits.ndim == 2

    def play() -> None:
        costs, dlogits[...] = loss.cost(logits, targets)
        totals[:] += costs.sum(), loss.correct(logits, targets).sum()

    if has_labels and type(loss) is CrossEntropy:
        tape.call(kernel("losses.cross_entropy"), *arguments, float(loss.smoothing))
    elif has_labels and type(loss) is Logistic:
        tape.call(kernel("losses.logistic"), *arguments)
    else:
        tape.python(play)
