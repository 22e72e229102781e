"""Train image classifiers in seconds on a CPU, see inside them, and read handwritten numbers."""

from importlib import import_module
from typing import Any

from glassnet.errors import GlassnetError

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Classifier": "glassnet.training.estimator",
    "load_data": "glassnet.data",
    "load_model": "glassnet.model",
    "read": "glassnet.reader",
    "teach": "glassnet.reader.teaching",
    "train": "glassnet.training",
    "write_workbook": "glassnet.reader.workbook",
}

__all__ = ["GlassnetError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'glassnet' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
