"""`glassnet train FOLDER` beside fastai, and how well its models say "none of these".

    python benchmarks/own_pictures.py ../shared/data/folders [--peer PYTHON] [FOLDERS...]
    python benchmarks/own_pictures.py ../shared/data/folders --doubt

Times are of whole processes, with weights downloaded and kernels compiled, but no features cached.
PYTHON is an interpreter that has fastai and timm.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import glassnet
from glassnet.data import Dataset
from glassnet.model import Model


def timed(command: list, **settings: object) -> tuple[float, float]:
    started = time.perf_counter()
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, **settings).stdout
    return json.loads(printed.splitlines()[-1])["accuracy"]["test"], time.perf_counter() - started


def race(folders: list[Path], peer: Path | None) -> None:
    print("| folder | right | seconds | again |" + " fastai right | seconds | ratio |" * bool(peer))
    with tempfile.TemporaryDirectory() as scratch:
        settings = {"cwd": scratch, "env": os.environ | {"GLASSNET_CACHE_DIR": scratch}}
        for folder in folders:
            command = [sys.executable, "-m", "glassnet", "train", folder.resolve(), "--json"]
            if folder == folders[0]:
                timed(command, **settings)  # compiles
            for cache in ("features", "small-copies"):
                shutil.rmtree(Path(scratch, cache))
            right, seconds = timed(command, **settings)
            row = f"| {folder.name} | {right:.1%} | {seconds:.1f} | {timed(command, **settings)[1]:.1f} |"
            if peer:
                right, theirs = timed([peer, Path(__file__).parent / "peers" / "fastai_fine_tune.py", folder])
                row += f" {right:.1%} | {theirs:.1f} | {theirs / seconds:.1f}x |"
            print(row, flush=True)


def doubt(folders: list[Path]) -> None:
    def answers(model: Model, files: list) -> tuple[np.ndarray, np.ndarray]:
        found = model.predict([file.path for file in files])
        return np.array([answer.label for answer in found]), np.array([answer.sure for answer in found])

    sets = [glassnet.load_data(folder) for folder in folders]
    print("| model | sure when right | right when sure | other folders unsure | withheld class unsure |")
    for data in sets:
        model = glassnet.train(data)
        labels, sure = answers(model, data.test.files)
        right = labels == np.array(data.classes)[data.test.labels]
        foreign = answers(model, [file for other in sets if other is not data for file in other.test.files])[
            1
        ]
        withheld = []
        for label in range(len(data.classes)) if len(data.classes) > 2 else ():
            train, test = (
                split.take(np.flatnonzero((split.labels == label) == wanted))
                for split, wanted in ((data.train, False), (data.test, True))
            )
            without = glassnet.train(Dataset(data.classes, train), valid=0)
            withheld.append(1 - answers(without, test.files)[1].mean())
        spread = f"{np.mean(withheld):.0%} ({min(withheld):.0%} to {max(withheld):.0%})" if withheld else ""
        shares = sure[right].mean(), right[sure].mean(), 1 - foreign.mean()
        print(f"| {data.name}", *(f"{share:.1%}" for share in shares), f"{spread} |", sep=" | ")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--doubt", action="store_true")
    arguments = parser.parse_intermixed_args()
    chosen = [arguments.root / name for name in arguments.names] or sorted(arguments.root.iterdir())
    doubt(chosen) if arguments.doubt else race(chosen, arguments.peer)
