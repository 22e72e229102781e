"""Fetching a file once, from the first mirror whose copy has the right checksum."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path

import pooch
import requests

from glassnet.errors import GlassnetError

log = logging.getLogger("glassnet")


def download(urls: Sequence[str], checksum: str, target: Path, way_out: str) -> Path:
    """`target`, fetched unless it is there already. `checksum` is such as "md5:..." or "sha256:..."."""
    if not target.exists():
        log.info("Downloading %s (once) to %s", target.name, target.parent)
    pooch.get_logger().setLevel(logging.WARNING)
    faults, is_watched = [], bool(sys.stderr and sys.stderr.isatty())  # pythonw has no standard error
    for url in urls:
        downloader = pooch.HTTPDownloader(progressbar=is_watched, timeout=20)
        try:
            return Path(pooch.retrieve(url, checksum, target.name, target.parent, downloader=downloader))
        except ValueError:
            faults.append(f"{url} sent a file with the wrong checksum")
        except requests.RequestException as error:
            status = getattr(error.response, "status_code", None)
            faults.append(f"{url} answered {status}" if status else f"no connection to {url}")
    raise GlassnetError(f"{target.name} could not be downloaded: {'; '.join(faults)}. {way_out}")
