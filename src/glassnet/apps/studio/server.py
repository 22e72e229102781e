"""Serves the studio on this machine's loopback address."""

import errno
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

import numpy as np
import uvicorn
from PIL import Image

from glassnet.apps.studio.guard import Guard
from glassnet.apps.studio.images import jpeg
from glassnet.apps.studio.inspection import inspect_picture
from glassnet.apps.studio.project import Project
from glassnet.apps.studio.routes import Studio
from glassnet.errors import EXPECTED, GlassnetError
from glassnet.reader.recogniser import reader_model

# On Linux any user can list a browser's arguments, so it gets a private file that leads on to the address.
# Windows and macOS need no such file, and would hand it to whatever opens .html, which may be an editor.
_HIDES_ADDRESSES = sys.platform in ("win32", "darwin")


def serve(
    folder: Path,
    data: Sequence[Path] = (),
    *,
    port: int = 0,
    open_browser: bool = True,
    announce: Callable[[str], None] = print,
) -> None:
    """Runs until Ctrl-C. `data` are further data sets to offer, and `announce` is given the page's
    address."""
    for path in (path for path in data if not path.exists()):
        raise GlassnetError(f"{path} does not exist. Give a data file or folder.")
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise GlassnetError(f"Port {port} cannot be used ({cause}). Choose another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms for an ACK
    folder.mkdir(parents=True, exist_ok=True)
    project = Project(folder.resolve(), [path.resolve() for path in data])
    token, port = secrets.token_urlsafe(24), listener.getsockname()[1]
    address = f"http://127.0.0.1:{port}/{token}/"
    with (
        listener,
        closing(Studio(project)) as studio,
        _opened(address, project.root) if open_browser else nullcontext(),
    ):
        threading.Thread(target=_warm_up, daemon=True).start()
        announce(address)
        application = Guard(studio.application(token), token, port)
        config = uvicorn.Config(
            application, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
        )
        uvicorn.Server(config).run([listener])


@contextmanager
def _opened(address: str, folder: Path) -> Iterator[None]:
    """Opens the address in a browser, without showing its token to other users of this machine."""
    with nullcontext(address) if _HIDES_ADDRESSES else _private_redirect(address, folder) as target:
        threading.Thread(target=webbrowser.open, args=[target], daemon=True).start()
        yield


@contextmanager
def _private_redirect(address: str, folder: Path) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix=".opening-", dir=folder, ignore_cleanup_errors=True) as private:
        page = Path(private) / "studio.html"
        page.write_text(f'<meta http-equiv="refresh" content="0; url={address}">', "utf-8")
        yield page.as_uri()


def _warm_up() -> None:
    """Loads the reader and its kernels while the browser opens, so that the first stroke need not wait."""
    stroke = np.full((100, 100), 255, np.uint8)
    stroke[20:80, 46:54] = 0
    with suppress(*EXPECTED):  # The page will meet the same fault, and say so.
        inspect_picture(reader_model(), jpeg(Image.fromarray(stroke)))
