"""One tree of a forest: as a table, as text, as a picture, and as a way to sort rows into leaves."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import formatting
from pygrf_targeting.core.arrays import Integers
from pygrf_targeting.core.checks import whole_number
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.plotting import axes_or_new
from pygrf_targeting.core.result import Result
from pygrf_targeting.grf.forest import Forest, check_forest
from pygrf_targeting.grf.inputs import Table
from pygrf_targeting.grf.labels import Labels
from pygrf_targeting.grf.options import checked

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TREE = """
function(forest, index) {
  tree <- get_tree(forest, index + 1)
  each <- function(name) vapply(tree$nodes, function(node) as.numeric(node[[name]] %||% NA), 0)
  samples <- lapply(tree$nodes, function(node) node$samples)
  list(
    column = each("split_variable") - 1, value = each("split_value"),
    missing_left = each("send_missing_left"),
    left = each("left_child") - 1, right = each("right_child") - 1,
    sizes = lengths(samples), samples = unlist(samples) - 1, drawn = tree$drawn_samples - 1
  )
}
"""


class Tree(Result):
    """A row for each node, from 0 at the root. Rows up to `split_value` go left.

    `drawn_samples` are the positions of the training rows that the tree drew, and `leaf_samples` those in
    each leaf, over which the table's `avg_Y` and the like are taken.
    """

    drawn_samples: Integers
    leaf_samples: dict[int, Integers]
    has_missing_values: bool
    labels: Labels

    def __repr__(self) -> str:
        nodes = self._nodes()
        lines = (f"{'  ' * depth}({node}) {_describe(nodes[node], ', ')}" for node, depth in _walk(nodes))
        return "\n".join([self.title, *lines, *self.notes])

    def plot(self, ax: "Axes | None" = None, max_depth: int = 3) -> "Axes":
        """The tree from left to right, down to `max_depth` splits."""
        checked(max_depth=max_depth)
        ax, nodes = axes_or_new(ax), self._nodes()
        shown = dict(_walk(nodes, max_depth))
        ends = [node for node, depth in shown.items() if depth == max_depth or nodes[node]["is_leaf"]]
        height = {node: -float(place) for place, node in enumerate(ends)}
        for node, depth in reversed(shown.items()):
            row = nodes[node]
            text = _describe(row, "\n")
            if node not in height:
                children = {"yes": row["left_child"], "no": row["right_child"]}
                height[node] = sum(height[child] for child in children.values()) / 2
                for answer, child in children.items():
                    ax.plot([depth, depth, depth + 1], [height[node], *[height[child]] * 2], color="0.6")
                    ax.text(depth + 0.45, height[child], answer, size=7, ha="right", va="bottom")
            elif not row["is_leaf"]:
                text += "\nand further splits"
            box = {"boxstyle": "round", "fc": "#dbe9f6" if row["is_leaf"] else "white", "ec": "0.6"}
            ax.text(depth, height[node], text, size=7, ha="center", va="center", bbox=box, parse_math=False)
        ax.set(xlim=(-0.5, max(shown.values()) + 0.5), ylim=(0.5 - len(ends), 0.5))
        ax.set_axis_off()
        return ax

    def _nodes(self) -> list[dict[Any, Any]]:
        return self._table.assign(any_missing=self.has_missing_values).to_dict("records")


def get_tree(forest: Forest, index: int) -> Tree:
    """The forest's tree number `index`, counting from 0."""
    check_forest(forest, "get_tree")
    found = forest.call(_TREE, whole_number("index", index, 0, forest.num_trees - 1))
    is_leaf = np.isnan(found["left"])
    samples = np.split(found["samples"].astype(np.int64), np.cumsum(found["sizes"], dtype=np.int64)[:-1])
    names = forest.labels.encoding.names
    table = pd.DataFrame(
        {
            "node": np.arange(len(is_leaf)),
            "is_leaf": is_leaf,
            "split_variable": [
                None if np.isnan(column) else names[int(column)] for column in found["column"]
            ],
            "split_value": found["value"],
            "send_missing_left": pd.array(found["missing_left"], "boolean"),
            "left_child": pd.array(found["left"], "Int64"),
            "right_child": pd.array(found["right"], "Int64"),
            "num_samples": pd.array(np.where(is_leaf, found["sizes"], np.nan), "Int64"),
        }
    )
    if forest.kind in ("regression_forest", "causal_forest", "instrumental_forest"):
        for name in "YWZ":
            if (values := forest.field(f"{name}.orig")) is not None:
                table[f"avg_{name}"] = [values[rows].mean() if len(rows) else np.nan for rows in samples]
    return Tree(
        f"Tree {index} of a {forest.kind}, which drew {len(found['drawn']):,} rows",
        table,
        ["Rows that meet a split's condition go to its left child, which is listed first."],
        drawn_samples=found["drawn"].astype(np.int64),
        leaf_samples={int(node): samples[node] for node in np.flatnonzero(is_leaf)},
        has_missing_values=bool(forest.field("has.missing.values")[0]),
        labels=forest.labels,
    )


def get_leaf_node(tree: Tree, newdata: Table, node_id: bool = True) -> pd.Series | dict[int, Integers]:
    """The leaf of each row of `newdata`; or, without `node_id`, the positions of the rows in each leaf."""
    if not isinstance(tree, Tree):
        raise InputError(f"`get_leaf_node` needs a tree from `get_tree`, not a {type(tree).__name__}.")
    checked(node_id=node_id)
    X, index = tree.labels.encode(newdata)
    names = tree.labels.encoding.names
    rows_in = {0: np.arange(len(X))}
    for node, split in enumerate(tree._nodes()):  # parents come before their children
        if not split["is_leaf"]:
            rows = rows_in.pop(node)
            values = X[rows, names.index(split["split_variable"])]
            left = np.where(np.isnan(values), _missing_go_left(split), values <= split["split_value"])
            rows_in[split["left_child"]], rows_in[split["right_child"]] = rows[left], rows[~left]
    if not node_id:
        return {leaf: rows for leaf, rows in rows_in.items() if len(rows)}
    leaves = np.empty(len(X), np.int64)
    for leaf, rows in rows_in.items():
        leaves[rows] = leaf
    return pd.Series(leaves, index, name="leaf")


def _missing_go_left(split: dict[str, Any]) -> bool:
    return bool(split["send_missing_left"] or np.isnan(split["split_value"]))


def _walk(nodes: list[dict[str, Any]], max_depth: float = np.inf) -> Iterator[tuple[int, int]]:
    """Each node and its depth, parents first and left before right."""
    waiting = [(0, 0)]
    while waiting:
        node, depth = waiting.pop()
        yield node, depth
        if not nodes[node]["is_leaf"] and depth < max_depth:
            waiting += [(nodes[node][side], depth + 1) for side in ("right_child", "left_child")]


def _describe(node: dict[str, Any], separator: str) -> str:
    if node["is_leaf"]:
        means = [f"{name} {formatting.number(value)}" for name, value in node.items() if name[:4] == "avg_"]
        return separator.join(filter(None, [f"{node['num_samples']} rows", ", ".join(means)]))
    if np.isnan(node["split_value"]):
        return f"{node['split_variable']} is missing"
    condition = f"{node['split_variable']} <= {node['split_value']:.6g}"
    return condition + (" or missing" if node["send_missing_left"] and node["any_missing"] else "")
