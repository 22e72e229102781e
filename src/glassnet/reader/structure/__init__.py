"""From marks and rules to tables, rows and columns, by geometry alone."""

from glassnet.reader.structure.cells import Entry, Grid
from glassnet.reader.structure.layout import Layout, lay_out

__all__ = ["Entry", "Grid", "Layout", "lay_out"]
