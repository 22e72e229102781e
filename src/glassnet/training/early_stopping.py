"""Stopping once the validation cost no longer falls, with the weights of its lowest point."""

from dataclasses import replace

from glassnet.model import Model
from glassnet.model.record import HistoryEntry, RunState

BEST = "best_parameters", "best_state"  # in a checkpoint, beside the optimiser's vectors


def best_entry(run: RunState) -> HistoryEntry:
    """Of this schedule's, the first with the lowest validation cost."""
    own = (entry for entry in run.history if entry["step"] > run.first_step and "valid" in entry)
    return min(own, key=lambda entry: entry["valid"]["cost"])


def is_out_of_patience(run: RunState, patience: float) -> bool:
    return run.epochs - best_entry(run)["epoch"] >= patience - 1e-9


def with_best_weights(finished: Model) -> Model:
    """From the checkpoint of a run's last step."""
    if not (run := finished.record.run) or BEST[0] not in finished.optimiser:
        return finished
    parameters, state = (finished.optimiser[name] for name in BEST)
    record = replace(finished.record, best_epoch=best_entry(run)["epoch"])
    return replace(finished, parameters=parameters, state=state, record=record)
