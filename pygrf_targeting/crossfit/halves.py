"""The blocks of the shared scheme: ways to halve the folds that treat all pairs of folds alike."""

from functools import cache

import numpy as np

from pygrf_targeting.core.arrays import Mask

NUM_SPLITS = 18  # the fewest halvings of ten folds in which every pair is together equally often
_MAX_SWAPS = 400


@cache
def blocks_of_folds(num_folds: int) -> Mask:
    """One row per block, true for the folds inside it. Each fold is outside exactly `NUM_SPLITS` blocks."""
    random = np.random.default_rng(0)
    first_half = np.where(np.arange(num_folds) < num_folds // 2, 1, -1)
    sides = random.permuted(np.tile(first_half, (NUM_SPLITS, 1)), axis=1)
    best, least = sides, np.iinfo(np.int64).max
    free_from = np.zeros_like(sides)
    # A tabu search that evens out how often pairs share a side, by swapping two folds across one split.
    for step in range(_MAX_SWAPS):
        together = sides.T @ sides
        if (unevenness := np.sum(together**2)) < least:
            best, least = sides.copy(), unevenness
        pull = sides * (sides @ together)
        improvement = pull[:, :, None] + pull[:, None, :] + 2 * together
        free = free_from <= step
        allowed = (sides[:, :, None] > sides[:, None, :]) & free[:, :, None] & free[:, None, :]
        choice = np.argmax(np.where(allowed, improvement + random.random(allowed.shape), -np.inf))
        split, *pair = np.unravel_index(choice, allowed.shape)
        sides[split, pair] *= -1
        free_from[split, pair] = step + random.integers(2, 6)
    return np.stack([best > 0, best < 0], axis=1).reshape(-1, num_folds)
