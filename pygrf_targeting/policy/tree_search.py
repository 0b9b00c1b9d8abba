"""The search for the tree with the highest total reward among all trees of a given depth."""

import itertools
import math
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.policy.tree import Leaf, Split, Tree, leaves_of

_Ranks = NDArray[np.int32]


@dataclass(frozen=True)
class _Cut:
    value: float
    ordering: int = -1
    stop: int = 0
    """How many rows of the ordering go left; none, if a leaf is best."""


class TreeSearch:
    """Rows and their rewards, a column per arm, prepared for the search.

    A column with missing values is searched in two orderings, with those first and with those last.
    Rows that no cut can part are merged. `bins` limits each column to that many ranges of equal count.
    Setting `stop` from another thread ends a search.
    """

    def __init__(
        self,
        design: Floats,
        rewards: Floats,
        min_leaf: int = 1,
        bins: int | None = None,
        stop: Event | None = None,
    ) -> None:
        self._min_leaf, self._stop = min_leaf, stop or Event()
        self._is_binned = bins is not None
        self._orderings: list[tuple[int, bool]] = []
        ranks = []
        for column, values in enumerate(design.T):
            missing, rank = np.isnan(values), _ranks(values, bins)
            for missing_left in (False, True) if missing.any() else (False,):
                self._orderings.append((column, missing_left))
                ranks.append(
                    np.where(missing, 0 if missing_left else rank.max() + 2, rank + 1).astype(np.int32)
                )
        pattern = np.zeros(len(design), np.int64)
        for codes in ranks:
            pattern = pd.factorize(pattern * (codes.max() + 1) + codes)[0]
            if pattern[-1] == len(design) - 1:  # all rows differ already
                break
        example = np.empty(pattern.max() + 1, np.int64)
        example[pattern] = np.arange(len(design))
        self._design, self._pattern = design, pattern
        self._bins = np.array([rank[example] for rank in ranks], np.int32)
        self._orders = np.array([np.argsort(row).astype(np.int32) for row in self._bins])
        self._counts = np.bincount(pattern).astype(np.int32)
        self._rewards = np.array([np.bincount(pattern, reward) for reward in rewards.T])
        # A split must gain more than rounding error, so of equally good trees the smallest wins.
        self._split_penalty = 1e-12 * float(np.abs(rewards).sum())

    def best_tree(self, depth: int) -> Tree:
        return self._grow(self._orders, depth)

    def seconds(self, depth: int) -> float:
        """Roughly how long `best_tree` takes at depth 2 or 3, from the time of a small part of it."""
        stops = [self._stops(self._orders, ordering) for ordering in range(len(self._orders))]
        finest = max(range(len(stops)), key=lambda ordering: len(stops[ordering]))
        if not len(stops[finest]):
            return 0.0
        self._prefix_values(self._orders[0, :1], np.ones(1, np.int64), 2)  # compiling must not be timed
        started = time.thread_time()
        if depth == 2:
            self._cut_values(self._orders, finest, stops[finest], 2)
            return (time.thread_time() - started) * len(stops)
        for side in self._sides(self._orders, finest, stops[finest][len(stops[finest]) // 2]):
            self._best_cut(side, 2)
        return (time.thread_time() - started) * sum(map(len, stops))

    def _grow(self, orders: _Ranks, depth: int) -> Tree:
        cut = self._best_cut(orders, depth)
        if cut.stop == 0:
            arm = self._rewards[:, orders[0]].sum(axis=1).argmax()
            return Leaf(int(arm), int(self._counts[orders[0]].sum()))
        sides = self._sides(orders, cut.ordering, cut.stop)
        left, right = (self._grow(side, depth - 1) for side in sides)
        column, missing_left = self._orderings[cut.ordering]
        below, above = (self._design[np.isin(self._pattern, side[0]), column] for side in sides)
        if np.isnan(below).all():
            return Split(column, math.inf, False, right, left)
        if np.isnan(above).all():
            return Split(column, math.inf, False, left, right)
        if not (np.isnan(below).any() or np.isnan(above).any()):
            # The data say nothing of missing values here, so they take the side that treats less.
            missing_left = _treated_share(left) <= _treated_share(right)
        if self._is_binned:  # so that a range ends at the same threshold in every node
            ranks = self._bins[cut.ordering]
            is_below = (ranks <= ranks[orders[cut.ordering, cut.stop - 1]])[self._pattern]
            below, above = self._design[is_below, column], self._design[~is_below, column]
        return Split(column, _roundest(np.nanmax(below), np.nanmin(above)), missing_left, left, right)

    def _best_cut(self, orders: _Ranks, depth: int) -> _Cut:
        best = _Cut(self._rewards[:, orders[0]].sum(axis=1).max())
        for ordering in range(len(orders) if depth > 0 else 0):
            stops = self._stops(orders, ordering)
            if len(stops):
                values = self._cut_values(orders, ordering, stops, depth) - self._split_penalty
                if values.max() > best.value + self._split_penalty / 8:
                    best = _Cut(values.max(), ordering, stops[values.argmax()])
        return best

    def _cut_values(self, orders: _Ranks, ordering: int, stops: Integers, depth: int) -> Floats:
        if self._stop.is_set():
            raise CancelledError
        if depth > 2:
            sides = (self._sides(orders, ordering, stop) for stop in stops)
            return np.array([sum(self._best_cut(side, depth - 1).value for side in pair) for pair in sides])
        order = orders[ordering]
        left = self._prefix_values(order, stops, depth)
        right = self._prefix_values(order[::-1].copy(), len(order) - stops[::-1], depth)
        return left + right[::-1]

    def _prefix_values(self, order: _Ranks, stops: Integers, depth: int) -> Floats:
        """The value of the best tree one level shallower on the first `stop` rows of `order`, by stop."""
        rewards = self._rewards.take(order, axis=1)
        totals = np.cumsum(rewards, axis=1).take(stops - 1, axis=1)
        values = totals.max(axis=0) + self._split_penalty
        if depth == 2:
            from pygrf_targeting.policy.tree_kernels import raise_to_best_split

            counts = self._counts[order]
            for one, other in itertools.combinations(range(len(rewards)), 2):
                gains, pair = rewards[other] - rewards[one], totals[[one, other]]
                raise_to_best_split(values, self._bins, order, gains, counts, stops, pair, self._min_leaf)
        return np.asarray(values - self._split_penalty)

    def _stops(self, orders: _Ranks, ordering: int) -> Integers:
        """Where a cut parts unequal values and leaves `min_leaf` rows on both sides."""
        bins, passed = self._bins[ordering][orders[ordering]], np.cumsum(self._counts[orders[ordering]])
        large_enough = np.minimum(passed, passed[-1] - passed)[:-1] >= self._min_leaf
        return np.flatnonzero((bins[1:] != bins[:-1]) & large_enough) + 1

    def _sides(self, orders: _Ranks, ordering: int, stop: int) -> tuple[_Ranks, _Ranks]:
        is_left = np.zeros(len(self._counts), bool)
        is_left[orders[ordering, :stop]] = True
        left = is_left[orders]
        return orders[left].reshape(len(orders), -1), orders[~left].reshape(len(orders), -1)


def _ranks(values: Floats, bins: int | None) -> Integers:
    """Each value's rank among the distinct values, or among `bins` ranges; 0 where it is missing."""
    present = ~np.isnan(values)
    _, rank, counts = np.unique(values[present], return_inverse=True, return_counts=True)
    if bins is not None and len(counts) > bins:
        # By the middle of each run of equal values, so that a common value gets a range of its own.
        middles = (np.cumsum(counts) - counts / 2) / counts.sum()
        rank = (middles * bins).astype(np.int64)[rank]
    ranks = np.zeros(len(values), np.int64)
    ranks[present] = rank
    return ranks


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to but without `high`: it prints exactly."""
    low, high = float(low), float(high)
    for digits in itertools.count(-math.ceil(math.log10(max(abs(low), abs(high))))):
        for candidate in (round(low / 2 + high / 2, digits), round(low, digits)):
            if low <= candidate < high:
                return candidate + 0.0
    raise AssertionError("With enough digits, `low` rounds to itself.")


def _treated_share(tree: Tree) -> float:
    leaves = [leaf for leaf, _ in leaves_of(tree)]
    return sum(leaf.num_rows for leaf in leaves if leaf.arm) / sum(leaf.num_rows for leaf in leaves)
