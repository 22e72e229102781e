"""Reading a publisher's weights without running anything in them."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import safetensors.numpy
from numpy.typing import NDArray

from glassnet.errors import GlassnetError, install_command, loading


def read_weights(path: Path) -> dict[str, NDArray[Any]]:
    """The tensors in a safetensors file or, with PyTorch installed, in a `.pth` file."""
    if not path.is_file():
        raise GlassnetError(f"There is no weights file {path}. Check its spelling.")
    if path.suffix.lower() in (".pth", ".pt", ".bin"):
        return _read_pickle(path)
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise GlassnetError(f"{path} is not a whole safetensors file ({error}). Download it again.") from None


def import_torch() -> Any:
    if not find_spec("torch"):
        raise GlassnetError(
            "These weights are published as a PyTorch file, which only PyTorch can convert. Run "
            f"`{install_command('torch')}`, or give --weights with a safetensors file."
        )
    with loading("PyTorch"):
        return import_module("torch")


def _read_pickle(path: Path) -> dict[str, NDArray[Any]]:
    torch = import_torch()
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        return {name: tensor.detach().float().numpy() for name, tensor in state.items()}
    except PermissionError, MemoryError:
        raise
    except Exception as error:  # unpickling fails in many ways
        raise GlassnetError(f"{path} is not a PyTorch file of plain weights. Download it again.") from error
