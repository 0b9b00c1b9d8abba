"""grf's trees as plain arrays, which predict without R.

A leaf holds the means that grf keeps in it, and a last column that counts it. A forest's prediction is a
function of those values summed over its trees, so forests grown apart can be added up.

| Forest | Columns |
|---|---|
| regression | outcome, weight, count |
| causal | outcome, treatment, outcome x treatment, treatment squared, weight, count |
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pygrf_targeting.core.arrays import Floats, Integers, Mask

_REGRESSION_COLUMNS = 3
IMPORTANCE_DEPTH = 4  # grf's default for `variable_importance`


@dataclass(frozen=True, eq=False)
class CompiledForest:
    """A regression or causal forest. It holds splits and leaf means, and no training rows."""

    roots: NDArray[np.int32]
    feature: NDArray[np.int32]  # -1 for a leaf
    threshold: Floats
    missing_left: Mask
    child: NDArray[np.int32]  # the left child, with the right one after it; for a leaf, its row of values
    leaf_values: Floats

    @classmethod
    def from_grf(cls, exported: Mapping[str, Floats]) -> "CompiledForest":
        from pygrf_targeting.crossfit.tree_kernels import reachable_nodes

        sizes, roots, left, right = (
            exported[name].astype(np.int64) for name in ("sizes", "roots", "left", "right")
        )
        old, child, roots = reachable_nodes(np.cumsum(sizes) - sizes, roots, left, right)
        is_leaf = child < 0
        filled = exported["filled"] > 0
        values = np.column_stack([exported["values"].T, np.ones(filled.sum())])
        child[is_leaf] = (np.cumsum(filled) * filled)[old[is_leaf]]  # empty leaves share a row of zeros
        threshold = exported["threshold"][old]
        return cls(
            roots=roots.astype(np.int32),
            feature=np.where(is_leaf, -1, exported["feature"][old]).astype(np.int32),
            threshold=threshold,
            missing_left=(exported["missing_left"][old] > 0) | np.isnan(threshold),
            child=child.astype(np.int32),
            leaf_values=np.vstack([np.zeros(values.shape[1]), values]),
        )

    @classmethod
    def join(cls, pieces: Sequence["CompiledForest"]) -> "CompiledForest":
        roots, child = [], []
        nodes = leaves = 0
        for piece in pieces:
            roots.append(piece.roots + nodes)
            child.append(np.where(piece.feature < 0, piece.child + leaves, piece.child + nodes))
            nodes, leaves = nodes + len(piece.feature), leaves + len(piece.leaf_values)
        unshifted = {
            name: np.concatenate([getattr(piece, name) for piece in pieces])
            for name in ("feature", "threshold", "missing_left", "leaf_values")
        }
        return cls(roots=np.concatenate(roots), child=np.concatenate(child), **unshifted)

    def predict(self, matrix: Floats) -> Floats:
        return self.predict_from(self.sums(matrix))

    def predict_from(self, sums: Floats) -> Floats:
        return predictions(sums, self.leaf_values)

    def sums(self, matrix: Floats, trees: slice = slice(None)) -> Floats:
        """For each row of `matrix`, its leaves' values summed over the trees."""
        sums = np.zeros((len(matrix), self.leaf_values.shape[1]))
        self.add_sums(sums, matrix, np.empty(0, np.int64), np.empty((0, 0), bool), trees)
        return sums

    def add_sums(
        self, sums: Floats, matrix: Floats, units: Integers, drawn: Mask, trees: slice = slice(None)
    ) -> None:
        """Add to `sums`, leaving out for each row the trees that drew its unit."""
        from pygrf_targeting.crossfit.tree_kernels import add_leaf_values

        nodes = (self.feature, self.threshold, self.missing_left, self.child, self.leaf_values)
        rows = np.require(matrix, np.float64, ["C", "W"])  # one layout, so that numba compiles once
        add_leaf_values(self.roots[trees].copy(), *nodes, rows, units, drawn, sums)

    def split_counts(self, num_features: int) -> Floats:
        """Splits by depth and feature near the roots; in a last row, the trees with any such split."""
        counts = np.zeros((IMPORTANCE_DEPTH + 1, num_features))
        used = np.zeros((len(self.roots), num_features), bool)
        nodes, trees = self.roots, np.arange(len(self.roots))
        for depth in range(IMPORTANCE_DEPTH):
            splits = self.feature[nodes] >= 0
            nodes, trees = nodes[splits], trees[splits]
            counts[depth] = np.bincount(self.feature[nodes], minlength=num_features)
            used[trees, self.feature[nodes]] = True
            nodes, trees = np.concatenate([self.child[nodes], self.child[nodes] + 1]), np.tile(trees, 2)
        counts[-1] = used.sum(axis=0)
        return counts


def predictions(sums: Floats, fallback: Floats) -> Floats:
    """grf's prediction from each row of sums.

    A row that met no leaf, or only leaves of one arm, has none, and gets that of all of `fallback`'s rows.
    """
    values = _ratio(sums)
    if (undefined := np.isnan(values)).any():
        values[undefined] = np.nan_to_num(_ratio(fallback.sum(axis=0, keepdims=True)))
    return values


def first_order_change(sums: Floats, part: Floats) -> Floats:
    """How far the prediction from the trees behind `part` lies from that of all the trees, to first order.

    Unlike the difference itself, this stays steady when `part` has few trees.
    """
    step = 1e-3 * sums[:, -1:] / np.maximum(part[:, -1:], 1)
    return np.nan_to_num(_ratio(sums * (1 - 1e-3) + step * part) - _ratio(sums)) / 1e-3


def _ratio(sums: Floats) -> Floats:
    # The operations and their order are grf's: a last-bit change in a centring value would change the trees.
    with np.errstate(divide="ignore", invalid="ignore"):
        means = (sums[:, :-1] / sums[:, -1:]).T
        if sums.shape[1] == _REGRESSION_COLUMNS:
            return np.asarray(means[0] / means[1])
        outcome, treatment, product, square, weight = means
        variance = square * weight - treatment * treatment
        effect = (product * weight - outcome * treatment) / variance
        return np.where(variance > 1e-9 * square * weight, effect, np.nan)
