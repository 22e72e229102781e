"""Keeps other websites and other users of this machine out."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # The address holds the token.
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Every address starts with the token. A cookie would not do: browsers send it to every port of a host.

    The Host check stops a website that points its own name at 127.0.0.1, and the Origin check one that has
    somehow learned the address.
    """

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"127.0.0.1:{port}", f"localhost:{port}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = self._app
        if scope["type"] != "lifespan" and not self._admits(scope):
            app = PlainTextResponse("Open the studio at the address that `glassnet studio` printed.", 403)
        await app(scope, receive, send_with_headers)

    def _admits(self, scope: Scope) -> bool:
        headers, first = Headers(scope=scope), scope["raw_path"].removeprefix(b"/").partition(b"/")[0]
        host = headers.get("host")
        is_ours = host in self._hosts and headers.get("origin") in (None, f"http://{host}")
        return is_ours and secrets.compare_digest(first, self._token)
