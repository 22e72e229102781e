"""How many threads to use. Asking loads no compiler."""

import os

from glassnet.errors import GlassnetError


def thread_count() -> int:
    """GLASSNET_THREADS, else the cores that this process may use, up to 16."""
    if chosen := os.environ.get("GLASSNET_THREADS"):
        if not chosen.isdecimal() or int(chosen) == 0:
            raise GlassnetError(
                f"GLASSNET_THREADS is {chosen!r}. Set it to a whole number from 1, or unset it."
            )
        return int(chosen)
    return min(16, os.process_cpu_count() or 1)
