"""Headless Chromium, for the tests of the report and the studio."""

import os
import shutil
from pathlib import Path

import pytest

FAKE_CAMERA = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="needs Playwright and a browser")
    with api.sync_playwright() as playwright:
        found = [shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")]
        paths = [
            path for path in [*found, playwright.chromium.executable_path] if path and Path(path).exists()
        ]
        if not paths:
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("no Chromium; install it, or run `playwright install chromium`")
        chromium = playwright.chromium.launch(executable_path=paths[0], args=FAKE_CAMERA)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a dialog, or a request that leaves this machine."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 860}), []
    context.set_default_timeout(60_000)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    local = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.on("request", lambda request: request.url.startswith(local) or faults.append(request.url))
    yield page
    context.close()
    assert not faults
