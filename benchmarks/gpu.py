"""`fast` on a PyTorch device, beside a plain PyTorch loop: `python benchmarks/gpu.py MNIST [DEVICE]`.

Both take turns after an untimed run. Our time includes uploading the data; the plain loop's does not.
"""

import statistics
import sys
import time

import torch
from torch import nn

import glassnet
from glassnet.data.preparation import Preparation
from glassnet.training.initialisation import untrained
from glassnet.training.loop import fit
from glassnet.training.pytorch.devices import open_device
from glassnet.training.recipes import FAST
from glassnet.training.sources import Examples

data, name = glassnet.load_data(sys.argv[1]), sys.argv[2] if len(sys.argv) > 2 else "cuda"
device, preparation = open_device(name), Preparation.learn(data.train.inputs)
start = untrained(FAST, preparation, preparation.shape, data.classes, 0, None)
x = torch.tensor(start.normalised(data.train.inputs), device=device).permute(0, 3, 1, 2)
y = torch.tensor(data.train.labels, device=device).long()


def ours():
    return fit(start, Examples(data.train.inputs, data.train.labels, FAST.batch_size, 0), FAST, device=name)


def plain():
    network = nn.Sequential(
        nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU(),
        nn.Flatten(), nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 10),
    ).to(device, memory_format=torch.channels_last)  # fmt: skip
    optimiser = torch.optim.AdamW(network.parameters(), FAST.lr, fused=True)
    for batch in torch.randperm(len(y), device=device).split(FAST.batch_size):
        optimiser.zero_grad()
        cost = nn.functional.cross_entropy(network(x[batch]), y[batch], label_smoothing=0.1)
        cost.backward()
        optimiser.step()
    return cost.item()  # waits for the device


seconds = {ours: [], plain: []}
for _ in range(4):
    for function, times in seconds.items():
        before = time.perf_counter()
        function()
        times.append(time.perf_counter() - before)
accuracy = (ours().logits(data.test.inputs).argmax(axis=1) == data.test.labels).mean()
print(torch.cuda.get_device_name(device) if device.type == "cuda" else name)
print(f"glassnet: {statistics.median(seconds[ours][1:]):.2f} s, {accuracy:.2%} test accuracy")
print(f"plain PyTorch: {statistics.median(seconds[plain][1:]):.2f} s")
