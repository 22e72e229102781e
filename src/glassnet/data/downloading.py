"""Fetching a file once, from the first mirror whose copy has the right checksum."""

import hashlib
import logging
import ssl
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import httpx2
import socksio
import truststore
from tqdm import tqdm

from glassnet.errors import GlassnetError
from glassnet.files import atomic_write

PAUSES = (0, 1, 3, 9)  # seconds before each round of the mirrors


class _WrongChecksum(Exception):
    pass


def download(urls: Sequence[str], checksum: str, target: Path, way_out: str) -> Path:
    """`target`, fetched unless it is there already. `checksum` is such as "md5:..." or "sha256:..."."""
    if target.exists() and _is_whole(target, checksum):
        return target
    logging.getLogger("glassnet").info("Downloading %s (once) to %s", target.name, target.parent)
    target.parent.mkdir(parents=True, exist_ok=True)
    faults: dict[str, Exception] = {}
    with _client() as client:
        for pause in PAUSES:
            hopeful = [url for url in urls if url not in faults or _may_pass(faults[url])]
            time.sleep(pause if hopeful else 0)
            for url in hopeful:
                try:
                    _fetch(client, url, checksum, target)
                    return target
                except (httpx2.HTTPError, socksio.SOCKSError, _WrongChecksum) as error:
                    faults[url] = error
    causes = "; ".join(why_it_failed(url, error) for url, error in faults.items())
    raise GlassnetError(f"{target.name} could not be downloaded: {causes}. {way_out}")


def why_it_failed(source: str, error: BaseException) -> str:
    for cause in _causes(error):
        match cause:
            case _WrongChecksum():
                return f"{source} sent a file with the wrong checksum"
            case httpx2.HTTPStatusError():
                return f"{source} answered {cause.response.status_code}"
            case httpx2.ProxyError() | socksio.SOCKSError():
                return f"the proxy would not connect to {source} ({cause})"
            case ssl.SSLCertVerificationError():
                return (
                    f"this computer does not trust the certificate of {source} (if your network inspects "
                    "traffic, its administrator has a certificate to install)"
                )
    return f"no connection to {source} ({error})"


def _client() -> httpx2.Client:
    """It follows the system's proxy settings, and trusts its certificates, such as a school's own."""
    certificates = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    headers = {"Accept-Encoding": "identity"}  # The checksums are of the bytes as published.
    try:
        return httpx2.Client(verify=certificates, headers=headers, timeout=20, follow_redirects=True)
    except ValueError, httpx2.InvalidURL:  # whose text might show the proxy's password
        raise GlassnetError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used. "
            "Write it as http://HOST:PORT or socks5://HOST:PORT."
        ) from None


def _fetch(client: httpx2.Client, url: str, checksum: str, target: Path) -> None:
    algorithm, expected = checksum.split(":")
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with client.stream("GET", url) as response, atomic_write(target) as file:
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        with tqdm(total=size, unit="B", unit_scale=True, disable=None if sys.stderr else True) as progress:
            for piece in response.iter_raw():
                file.write(piece)
                digest.update(piece)
                progress.update(len(piece))
        if digest.hexdigest() != expected:
            raise _WrongChecksum


def _is_whole(path: Path, checksum: str) -> bool:
    algorithm, expected = checksum.split(":")
    return hashlib.new(algorithm, path.read_bytes(), usedforsecurity=False).hexdigest() == expected


def _may_pass(error: Exception) -> bool:
    """A busy server or a broken transfer may. Having no network at all should be said at once."""
    if isinstance(error, httpx2.HTTPStatusError):
        return error.response.is_server_error or error.response.status_code in (408, 429)
    return isinstance(error, httpx2.ReadError | httpx2.ReadTimeout | httpx2.RemoteProtocolError)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
