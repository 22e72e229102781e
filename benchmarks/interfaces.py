"""Time and peak memory of each command and Python call, on a tiny input, a usual one and one ten times that.

    python benchmarks/interfaces.py ../shared/data FASHION_MNIST_FOLDER [--work FOLDER] [WORDS...]

WORDS choose the rows whose names hold them. Each figure is one whole process, with kernels compiled and no
pictures or features cached. The inputs are made once, in the work folder. It needs Linux or macOS.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

PYTHON = "import glassnet, glob, numpy; "
# Each interface's command or Python line, and what takes the place of {} in it.
INTERFACES = {
    "train, Fashion-MNIST": ("train fashion-{}.npz --out out --force", (600, 60_000, 600_000)),
    "train, colour 37 x 45, 100 classes": ("train colour-{}.npz --out out --force", (500, 5000, 50_000)),
    "train, CSV of pixels": ("train rows-{}.csv --out out --force", (600, 6000, 60_000)),
    "train, photos": ("train photos-{} --out out --force", (10, 100, 1000)),
    "test, Fashion-MNIST": ("test fashion fashion-{}.npz", (600, 60_000, 600_000)),
    "predict, drawings": ("predict digits drawings-{}", (1, 1000, 10_000)),
    "predict, photos": ("predict transfer photos-{}", (1, 100, 1000)),
    "predict, 48-megapixel photos": ("predict transfer huge-{}", (1, 3, 30)),
    "export": ("export {} out.onnx --force", ("digits", "transfer")),
    "read, drawings": ("read drawings-{}", (1, 1000, 10_000)),
    "read, 48-megapixel photos": ("read huge-{}", (1, 3, 30)),
    "read, tables to a workbook": ("read sheets-{} --out out.xlsx --force", (1, 12, 120)),
    "read, pages of one PDF": ("read pages-{}.pdf", (1, 12, 120)),
    "teach, cheques": ("teach cheques-{} --out out --force", (10, 300, 3000)),
    "show": ("show fashion-{}.npz --out out.png --force", (600, 60_000, 600_000)),
    "report, Fashion-MNIST": ("report fashion fashion-{}.npz --out out.html --force", (600, 60_000, 600_000)),
    "report, photos": ("report transfer photos-{} --out out.html --force", (10, 100)),
    "plot": ("plot {} --out out.png --force", ("curves fashion", "weights fashion", "cost")),
    "plot landscape": ("plot landscape fashion fashion-{}.npz --out out.png --force", (600, 60_000, 600_000)),
    "plot why": (
        "plot why {} --out out.png --force",
        ("digits drawings-1/0/0.png", "transfer huge-1/0/0.jpg"),
    ),
    "gradcheck": ("gradcheck --recipe {}", ("softmax", "fast", "best")),
    "Python: train": (PYTHON + "glassnet.train('fashion-{}.npz')", (600, 60_000, 600_000)),
    "Python: predict, arrays": (
        PYTHON + "glassnet.load_model('fashion').predict(numpy.load('fashion-600000.npz')['x_test'][:{}])",
        (1, 10_000, 100_000),
    ),
    "Python: read": (PYTHON + "[glassnet.read(file) for file in glob.glob('drawings-{}/*/*')]", (1, 1000)),
    "Python: Classifier": (
        PYTHON + "data = numpy.load('fashion-{}.npz'); "
        "glassnet.Classifier(hidden=(100,), epochs=2).fit(data['x_train'].reshape(-1, 784), data['y_train'])",
        (600, 60_000, 600_000),
    ),
}


def make_inputs(shared: Path, fashion_folder: Path) -> None:
    import numpy as np
    from PIL import Image

    import glassnet

    def folder(name: str, sources: list[Path], count: int, classes: int = 1) -> None:
        for number in range(count):
            source = sources[number % len(sources)]
            target = Path(f"{name}-{count}", str(number % classes), f"{number}{source.suffix}")
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(
                source.read_bytes() + str((count, number)).encode()
            )  # so that no cache knows it

    fashion, random = glassnet.load_data(fashion_folder), np.random.default_rng(0)
    for count in (600, 60_000, 600_000):
        arrays = {}
        for name, split, size in (("train", fashion.train, count), ("test", fashion.test, count // 6)):
            chosen = split.take(np.arange(size) % len(split))
            arrays |= {f"x_{name}": chosen.inputs, f"y_{name}": chosen.labels}
        np.savez(f"fashion-{count}.npz", **arrays)
    for count in (600, 6000, 60_000):
        rows = np.c_[fashion.train.labels[:count], fashion.train.inputs[:count].reshape(count, -1)]
        np.savetxt(f"rows-{count}.csv", rows, "%d", ",")
    tints = random.uniform(0.2, 1, (10, 3)).astype(np.float32)
    for count in (500, 5000, 50_000):
        firsts = [np.flatnonzero(fashion.train.labels == label)[: count // 10] for label in range(10)]
        some, tint = fashion.train.take(np.concatenate(firsts)), np.arange(count) % 10
        tinted = (some.inputs * tints[tint, None, None]).astype(np.uint8)
        np.savez(
            f"colour-{count}.npz",
            x=np.pad(tinted, ((0, 0), (4, 5), (8, 9), (0, 0))),
            y=some.labels * 10 + tint,
        )

    kinds = [sorted((shared / "folders" / name).glob("*/*/*.jpg")) for name in ("trashnet", "faces")]
    photos = [photo for pair in zip(*kinds, strict=False) for photo in pair]
    sheets = sorted((shared / "sheets").glob("*.jpg"))
    Image.open(sheets[0]).resize((6000, 8000)).save("huge.jpg", quality=92)
    for name, sources, counts, classes in (
        ("photos", photos, (1, 10, 100, 1000), 2),
        ("drawings", sorted((shared / "handwriting" / "drawn-digits").glob("*.png")), (1, 1000, 10_000), 1),
        ("sheets", sheets, (1, 12, 120), 1),
        ("huge", [Path("huge.jpg")], (1, 3, 30), 1),
    ):
        for count in counts:
            folder(name, sources, count, classes)
    for count in (1, 12, 120):
        first, *others = (Image.open(sheets[page % len(sheets)]) for page in range(count))
        first.save(f"pages-{count}.pdf", save_all=True, append_images=others, resolution=200)
    cheques = shared / "handwriting" / "cheques"
    labels = [line.split(",") for line in (cheques / "labels.csv").read_text().split()[1:]]
    for count in (10, 300, 3000):
        for number in range(count):
            (name, label), copy = labels[number % len(labels)], number // len(labels)
            Path(f"cheques-{count}", label).mkdir(parents=True, exist_ok=True)
            picture = Image.open(cheques / name).point(
                lambda tone, copy=copy: tone - copy
            )  # so that it is new
            picture.save(f"cheques-{count}/{label}/{number}.png")
    glassnet.train("sample", out="digits")
    glassnet.train("fashion-60000.npz", out="fashion")
    folder("photos", photos[1000:], 20, 2)
    glassnet.train("photos-20", out="transfer")


def measure(line: str, may_compile: bool = True) -> str:
    for cache in ("features", "small-copies"):
        shutil.rmtree(Path("cache", cache), ignore_errors=True)
    command = ["-c", line] if line.startswith(PYTHON) else ["-m", "glassnet", *line.split()]
    kernels, started = set(Path("cache", "kernels").rglob("*")), time.perf_counter()
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        messages.seek(0)
        said = messages.read()
    if status:
        return f"failed: {said.splitlines()[-1:]}"
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    if may_compile and set(Path("cache", "kernels").rglob("*")) != kernels:
        return measure(line, False)
    return f"{seconds:.1f} s, {megabytes:,.0f} MB"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=lambda text: Path(text).resolve())
    parser.add_argument("fashion", type=lambda text: Path(text).resolve())
    parser.add_argument("words", nargs="*")
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir(), "glassnet-interfaces"))
    arguments = parser.parse_intermixed_args()
    arguments.work.mkdir(exist_ok=True)
    os.chdir(arguments.work)
    os.environ["GLASSNET_CACHE_DIR"] = str(Path("cache").resolve())
    if not Path("transfer").exists():
        # In another process: a child's peak memory starts from its parent's.
        with get_context("spawn").Pool(1) as pool:
            pool.apply(make_inputs, (arguments.shared, arguments.fashion))
    print("| interface | tiny | usual | larger |\n|---|---|---|---|")
    for name, (line, sizes) in INTERFACES.items():
        if any(word in name for word in arguments.words or [""]):
            labels = [f"{size:,}" if isinstance(size, int) else size.split()[0] for size in sizes]
            cells = [
                f"{label}: {measure(line.format(size))}" for label, size in zip(labels, sizes, strict=True)
            ]
            print(f"| {name} | {' | '.join([*cells, ''][:3])} |", flush=True)
