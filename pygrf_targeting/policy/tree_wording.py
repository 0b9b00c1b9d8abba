"""A tree as sentences that an eligibility document could hold, and as a diagram.

The tree's thresholds and categories divide each covariate into a few cells, the last for missing values.
A leaf is then a box, a set of cells for each covariate, which makes it easy to drop needless conditions.
"""

import itertools
import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.encoding import EncodedColumn, Encoding
from pygrf_targeting.policy.tree import Leaf, Path, Split, Tree, leaves_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Box = dict[EncodedColumn, frozenset[int]]
_ARM_COLOURS = ("#cfe3f5", "#fbe0c3", "#d3ecd0", "#ecd6ec")


class Wording:
    """`actions` says what each arm is, the control first. `dummies` names the columns of zeros and ones."""

    def __init__(
        self, tree: Tree, encoding: Encoding, actions: Sequence[str], dummies: Sequence[str]
    ) -> None:
        self._tree, self._actions, self._dummies = tree, actions, dummies
        self._sources = [(column, at) for column in encoding.columns for at in range(len(column.names))]
        self._columns = encoding.columns
        self._leaves = list(leaves_of(tree))
        self._splits = [split for _, path in self._leaves for split, _ in path]

    def sentences(self) -> list[str]:
        arms = sorted({leaf.arm for leaf, _ in self._leaves})
        if len(arms) == 1:
            return [f"Whatever the covariates, {self._actions[arms[0]]}."]
        sentences = []
        for arm in arms[1:]:
            action, cases = self._actions[arm], list(map(self._box_text, self._boxes(arm)))
            joint = "; or if " if len(cases) < 3 else ";\n  or if "
            sentences.append(f"{action[0].upper()}{action[1:]} if {joint.join(cases)}.")
        return [*sentences, f"Otherwise {self._actions[arms[0]]}."]

    def draw(self, ax: "Axes") -> "Axes":
        places = itertools.count()
        width = max(12, 72 // len(self._leaves))

        def place(node: Tree, depth: int) -> float:
            if isinstance(node, Leaf):
                x = float(next(places))
                text = f"{textwrap.fill(self._actions[node.arm], width)}\n{node.num_rows:,} rows"
                colour = _ARM_COLOURS[(node.arm - 1) % len(_ARM_COLOURS)] if node.arm else "0.92"
            else:
                # Ask the question whose answer is no for a missing value: it is the shorter.
                yes_left = not node.missing_left
                branches = (node.left, node.right) if yes_left else (node.right, node.left)
                ends = [place(branch, depth + 1) for branch in branches]
                x, colour = sum(ends) / 2, "white"
                text = textwrap.fill(self._box_text(self._box(((node, yes_left),))), max(width, 48 >> depth))
                for end, answer in zip(ends, ("yes", "no"), strict=True):
                    ax.plot([x, end], [-depth, -depth - 1], color="0.5", linewidth=1)
                    label((x + end) / 2, depth + 0.5, answer, "white", "none")
            label(x, depth, text, colour, "0.4")
            return x

        def label(x: float, depth: float, text: str, fill: str, edge: str) -> None:
            box = {"boxstyle": "round,pad=0.35", "facecolor": fill, "edgecolor": edge}
            size = 9 if len(self._leaves) < 6 else 7
            ax.text(x, -depth, text, ha="center", va="center", fontsize=size, bbox=box, parse_math=False)

        place(self._tree, 0)
        deepest = max(len(path) for _, path in self._leaves)
        ax.set(xlim=(-0.5, len(self._leaves) - 0.5), ylim=(-deepest - 0.35, 0.35))
        ax.set_axis_off()
        return ax

    def _boxes(self, arm: int) -> list[_Box]:
        """Boxes that together are the arm's leaves, each as wide as the other arms' leaves allow."""
        others = [self._box(path) for leaf, path in self._leaves if leaf.arm != arm]
        boxes: list[_Box] = []
        for path in (path for leaf, path in self._leaves if leaf.arm == arm):
            for step in path:
                shorter = tuple(kept for kept in path if kept is not step)
                if not any(_overlap(self._box(shorter), other) for other in others):
                    path = shorter
            box = self._box(path)
            if not any(_within(box, wider) for wider in boxes):
                boxes = [*(earlier for earlier in boxes if not _within(earlier, box)), box]
        return sorted(boxes, key=len)

    def _box(self, path: Path) -> _Box:
        box: _Box = {}
        for split, left in path:
            column, _ = self._sources[split.column]
            cells = frozenset(np.flatnonzero(self._cells_going_left(split) == left).tolist())
            box[column] = box.get(column, cells) & cells
        return box

    def _cells_going_left(self, split: Split) -> np.ndarray:
        column, indicator = self._sources[split.column]
        values: Sequence[float]
        if column.kind == "category":
            values = [level == column.indicated_levels[indicator] for level in column.levels]
        else:
            values = range(len(column.levels)) if column.kind == "ordered" else self._upper_ends(column)
        return split.goes_left(np.array([*values, np.nan]))

    def _upper_ends(self, column: EncodedColumn) -> list[float]:
        used = {split.threshold for split in self._splits if self._sources[split.column][0] == column}
        return sorted(used | {math.inf})

    def _box_text(self, box: _Box) -> str:
        conditions = [self._condition(column, box[column]) for column in self._columns if column in box]
        if len(conditions) > 1:
            conditions = [f"({text})" if " or " in text else text for text in conditions]
        return " and ".join(conditions)

    def _condition(self, column: EncodedColumn, cells: frozenset[int]) -> str:
        is_level = column.kind in ("category", "ordered")
        missing = len(column.levels) if is_level else len(self._upper_ends(column))
        present = sorted(cells - {missing})
        if len(present) in (0, missing):
            return f"{column.name} is {'not ' if present else ''}missing"
        text = (
            _levels_text(column, present) if is_level else self._range_text(column, present[0], present[-1])
        )
        return f"{column.name} is {text}{' or missing' if missing in cells else ''}"

    def _range_text(self, column: EncodedColumn, first: int, last: int) -> str:
        ends = [-math.inf, *self._upper_ends(column)]
        low, high = ends[first], ends[last + 1]
        if column.name in self._dummies:
            return "1" if low >= 0 else "0"
        words, write = (
            (("above", "at most"), _number) if column.kind == "number" else (("after", "up to"), _date)
        )
        limits = [
            f"{word} {write(end)}"
            for word, end in zip(words, (low, high), strict=True)
            if abs(end) < math.inf
        ]
        return " but ".join(limits)


def _levels_text(column: EncodedColumn, chosen: list[int]) -> str:
    names = [f'"{level}"' for level in column.levels]
    left_out = [name for at, name in enumerate(names) if at not in chosen]
    if column.kind == "ordered" and len(chosen) > 2:
        return f"from {names[chosen[0]]} to {names[chosen[-1]]}"
    if len(chosen) > max(3, len(left_out)):
        return f"a known category other than {' and '.join(left_out)}"
    return " or ".join(names[at] for at in chosen)


def _number(value: float) -> str:
    return np.format_float_positional(value, trim="-")


def _date(days: float) -> str:
    return str(pd.Timestamp(days, unit="D").round("ms")).removesuffix(" 00:00:00")


def _overlap(one: _Box, other: _Box) -> bool:
    return all(one[column] & other[column] for column in one.keys() & other.keys())


def _within(inner: _Box, outer: _Box) -> bool:
    return all(column in inner and inner[column] <= cells for column, cells in outer.items())
