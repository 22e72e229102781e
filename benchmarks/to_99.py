"""From start to MNIST's test accuracy, beside tuned PyTorch: `python benchmarks/to_99.py MNIST`.

MNIST is a folder of the four IDX files. Both sides read uncompressed copies. Needs Linux, for peak memory.
"""

import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SEEDS = range(5)
GLASSNET = [sys.executable, "-m", "glassnet"]
PEER = [sys.executable, Path(__file__).parent / "peers" / "torch_to_99.py"]


def measure(command, **environment):
    """Seconds, peak megabytes and output."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024, output


def main(source, folder):
    for path in source.glob("*-ubyte*"):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
            (folder / path.name.removesuffix(".gz")).write_bytes(file.read())
    ours = [*GLASSNET, "train", folder, "--json", "--force", "--out", folder / "model.safetensors"]
    commands = {
        "glassnet": lambda seed: [*ours, "--seed", seed],
        "PyTorch": lambda seed: [*PEER, folder, seed, "float32"],
        "PyTorch bf16": lambda seed: [*PEER, folder, seed, "bfloat16"],
    }
    for command in commands.values():  # Warms the disk's cache and ours.
        measure(command("0"))
    runs = [{name: measure(command(str(seed))) for name, command in commands.items()} for seed in SEEDS]

    print("| | seconds | peak MB | test accuracy by seed |")
    for name in commands:
        seconds, megabytes, outputs = zip(*(run[name] for run in runs), strict=True)
        scores = " ".join(f"{100 * json.loads(output)['accuracy']['test']:.2f}" for output in outputs)
        print(f"| {name} | {statistics.median(seconds):.2f} | {max(megabytes):.0f} | {scores} |")
    seconds, megabytes, _ = measure(ours, GLASSNET_CACHE_DIR=str(folder / "empty"))
    print(f"| glassnet's first run, compiling | {seconds:.2f} | {megabytes:.0f} | |")
    print(f"glassnet --help: {statistics.median(measure([*GLASSNET, '--help'])[0] for _ in SEEDS):.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
