"""Synthetic lines of writing, which are all that the shipped reader has ever seen."""
