"""The compiled loops behind `CompiledForest`. Importing numba is slow, so this module is imported late."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from pygrf_targeting.core.arrays import Floats, Integers, Mask

_TILE = 1024  # rows that stay in the processor's cache


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def reachable_nodes(
    starts: Integers, roots: Integers, left: Integers, right: Integers
) -> tuple[Integers, Integers, Integers]:
    """grf's nodes that pruning left in the trees, breadth first, so that siblings are neighbours.

    Returns their old positions, the new position of each one's left child (-1 for a leaf), and the new
    positions of the roots.
    """
    old = np.empty(len(left), np.int64)
    child = np.full(len(left), -1, np.int64)
    new_roots = np.empty(len(roots), np.int64)
    end = 0
    for tree in range(len(roots)):
        new_roots[tree] = node = end
        old[end] = starts[tree] + roots[tree]
        end += 1
        while node < end:
            if left[old[node]] or right[old[node]]:
                child[node] = end
                old[end] = starts[tree] + left[old[node]]
                old[end + 1] = starts[tree] + right[old[node]]
                end += 2
            node += 1
    return old[:end], child[:end], new_roots


@njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def add_leaf_values(
    roots: NDArray[np.int32],
    feature: NDArray[np.int32],
    threshold: Floats,
    missing_left: Mask,
    child: NDArray[np.int32],
    leaf_values: Floats,
    matrix: Floats,
    units: Integers,
    drawn: Mask,
    sums: Floats,
) -> None:
    """Add to each row of `sums` the values of its leaves, in the order of the trees, as grf does.

    If `drawn` (trees by units) is not empty, a tree skips the rows whose unit it drew.
    """
    # A tile of rows descends a tree level by level. Their steps are independent and free of branches, so the
    # processor overlaps them. Positions are unsigned, or numba would test each for a negative index.
    tile = max(min(len(matrix), _TILE), 1)
    at, walking = np.empty(tile, np.uint32), np.empty(tile, np.uint32)
    for first in range(0, len(matrix), tile):
        values, totals = matrix[first : first + tile], sums[first : first + tile]
        for tree in range(len(roots)):
            for row in range(len(values)):
                at[row], walking[row] = roots[tree], row
            count = np.uint64(len(values) if feature[roots[tree]] >= 0 else 0)
            while count:
                remaining = np.uint64(0)
                for place in range(count):
                    walker = walking[np.uint64(place)]
                    node = at[walker]
                    value = values[walker, np.uint32(feature[node])]
                    goes_left = (value <= threshold[node]) | (missing_left[node] & (value != value))
                    node = np.uint32(child[node] + 1 - goes_left)
                    at[walker], walking[remaining] = node, walker
                    remaining += np.uint64(feature[node] >= 0)
                count = remaining
            for row in range(len(values)):
                if not (drawn.size and drawn[tree, units[first + row]]):
                    leaf = np.uint32(child[at[row]])
                    for column in range(sums.shape[1]):
                        totals[row, column] += leaf_values[leaf, column]
