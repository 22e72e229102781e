"""Which examples a run learns from, and which it sets aside."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from glassnet.data import Dataset, Split, hold_out
from glassnet.data.duplicates import find_groups
from glassnet.errors import GlassnetError
from glassnet.training.class_balance import are_imbalanced

USUAL_SHARE = 0.2
MOST_HELD = 5000  # enough to know an accuracy within a point or so


@dataclass(frozen=True)
class Holdout:
    """The shares of the training examples to set aside, and whether to train again on all after scoring."""

    valid: float = 0.0
    test: float = 0.0
    refit: bool = False

    @classmethod
    def choose(
        cls,
        data: Dataset,
        split: tuple[float, ...] | None,
        valid: float | None,
        refit: bool,
        cross_validates: bool,
    ) -> Holdout:
        is_whole = len(data.splits) == 1
        if split is not None:
            if not is_whole or valid is not None:
                raise GlassnetError("--split is for data in one piece, and without --valid. Leave it out.")
            if len(split) not in (2, 3) or not all(0 <= part < np.inf for part in split) or split[0] == 0:
                raise GlassnetError("A split is train/test or train/valid/test, such as 80/20 or 60/20/20.")
            return cls(sum(split[1:-1]) / sum(split), split[-1] / sum(split), refit)
        if valid is not None:
            if not 0 <= valid < 1:
                raise GlassnetError(f"valid is {valid}, but it must be a share from 0 up to 1, such as 0.1.")
            if data.valid and valid:
                raise GlassnetError(f"{data.name} has a validation split already. Leave out --valid.")
            return cls(valid, refit=refit and is_whole)
        share = min(USUAL_SHARE, MOST_HELD / len(data.train))
        # Uneven classes are evened out on a validation split, and small sets of photos calibrated on one.
        wants_valid = are_imbalanced(data.train.labels) or (data.train.files is not None and not is_whole)
        is_made = wants_valid and not cross_validates and not data.valid
        return cls(share * is_made, share * is_whole, refit and (is_made or is_whole))

    @property
    def holds_any(self) -> bool:
        return bool(self.valid or self.test)

    def divide(
        self, examples: Split, seed: int, looks: NDArray[np.float32] | None
    ) -> tuple[Split, dict[str, Split]]:
        """The examples to learn from, and those set aside by the name of their split."""
        if not self.holds_any:
            return examples, {}
        groups, kept, made = find_groups(examples, looks), np.arange(len(examples)), {}
        for name, share in (("test", self.test), ("valid", self.valid / (1 - self.test))):
            rest, held = hold_out(examples.labels[kept], share, seed, groups[kept])
            if len(held):
                made[name] = examples.take(kept[held])
            kept = kept[rest]
        return examples.take(kept), made
