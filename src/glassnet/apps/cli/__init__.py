"""The `glassnet` command.

Each module here that defines `command` is the command of its name: a function, or a `typer.Typer` for a
group. Only the one that was asked for is imported. `--help` imports them all, so each keeps its slow
imports inside its function.
"""

import io
import logging
import os
import sys
from importlib import import_module
from pathlib import Path

import typer

from glassnet.apps.cli.output import Messages, say
from glassnet.errors import GlassnetError

_FIRST_IN_HELP = ("train", "test", "predict", "read", "draw", "teach")


def main() -> None:
    # Our own threads share out the work. BLAS reads these once, as NumPy loads.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected on Windows, it would use the local code page
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("glassnet")
    log.setLevel(logging.INFO)
    log.addHandler(Messages())
    try:
        try:
            _application(sys.argv[1:2])(prog_name="glassnet")
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader has all that it wants, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except KeyboardInterrupt:
        sys.exit(130)
    except (GlassnetError, OSError, MemoryError) as error:
        say(f"Error: {_in_words(error)}")
        sys.exit(1)


def _in_words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "there is not enough memory. Use less data, a smaller network or a smaller batch."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}."
    return str(error)


def _application(asked: list[str]) -> typer.Typer:
    names = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    names = list(dict.fromkeys([*(name for name in _FIRST_IN_HELP if name in names), *names]))
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_glassnet)
    for name in [name for name in asked if name in names] or names:
        command = getattr(import_module(f"{__name__}.{name}"), "command", None)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        elif command:
            app.command(name)(command)
    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"glassnet {version('glassnet')}")
        raise typer.Exit


def _glassnet(
    version: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version."),
) -> None:
    """Train image classifiers in seconds, see inside them, and read handwritten numbers."""
