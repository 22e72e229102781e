from pathlib import Path

import click

from glassnet.apps.cli.options import PATH, option
from glassnet.apps.cli.output import say


@click.command
@click.argument("folder", type=PATH, default="glassnet-studio")
@option(
    "--data",
    "PATH",
    "A data file or folder to offer for training. It may be given again.",
    PATH,
    multiple=True,
)
@option("--port", "N", "By default, any free one.", click.IntRange(0, 65535), default=0)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def command(folder: Path, data: tuple[Path, ...], port: int, no_browser: bool) -> None:
    """Draw, review readings and train, in your browser.

    All work is kept in FOLDER, by default glassnet-studio.
    """
    from glassnet.apps.studio.server import serve

    def announce(address: str) -> None:
        print(address, flush=True)
        say(
            f"The studio is at that address, and keeps its work in {folder.resolve()}. Press Ctrl-C to stop "
            "it."
        )

    serve(folder, data, port=port, open_browser=not no_browser, announce=announce)
