"""The one Model, its file, and how good it is."""

from glassnet.model.calibration import Calibration
from glassnet.model.decoders import Alphabet, Classes, Maps
from glassnet.model.model import Model, Prediction, load_model
from glassnet.model.record import Record

__all__ = ["Alphabet", "Calibration", "Classes", "Maps", "Model", "Prediction", "Record", "load_model"]
