"""Predictions of every kind of forest, made in chunks and labelled."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.grf import guards, inputs
from pygrf_targeting.grf.inputs import Column, Table
from pygrf_targeting.grf.options import checked, for_r, python_name

if TYPE_CHECKING:
    from pygrf_targeting.grf.forest import Forest

CHUNK_BYTES = 400_000_000
_LOCAL_LINEAR = ("estimate_variance", "linear_correction_variables", "ll_lambda", "ll_weight_penalty")
OPTIONS_BY_KIND = {
    "boosted_regression_forest": ("boost_predict_steps",),
    "causal_forest": _LOCAL_LINEAR,
    "causal_survival_forest": ("estimate_variance",),
    "instrumental_forest": ("estimate_variance",),
    "ll_regression_forest": _LOCAL_LINEAR,
    "lm_forest": ("estimate_variance",),
    "multi_arm_causal_forest": ("estimate_variance",),
    "multi_regression_forest": (),
    "probability_forest": ("estimate_variance",),
    "quantile_forest": ("quantiles",),
    "regression_forest": _LOCAL_LINEAR,
    "survival_forest": ("failure_times", "prediction_times", "prediction_type"),
}

_PREDICT = """
function(forest, ...) {
  parts <- Filter(Negate(is.null), as.list(predict(forest, ...)))
  parts[names(parts) != "failure.times"]
}
"""
_TUNE_PENALTY = """
function(forest, variables, weighted, threads) {
  causal <- inherits(forest, "causal_forest")
  tune <- if (causal) grf:::tune_ll_causal_forest else grf:::tune_ll_regression_forest
  tune(forest, variables, weighted, threads %||% 0)$lambda.min
}
"""


def predict(
    forest: "Forest",
    newdata: Table | None = None,
    *,
    estimate_variance: bool = False,
    linear_correction_variables: Sequence[str | int] | None = None,
    ll_lambda: float | None = None,
    ll_weight_penalty: bool = False,
    quantiles: Sequence[float] | None = None,
    failure_times: Column | None = None,
    prediction_times: Literal["curve", "time"] = "curve",
    prediction_type: Literal["Kaplan-Meier", "Nelson-Aalen"] | None = None,
    boost_predict_steps: int | None = None,
    num_threads: int | None = None,
) -> pd.DataFrame:
    """Predict for `newdata`, whose columns are found by name, or out of bag for the training rows.

    The result has the rows' index and the column `predictions`, with `variance_estimates` if asked for.
    Where a row has several predictions, `result["predictions"]` is a table with a column for each contrast,
    class, outcome, quantile or time.

    Regression and causal forests take `linear_correction_variables` (names, or positions from 0) for a local
    ridge regression whose penalty `ll_lambda` is tuned unless given. Survival forests give whole curves at
    `failure_times`, or with `prediction_times="time"` one value per row, at that row's own time.
    """
    options = _chosen_options(forest, dict(locals()))
    X, index = (None, forest.index) if newdata is None else forest.labels.encode(newdata)
    own_times = None
    if prediction_times == "time":
        if failure_times is None:
            raise InputError('`prediction_times="time"` needs `failure_times`, with a time for each row.')
        labelled = newdata is None or inputs.is_labelled(newdata)
        rows = index if labelled else inputs.shared_index(len(index), failure_times)
        own_times = inputs.vector("failure_times", options.pop("failure_times"), rows)
    variables = options.pop("linear_correction_variables", None)
    options = checked(**options, num_threads=num_threads)
    if variables is not None or forest.kind == "ll_regression_forest":
        options |= _local_linear(forest, X, variables, options)
    elif ll_lambda is not None or ll_weight_penalty:
        raise InputError("`ll_lambda` and `ll_weight_penalty` need `linear_correction_variables`.")
    if X is None and boost_predict_steps is not None:
        raise InputError("`boost_predict_steps` needs `newdata`: out of bag, grf always uses every step.")
    if X is not None and len(X) == len(forest.index):
        _warn_if_training_rows(forest, X)

    def predict_rows(rows: slice) -> dict[str, Floats]:
        times = {} if own_times is None else {"failure_times": own_times[rows]}
        parts = forest.call(_PREDICT, None if X is None else X[rows], **for_r(options | times))
        return {python_name(name): values for name, values in parts.items()}

    columns = None if own_times is not None else prediction_labels(forest, options)
    pieces = [predict_rows(rows) for rows in ([slice(None)] if X is None else chunks(forest, len(X)))]
    parts = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    _check_answers(forest, parts, out_of_bag=X is None)
    if columns is None:
        return pd.DataFrame({name: values.ravel() for name, values in parts.items()}, index)
    return pd.concat({name: labelled_table(values, index, columns) for name, values in parts.items()}, axis=1)


def chunks(forest: "Forest", num_rows: int) -> Iterator[slice]:
    """Slices of new rows that bound R's memory: grf needs 16 bytes per row and tree, and copies curves."""
    num_times = len(forest.field("failure.times")) if forest.kind == "survival_forest" else 0
    per_row = 16 * forest.num_trees + 32 * num_times + 32 * len(forest.labels.encoding.names) + 200
    size = max(1, CHUNK_BYTES // per_row)
    return (slice(start, start + size) for start in range(0, num_rows, size))


def prediction_labels(forest: "Forest", options: dict[str, Any]) -> pd.Index | None:
    """What each of a row's predictions is for, or None if a row has only one."""
    match forest.kind:
        case "multi_regression_forest" | "probability_forest":
            return pd.Index(forest.outcome_names)
        case "quantile_forest":
            quantiles: Floats = options.get("quantiles", forest.field("quantiles.orig"))
            return pd.Index(quantiles)
        case "survival_forest":
            times: Floats = options.get("failure_times", forest.field("failure.times"))
            return pd.Index(times)
        case "multi_arm_causal_forest" | "lm_forest":
            effects = effect_names(forest)
            if len(forest.outcome_names) == 1:
                return pd.Index(effects)
            return pd.MultiIndex.from_product([forest.outcome_names, effects])
    return None


def effect_names(forest: "Forest") -> list[str]:
    if forest.kind == "lm_forest":
        return forest.treatment_names
    reference, *others = forest.treatment_names
    return [f"{arm} - {reference}" for arm in others]


def labelled_table(values: Floats, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """grf's array of rows by effects by outcomes, as a table in which the outcomes follow each other."""
    return pd.DataFrame(values.reshape(len(index), -1, order="F"), index, columns)


def _chosen_options(forest: "Forest", arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that differ from their defaults. grf would ignore those that this forest lacks."""
    if not hasattr(forest, "handle"):
        raise InputError(f"`predict` needs a fitted forest, not a {type(forest).__name__}.")
    chosen = {}
    for name, default in (predict.__kwdefaults__ or {}).items():
        value = arguments[name]
        if name == "num_threads" or value is default or (isinstance(value, str) and value == default):
            continue
        if name not in OPTIONS_BY_KIND[forest.kind]:
            raise InputError(f"A {forest.kind} cannot predict with `{name}`. Leave it out.")
        chosen[name] = value
    return chosen


def _local_linear(
    forest: "Forest", X: Floats | None, variables: object, options: dict[str, Any]
) -> dict[str, object]:
    names = forest.labels.encoding.names
    if forest.sample_weights is not None:
        raise InputError("grf has no `linear_correction_variables` for a forest with `sample_weights`.")
    columns = forest.labels.r_columns(
        "linear_correction_variables", names if variables is None else variables
    )
    assert columns is not None
    guards.complete(forest.field("X.orig")[:, columns - 1], [names[column - 1] for column in columns])
    if X is not None:
        guards.complete(X, names)
    penalty = options.get("ll_lambda")
    if penalty is None:  # tuned here once, or grf would tune it again for every chunk
        weighted = options.get("ll_weight_penalty", False)
        penalty = forest.call(_TUNE_PENALTY, columns, weighted, options["num_threads"])[0]
    return {"linear_correction_variables": columns, "ll_lambda": penalty}


def _warn_if_training_rows(forest: "Forest", X: Floats) -> None:
    if np.array_equal(X, forest.field("X.orig"), equal_nan=True):
        warn(
            "`newdata` is the training data, so each prediction has seen its row's own outcome. Call "
            "`predict` without `newdata` for out-of-bag predictions.",
            DataWarning,
        )


def require_answers(forest: "Forest", name: str, values: Floats, out_of_bag: bool) -> None:
    if count := (~np.isfinite(values)).reshape(len(values), -1).any(axis=1).sum():
        raise InputError(
            f"grf has no {name.replace('_', ' ')} for {count} rows, because too few of the "
            f"{forest.num_trees} trees {'left them out' if out_of_bag else 'hold rows like them'}, or "
            "the treatment does not vary near them. Raise `num_trees` or lower `sample_fraction`; or "
            "drop the rows whose treatment the covariates decide."
        )


def _check_answers(forest: "Forest", parts: dict[str, Floats], out_of_bag: bool) -> None:
    for name in ("predictions", "variance_estimates"):
        if name in parts:
            require_answers(forest, name, parts[name], out_of_bag)
    # grf rounds a variance to 0 when its own standard error is below 1e-10, whatever the units.
    if "variance_estimates" in parts and not parts["variance_estimates"].all() and _scale(forest) < 0.01:
        raise InputError(
            "The predictions are on so small a scale that grf rounds their variances to 0. Fit the "
            "forest again with `Y` in smaller units (times 1,000, say), or a dose `W` in larger ones."
        )


def _scale(forest: "Forest") -> float:
    """The rough size of the predictions' errors. On a large scale, a variance of 0 is true."""
    if forest.kind == "probability_forest":
        return 1
    dose, expected = forest.field("W.orig"), forest.field("Y.hat")
    per_dose = float(np.std(dose, axis=0).max()) if isinstance(dose, np.ndarray) else 1
    return float(np.std(forest.field("Y.orig") - (0 if expected is None else expected))) / per_dose
