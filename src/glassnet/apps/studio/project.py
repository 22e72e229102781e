"""The project folder. All the studio's work lies in it, as plain files that the command line reads too."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glassnet.data.listing import visible
from glassnet.data.sources import DOWNLOADS
from glassnet.errors import GlassnetError
from glassnet.files import atomic_write
from glassnet.model.sorting import folder_name

OWN_CLASSES = "classes"


class Missing(GlassnetError):
    """The page asked for something that is not there, perhaps because another tab removed it."""


@dataclass(frozen=True)
class Project:
    """`more_data` is what the user named on the command line; the page itself can name nothing outside."""

    root: Path
    more_data: Sequence[Path] = ()

    def entries(self, folder: str) -> list[Path]:
        return visible(self.root / folder) if (self.root / folder).is_dir() else []

    def find(self, folder: str, name: str) -> Path:
        """Names from the page are looked up among a folder's entries, and never joined to a path."""
        for path in self.entries(folder):
            if path.name == name:
                return path
        raise Missing(f"{name} is not in the project's {folder} folder. Reload the page.")

    def discard(self, *paths: Path) -> None:
        """Nothing is deleted: it is moved to the project's trash folder."""
        trash = self.root / "trash" / f"{time.strftime('%Y-%m-%d %H.%M.%S')}.{time.time_ns() % 10**9:09}"
        for path in filter(Path.exists, paths):
            target = trash / path.relative_to(self.root)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.rename(target)

    def data_sources(self) -> dict[str, str]:
        """What `load_data` takes, by the name that the page shows."""
        sources = {name: name for name in ("sample", *DOWNLOADS)} | {
            OWN_CLASSES: str(self.root / OWN_CLASSES)
        }
        sources |= {f"data/{path.name}": str(path) for path in self.entries("data")}
        return sources | {str(path): str(path) for path in self.more_data}

    @property
    def taught_reader(self) -> Path:
        return self.root / "reader.safetensors"


def checked_name(name: str) -> str:
    """A name that the user chose for a folder, if every system allows it."""
    name = name.strip()
    if name != folder_name(name):
        raise GlassnetError(
            f"{name!r} cannot be a folder's name. Use 1 to 60 characters, without < > : \" / \\ | ? * and "
            "with no point at either end."
        )
    return name


def plain_stem(name: str) -> str:
    """The harmless part of a file's name, to recognise it by."""
    return re.sub(r"[^\w-]+", "-", name.rpartition(".")[0] or name).strip("-")[:40] or "picture"


def write_bytes(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(content)


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json.dumps(value).encode())


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise GlassnetError(f"{path} is damaged. Move it out of the project folder.") from None
