"""Has grf grow a forest, and brings its trees back as arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats, Integers, Mask
from pygrf_targeting.crossfit.cache import Cache
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.runtime import borrowed_worker

_GROW = """
function(kind, arguments, with_drawn) {
  if (kind == "multi_arm_causal_forest") arguments$W <- factor(arguments$W)
  forest <- do.call(kind, c(arguments, compute.oob.predictions = FALSE))
  part <- function(name) forest[[paste0("_", name)]]
  leaves <- unlist(part("pv_values"), recursive = FALSE)
  needed <- if (kind == "causal_forest") c(1, 3, 4, 5, 7) else TRUE
  list(
    sizes = lengths(part("split_vars")),
    roots = unlist(part("root_nodes")),
    left = unlist(lapply(part("child_nodes"), `[[`, 1)),
    right = unlist(lapply(part("child_nodes"), `[[`, 2)),
    feature = unlist(part("split_vars")),
    threshold = unlist(part("split_values")),
    missing_left = unlist(part("send_missing_left")),
    filled = lengths(leaves),
    values = matrix(as.double(unlist(leaves)), nrow = part("pv_num_types"))[needed, , drop = FALSE],
    drawn_sizes = lengths(part("drawn_samples")),
    drawn = if (with_drawn) unlist(part("drawn_samples"))
  )
}
"""

# R holds about 12 bytes per row per tree, so large forests are grown in pieces of this many rows x trees.
_PIECE_SIZE = 4_000_000


@dataclass(frozen=True)
class Resources:
    """What a forest is grown with. Neither changes a number."""

    num_threads: int = 1
    cache: Cache | None = None


@dataclass(frozen=True, eq=False)
class Grower:
    """Grows forests on some rows. Whole `units` are drawn for each tree."""

    matrix: Floats
    units: Integers
    num_trees: int
    seed: int
    resources: Resources
    options: Mapping[str, float] = field(default_factory=dict)
    out_of_bag: bool = False

    def regression(
        self, outcome: Floats, weights: Floats, fitted_on: Mask | None = None
    ) -> tuple[CompiledForest, Floats]:
        """The forest and, if asked for, each row's sums over the trees that did not draw its unit.

        Rows outside `fitted_on` do not train the forest, but get such sums all the same.
        """
        rows = np.arange(len(outcome)) if fitted_on is None else np.flatnonzero(fitted_on)
        return self._grow("regression_forest", rows, weights, {"Y": outcome[rows]})

    def causal(
        self, outcome: Floats, treatment: Floats, outcome_mean: Floats, propensity: Floats, weights: Floats
    ) -> tuple[CompiledForest, Floats]:
        """With a column of `propensity` for each arm, `treatment` codes one of several arms."""
        kind = "causal_forest" if propensity.ndim == 1 else "multi_arm_causal_forest"
        data = {"Y": outcome, "W": treatment, "Y.hat": outcome_mean, "W.hat": propensity}
        return self._grow(kind, np.arange(len(outcome)), weights, data)

    def _grow(
        self, kind: str, rows: Integers, weights: Floats, data: Mapping[str, Floats]
    ) -> tuple[CompiledForest, Floats]:
        grow = partial(self._grow_in_r, kind, rows, weights, data)
        if (cache := self.resources.cache) is None:
            arrays = grow()
        else:
            key = cache.key(replace(self, resources=Resources()), kind, rows, weights, data)
            arrays = cache.fetch(key, grow)
        sums = arrays.pop("sums")
        return CompiledForest(**arrays), sums

    def _grow_in_r(self, kind: str, rows: Integers, weights: Floats, data: Mapping[str, Floats]) -> Arrays:
        distinct, units = np.unique(self.units, return_inverse=True)
        threads = self.resources.num_threads
        arguments: dict[str, object] = {"ci.group.size": 1}
        arguments |= {name.replace("_", "."): value for name, value in self.options.items()}
        arguments |= {**data, "X": self.matrix[rows], "num.threads": threads}
        if kind == "regression_forest":
            arguments.pop("stabilize.splits", None)
        if len(distinct) < len(units):
            arguments["clusters"] = units[rows]
        if np.ptp(weights[rows]) > 0:
            arguments["sample.weights"] = weights[rows]

        pieces, sums = [], np.empty((0, 0))
        piece_trees = max(_PIECE_SIZE // len(rows) // threads, 4) * threads
        for first in range(0, self.num_trees, piece_trees):
            # Tree j has the seed `seed + j`, so the pieces add up to the forest that one call would grow.
            piece = {"num.trees": min(piece_trees, self.num_trees - first), "seed": self.seed + first}
            with borrowed_worker() as worker:
                exported = worker.call(_GROW, kind, arguments | piece, self.out_of_bag)
            forest = CompiledForest.from_grf(exported)
            pieces.append(forest)
            if self.out_of_bag:
                if first == 0:
                    sums = np.zeros((len(units), forest.leaf_values.shape[1]))
                drawn = np.zeros((len(forest.roots), len(distinct)), bool)
                tree = np.repeat(np.arange(len(drawn)), exported["drawn_sizes"].astype(np.int64))
                drawn[tree, units[rows][exported["drawn"].astype(np.int64)]] = True
                forest.add_sums(sums, self.matrix, units, drawn)
        return vars(CompiledForest.join(pieces)) | {"sums": sums}
