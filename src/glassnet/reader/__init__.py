"""Reads handwritten and printed numbers from drawings, photos and scans."""

from glassnet.reader.reading import read, read_each, read_pages
from glassnet.reader.results import Cell, Number, Page, Table

__all__ = ["Cell", "Number", "Page", "Table", "read", "read_each", "read_pages"]
