"""Composed lines and pages, the examples cut from them, and the networks that learn from those."""
