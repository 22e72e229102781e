"""Train image classifiers in seconds on a CPU, see inside them, and read handwritten numbers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glassnet.errors import GlassnetError

if TYPE_CHECKING:  # for editors; a test holds these to _HOMES
    from glassnet import explain, nn
    from glassnet.data import Dataset, load_data
    from glassnet.data.augmentation import Augmentation
    from glassnet.model import Model, Prediction, load_model
    from glassnet.reader import read
    from glassnet.reader.training.teaching import teach
    from glassnet.reader.workbook import write_workbook
    from glassnet.training.estimator import Classifier
    from glassnet.training.pile import Pile
    from glassnet.training.recipe import Recipe
    from glassnet.training.train import train
    from glassnet.training.trainer import Trainer

__version__ = "0.1.0"

# Each name is imported on first use, so that a command pays only for what it needs.
_HOMES = {
    "Augmentation": "glassnet.data.augmentation",
    "Classifier": "glassnet.training.estimator",
    "Dataset": "glassnet.data",
    "Model": "glassnet.model",
    "Pile": "glassnet.training.pile",
    "Prediction": "glassnet.model",
    "Recipe": "glassnet.training.recipe",
    "Trainer": "glassnet.training.trainer",
    "load_data": "glassnet.data",
    "load_model": "glassnet.model",
    "read": "glassnet.reader",
    "teach": "glassnet.reader.training.teaching",
    "train": "glassnet.training.train",
    "write_workbook": "glassnet.reader.workbook",
}
_PACKAGES = ("explain", "nn")

__all__ = [
    "Augmentation",
    "Classifier",
    "Dataset",
    "GlassnetError",
    "Model",
    "Pile",
    "Prediction",
    "Recipe",
    "Trainer",
    "explain",
    "load_data",
    "load_model",
    "nn",
    "read",
    "teach",
    "train",
    "write_workbook",
]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    if name in _PACKAGES:
        return import_module(f"glassnet.{name}")
    raise AttributeError(f"module 'glassnet' has no attribute {name!r}")
