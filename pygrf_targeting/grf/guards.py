"""Refuses the data and settings for which grf would return a wrong or empty answer without an error."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import DesignWarning, InputError, warn

_SCREENING_ROWS = 1000


def varies(name: str, values: Floats | Integers, weights: Floats | None) -> None:
    counted = values if weights is None else values[weights > 0]
    if (counted == counted[0]).all(axis=0).any():
        where = "" if weights is None else " with a positive weight"
        raise InputError(
            f"`{name}` takes one value only in all rows{where}, so there is nothing to compare. "
            "Check the column and any filter on the rows."
        )


def is_binary(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def zero_one_if_two_valued(W: Floats) -> None:
    low, high = W.min(), W.max()
    if not is_binary(W) and ((low == W) | (high == W)).all():
        raise InputError(
            f"`W` takes the values {low:g} and {high:g}, which grf would read as a continuous dose. "
            f"Code controls as 0 and the treated as 1, for example with `W == {high:g}`."
        )


def probabilities(name: str, values: Floats, *, ends: bool = False) -> None:
    inside = (values >= 0) & (values <= 1) if ends else (values > 0) & (values < 1)
    if not inside.all():
        raise InputError(
            f"`{name}` holds probabilities, which must lie {'' if ends else 'strictly '}between 0 and 1, but "
            f"it has {values[~inside][0]:g}. Correct it, or drop the rows whose arm was certain."
        )


def sum_to_one(propensities: Floats) -> None:
    totals = propensities.sum(axis=1)
    if (wrong := abs(totals - 1) > 0.011).any():  # thirds typed as 0.33 pass
        raise InputError(f"The arms' probabilities in `W_hat` must sum to 1, not {totals[wrong][0]:g}.")


def survival_data(Y: Floats, D: Floats) -> None:
    if (Y < 0).any():
        raise InputError(f"`Y` holds times, which cannot be negative, but it has {Y.min():g}.")
    if not is_binary(D) or not D.any():
        raise InputError("`D` must be 1 where the event was seen and 0 where censored, with some events.")


def complete(X: Floats, names: Sequence[str]) -> None:
    if gaps := [name for name, column in zip(names, X.T, strict=True) if np.isnan(column).any()]:
        raise InputError(f"Local linear forests allow no missing values, but {gaps} have some. Fill them in.")


def not_a_covariate(name: str, values: Floats, X: Floats, names: Sequence[str]) -> None:
    """Refuse a covariate that is `values`, or a recoding of it such as 1 - W or Y in other units."""

    def copies(column: Floats, target: Floats, otherwise: bool) -> bool:
        seen = np.isfinite(column)
        column, target = column[seen], target[seen]
        if seen.mean() < 0.5 or np.ptp(column) == 0 or np.ptp(target) == 0:
            return otherwise
        return bool(abs(np.corrcoef(column, target)[0, 1]) > 1 - 1e-9)

    few = slice(None, None, max(1, len(X) // _SCREENING_ROWS))
    for target in values.reshape(len(X), -1).T:
        for covariate, column in zip(names, X.T, strict=True):
            if copies(column[few], target[few], otherwise=True) and copies(column, target, otherwise=False):
                raise _among_covariates(name, covariate)


def arms_not_a_covariate(arms: Integers, X: Floats, names: Sequence[str]) -> None:
    _, first_rows = np.unique(arms, return_index=True)
    for covariate, column in zip(names, X.T, strict=True):
        by_arm = column[first_rows]
        if len(np.unique(by_arm)) > 1 and np.array_equal(column, by_arm[arms], equal_nan=True):
            raise _among_covariates("W", covariate)


def _among_covariates(name: str, covariate: str) -> InputError:
    return InputError(
        f"The covariate {covariate!r} is `{name}` itself or a recoding of it, which leaves no effect to "
        "estimate. Remove it from `X`."
    )


def enough_to_sample(count: int, unit: str, options: Mapping[str, Any]) -> None:
    """Each tree draws some of the clusters (or rows), and an honest one needs two parts of them."""
    share = options["sample_fraction"]
    drawn = int(count * share)
    if options.get("ci_group_size", 1) > 1:
        if share > 0.5:
            raise InputError("`sample_fraction` can exceed 0.5 only with `ci_group_size=1`.")
        drawn = min(drawn, math.ceil(count // 2 * 2 * share))
    if drawn < 1 or (options["honesty"] and math.ceil(drawn * options["honesty_fraction"]) >= drawn):
        raise InputError(
            f"With {count} {unit} and `sample_fraction={share:g}`, a tree draws {drawn}: too few to choose "
            f"splits on some and estimate on others (`honesty_fraction={options['honesty_fraction']:g}`). "
            f"Use more {unit}, or change those settings."
        )


def trees_split(share: float, options: Mapping[str, Any]) -> None:
    """A forest of unsplit trees predicts one value for everyone, which reads as no heterogeneity."""
    if share >= 0.5:
        return
    message = f"Only {share:.0%} of the trees could make any split, so predictions hardly vary, whatever the "
    if not isinstance(options.get("tune_parameters", "none"), str) or options.get("tune_parameters") == "all":
        warn(f"{message}covariates. Tuning may have chosen that.", DesignWarning)
        return
    message += "truth. " + (
        "`equalize_cluster_weights` draws from each cluster only as many rows as the smallest has: drop tiny "
        "clusters, or use `sample_weights` of 1 over the cluster's size."
        if options["equalize_cluster_weights"]
        else f"There are too few rows (in some arm) for `min_node_size={options['min_node_size']}`, the "
        "covariates do not vary, or `alpha` or `imbalance_penalty` is too high. Add rows or lower those."
    )
    if share < 0.05:
        raise InputError(message)
    warn(message, DesignWarning)
