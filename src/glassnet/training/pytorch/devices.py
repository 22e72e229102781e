"""Finding the device that was asked for, and the other ranks."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from glassnet.errors import GlassnetError
from glassnet.training.ranks import is_distributed


def open_device(name: str) -> torch.device:
    """The device, proved by using it. Under torchrun, "cuda" is this process's own GPU."""
    if name == "cuda" and is_distributed():
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        device = torch.device(name.removeprefix("torch-"))
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:  # Which one depends on the kind of device.
        cause = str(error).splitlines()[0].split(". ")[0]
        raise GlassnetError(
            f"PyTorch {torch.__version__} cannot use the device {name!r}: {cause}. "
            "Check the name and your build of PyTorch, or leave the device out to train on the CPU."
        ) from None
    return device


@contextmanager
def convolutions(*, exact: bool) -> Iterator[None]:
    """Exact ones repeat, and do without TF32's 10 bits. For others, cuDNN times its ways on each new shape.

    `cudnn.flags` cannot do this. It reads `allow_tf32`, which raises once `conv.fp32_precision` has been set.
    """
    cudnn: Any = torch.backends.cudnn
    callers = cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision
    cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision = not exact, exact, "ieee"
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision = callers


def join_ranks(device: torch.device) -> tuple[int, int]:
    """This process's rank, and the number of ranks."""
    if not is_distributed():
        return 0, 1
    if not distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(device)
        distributed.init_process_group(distributed.get_default_backend_for_device(device))
        atexit.register(distributed.destroy_process_group)
    return distributed.get_rank(), distributed.get_world_size()


def add_over_ranks(sums: Tensor) -> None:
    try:
        distributed.all_reduce(sums)
    except RuntimeError as error:
        raise GlassnetError(
            "Another process of this run has stopped. Resume from the last checkpoint."
        ) from error
