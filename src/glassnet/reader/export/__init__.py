"""From pages to a workbook: blocks of cells, their values, and the file."""
