"""Reads handwritten and printed numbers from drawings, photos and scans."""

from glassnet.reader.reading import read, read_each, read_pages
from glassnet.reader.results import Cell, Doubt, Number, Page, Table

__all__ = ["Cell", "Doubt", "Number", "Page", "Table", "read", "read_each", "read_pages"]
