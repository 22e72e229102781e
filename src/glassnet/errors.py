"""The one exception that users are meant to see, and words for the faults that come from their machine."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class GlassnetError(Exception):
    """A fault that the user can put right. The message names the thing, the cause and the way out."""


# What the command and the studio put `in_words`. Anything else is a bug of ours, and keeps its traceback.
EXPECTED = (GlassnetError, OSError, MemoryError, ImportError)


def in_words(error: Exception) -> str:
    match error:
        case MemoryError():
            return "There is not enough memory. Use less data, a smaller network or a smaller batch."
        case ImportError():
            return _not_loaded(error.name or "A library", error)
        case OSError() if error.filename:
            return f"{error.filename2 or error.filename}: {error.strerror}."
    return str(error)


@contextmanager
def loading(library: str, way_out: str = "") -> Iterator[None]:
    """Goes round the import of a library with native code, which can be installed and still fail to load."""
    try:
        yield
    except (ImportError, OSError) as error:  # ctypes raises the second
        raise GlassnetError(f"{_not_loaded(library, error)} {way_out}".rstrip()) from error


def install_command(package: str) -> str:
    """What to type, in any shell, to add a package to this environment. Those that uv makes have no pip."""
    from importlib.util import find_spec

    return f"python -m pip install {package}" if find_spec("pip") else f"uv pip install {package}"


def _not_loaded(library: str, error: BaseException) -> str:
    while isinstance(first := error.__cause__ or error.__context__, ImportError | OSError):
        error = first  # Numba and NumPy wrap the cause in a page of advice
    cause = str(error).strip().partition("\n")[0].rstrip(".")
    if sys.platform == "win32" and "dll" in cause.lower():
        cure = (
            "It needs Microsoft's Visual C++ runtime, which is missing or too old on this computer. "
            "Install that from https://aka.ms/vs/17/release/vc_redist.x64.exe and try again."
        )
    else:
        cure = "Install glassnet again, in a new environment."
    return f"{library} cannot be loaded ({cause}). {cure}"
