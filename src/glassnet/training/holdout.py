"""Which examples a run learns from, and which it sets aside."""

from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glassnet.data import Dataset, Split, hold_out
from glassnet.data.dataset import Indices
from glassnet.data.duplicates import find_groups
from glassnet.data.fingerprints import Learned, fingerprints
from glassnet.errors import GlassnetError
from glassnet.model.inputs import backbone_embeddings
from glassnet.model.record import Holdout
from glassnet.training.class_balance import are_imbalanced

if TYPE_CHECKING:
    from glassnet.backbones import Backbone

USUAL_SHARE = 0.2
MOST_HELD = 5000  # enough to know an accuracy within a point or so
CALIBRATION_SHARE, MOST_FOR_CALIBRATION = 0.1, 1000
CAN_SPARE = 2000  # From so many examples, doing without a few costs less than training twice.


@dataclass(frozen=True, eq=False)
class Splits:
    """A run's examples. It learns from those of `train` that are `kept`; the rest are for calibration.

    Indices spare a copy of a large set.
    """

    train: Split
    kept: Indices
    set_aside: dict[str, Split] = field(default_factory=dict)  # "valid" and "test", if we made them
    given: dict[str, Split] = field(default_factory=dict)  # and if the user did

    @classmethod
    def whole(cls, examples: Split) -> Splits:
        return cls(examples, np.arange(len(examples)))

    @property
    def held_out(self) -> dict[str, Split]:
        return self.set_aside | self.given

    @property
    def calibration(self) -> Split:
        """The user's test split steers nothing, so it is never this."""
        if split := self.held_out.get("valid") or self.set_aside.get("test"):
            return split
        return self.train.take(np.delete(np.arange(len(self.train)), self.kept))


def choose_holdout(
    data: Dataset, split: tuple[float, ...] | None, valid: float | None, refit: bool, cross_validates: bool
) -> Holdout:
    is_whole = len(data.splits) == 1
    if split is not None:
        if not is_whole or valid is not None:
            raise GlassnetError("--split is for data in one piece, and without --valid. Leave it out.")
        split = tuple(split)
        total = sum(split) if all(isinstance(part, Real) for part in split) else 0
        if len(split) not in (2, 3) or not (total and 0 <= min(split) < total < 1e6 * split[0] < np.inf):
            raise GlassnetError("A split is train/test or train/valid/test, such as 80/20 or 60/20/20.")
        return Holdout(sum(split[1:-1]) / total, split[-1] / total, refit)
    if valid is not None:
        if not 0 <= valid < 1:
            raise GlassnetError(f"valid is {valid}, but it must be a share from 0 up to 1, such as 0.1.")
        if data.valid and valid:
            raise GlassnetError(f"{data.name} has a validation split already. Leave out --valid.")
        return Holdout(float(valid), refit=refit and is_whole)
    share = min(USUAL_SHARE, MOST_HELD / len(data.train))
    test = share * is_whole
    if cross_validates or data.valid:
        return Holdout(test=test, refit=refit and is_whole)
    # Class balance is fitted on a validation split, and so is the confidence where examples are scarce.
    if are_imbalanced(data.train.labels) or not (is_whole or calibration_share(data.train)):
        return Holdout(share, test, refit)
    return Holdout(test=test, refit=refit) if is_whole else Holdout(calibration=calibration_share(data.train))


def for_early_stopping(holdout: Holdout, data: Dataset, valid: float | None) -> Holdout:
    """With a validation split. There is no training again, since the best weights are to be kept."""
    if valid == 0 and not data.valid:
        raise GlassnetError("Stopping early needs a validation split. Give --valid a share, such as 0.1.")
    usual = min(USUAL_SHARE * (1 - holdout.test), MOST_HELD / len(data.train))
    return Holdout(0 if data.valid else holdout.valid or usual, holdout.test)


def calibration_share(examples: Split) -> float:
    return min(CALIBRATION_SHARE, MOST_FOR_CALIBRATION / len(examples)) * (len(examples) >= CAN_SPARE)


def given_splits(data: Dataset) -> dict[str, Split]:
    return {name: split for name, split in data.splits.items() if name != "train"}


def divide(data: Dataset, holdout: Holdout, seed: int, backbone: Backbone | None) -> Splits:
    """Copies and bursts stay on one side. A `backbone` finds more of them."""
    examples, kept, set_aside = data.train, np.arange(len(data.train)), {}
    given = given_splits(data)
    if not (holdout.valid or holdout.test or holdout.calibration):
        return Splits(examples, kept, given=given)
    if holdout.calibration:
        # Among arrays, only exact copies count, and calibrating passes over those more cheaply.
        bursts = find_groups(examples) if examples.files else None
        return Splits(examples, hold_out(examples.labels, holdout.calibration, seed, bursts)[0], given=given)
    groups = find_groups(examples, backbone_embeddings(examples, backbone) if backbone else None)
    for name, share in (("test", holdout.test), ("valid", holdout.valid / (1 - holdout.test))):
        rest, held = hold_out(examples.labels[kept], share, seed, groups[kept])
        if len(held):
            set_aside[name] = examples.take(kept[held])
        kept = kept[rest]
    return Splits(examples.take(kept), np.arange(len(kept)), set_aside, given)


def divide_as_learned(data: Dataset, holdout: Holdout, seed: int, learned: Learned) -> Splits | None:
    """The division that a checkpoint in format 1 was made with. None if these are not its examples.

    Its release grouped copies in another way, so the seed alone would set other examples aside.
    """
    examples, share = data.train, holdout.valid + holdout.test
    is_learned = np.isin(fingerprints(examples), learned.fingerprints).any(axis=1)
    if not (share and is_learned.any()):
        return None
    kept, rest = np.flatnonzero(is_learned), np.flatnonzero(~is_learned)
    parts = {"test" if holdout.test else "valid": rest}
    if holdout.valid and holdout.test:
        valid, test = hold_out(examples.labels[rest], holdout.test / share, seed)
        parts = {"test": rest[test], "valid": rest[valid]}
    set_aside = {name: examples.take(part) for name, part in parts.items() if len(part)}
    return Splits(examples.take(kept), np.arange(len(kept)), set_aside, given_splits(data))


def assign_folds(labels: NDArray[np.int32], groups: Indices, count: int, seed: int) -> Indices:
    """Each example's fold, from 0: a class's groups are dealt out in turn. A class of one group gets -1.

    scikit-learn's StratifiedGroupKFold does this too, but importing it takes longer than a run from the
    feature cache, and it weighs each group against each fold in Python.
    """
    _, firsts, group = np.unique(groups, return_index=True, return_inverse=True)
    order = np.random.default_rng(seed).permutation(len(firsts))
    own = np.empty(len(firsts), np.intp)
    own[order[np.argsort(labels[firsts[order]], kind="stable")]] = np.arange(len(firsts)) % count
    folds = own[group]
    for label in np.unique(labels):
        if np.ptp(folds[labels == label]) == 0:
            folds[labels == label] = -1
    return folds
