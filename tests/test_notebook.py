"""glassnet as a notebook's user meets it."""

import ast
import doctest
import importlib
import inspect
from html.parser import HTMLParser
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import glassnet


def test_every_name_completes_in_a_notebook_and_in_an_editor():
    assert {*glassnet.__all__, "__version__"} <= set(dir(glassnet))
    assert set(glassnet.__all__) == {*glassnet._HOMES, *glassnet._PACKAGES, "GlassnetError"}
    tree = ast.parse(Path(glassnet.__file__).read_text("utf-8"))
    for_editors = next(node for node in tree.body if isinstance(node, ast.If)).body
    homes = {name.name: line.module for line in for_editors for name in getattr(line, "names", ())}
    assert homes == glassnet._HOMES | dict.fromkeys(glassnet._PACKAGES, "glassnet")


def test_the_version_is_the_packages():
    assert (
        f'\nversion = "{glassnet.__version__}"' in (Path(__file__).parents[1] / "pyproject.toml").read_text()
    )


MODULES = {
    *(
        inspect.getmodule(getattr(glassnet, name)).__name__
        for name, home in glassnet._HOMES.items()
        if "reader" not in home and name != "Pile"
    ),
    *("glassnet.model.summary", "glassnet.model.evaluation", "glassnet.model.parts"),
}


@pytest.mark.parametrize("module", sorted(MODULES))
def test_the_docstrings_examples(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted and not failed


def test_a_class_name_stays_text():
    class Tags(HTMLParser):
        def handle_starttag(self, tag, attributes):
            assert tag != "script" and "onload" not in dict(attributes)

    digits, names = glassnet.load_data().test, np.array(["<script>", '"onload="x'])
    data = glassnet.load_data((digits.inputs, names[digits.labels % 2]))
    score = glassnet.train(data, "softmax", epochs=1, refit=False).evaluate(data)
    for thing in (data, score):
        Tags().feed(thing._repr_html_())
        assert "&lt;script&gt;" in thing._repr_html_()


def test_curves_grow_in_one_output_of_a_real_kernel():
    cells = [
        "import glassnet, glassnet.training.notebook as live; live._PAUSE = 0",
        "model = glassnet.train('sample', 'softmax', epochs=2, valid=0.1)",
        "model",
    ]
    notebook, frames = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))), []

    class Recording(NotebookClient):
        def process_message(self, message, *more):
            if message["msg_type"].endswith("display_data"):
                frames.append(message["content"]["data"]["text/html"])
            return super().process_message(message, *more)

    Recording(notebook).execute()
    lengths = [frame.partition('points="')[2].partition('"')[0].count(",") for frame in frames]
    assert lengths == sorted(lengths) and len(set(lengths)) == 20 and "<progress" in frames[-2]
    [final], [shown] = notebook.cells[1].outputs, notebook.cells[2].outputs
    assert "Test accuracy" in final.data["text/html"] and "<progress" not in final.data["text/html"]
    assert "Dense(10)" in shown.data["text/html"]
