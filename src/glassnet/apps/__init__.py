"""The ways in for people: the command, the pad and the studio. Python callers can do all that they do."""
