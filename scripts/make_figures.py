"""Draws the figures in docs/figures from MNIST: python scripts/make_figures.py [DATA]"""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import glassnet
from glassnet import explain

ROOT = Path(__file__).parents[1]
source = sys.argv[1] if len(sys.argv) > 1 else "mnist"

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    for example in ("softmax_regression.py", "sigmoid_network.py"):
        subprocess.run([sys.executable, ROOT / "examples" / example, source, "--out", folder], check=True)
    check = ["gradcheck", "sample", "--recipe", "softmax", "--out", str(folder / "side-by-side.png")]
    subprocess.run([sys.executable, "-m", "glassnet", *check], check=True)
    data = glassnet.load_data(source)
    model = glassnet.train(data, "fast")
    views = {
        "why": explain.why_this_answer(model, data.test.inputs[0]),
        "plane": explain.run_plane(model, data),
        "mistakes": explain.find_mistakes(model, data),
        "map": explain.data_map(model, data),
        "labels": explain.suspect_labels(data),
    }
    for stem, view in views.items():
        print(f"\n== {stem}\n{view}")
        view.save(folder / f"{stem}.png")
    for path in folder.glob("*.png"):
        with Image.open(path) as image:
            smaller = image.convert("RGB").resize(
                (image.width * 3 // 4, image.height * 3 // 4), Image.Resampling.LANCZOS
            )
        smaller.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
            ROOT / "docs" / "figures" / path.name, optimize=True
        )
