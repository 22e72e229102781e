"""Tuned PyTorch, from start to MNIST's test accuracy: `torch_to_99.py FOLDER SEED float32|bfloat16`."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

folder, seed, precision = Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
BATCH = 128


def load(split):
    pixels = np.fromfile(folder / f"{split}-images-idx3-ubyte", np.uint8, offset=16).reshape(-1, 1, 28, 28)
    labels = np.fromfile(folder / f"{split}-labels-idx1-ubyte", np.uint8, offset=8)
    return torch.from_numpy(pixels), torch.from_numpy(labels).long()


def logits(pixels):
    x = pixels.float().sub_(33.3).div_(78.6).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", enabled=precision == "bfloat16"):
        return network(x)


torch.manual_seed(seed)
network = nn.Sequential(
    nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True),
    nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU(inplace=True),
    nn.Flatten(), nn.Linear(512, 128), nn.ReLU(inplace=True), nn.Linear(128, 10),
).to(memory_format=torch.channels_last)  # fmt: skip
optimiser = torch.optim.AdamW(network.parameters(), betas=(0.8, 0.95), weight_decay=0.05, fused=True)

pixels, labels = load("train")
batches = torch.randperm(len(labels)).split(BATCH)
rates = np.interp((np.arange(len(batches)) + 0.5) / len(batches), [0, 0.15, 1], [0, 6e-3, 0])
for batch, rate in zip(batches, rates.tolist(), strict=True):
    optimiser.param_groups[0]["lr"] = rate
    optimiser.zero_grad()
    nn.functional.cross_entropy(logits(pixels[batch]).float(), labels[batch], label_smoothing=0.1).backward()
    optimiser.step()

pixels, labels = load("t10k")
with torch.inference_mode():
    answers = torch.cat([logits(part).argmax(1) for part in pixels.split(250)])
print(json.dumps({"accuracy": {"test": (answers == labels).float().mean().item()}}))
