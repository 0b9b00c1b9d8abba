"""Several forests, grown on the same data, as one."""

from collections.abc import Sequence
from itertools import pairwise

from pygrf_targeting.core.checks import flag
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.grf.forest import Forest, check_forest
from pygrf_targeting.grf.options import python_name

# grf compares only the sizes of the data.
_DIFFERENCES = """
function(first, others) {
  fields <- c(
    "X.orig", "Y.orig", "W.orig", "Z.orig", "D.orig", "sample.weights", "clusters",
    "equalize.cluster.weights", "failure.times", "target", "horizon", "_ci_group_size"
  )
  same <- function(a, b) isTRUE(all.equal(a, b, tolerance = 0, check.attributes = FALSE))
  Filter(function(name) !all(vapply(others, function(other) same(first[[name]], other[[name]]), NA)), fields)
}
"""
# grf's own merge loses `_psi`, without which a causal survival forest has no scores.
_MERGE = """
function(forests, compute.oob.predictions) {
  merged <- merge_forests(forests, compute.oob.predictions)
  merged[["_psi"]] <- forests[[1]][["_psi"]]
  calls <- lapply(forests, attr, "pygrf.calls")
  structure(merged, pygrf.calls = if (all(lengths(calls) > 0)) do.call(c, calls))
}
"""


def merge_forests(forest_list: Sequence[Forest], compute_oob_predictions: bool = True) -> Forest:
    """One forest with the trees of all. It takes `Y_hat`, `W_hat` and the like from the first.

    Give the pieces seeds that are at least `num_trees` apart, or they hold the same trees.
    """
    if not isinstance(forest_list, Sequence) or not forest_list:
        raise InputError("`forest_list` must be a list of at least one forest.")
    first = forest_list[0]
    check_forest(first, "merge_forests")
    for forest in forest_list:
        check_forest(forest, "merge_forests", first.kind)
    handles = [forest.handle for forest in forest_list]
    if differences := first.call(_DIFFERENCES, handles):
        names = [python_name(name).strip("_").removesuffix("_orig") for name in differences]
        raise InputError(f"Only forests grown on the same data can be merged, but these differ in {names}.")
    _warn_of_shared_trees(forest_list)
    keep_predictions = flag("compute_oob_predictions", compute_oob_predictions)
    return Forest(first.handle.worker.keep(_MERGE, handles, keep_predictions), first.labels)


def _warn_of_shared_trees(forests: Sequence[Forest]) -> None:
    # Group j of a forest's trees is grown from the seed plus j.
    group_size = forests[0].field("_ci_group_size")[0]
    spans = sorted((one.seed, one.num_trees // group_size) for one in forests if one.seed is not None)
    for (seed, groups), (next_seed, _) in pairwise(spans):
        if next_seed < seed + groups:
            warn(
                f"The forests with seeds {seed} and {next_seed} share their random draws, so merging them "
                "adds little and variance estimates suffer. Space seeds by at least `num_trees`.",
                DesignWarning,
            )
            return
