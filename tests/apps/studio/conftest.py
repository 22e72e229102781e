import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import requests
from PIL import Image

import glassnet
from tests.browser import browser, page  # noqa: F401


class Server:
    """`glassnet studio`, as a user starts it."""

    def __init__(self, folder):
        self.folder = folder
        self.session = requests.Session()
        self.session.trust_env = False  # no proxy
        self.start()

    def start(self):
        command = [sys.executable, "-m", "glassnet", "studio", self.folder, "--no-browser"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            self.address = output.readline().strip()
        assert self.address.startswith("http://127.0.0.1:")

    def stop(self):
        self.process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
        self.process.wait(60)

    def ask(self, method, thing, body=None, **query):
        body = json.dumps(body) if isinstance(body, dict) else body
        return self.session.request(
            method, f"{self.address}api/{thing}", params=query, data=body, timeout=120
        )

    def until(self, thing, condition):
        deadline = time.monotonic() + 240
        while not condition(answer := self.ask("GET", thing).json()):
            assert time.monotonic() < deadline, answer
            time.sleep(0.1)
        return answer


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("studio") / "project")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def written():
    """Makes a PNG of rows of numbers, in the handwriting of MNIST's test set."""
    digits = glassnet.load_data("sample").test

    def write(*rows, hand=0):
        sheet = np.zeros((44 * len(rows) + 20, 20 * max(map(len, rows)) + 60), np.uint8)
        for down, row in enumerate(rows):
            for across, digit in ((place, int(digit)) for place, digit in enumerate(row) if digit != " "):
                spot = sheet[18 + 44 * down :, 26 + 18 * across :][:28, :28]
                np.maximum(spot, digits.inputs[digits.labels == digit][hand + down, ..., 0], out=spot)
        file = io.BytesIO()
        Image.fromarray(255 - sheet).resize((3 * sheet.shape[1], 3 * len(sheet))).save(file, "PNG")
        return file.getvalue()

    return write
