"""Recipes, the one training loop, and the engines under it."""
