"""Whether this process is one of several that `torchrun` started. Asking does not import PyTorch."""

import os


def is_distributed() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def is_first_rank() -> bool:
    """Every rank ends up with the same model, so only this one writes and speaks."""
    return not is_distributed() or os.environ["RANK"] == "0"
