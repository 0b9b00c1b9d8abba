"""The compiled inner loops of the exact tree search.

A covariate arrives as `bins`, each row's rank among its distinct values, and `order`, the rows sorted by it.
A cut at bin b sends bins up to b to the left.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pygrf_targeting.core.arrays import Floats, Integers

Ranks = NDArray[np.int32]

# Bins under one leaf of the segment tree: a cache line, which keeps the tree of a long column in the cache.
_BLOCK = 8
_SUM, _HIGH, _LOW = 0, 1, 2


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _scan_block(tree: Floats, middle: Floats, block: int) -> int:
    total = high = low = 0.0
    for offset in range(_BLOCK):
        total += middle[np.uint64(block * _BLOCK + offset)]
        high, low = max(high, total), min(low, total)
    node = len(tree) // 2 + block
    at = np.uint64(node)
    tree[at, _SUM], tree[at, _HIGH], tree[at, _LOW] = total, high, low
    return node


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _join_children(tree: Floats, node: int) -> None:
    # Unsigned, so that numba leaves out its test for negative indexes.
    at, left, right = np.uint64(node), np.uint64(2 * node), np.uint64(2 * node + 1)
    before = tree[left, _SUM]
    tree[at, _SUM] = before + tree[right, _SUM]
    tree[at, _HIGH] = max(tree[left, _HIGH], before + tree[right, _HIGH])
    tree[at, _LOW] = min(tree[left, _LOW], before + tree[right, _LOW])


@njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _refresh(tree: Floats, middle: Floats, changed_bin: int) -> None:
    node = _scan_block(tree, middle, changed_bin // _BLOCK)
    while node > 1:
        node >>= 1
        _join_children(tree, node)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sweep(
    values: Floats,
    bins: Ranks,
    gains: Floats,
    counts: Ranks,
    stops: Integers,
    totals: Floats,
    min_leaf: int,
) -> None:
    """`raise_to_best_split` for one covariate, from the highest and lowest sum of `gains` left of a cut.

    The bins up to `head` and those from `tail` are the fewest that hold `min_leaf` rows, so no cut may fall
    among them. Both ends only shrink as rows arrive. A segment tree holds the prefix sums between them.
    """
    num_bins, num_blocks, levels = bins.max() + 1, 1, _BLOCK // 2
    while num_blocks * _BLOCK < num_bins:
        num_blocks, levels = 2 * num_blocks, levels + 1
    tree, middle = np.zeros((2 * num_blocks, 3)), np.zeros(num_blocks * _BLOCK)
    end_sums, end_counts = np.zeros(num_bins), np.zeros(num_bins, np.int32)
    head, tail, head_count, tail_count, head_sum = num_bins - 1, 0, 0, 0, 0.0
    start = 0
    for step, stop in enumerate(stops):
        one_by_one = (stop - start) * levels < num_blocks * (_BLOCK // 2 + 1)
        for row in range(start, stop):
            at = bins[row]
            if head < at < tail:
                middle[at] += gains[row]
                if one_by_one:
                    _refresh(tree, middle, at)
                continue
            end_sums[at] += gains[row]
            end_counts[at] += counts[row]
            if at <= head:
                head_count, head_sum = head_count + counts[row], head_sum + gains[row]
            if at >= tail:
                tail_count += counts[row]
        start = stop
        while True:
            if head_count - end_counts[head] >= min_leaf:
                freed = head
                head_count, head_sum = head_count - end_counts[head], head_sum - end_sums[head]
                head -= 1
            elif tail_count - end_counts[tail] >= min_leaf:
                freed = tail
                tail, tail_count = tail + 1, tail_count - end_counts[tail]
            else:
                break
            if head < freed < tail and end_counts[freed] > 0:
                middle[freed] = end_sums[freed]
                if one_by_one:
                    _refresh(tree, middle, freed)
        if not one_by_one:
            for block in range(num_blocks):
                _scan_block(tree, middle, block)
            for node in range(num_blocks - 1, 0, -1):
                _join_children(tree, node)
        if head < tail:
            high, low = head_sum + tree[1, _HIGH], head_sum + tree[1, _LOW]
            values[step] = max(values[step], totals[0, step] + high, totals[1, step] - low)


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def raise_to_best_split(
    values: Floats,
    bins: Ranks,
    order: Ranks,
    gains: Floats,
    counts: Ranks,
    stops: Integers,
    totals: Floats,
    min_leaf: int,
) -> None:
    """Raise each of `values` to that of the best split between two arms of the first `stop` rows of `order`.

    `gains` (the second arm's reward less the first's) and `counts` are already in that order. `totals` has
    each arm's reward up to each stop.
    """
    sorted_bins = np.empty(len(order), np.int32)
    for column in range(len(bins)):
        for position in range(len(order)):
            sorted_bins[position] = bins[column, order[position]]
        _sweep(values, sorted_bins, gains, counts, stops, totals, min_leaf)
