import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from glassnet.training.holdout import assign_folds


@given(st.lists(st.integers(1, 30), min_size=2, max_size=6), st.integers(2, 5), st.integers(0, 9))
def test_folds_keep_groups_whole_and_share_out_each_class(sizes, count, seed):
    group_labels = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    groups = np.repeat(np.arange(sum(sizes)), np.random.default_rng(seed).integers(1, 4, sum(sizes)))
    folds = assign_folds(group_labels[groups], groups, count, seed)
    group_folds = folds[np.searchsorted(groups, np.arange(sum(sizes)))]
    assert (folds == group_folds[groups]).all()
    for label, size in enumerate(sizes):
        own = group_folds[group_labels == label]
        assert own.tolist() == [-1] if size == 1 else np.ptp(np.bincount(own, minlength=count)) <= 1
