"""Recipes, the one training loop, and the engines under it."""

from glassnet.training.train import train

__all__ = ["train"]
