"""What a forest has learned: the covariates it splits on, and the rows it takes as neighbours."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.grf.forest import Forest, check_forest
from pygrf_targeting.grf.inputs import Table
from pygrf_targeting.grf.options import checked, for_r
from pygrf_targeting.grf.prediction import chunks

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_WEIGHTS = """
function(forest, ...) {
  weights <- get_forest_weights(forest, ...)
  list(values = weights@x, rows = weights@i, starts = weights@p, shape = dim(weights))
}
"""


def split_frequencies(forest: Forest, max_depth: int = 4) -> pd.DataFrame:
    """How often each column of the design matrix was split on, at each depth from 1 (the root)."""
    check_forest(forest, "split_frequencies")
    counts = forest.call("split_frequencies", **for_r(checked(max_depth=max_depth)))
    depths = pd.RangeIndex(1, max_depth + 1, name="depth")
    return pd.DataFrame(counts.astype(np.int64), depths, forest.labels.encoding.names)


def variable_importance(forest: Forest, decay_exponent: float = 2, max_depth: int = 4) -> pd.Series:
    """Each column's share of the splits, those at depth d counting d to the power `-decay_exponent`."""
    check_forest(forest, "variable_importance")
    options = checked(decay_exponent=decay_exponent, max_depth=max_depth)
    shares = forest.call("variable_importance", **for_r(options))
    return pd.Series(shares.ravel(), forest.labels.encoding.names, name="importance")


def get_forest_weights(
    forest: Forest, newdata: Table | None = None, *, num_threads: int | None = None
) -> "csr_array":
    """The weight of each training row (columns) in the prediction for each row of `newdata`, or out of bag.

    The array is sparse, so it has no labels: its columns follow `forest.index`. As in grf, the weights leave
    out `sample_weights`.
    """
    from scipy import sparse

    check_forest(forest, "get_forest_weights")
    options = for_r(checked(num_threads=num_threads))

    def weights(X: Floats | None) -> "csr_array":
        found = forest.call(_WEIGHTS, X, **options)
        rows, starts, shape = (found[name].astype(np.int64) for name in ("rows", "starts", "shape"))
        return sparse.csc_array((found["values"], rows, starts), shape=tuple(shape)).tocsr()

    if newdata is None:
        return weights(None)
    X, _ = forest.labels.encode(newdata)
    return sparse.csr_array(sparse.vstack([weights(X[rows]) for rows in chunks(forest, len(X))]))
