"""How well and how fast `glassnet read` reads, beside PP-OCR.

    python benchmarks/reading.py ../shared/data/handwriting [--peer PYTHON] [SETS...]
    python benchmarks/reading.py --composed ../shared/data/mnist

Times are of whole processes over a folder, start-up included. PYTHON is an interpreter that has rapidocr.
"""

import argparse
import csv
import json
import re
import subprocess
import sys
import time
from pathlib import Path
from random import Random

ONE_LINE = {
    "cheques",
    "clinic-cells",
    "drawn-digits",
    "drawn-numbers",
    "paint",
    "usps",
}  # the peer is told so


def run(command: list, folder: Path) -> tuple[float, float, float, int]:
    """Seconds, the shares of pictures that are right and that are sure, and how many are sure but wrong."""
    started = time.perf_counter()
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    seconds = time.perf_counter() - started
    pages = {Path(page["file"]).name: page for page in map(json.loads, lines)}
    arrange = sorted if folder.name == "scattered" else list
    with (folder / "labels.csv").open(newline="") as file:
        marks = [
            (
                arrange(re.findall(r"\d", page["text"])) == arrange(re.findall(r"\d", row["label"])),
                page.get("sure", 0),
            )
            for row in csv.DictReader(file)
            for page in [pages[row["file"]]]
        ]
    right, sure = (sum(column) / len(marks) for column in zip(*marks, strict=True))
    return seconds, right, sure, sum(is_sure and not is_right for is_right, is_sure in marks)


def real_sets(root: Path, names: list[str], peer: Path | None, least_width: int) -> None:
    ours = [Path(sys.executable).with_name("glassnet"), "read", "--format", "jsonl"]
    subprocess.run(
        [*ours, next(root.glob("*/*.png"))], capture_output=True, check=True
    )  # compiles the kernels
    print(
        "| set | right | sure | sure but wrong | seconds |" + " PP-OCR right | seconds | ratio |" * bool(peer)
    )
    for folder in [root / name for name in names] or sorted(root.iterdir()):
        seconds, right, sure, wrong = run([*ours, folder], folder)
        row = f"| {folder.name} | {right:.1%} | {sure:.1%} | {wrong} | {seconds:.2f} |"
        if peer:
            command = [
                peer,
                Path(__file__).with_name("reading_peer.py"),
                folder,
                f"--least-width={least_width}",
            ]
            theirs, right, _, _ = run(command + ["--one-line"] * (folder.name in ONE_LINE), folder)
            row += f" {right:.1%} | {theirs:.1f} | {theirs / seconds:.1f}x |"
        print(row, flush=True)


def composed_sets(mnist: Path, count: int = 100) -> None:
    """Every character must be right here, points and signs too. The digits are from MNIST's test set."""
    from reading_pages import KINDS, Composer

    import glassnet
    from glassnet.reader.training.glyphs import hand_from_pictures

    test = glassnet.load_data(mnist).test
    Composer.hand = hand_from_pictures(test.inputs[..., 0], test.labels)
    print("| kind | pages right | pages sure | sure but wrong |")
    for kind, make in KINDS.items():
        right = sure = wrong = 0
        for index in range(count):
            picture, text = make(Random(f"benchmark {kind} {index}"))
            page = glassnet.read(picture)
            is_right = page.text == text if text else not any(number.sure for number in page.numbers)
            right, sure, wrong = right + is_right, sure + page.sure, wrong + (page.sure and not is_right)
        print(f"| {kind} | {right / count:.0%} | {sure / count:.0%} | {wrong} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--peer-width", type=int, default=320, help="see reading_peer.py")
    parser.add_argument("--composed", action="store_true")
    arguments = parser.parse_intermixed_args()
    if arguments.composed:
        composed_sets(arguments.folder)
    else:
        real_sets(arguments.folder, arguments.sets, arguments.peer, arguments.peer_width)
