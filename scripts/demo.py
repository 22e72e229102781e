"""Trains on the bundled digits, tests the model, and writes its report to demo.html."""

import subprocess
import sys

COMMANDS = [
    "train sample --out demo.safetensors --force",
    "test demo.safetensors sample",
    "report demo.safetensors sample --out demo.html --force",
]

for command in COMMANDS:
    print(f"\n$ glassnet {command}", flush=True)
    if status := subprocess.call([sys.executable, "-m", "glassnet", *command.split()]):
        sys.exit(status)
