"""Reads handwritten and printed numbers from drawings, photos and scans."""

from glassnet.reader.reading import read, read_each, read_pages
from glassnet.reader.results import Number, Page

__all__ = ["Number", "Page", "read", "read_each", "read_pages"]
