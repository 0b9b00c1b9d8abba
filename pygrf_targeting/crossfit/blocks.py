"""The blocks of the shared scheme: sets of folds that treat all folds alike, and all pairs nearly so."""

import math
from functools import cache

import numpy as np

from pygrf_targeting.core.arrays import Mask

_MIN_BLOCKS_OUTSIDE = 18  # for each fold; with fewer, its second stage learns from noisier predictions
_NUM_CANDIDATES = 2000


@cache
def blocks_of_folds(num_folds: int, size: int) -> Mask:
    """One row per block, true for the `size` folds inside it.

    The blocks are all rotations of a few patterns, so each fold is inside equally many. Of many random sets
    of patterns, we keep the one in which folds at each distance are together most nearly equally often.
    """
    num_patterns = math.ceil(_MIN_BLOCKS_OUTSIDE / (num_folds - size))
    first = np.tile(np.arange(num_folds) < size, (_NUM_CANDIDATES, num_patterns, 1))
    candidates = np.random.default_rng(0).permuted(first, axis=2)
    rotations = np.array([np.roll(candidates, step, axis=2) for step in range(num_folds)])
    together = np.sum(rotations & candidates, axis=(2, 3))
    evenest = np.argmin(np.sum(together**2, axis=0))
    return np.asarray(rotations[:, evenest].reshape(-1, num_folds))
