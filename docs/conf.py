"""Sphinx's settings for `make site`."""

import inspect
import re
from annotationlib import Format, get_annotations

import glassnet

project = html_title = "glassnet"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx_click"]
html_theme = "furo"
html_show_copyright = html_copy_source = False

myst_heading_anchors = 4
default_role = "code"  # as backticks mean in our docstrings
smartquotes = False  # It would turn --out into a dash.
add_module_names = False
toc_object_entries_show_parents = "hide"
python_maximum_signature_line_length = 130

autodoc_default_options = {"members": True, "undoc-members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False


def annotations_as_written(app, function, is_bound):
    """Some name a type that is imported only for the type checker, so they cannot be evaluated."""
    if inspect.isfunction(function := inspect.unwrap(function)):
        function.__annotations__ = get_annotations(function, format=Format.STRING)


def stars_as_written(app, kind, name, thing, options, lines):
    """In a shape such as (batch, *inputs), a star does not begin emphasis."""
    for number, line in enumerate(lines):
        if not line.startswith((">>>", "...")):
            lines[number] = re.sub(r"(`[^`]*`)|\*", lambda found: found[1] or r"\*", line)


def only_once(app, kind, name, thing, skip, options):
    """What `glassnet` itself offers is described there, and not again under its package."""
    is_offered = kind == "module" and name in glassnet.__all__ and getattr(glassnet, name) is thing
    return True if is_offered and app.env.docname != "reference/glassnet" else None


def setup(app):
    app.connect("autodoc-skip-member", only_once)
    app.connect("autodoc-before-process-signature", annotations_as_written)
    app.connect("autodoc-process-docstring", stars_as_written)
