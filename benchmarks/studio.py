"""How soon the studio's Draw tab answers: python benchmarks/studio.py

It times from a stroke's last point, where the pen lifts, until the page holds that whole drawing's answer and
activations. Headless Chromium shares the machine with the server.
"""

import shutil
import signal
import statistics
import subprocess
import sys
import tempfile

from playwright.sync_api import sync_playwright

# The last stroke takes 0.2 to 0.4 s. The page is done once it has shown the answer to its last request.
WRITE = """async (digits) => {
  const canvas = document.querySelector("#pad canvas"), box = canvas.getBoundingClientRect();
  const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
  const width = Math.min(130, 520 / digits), scale = box.width / canvas.width, waits = [];
  let shown, lifted;
  const watcher = new MutationObserver(() => (shown = performance.now()));
  watcher.observe(document.querySelector("#chances"), {childList: true});
  canvas.setPointerCapture = () => {};
  for (let round = 0; round < 12; round++) {
    dispatchEvent(new KeyboardEvent("keydown", {key: "Escape"}));
    for (let digit = 0; digit < digits; digit++) {
      for (let point = 0; point <= 16; point++) {
        const x = 50 + width * (digit + (point < 6 ? point / 8 : 0.75 - (point - 6) / 20));
        const y = 90 + round + Math.max(0, point - 6) * 14;
        const place = {clientX: box.left + x * scale, clientY: box.top + y * scale, pointerId: 1};
        if (digit === digits - 1) await pause(12 + round);
        lifted = performance.now();
        canvas.dispatchEvent(new PointerEvent(point ? "pointermove" : "pointerdown", place));
      }
      canvas.dispatchEvent(new PointerEvent("lostpointercapture", {pointerId: 1}));
    }
    await pause(200);
    waits.push(shown - lifted);
  }
  return [waits.slice(1), document.querySelector("#draw-text").textContent];
}"""

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    command = [sys.executable, "-m", "glassnet", "studio", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(server.stdout.readline())
            page.get_by_text("The answer appears here").wait_for()
            for digits in (1, 6):
                waits, text = page.evaluate(WRITE, digits)
                print(f"{text:>8}: median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms")
        finally:
            server.send_signal(signal.SIGINT)
