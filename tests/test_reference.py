"""The site that `make site` builds: it needs no network, and every public name has an entry."""

import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import glassnet
from glassnet import explain

inventory = pytest.importorskip("sphinx.util.inventory", reason="needs the `site` extra")

INTERNAL = ("apps", "backbones", "kernels", "training")
PUBLIC = [
    "glassnet",
    *(
        f"glassnet.{package.name}"
        for package in pkgutil.iter_modules(glassnet.__path__)
        if package.ispkg and package.name not in INTERNAL
    ),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("site"), Path(__file__).parents[1] / "docs"
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", source, folder]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


@pytest.fixture(scope="module")
def entries(site):
    kinds = inventory.InventoryFile.loads((site / "objects.inv").read_bytes(), uri="").data
    return {name for kind, names in kinds.items() if kind.startswith("py:") for name in names}


def lacking(entries, name, thing):
    """Of this name and its members, those with no entry; or the name, if its entry would say nothing."""
    if not (inspect.isclass(thing) or inspect.isfunction(thing)):
        return [] if name in entries else [name]
    homes = {name, f"glassnet.{thing.__name__}", f"{thing.__module__}.{thing.__qualname__}"}
    is_described = thing.__doc__ and not thing.__doc__.startswith(f"{thing.__name__}(")  # as dataclass writes
    if not (is_described and homes & entries):
        return [name]
    members = [key for key, value in vars(thing).items() if inspect.isfunction(value) and key[0] != "_"]
    return [f"{name}.{key}" for key in members if not {f"{home}.{key}" for home in homes} & entries]


@pytest.mark.parametrize("package", PUBLIC)
def test_every_public_name_has_an_entry(entries, package):
    module = importlib.import_module(package)
    found = [lacking(entries, f"{package}.{name}", getattr(module, name)) for name in module.__all__]
    assert not any(found), [*filter(None, found)]


def test_every_view_has_an_entry(entries):
    views = [view for view in explain.View.__subclasses__() if view.__module__.startswith("glassnet.")]
    assert [view for view in views if f"{view.__module__}.{view.__name__}" not in entries] == []


def test_a_name_without_words_or_without_an_entry_is_noticed(entries):
    assert lacking(entries, "glassnet.train", lambda: None) == ["glassnet.train"]
    assert lacking(entries, "glassnet.lacking", lacking) == ["glassnet.lacking"]


def test_the_pages_load_nothing_from_elsewhere(site):
    pages = "".join(page.read_text("utf-8") for page in site.rglob("*.html"))
    assert 'id="glassnet-plot-rates"' in pages
    assert re.findall(r'<(?:script|link|img)[^>]*(?:src|href)="(?:https?:)?//[^"]*', pages) == []
