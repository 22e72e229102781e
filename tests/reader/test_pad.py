"""Drives the real window, under Xvfb, with a real pointer."""

import os
import select
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import ImageGrab

import glassnet
from glassnet.apps.pad import view
from glassnet.reader.training.fine_tuning import labelled_pictures

COMMAND = [sys.executable, "-m", "glassnet", "draw"]
ONE = [(150, 110), (150, 220), (150, 330)]
FOUR = [[(330, 110), (290, 190), (250, 260), (320, 260), (400, 260)], [(350, 180), (350, 260), (350, 340)]]


@pytest.fixture(scope="module")
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        (pytest.fail if os.environ.get("CI") and sys.platform == "linux" else pytest.skip)(
            "needs Xvfb and xdotool"
        )
    size = "{}x{}x24".format(*view.SIZE)
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", size], stdout=subprocess.PIPE
    ) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


class Hand:
    def __init__(self, display, process):
        self.display, self.process = display, process

    def do(self, *words):
        environment = os.environ | {"DISPLAY": self.display}
        return subprocess.check_output(["xdotool", *map(str, words)], env=environment, text=True)

    def stroke(self, points):
        moves = [word for point in points for word in ("mousemove", *point, "sleep", 0.02)]
        self.do("mousemove", *points[0], "mousedown", 1, *moves, "mouseup", 1)

    def answer(self):
        assert select.select([self.process.stdout], [], [], 60)[0]
        return self.process.stdout.readline().strip()

    def screen(self):
        return ImageGrab.grab(xdisplay=self.display)

    def wait(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline and self.process.poll() is None
            time.sleep(0.05)


@contextmanager
def pad(display, folder, *options):
    environment = os.environ | {"DISPLAY": display, "SDL_VIDEODRIVER": "x11"}
    with subprocess.Popen(
        [*COMMAND, *options], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            hand = Hand(display, process)
            hand.wait(lambda: hand.screen().getpixel(view.SUBMIT.move(12, 12).topleft) == view.GREEN)
            window = hand.do("mousemove", 5, 5, "getmouselocation").split(":")[-1].strip()
            hand.do("windowfocus", "--sync", window)  # there is no window manager to do it
            yield hand
        finally:
            process.send_signal(signal.SIGINT)


def test_draw_undo_submit_clear_and_correct(display, tmp_path):
    with pad(display, tmp_path) as hand:
        for stroke in [ONE, *FOUR, [(500, 110), (500, 330)]]:
            hand.stroke(stroke)
        hand.do("key", "ctrl+z")
        hand.wait(lambda: hand.screen().getpixel((805, 290)) == view.BLUE)  # the bar for 4, before submitting
        hand.screen().save(tmp_path / "pad.png")
        hand.do("mousemove", *view.SUBMIT.center, "click", 1)
        assert hand.answer().rstrip("?") == "14"

        hand.stroke(FOUR[0])  # starts a new drawing
        hand.do("mousemove", *view.CLEAR.center, "click", 1)
        hand.stroke(ONE)
        hand.do("key", "Return")
        assert hand.answer() == "1"

        hand.do("type", "7x")
        hand.do("key", "Return")
        hand.wait((tmp_path / "corrections" / "labels.csv").exists)
        assert "cv2" not in Path(f"/proc/{hand.process.pid}/maps").read_text()
    [saved] = labelled_pictures(tmp_path / "corrections")
    assert saved.rows == ("7",) and glassnet.read(saved.file.path).text == "1"


def test_a_classifier_serves_too(display, tmp_path):
    glassnet.train(glassnet.load_data("sample"), recipe="fast").save(tmp_path / "digits.safetensors")
    with pad(display, tmp_path, "--model", "digits.safetensors") as hand:
        for stroke in FOUR:
            hand.stroke(stroke)
        hand.do("key", "Return")
        assert hand.answer().rstrip("?") == "4"


def test_errors_are_in_words(tmp_path):
    result = subprocess.run([*COMMAND, "--model", tmp_path / "none"], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("Error: There is no model file")
    environment = os.environ | {"SDL_VIDEODRIVER": "offscreen"}
    assert (
        "cannot open a window"
        in subprocess.run(COMMAND, env=environment, capture_output=True, text=True).stderr
    )


def test_a_second_window_can_write_too(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    script = """if True:
        from glassnet.apps.pad import view, window
        for _ in range(2):
            screen = window._window()
            view.paint(screen, window.Canvas(view.CANVAS.size).surface(), None, False, "7", "")
            print(hash(window.pygame.image.tobytes(screen, "RGB")))
            window.pygame.quit()
    """
    first, second = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert first == second
