"""The manual: its `sh` and `python` blocks run, its other commands parse, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from PIL import Image

import glassnet
from benchmarks import sheets_composer
from glassnet.apps.cli import _glassnet

ROOT = Path(__file__).parents[1]
each_page = pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def commands(block):
    lines = [
        shlex.split(line, comments=True)
        for line in block.replace("\\\n", " ").splitlines()
        if line.startswith("glassnet ")
    ]
    return [words[1:] for words in lines]


@pytest.fixture
def folder(tmp_path):
    """Holds the files that the manual names."""
    test = glassnet.load_data("sample").test
    for name in ("digit.png", "seven.png"):
        Image.fromarray(255 - test.inputs[test.labels == 7][0, ..., 0]).resize((200, 200)).save(
            tmp_path / name
        )
    (tmp_path / "sheets").mkdir()
    for name in ("photo.jpg", "sheets/1.jpg"):
        (tmp_path / name).write_bytes(sheets_composer.compose(sheets_composer.KINDS["tidy"], 0).jpeg)
    return tmp_path


@each_page
def test_examples_run(page, folder, request):
    runnable = [(kind, block) for kind, block in blocks(page) if kind in ("sh", "python")]
    if any("my-photos" in block for _, block in runnable):
        for kind in (request.getfixturevalue("shared_data") / "folders" / "ants-bees" / "train").iterdir():
            (folder / "my-photos" / kind.name).mkdir(parents=True)
            for file in sorted(kind.iterdir())[:5]:
                shutil.copyfile(file, folder / "my-photos" / kind.name / file.name)
    for kind, block in runnable:
        block = re.sub(r"(?<![-\w])mnist(?![-.\w])", "sample", block)  # the same, with no download
        programs = (
            [["-c", block]] if kind == "python" else [["-m", "glassnet", *words] for words in commands(block)]
        )
        assert programs, f"nothing runs in {block}"
        for program in programs:
            environment = os.environ | {"MPLBACKEND": "agg"}
            result = subprocess.run(
                [sys.executable, *program], cwd=folder, env=environment, capture_output=True
            )
            assert result.returncode == 0, f"{program}\n{result.stderr.decode()}"


@each_page
def test_commands_that_cannot_run_here_parse(page):
    for kind, block in blocks(page):
        for words in commands(block):
            assert kind in ("sh", "console"), f"tag this block: {block}"
            command = _glassnet
            while isinstance(command, click.Group):
                command = command.get_command(click.Context(command), words.pop(0))
            command.make_context("glassnet", words)


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
