"""How much of a pile is right after 60 answers, and how long an answer takes.

usage: python benchmarks/pile.py FOLDER...      (each with a folder for each class, in splits or not)
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from glassnet import Pile
from glassnet.data.label_file import key
from glassnet.data.listing import find_pictures
from glassnet.training.active_learning import smoothed

ANSWERS, AT_ONCE, LARGE = 60, 5, 5000


def answer_seconds(pile):
    """Processor time to take an answer, guess the rest and ask again, with the pile blown up to LARGE."""
    points = np.resize(pile._points, (LARGE, pile._points.shape[1]))
    pile._points = smoothed(points + np.random.default_rng(0).normal(0, 0.03, points.shape))
    pile.paths += tuple(pile.folder / f"more-{number}.jpg" for number in range(LARGE - len(pile.paths)))
    pile._indices = {key(path.name): index for index, path in enumerate(pile.paths)}
    [path], label, times = pile.suggest(), next(iter(pile.answers.values())), []
    for _ in range(5):
        start = time.process_time()
        pile.label(path, label)
        assert len(pile.guesses()) > LARGE - 2 * ANSWERS
        [path] = pile.suggest()
        times.append(time.process_time() - start)
    return max(times)


print("| pile | pictures | right | mean confidence | sure | right when sure | seconds for an answer |")
for source in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as scratch:
        files = np.random.default_rng(0).permutation(find_pictures([source]))
        truth = {
            Path(shutil.copyfile(file, f"{scratch}/{number}{file.suffix}")): file.parent.name
            for number, file in enumerate(files)
        }
        pile = Pile(scratch)
        for _ in range(ANSWERS // AT_ONCE):
            for path in pile.suggest(AT_ONCE):
                pile.label(path, truth[path])
        guesses = pile.guesses().items()
        right, confidence, sure = np.array(
            [(g.label == truth[p], g.confidence, g.sure) for p, g in guesses]
        ).T
        shares = [right.mean(), confidence.mean(), sure.mean(), right[sure > 0].mean()]
        cells = [
            source.name,
            len(truth),
            *(f"{share:.1%}" for share in shares),
            f"{answer_seconds(pile):.2f}",
        ]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
