"""The `glassnet` command.

Each module here that defines `command`, a click command or group, is the command of its name. Only the one
that was asked for is imported. `--help` imports them all, so each keeps its slow imports inside its function.
"""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import click

from glassnet.apps.cli.output import Messages, say
from glassnet.errors import EXPECTED, in_words

_FIRST_IN_HELP = ("train", "test", "predict", "read", "draw", "teach")
_IS_WINDOWS = sys.platform == "win32"


def main() -> None:
    # Our own threads share out the work. BLAS reads these once, as NumPy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    # Importing makes many objects and no rubbish. Searching them, then and at exit, would slow every command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would use the local code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("glassnet")
    log.setLevel(logging.INFO)
    log.addHandler(Messages())
    warnings.filterwarnings("ignore", module="PIL")  # about odd metadata, in a file that they do not name
    _unwind_when_ended()
    try:
        _glassnet([*_expanded(sys.argv[1:])] if _IS_WINDOWS else None, prog_name="glassnet")
    except EXPECTED as error:
        say(f"Error: {in_words(error)}")
        sys.exit(1)


def _unwind_when_ended() -> None:
    """`kill` and a closed terminal would end Python on the spot, and leave its half-made files behind."""
    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK") and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))


def _expanded(arguments: list[str]) -> Iterator[str]:
    """Windows' shells leave ~, * and ? to the program. click would also take scan[1].jpg for scan1.jpg."""
    from glob import glob

    for argument in map(os.path.expanduser, arguments):
        is_pattern = "*" in argument or "?" in argument
        matches = glob(argument.replace("[", "[[]"), recursive=True) if is_pattern else []  # noqa: PTH207
        yield from sorted(matches) or [argument]


@contextmanager
def _quietly_stopped() -> Iterator[None]:
    """The shell's usual statuses for Ctrl-C and for a closed pipe, which click would call failures."""
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # All is tidy, so a second Ctrl-C may end us at once.
        sys.exit(130)
    except OSError as error:
        if error.errno != errno.EPIPE and not (
            _IS_WINDOWS and error.errno == errno.EINVAL and not error.filename
        ):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _module_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        names = dict.fromkeys([*_FIRST_IN_HELP, *_module_names()])
        return [name for name in names if self.get_command(ctx, name)]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _module_names():
            return None
        return getattr(import_module(f"{__name__}.{cmd_name}"), "command", None)

    def invoke(self, ctx: click.Context) -> object:
        with _quietly_stopped():
            return super().invoke(ctx)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="glassnet", message="%(prog)s %(version)s")
def _glassnet() -> None:
    """Train image classifiers in seconds, see inside them, and read handwritten numbers."""
