"""The studio: a local web page on which to draw, review readings and train."""
