"""How well and how fast `glassnet read` reads real tables, beside PP-OCR.

    python -m benchmarks.real_pages ../shared/data/pages [--peer]

Each picture lies beside a CSV file of its main table, in which `#` is a word and `~` is not scored. Shares
are means over the kinds of page. Times are of whole processes.
"""

import argparse
import csv
import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np


def plain(text: str) -> str:
    return text.replace(",", ".").strip().lstrip("+")


def marks(page: dict) -> Counter:
    """A table may start at any row and column, so it is laid where most of its numbers agree."""
    with Path(page["file"]).with_suffix(".csv").open(encoding="utf-8", newline="") as file:
        table = {(y, x): plain(text) for y, row in enumerate(csv.reader(file)) for x, text in enumerate(row)}
    wanted = defaultdict(list)
    for place, text in table.items():
        if text not in ("", "#", "~"):
            wanted[text].append(place)
    numbers = [(n["row"], n["column"], plain(n["text"]), n["sure"]) for n in page["numbers"]]
    votes = Counter(
        (row - y, column - x) for row, column, text, _ in numbers for y, x in wanted.get(text, ())
    )
    down, across = max(sorted(votes), key=votes.get, default=(0, 0))
    counts = Counter(numbers=sum(map(len, wanted.values())))
    counts["found"] = sum(
        min(len(places), sum(n[2] == text for n in numbers)) for text, places in wanted.items()
    )
    for row, column, text, is_sure in numbers:
        if (truth := table.get((row - down, column - across), "~")) != "~":
            counts.update(
                placed=int(text == truth), sure=int(is_sure and text == truth), claimed=int(is_sure)
            )
    return counts


def scores(pages: list[dict]) -> dict[str, tuple[float, ...]]:
    """For each kind and for "all": the shares found, placed and sure, and the share right when sure."""
    kinds = defaultdict(Counter)
    for page in pages:
        kinds[Path(page["file"]).parent.name].update(marks(page))
    shares = {
        kind: [own[key] / own["numbers"] for key in ("found", "placed", "sure")]
        for kind, own in kinds.items()
    }
    shares["all"], kinds["all"] = np.mean([*shares.values()], axis=0), sum(kinds.values(), Counter())
    return {
        kind: (*own, kinds[kind]["sure"] / max(kinds[kind]["claimed"], 1)) for kind, own in shares.items()
    }


def timed(*command) -> tuple[float, list[dict]]:
    started = time.perf_counter()
    lines = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - started, list(map(json.loads, lines.splitlines()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    read = "-m", "glassnet", "read", "--format", "jsonl"
    timed(*read, next(arguments.folder.rglob("*.jpg")))  # compiles the kernels
    seconds, pages = timed(*read, arguments.folder)
    print("| kind | found | placed | sure | right when sure |")
    for kind, own in scores(pages).items():
        print(f"| {kind} |", *(f"{share:.1%} |" for share in own))
    print(f"glassnet: {seconds:.1f} s")
    if arguments.peer:
        theirs, _ = timed(Path(__file__).with_name("reading_peer.py"), arguments.folder)
        print(f"PP-OCR: {theirs:.1f} s, {theirs / seconds:.1f} times as long")
