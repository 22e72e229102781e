"""Downloads on awkward networks, each played by a server on this machine."""

import hashlib
import http.server
import os
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
import trustme

from glassnet import GlassnetError
from glassnet.data import downloading

CONTENT = bytes(range(256)) * 40


class Mirror(http.server.BaseHTTPRequestHandler):
    """Answers as the server's `script` says, an entry for each request. The last entry repeats."""

    def do_GET(self):
        script = self.server.script
        answer = script[min(self.server.requests, len(script) - 1)]
        self.server.requests += 1
        self.send_response(answer if isinstance(answer, int) else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write({"cut": CONTENT[:100], "wrong": CONTENT[::-1]}.get(answer, CONTENT))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


class Socks(socketserver.StreamRequestHandler):
    """SOCKS 5 (RFC 1928) for one HTTP request, which goes to the server's `mirror` whatever it asks for."""

    def handle(self):
        self.rfile.read(self.rfile.read(2)[1])
        self.wfile.write(b"\5\0")
        self.rfile.read(10)
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        self.server.requests += 1
        with socket.create_connection(self.server.mirror.server_address) as mirror:
            mirror.sendall(b"".join(iter(self.rfile.readline, b"\r\n")) + b"\r\n")
            while piece := mirror.recv(65536):
                self.wfile.write(piece)


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setattr(downloading, "PAUSES", (0,) * len(downloading.PAUSES))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "localhost")  # With no setting at all, Windows and macOS use the system's.

    def start(*script, handler=Mirror, authority=None):
        server = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), handler))
        server.script, server.requests = script, 0
        server.host = f"127.0.0.1:{server.server_address[1]}"
        server.url = f"{'https' if authority else 'http'}://{server.host}/file"
        if authority:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


def fetch(folder, *mirrors):
    checksum = f"md5:{hashlib.md5(CONTENT).hexdigest()}"
    return downloading.download([each.url for each in mirrors], checksum, folder / "file", "").read_bytes()


@pytest.mark.parametrize("script", [(503, 200), (429, "cut", 500, 200)])
def test_a_busy_server_or_a_broken_transfer_is_tried_again(serve, tmp_path, script):
    assert fetch(tmp_path, serve(*script)) == CONTENT


def test_the_next_mirror_is_tried_before_waiting_for_a_busy_one(serve, tmp_path):
    busy = serve(503)
    assert fetch(tmp_path, busy, serve(200)) == CONTENT
    assert busy.requests == 1


def test_only_faults_that_may_pass_are_tried_again_and_each_is_named(serve, tmp_path):
    mirrors = serve(503), serve(404), serve("wrong")
    with pytest.raises(GlassnetError, match=r"answered 503.*answered 404.*wrong checksum"):
        fetch(tmp_path, *mirrors)
    assert [mirror.requests for mirror in mirrors] == [4, 1, 1]
    assert not list(tmp_path.iterdir())


def test_a_damaged_copy_is_fetched_again_and_a_whole_one_is_not(serve, tmp_path):
    mirror = serve(200)
    (tmp_path / "file").write_bytes(CONTENT[:-1])
    assert fetch(tmp_path, mirror) == fetch(tmp_path, mirror) == CONTENT
    assert mirror.requests == 1


def test_through_a_socks_proxy(serve, tmp_path, monkeypatch):
    proxy = serve(handler=Socks)
    proxy.mirror = serve(200)
    monkeypatch.setenv("all_proxy", f"socks5://{proxy.host}")
    assert fetch(tmp_path, proxy.mirror) == CONTENT
    assert proxy.requests == 1


@pytest.mark.parametrize(
    ("scheme", "words"), [("socks5", "proxy would not connect|no connection"), ("gopher", "socks5://HOST")]
)
def test_a_broken_proxy_is_not_called_a_wrong_checksum(serve, tmp_path, monkeypatch, scheme, words):
    monkeypatch.setenv("all_proxy", f"{scheme}://{serve(handler=socketserver.BaseRequestHandler).host}")
    with pytest.raises(GlassnetError, match=words):
        fetch(tmp_path, serve(200))


def test_an_unknown_certificate_is_refused_and_named(serve, tmp_path):
    with pytest.raises(GlassnetError, match="does not trust the certificate"):
        fetch(tmp_path, serve(200, authority=trustme.CA()))


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it would have to change the system's store")
def test_a_certificate_in_the_systems_store_is_trusted(serve, tmp_path, monkeypatch):
    school = trustme.CA()
    school.cert_pem.write_to_path(tmp_path / "store.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "store.pem"))  # where OpenSSL looks for that store
    assert fetch(tmp_path, serve(200, authority=school)) == CONTENT


def test_a_backbone_that_cannot_be_downloaded_says_why(serve, tmp_path):
    settings = {
        "HF_ENDPOINT": f"http://{serve(403).host}",
        "HF_HUB_CACHE": str(tmp_path),
        "HF_HUB_OFFLINE": "0",
    }
    script = "from glassnet.backbones import dinov2; dinov2.published()"
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | settings, capture_output=True)
    assert (
        b"GlassnetError: facebook/dinov2-small could not be downloaded: huggingface.co answered 403"
        in done.stderr
    )
