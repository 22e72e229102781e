"""Bringing the contents of an older model file up to today's format. See docs/model-files.md."""

from typing import Any

from numpy.typing import NDArray

from glassnet.data.fingerprints import concealed
from glassnet.nn.description import Description

FORMAT = 2


def upgrade(description: Description, tensors: dict[str, NDArray[Any]]) -> None:
    """Changes both in place."""
    if description["format"] == 1:
        _from_format_1(description, tensors)


def _from_format_1(description: Description, tensors: dict[str, NDArray[Any]]) -> None:
    least, description["familiarity"] = description["calibration"].pop("familiar"), None
    if "calibration.references" in tensors:
        tensors["familiarity.centres"] = tensors.pop("calibration.references")
        description["familiarity"] = {"least": least, "are_single": True}
    if "learned.sketches" in tensors:
        tensors["learned.sketches"] = concealed(tensors["learned.sketches"])
    record = description["record"]
    if "holding" in record:
        record["holdout"] = record.pop("holding")
    if "features" in record:
        record["recipe"]["cross_validate"] = True
