"""Tables: their grids or alignment, which way up they lie, and the workbook that they become."""
