"""Scores the reading of composed tables, written with MNIST's test digits and held-out pen strokes.

python -m benchmarks.sheets ../shared/data [--each 10] [--seed 0] [--model FILE] [--keep DIR] [KIND...]
"""

import argparse
import time
from collections import Counter
from pathlib import Path

from benchmarks.sheets_composer import KINDS, compose
from glassnet.data import load_data
from glassnet.reader import Page, read
from glassnet.reader.training.glyphs import Hand, hand_from_pictures
from scripts.reader_sources import pen_digits


def hands(data: Path) -> list[Hand]:
    test = load_data(data / "mnist").test
    mnist = hand_from_pictures(test.inputs[:1500].reshape(-1, 28, 28), test.labels[:1500])
    # A broad pen fills in loops, which tracing then loses.
    mnist = {digit: [glyph for glyph in glyphs if glyph.pen < 0.17] for digit, glyphs in mnist.items()}
    return [mnist, pen_digits(data / "reader-training/pendigits.jsonl.gz")[1]]


def score(page: Page, cells: list[list[str]]) -> Counter:
    """A number counts if it is in its place; one that is read where there is none is one more wrong cell."""
    truth = {(r, c): text for r, row in enumerate(cells, 1) for c, text in enumerate(row, 1) if text}
    found = {(number.row, number.column): number for number in page.numbers}
    unread = {(cell.row, cell.column) for table in page.tables for cell in table.unread}
    places = {place for place, text in truth.items() if text != "?"} | found.keys()
    right = {place for place in found if found[place].text == truth.get(place)}
    sure = {place for place in found if found[place].sure}
    others = {place for place, text in truth.items() if text == "?"}
    return Counter(
        sheets=1,
        shaped=[(table.rows, table.columns) for table in page.tables] == [(len(cells), len(cells[0]))],
        cells=len(places),
        right=len(right),
        sure=len(sure),
        sure_wrong=len(sure - right),
        others=len(others),
        unread=len(others & unread),
        false_unread=len(unread - truth.keys()),
    )


def line(name: str, total: Counter) -> str:
    return (
        f"{name:16} shape {total['shaped']:3}/{total['sheets']:<3} cells {total['cells']:5}"
        f"  right {total['right'] / total['cells']:6.1%}  sure {total['sure'] / total['cells']:6.1%}"
        f"  sure but wrong {total['sure_wrong']:3}  others unread {total['unread']:4}/{total['others']:<4}"
        f"  blanks unread {total['false_unread']:3}  {1000 * total['seconds'] / total['sheets']:4.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kinds", nargs="*", default=list(KINDS))
    parser.add_argument("--each", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model")
    parser.add_argument("--keep", type=Path, help="save the photos there")
    args = parser.parse_intermixed_args()
    writers, overall = hands(args.data), Counter()
    for kind in args.kinds:
        total = Counter()
        for index in range(args.each):
            seed = args.seed + 100 * list(KINDS).index(kind) + index
            sheet = compose(KINDS[kind], seed, writers[index % 2])
            if args.keep:
                (args.keep / f"{kind}-{index}.jpg").write_bytes(sheet.jpeg)
            start = time.process_time()
            page = read(sheet.jpeg, args.model)
            total.update(score(page, sheet.cells), seconds=time.process_time() - start)
        print(line(kind, total), flush=True)
        overall.update(total)
    print(line("all", overall))


if __name__ == "__main__":
    main()
