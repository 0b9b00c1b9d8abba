"""Forests that predict an outcome. `causal_forest` describes the arguments that all forests share."""

from collections.abc import Sequence
from typing import Literal

from pygrf_targeting.grf.forest import Forest
from pygrf_targeting.grf.growing import grow
from pygrf_targeting.grf.inputs import Column, Table


def regression_forest(
    X: Table,
    Y: Column,
    *,
    num_trees: int = 2000,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 50,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the mean of `Y` given `X`. See `causal_forest` for the arguments."""
    return grow("regression_forest", locals())


def multi_regression_forest(
    X: Table,
    Y: Table,
    *,
    num_trees: int = 2000,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the means of several outcomes with one set of trees.

    The outcome that varies most decides the splits, so put them on like scales.
    """
    return grow("multi_regression_forest", locals())


def probability_forest(
    X: Table,
    Y: Column,
    *,
    num_trees: int = 2000,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the probability of each label in `Y`. See `causal_forest` for the arguments."""
    return grow("probability_forest", locals())


def quantile_forest(
    X: Table,
    Y: Column,
    *,
    num_trees: int = 2000,
    quantiles: Sequence[float] = (0.1, 0.5, 0.9),
    regression_splitting: bool = False,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    compute_oob_predictions: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate quantiles of `Y` given `X`.

    Splits look for changes at `quantiles`, or with `regression_splitting` for changes in the mean.
    """
    return grow("quantile_forest", locals())


def survival_forest(
    X: Table,
    Y: Column,
    D: Column,
    *,
    failure_times: Column | None = None,
    num_trees: int = 1000,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 15,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    prediction_type: Literal["Kaplan-Meier", "Nelson-Aalen"] = "Kaplan-Meier",
    compute_oob_predictions: bool = True,
    fast_logrank: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the survival curve of a duration `Y` that is censored where `D` is 0.

    Curves have a step at each of `failure_times`, by default every time at which an event was seen.
    `fast_logrank` chooses splits by a quicker, approximate test.
    """
    return grow("survival_forest", locals())


def ll_regression_forest(
    X: Table,
    Y: Column,
    *,
    enable_ll_split: bool = False,
    ll_split_weight_penalty: bool = False,
    ll_split_lambda: float = 0.1,
    ll_split_variables: Sequence[str | int] | None = None,
    ll_split_cutoff: int | None = None,
    num_trees: int = 2000,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 50,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate a smooth mean of `Y` by ridge regressions that the forest weights. `X` must be complete.

    With `enable_ll_split`, splits are chosen on the residuals of a ridge regression on
    `ll_split_variables` (names, or positions from 0) with the penalty `ll_split_lambda`, which
    `ll_split_weight_penalty` scales by their variances. Nodes smaller than `ll_split_cutoff` reuse the
    coefficients of the whole sample.
    """
    return grow("ll_regression_forest", locals())


def boosted_regression_forest(
    X: Table,
    Y: Column,
    *,
    num_trees: int = 2000,
    sample_weights: Column | None = None,
    clusters: Column | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 10,
    tune_num_reps: int = 100,
    tune_num_draws: int = 1000,
    boost_steps: int | None = None,
    boost_error_reduction: float = 0.97,
    boost_max_steps: int = 5,
    boost_trees_tune: int = 10,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the mean of `Y` by a series of forests, each fitted to the residuals of those before.

    There are `boost_steps` forests. If that is None, up to `boost_max_steps` are added while a trial forest
    of `boost_trees_tune` trees brings the error below `boost_error_reduction` times the last.
    """
    return grow("boosted_regression_forest", locals())
