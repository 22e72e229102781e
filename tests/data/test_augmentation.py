import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from glassnet.data.augmentation import Augmentation
from glassnet.kernels.tape import EachStep, Tape, allocate, allocate_copy, replay
from glassnet.nn.fused.feeding import Feeder
from glassnet.nn.fused.site import Workspace
from glassnet.nn.randomness import batch_keys

KEYS = batch_keys(0, 0, 1, 500)[0]


def coordinates(augmentation, shape):
    """(pictures, 2, height, width), measured from the centre."""
    flat = augmentation.mixtures(KEYS, shape) @ augmentation.fields(shape)
    return flat.reshape(-1, 2, *shape[:2]) - (np.array(shape[:2]) - 1)[:, None, None] / 2


@given(st.tuples(st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 3])))
def test_the_kernel_resamples_as_scipy_does(shape):
    augmentation = Augmentation(shift=0.3, rotate=40, scale=0.2, elastic=0.1, flip=True)
    pictures = np.random.default_rng(0).integers(256, size=(4, *shape), dtype=np.uint8)
    order, mixtures, fields = (
        np.array([[3, 0, 3]], np.int32),
        augmentation.mixtures(KEYS[None, :3], shape),
        augmentation.fields(shape),
    )
    tape, x = Tape(), allocate((3, *shape))
    Feeder(shape, 100, 50).warp(
        tape, pictures, EachStep(order), x, EachStep(mixtures), allocate_copy(fields), Workspace()
    )
    replay([tape])
    for ours, picture, mixture in zip(x, pictures[order[0]], mixtures[0], strict=True):
        for channel in range(shape[2]):
            expected = map_coordinates(
                picture[..., channel], mixture @ fields, float, order=1, mode="nearest"
            )
            np.testing.assert_allclose(ours[..., channel].ravel(), (expected - 100) / 50, atol=1e-3)


def test_each_distortion_keeps_to_its_limit_and_uses_all_of_it():
    shape, still = (21, 41, 1), np.mgrid[-10:11, -20:21]
    assert (coordinates(Augmentation(), shape) == still).all()
    shifts = coordinates(Augmentation(shift=0.1), shape) - still
    assert (np.unique(shifts[:, 0]).tolist(), np.unique(shifts[:, 1]).tolist()) == (
        [*range(-2, 3)],
        [*range(-4, 5)],
    )

    turned = coordinates(Augmentation(rotate=30), shape)
    np.testing.assert_allclose(np.hypot(*turned.swapaxes(0, 1)) - np.hypot(*still), 0, atol=1e-4)
    assert 29 < np.abs(np.degrees(np.arctan2(*turned[:, :, 10, -1].T))).max() <= 30

    stretch = coordinates(Augmentation(scale=0.2), shape)[:, :, -1, -1] / (10, 20)
    np.testing.assert_allclose([stretch.min(), stretch.max()], [0.8, 1.2], atol=0.01)

    bends = coordinates(Augmentation(elastic=0.05), shape)[:, 1] - still[1]
    assert 0.04 < np.abs(bends).max() / 41 < 0.08
    assert np.abs(np.diff(bends)).max() < 0.5  # smooth, so strokes never tear

    assert 0.4 < (coordinates(Augmentation(flip=True), shape)[:, 1, 0, 0] == 20).mean() < 0.6
