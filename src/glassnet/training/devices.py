"""From a device's name to its engine. Each engine is imported only when it is wanted."""

import importlib.util
from collections.abc import Callable
from functools import partial

from glassnet.errors import GlassnetError, install_command, loading
from glassnet.model import Model
from glassnet.training.engine import Engine
from glassnet.training.ranks import is_distributed
from glassnet.training.recipe import Recipe


def is_plain(device: str | None) -> bool:
    return (device or "").lower() == "numpy"


def find_engine(device: str | None) -> Callable[[Model, Recipe], Engine]:
    """What starts an engine on this device. A device that is not there is an error."""
    name = (device or "cpu").lower()
    if is_plain(name):
        if is_distributed():
            raise GlassnetError("The device numpy runs in one process. Start it without torchrun.")
        from glassnet.training.numpy_engine import NumpyEngine

        return NumpyEngine
    if name == "cpu" and not is_distributed():
        with loading("The compiler", "Training can do without it, slowly: add --device numpy."):
            from glassnet.training.cpu_engine import CpuEngine

        return CpuEngine
    if not importlib.util.find_spec("torch"):
        raise GlassnetError(
            f"The device {name!r} needs PyTorch. Run `{install_command('torch')}`, "
            "or leave the device out to train on the CPU."
        )
    with loading("PyTorch"):
        from glassnet.training.pytorch.devices import open_device
        from glassnet.training.pytorch.engine import TorchEngine

    return partial(TorchEngine, device=open_device(name))
