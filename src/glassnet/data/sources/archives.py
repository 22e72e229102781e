"""Zip and tar archives, and single compressed files, unpacked once into the cache."""

import hashlib
import json
import lzma
import os
import shutil
import tarfile
import tempfile
import time
import zipfile
import zlib
from collections.abc import Callable
from compression.zstd import ZstdError
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from glassnet.data.sources.findings import pass_over
from glassnet.data.sources.names import ARCHIVE_SUFFIX
from glassnet.errors import GlassnetError
from glassnet.files import cache_folder

MAX_BYTES = 16 * 2**30
MAX_MEMBERS = 300_000
MAX_RATIO, ANY_RATIO_BYTES = 200, 2**28  # tables of pixels pack about tenfold, and pictures hardly at all

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstd"}
_UTF8_NAME, _ENCRYPTED = 0x800, 0x1  # a zip member's flags
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    ZstdError,
)
_RECEIPT = ".receipt"
_DAY = 86_400

type Admit = Callable[[int], None]


class Unpacker:
    """The archives of one data set, and those inside them, share one allowance."""

    def __init__(self) -> None:
        self._cache = cache_folder("archives")
        self._packed = self._bytes = self._members = 0

    def unpack(self, archive: Path) -> Path:
        """A folder in the cache that is named after the archive and holds its contents."""
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, lambda: hashlib.sha256(os.fsencode(archive.name)))
            self._packed += 0 if archive.is_relative_to(self._cache) else file.tell()
        home = self._cache / digest.hexdigest()[:16]
        name = ARCHIVE_SUFFIX.sub("", archive.name).strip(". ") or "archive"
        if not _is_intact(home):
            self._write(archive, home, name)
        for link in json.loads((home / _RECEIPT).read_bytes())["links"][:1]:
            pass_over(f"{link} and any other links in {archive.name}", "only plain files are unpacked")
        with suppress(OSError):
            os.utime(home)
        return home / name

    def _write(self, archive: Path, home: Path, name: str) -> None:
        try:
            self._cache.mkdir(mode=0o700, parents=True, exist_ok=True)
            scratch = tempfile.TemporaryDirectory(dir=self._cache, ignore_cleanup_errors=True)
        except OSError as error:
            raise GlassnetError(
                f"{archive} cannot be unpacked into {self._cache}: {error.strerror}. "
                "Unpack it yourself, or set GLASSNET_CACHE_DIR to a folder that can be written."
            ) from None
        with scratch:
            draft = Path(scratch.name) / "draft"
            (draft / name).mkdir(parents=True)
            links = _extract(archive, draft / name, lambda size: self._admit(archive, size))
            checksum, size = _inventory(draft)
            (draft / _RECEIPT).write_text(json.dumps({"checksum": checksum, "bytes": size, "links": links}))
            if not _is_intact(home):  # else another run was quicker
                shutil.rmtree(home, ignore_errors=True)
                draft.rename(home)
        _drop_oldest(self._cache)

    def _admit(self, archive: Path, size: int) -> None:
        """Counts one more member, before any of it is written."""
        self._bytes, self._members = self._bytes + size, self._members + 1
        if self._bytes > MAX_BYTES:
            fault = f"over {MAX_BYTES >> 30} GB"
        elif self._bytes > max(MAX_RATIO * self._packed, ANY_RATIO_BYTES):
            fault = f"over {MAX_RATIO} times its own size"
        elif self._members > MAX_MEMBERS:
            fault = f"over {MAX_MEMBERS:,} files"
        else:
            return
        raise GlassnetError(
            f"{archive} unpacks to {fault}, which is the limit. If you trust it, unpack it yourself."
        )


def _extract(archive: Path, folder: Path, admit: Admit) -> list[str]:
    """Writes the plain files, and returns the names of the other members."""
    kind = ARCHIVE_SUFFIX.search(archive.name)
    try:
        if kind and kind["zip"]:
            return _extract_zip(archive, folder, admit)
        return (_extract_tar if kind and kind["tar"] else _decompress)(archive, folder, admit)
    except GlassnetError:
        raise
    except tarfile.FilterError as error:
        raise GlassnetError(
            f"{archive} would write {error.tarinfo.name!r} outside its own folder. Get it from a source "
            "that you trust."
        ) from None
    except (NotImplementedError, FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise GlassnetError(f"{archive} cannot be unpacked here ({error}). Unpack it yourself.") from None
    except _DAMAGE as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the archive's
            raise GlassnetError(
                f"{archive} cannot be unpacked into the cache: {error.strerror}. Unpack it yourself."
            ) from None
        cause = str(error).partition("\n")[0].rstrip(":")
        raise GlassnetError(f"{archive} is damaged or cut short ({cause}). Download it again.") from None


def _extract_zip(archive: Path, folder: Path, admit: Admit) -> list[str]:
    with zipfile.ZipFile(archive) as packed:
        members = []
        for member in packed.infolist():
            if not member.flag_bits & _UTF8_NAME:
                with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                    member.filename = member.filename.encode("cp437").decode()
            member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes them
            if member.flag_bits & _ENCRYPTED:
                raise GlassnetError(f"{archive} is locked by a password. Unpack it yourself.")
            admit(member.file_size)  # zipfile reads no more than this, whatever follows
            if member.filename.strip("./") and not member.is_dir():
                members.append(member)
        packed.extractall(folder, members)  # which drops drives, roots and ".." from their paths
    return []


def _extract_tar(archive: Path, folder: Path, admit: Admit) -> list[str]:
    links = []
    with tarfile.open(archive) as packed:
        for member in packed:
            admit(member.size)
            if member.isfile():
                packed.extract(member, folder, set_attrs=False, filter="data")
            elif not member.isdir():
                links.append(member.name)
        # tarfile takes a damaged header for the end, and stops short of gzip's checksum.
        while rest := packed.fileobj.read(2**22):
            admit(len(rest))
            if rest.strip(b"\0"):
                raise tarfile.ReadError("a header is unreadable")
    return links


def _decompress(archive: Path, folder: Path, admit: Admit) -> list[str]:
    codec = import_module(f"compression.{_COMPRESSIONS[archive.suffix.lower()]}")
    with codec.open(archive) as packed, (folder / folder.name).open("wb") as plain:
        while piece := packed.read(2**22):
            admit(len(piece))
            plain.write(piece)
    return []


def _inventory(home: Path) -> tuple[int, int]:
    """A checksum of the names and contents of all files but the hidden ones, and their size."""
    checksum = size = 0
    for folder, inner, names in os.walk(home):
        inner.sort()
        for name in sorted(name for name in names if name[0] != "."):
            path = f"{folder}/{name}"
            checksum = zlib.crc32(os.fsencode(path.removeprefix(str(home))), checksum)
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                while piece := file.read(2**18):
                    checksum, size = zlib.crc32(piece, checksum), size + len(piece)
    return checksum, size


def _is_intact(home: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):
        receipt = json.loads((home / _RECEIPT).read_bytes())
        return isinstance(receipt["links"], list) and (receipt["checksum"], receipt["bytes"]) == _inventory(
            home
        )
    return False


def _drop_oldest(cache: Path) -> None:
    """Past the limit, and what a killed run left behind. The last day's may still be in use."""
    total = 0
    with suppress(OSError):  # another run may be doing the same
        for used, home in sorted(((home.stat().st_mtime, home) for home in cache.iterdir()), reverse=True):
            try:
                total += json.loads((home / _RECEIPT).read_bytes())["bytes"]
                is_surplus = total > MAX_BYTES
            except OSError, ValueError, LookupError, TypeError:
                is_surplus = True
            if is_surplus and used < time.time() - _DAY:
                shutil.rmtree(home, ignore_errors=True)
