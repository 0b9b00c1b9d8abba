"""Forests that estimate how an effect varies with the covariates."""

from collections.abc import Sequence
from typing import Literal

from pygrf_targeting.grf.forest import Forest
from pygrf_targeting.grf.growing import grow
from pygrf_targeting.grf.inputs import Column, Table


def causal_forest(
    X: Table,
    Y: Column,
    W: Column,
    *,
    Y_hat: Column | None = None,
    W_hat: Column | None = None,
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
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 200,
    tune_num_reps: int = 50,
    tune_num_draws: int = 1000,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the effect of `W` on `Y` as a function of the covariates `X`.

    The other forests share these arguments. pandas arguments must all have the same index.

    Args:
        X: Covariates from before treatment. Missing values, categoricals and text are allowed.
        Y: The outcome.
        W: The treatment: 0 and 1, or a dose, whose effect is then a slope.
        Y_hat: E[Y | X], as a number or for each row. By default a regression forest estimates it.
        W_hat: E[W | X], likewise. In an experiment, pass the known probability of treatment.
        num_trees: More trees reduce the forest's own noise, above all in variance estimates.
        sample_weights: How much each row counts.
        clusters: Labels of any type. Trees draw whole clusters, and standard errors respect them.
        equalize_cluster_weights: Let every cluster count the same, whatever its size.
        sample_fraction: The share of rows or clusters that a tree draws; at most 0.5 for variances.
        mtry: How many columns a split tries on average. By default 20 more than the root of their
            number, or all.
        min_node_size: A target for the fewest rows (here, of each arm) on either side of a split.
        honesty: Choose a tree's splits on one part of its draw, and fill its leaves with the other.
        honesty_fraction: The share of the draw that chooses the splits.
        honesty_prune_leaves: Remove the leaves that the second part leaves empty.
        alpha: The smallest share of a node that either side of a split may get.
        imbalance_penalty: How much uneven splits are discouraged.
        stabilize_splits: Judge a split's balance on the treatment, not only on the count of rows.
        ci_group_size: How many trees share a half-sample. Variance estimates need at least 2.
        tune_parameters: "none", "all", or the names of the settings to choose by out-of-bag error.
        tune_num_trees: Trees in each trial forest of the tuning.
        tune_num_reps: The number of trial forests.
        tune_num_draws: Candidate settings at which the trials' errors are interpolated.
        compute_oob_predictions: Predict out of bag at once, and keep the result.
        num_threads: By default all cores. The result does not depend on it.
        seed: Passed to grf unchanged; None draws one, which `forest.seed` records. Nearby seeds share
            nearly all their trees, so space seeds by more than `num_trees` for independent forests.
    """
    return grow("causal_forest", locals())


def multi_arm_causal_forest(
    X: Table,
    Y: Table,
    W: Column,
    *,
    Y_hat: Table | None = None,
    W_hat: Table | None = None,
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
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the effect of each arm against the first, on one outcome or several.

    `W` holds labels. The reference arm is a categorical's first category, or else the label that sorts
    first. `W_hat` gives each arm's probability, once or for each row: by name in a dict, Series or
    DataFrame, or in the arms' order in a list or array. See `causal_forest` for the other arguments.
    """
    return grow("multi_arm_causal_forest", locals())


def instrumental_forest(
    X: Table,
    Y: Column,
    W: Column,
    Z: Column,
    *,
    Y_hat: Column | None = None,
    W_hat: Column | None = None,
    Z_hat: Column | None = None,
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
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    reduced_form_weight: float = 0,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 200,
    tune_num_reps: int = 50,
    tune_num_draws: int = 1000,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the effect of `W` on `Y` among those whose treatment the instrument `Z` moves.

    `Z_hat` is E[Z | X]. `reduced_form_weight` mixes in the splits of a causal forest, which ignore the
    instrument. See `causal_forest` for the other arguments.
    """
    return grow("instrumental_forest", locals())


def causal_survival_forest(
    X: Table,
    Y: Column,
    W: Column,
    D: Column,
    *,
    W_hat: Column | None = None,
    target: Literal["RMST", "survival_probability"] = "RMST",
    horizon: float | None = None,
    failure_times: Column | None = None,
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
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    compute_oob_predictions: bool = True,
    fast_logrank: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate the effect of `W` on a duration `Y` that is censored where `D` is 0.

    `horizon` is required. The effect is on the mean duration capped there ("RMST"), or on the chance of
    lasting beyond it. `failure_times` is a coarser grid for the survival curves, and `fast_logrank` an
    approximate splitting rule for them; both save time. See `causal_forest` for the other arguments.
    """
    return grow("causal_survival_forest", locals())


def lm_forest(
    X: Table,
    Y: Table,
    W: Table,
    *,
    Y_hat: Table | None = None,
    W_hat: Table | None = None,
    num_trees: int = 2000,
    sample_weights: Column | None = None,
    gradient_weights: Table | None = None,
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
    stabilize_splits: bool = False,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
) -> Forest:
    """Estimate how the coefficients of a linear regression of `Y` on the columns of `W` vary with `X`.

    `gradient_weights` says how much each coefficient counts in choosing splits. See `causal_forest` for the
    other arguments.
    """
    return grow("lm_forest", locals())
