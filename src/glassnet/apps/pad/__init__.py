"""The drawing pad: a Pygame window that reads what is drawn in it."""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # it would greet on standard output
