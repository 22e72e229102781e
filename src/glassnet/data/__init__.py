"""Pictures in, Dataset out. Importing this needs NumPy alone; each source brings in its own library."""

from glassnet.data.dataset import Dataset, PictureFile, Split, hold_out
from glassnet.data.sources import Data, load_data

__all__ = ["Data", "Dataset", "PictureFile", "Split", "hold_out", "load_data"]
