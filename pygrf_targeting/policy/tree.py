"""A shallow decision tree that gives each row an arm."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask


@dataclass(frozen=True)
class Leaf:
    arm: int
    num_rows: int


@dataclass(frozen=True)
class Split:
    """Values up to `threshold` go left. An infinite threshold parts the missing values from the rest."""

    column: int
    threshold: float
    missing_left: bool
    left: "Leaf | Split"
    right: "Leaf | Split"

    def goes_left(self, values: Floats) -> Mask:
        return np.where(np.isnan(values), self.missing_left, values <= self.threshold)


Tree = Leaf | Split
Path = tuple[tuple[Split, bool], ...]
"""The splits above a leaf, each with whether the way leads left."""


def arms_of(tree: Tree, design: Floats) -> Integers:
    """The arm of each row of the design matrix."""
    if isinstance(tree, Leaf):
        return np.full(len(design), tree.arm)
    left = tree.goes_left(design[:, tree.column])
    return np.where(left, arms_of(tree.left, design), arms_of(tree.right, design))


def leaves_of(tree: Tree, path: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    if isinstance(tree, Leaf):
        yield tree, path
    else:
        yield from leaves_of(tree.left, (*path, (tree, True)))
        yield from leaves_of(tree.right, (*path, (tree, False)))
