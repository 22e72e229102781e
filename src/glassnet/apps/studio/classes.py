"""The classes that the user makes on the page: a folder of pictures for each."""

from pathlib import Path
from typing import Any

from glassnet.apps.studio.images import jpeg, stored_name
from glassnet.apps.studio.project import OWN_CLASSES, Project, checked_name, write_bytes
from glassnet.data.listing import SUFFIXES
from glassnet.data.pictures import flatten, open_picture
from glassnet.errors import GlassnetError

_SHOWN, _THUMBNAIL = 12, 128


def listing(project: Project) -> list[dict[str, Any]]:
    """Each class, with its number of pictures and the newest of them."""
    classes = []
    for folder in filter(Path.is_dir, project.entries(OWN_CLASSES)):
        pictures = [
            path
            for path in project.entries(f"{OWN_CLASSES}/{folder.name}")
            if path.suffix.lower() in SUFFIXES
        ]
        newest = sorted(pictures, key=lambda path: -path.stat().st_mtime_ns)[:_SHOWN]
        classes.append(
            {"name": folder.name, "count": len(pictures), "newest": [path.name for path in newest]}
        )
    return classes


def create(project: Project, name: str) -> Path:
    """A name that differs only in case is the same class, as it is on most disks."""
    name = checked_name(name)
    same = (path for path in project.entries(OWN_CLASSES) if path.name.casefold() == name.casefold())
    folder = next(same, project.root / OWN_CLASSES / name)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def add_picture(project: Project, label: str, name: str, content: bytes) -> None:
    if content.startswith(b"%PDF"):
        raise GlassnetError(f"{name} is a PDF. A class takes pictures only.")
    open_picture(content, at_least=_THUMBNAIL, name=name)
    write_bytes(create(project, label) / stored_name(name, content), content)


def picture(project: Project, label: str, name: str) -> Path:
    return project.find(f"{OWN_CLASSES}/{project.find(OWN_CLASSES, label).name}", name)


def thumbnail(path: Path) -> bytes:
    image = flatten(open_picture(path, at_least=_THUMBNAIL))
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    return jpeg(image)
