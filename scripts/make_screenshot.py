"""Takes docs/figures/studio.png: python scripts/make_screenshot.py"""

import io
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.interpolate import make_interp_spline

STROKES = [
    [(150, 85), (120, 140), (95, 190)],
    [(95, 190), (150, 188), (205, 182)],
    [(172, 125), (168, 190), (162, 255)],
    [(255, 115), (295, 78), (335, 110), (305, 180), (255, 243)],
    [(255, 243), (300, 240), (355, 242)],
    [(400, 88), (455, 86), (510, 80)],
    [(510, 80), (470, 165), (442, 252)],
]

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    command = [sys.executable, "-m", "glassnet", "studio", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1200, "height": 810})
            page.goto(server.stdout.readline())
            page.get_by_text("The answer appears here").wait_for()
            box = page.locator("#pad canvas").bounding_box()
            for stroke in STROKES:
                curve = make_interp_spline(np.linspace(0, 1, len(stroke)), stroke, 2)(np.linspace(0, 1, 24))
                for place, (x, y) in enumerate(curve * box["width"] / 640 + (box["x"], box["y"])):
                    page.mouse.move(x, y)
                    if place == 0:
                        page.mouse.down()
                page.mouse.up()
            page.get_by_text("427").wait_for()
            page.wait_for_timeout(1000)
            page.locator("#folder").evaluate("label => label.remove()")
            shot = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            shot.save(Path(__file__).parents[1] / "docs" / "figures" / "studio.png", optimize=True)
        finally:
            server.send_signal(signal.SIGINT)
