"""What the network sees: a strip 32 pixels high, bright ink on dim paper. Reading and training share it."""

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]

HEIGHT = 32
INK_HEIGHT = 25  # the writing's share of those rows
MARGIN = 5  # paper to the left and right of the writing
STEP = 4  # columns for each of the network's outputs
PAPER = 32  # paper is not 0, so that the network can tell it from the padding beyond a strip's ends

NOT_A_NUMBER = "?"  # stands for a whole word, doodle, tally or crossed-out number
DIGITS = "0123456789"
SEPARATORS = ".,-/:"
ALPHABET = DIGITS + SEPARATORS + NOT_A_NUMBER


def stretch_contrast(ink: Grey) -> Grey:
    """Brings a strip's paper to PAPER and its strongest strokes to 255. Both are (HEIGHT, width)."""
    below = np.bincount(ink.ravel(), minlength=256).cumsum()
    paper, peak = below.searchsorted((0.35 * ink.size, 0.99 * ink.size)).tolist()
    gain = (255 - PAPER) / max(peak - paper, 8)
    return np.asarray(cv2.addWeighted(ink, gain, ink, 0, PAPER - gain * paper), np.uint8)
