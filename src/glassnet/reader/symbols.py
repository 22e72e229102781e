"""What the recogniser can say."""

DIGITS = "0123456789"
SEPARATORS = ".,-/:"
SIGNS = "()<>+"
FRACTION = " "  # between a whole number and its fraction, as in 2 1/4
UNIT = "¤"  # a currency, a unit, % or °: none changes the number beside it
NEXT = "|"  # between two numbers that share a box
UNKNOWN = "?"  # a word, a doodle, a tally, a crossed-out number, or a sign or script that it does not know
ALPHABET = DIGITS + SEPARATORS + SIGNS + FRACTION + UNIT + NEXT + UNKNOWN
