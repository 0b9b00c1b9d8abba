"""Average effects, projections, the calibration test and the scores behind them, all computed by grf."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import one_of
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.grf.forest import Forest, check_forest
from pygrf_targeting.grf.guards import is_binary
from pygrf_targeting.grf.inputs import Column, Table
from pygrf_targeting.grf.options import checked, for_r
from pygrf_targeting.grf.prediction import effect_names, labelled_table, prediction_labels
from pygrf_targeting.grf.subset import (
    WITH_EFFECTS,
    WITH_ONE_EFFECT,
    Subset,
    inference,
    inference_note,
    require_finite,
)

_Covariance = Literal["HC0", "HC1", "HC2", "HC3"]

_AVERAGE = "function(forest, ...) as.list(average_treatment_effect(forest, ...))[c('estimate', 'std.err')]"
# By default `lm` would drop, without a word, the rows whose scores are undefined.
_PROJECT = """
function(forest, ...) {
  before <- options(na.action = na.fail)
  on.exit(options(before))
  fit <- best_linear_projection(forest, ...)
  list(table = unclass(fit), terms = rownames(fit), df = attr(fit, "df"))
}
"""
# grf's test has no `subset`, so it gets a stand-in for the forest that holds only the chosen rows.
_CALIBRATE = """
function(forest, rows, vcov.type) {
  per_row <- intersect(c("Y.orig", "W.orig", "Y.hat", "W.hat", "sample.weights", "clusters"), names(forest))
  part <- lapply(c(Filter(length, unclass(forest)[per_row]), predict(forest)), function(x) x[rows])
  part$equalize.cluster.weights <- forest$equalize.cluster.weights
  fit <- test_calibration(structure(part, class = class(forest)), vcov.type)
  list(table = unclass(fit), terms = rownames(fit), df = attr(fit, "df"))
}
"""


def average_treatment_effect(
    forest: Forest,
    target_sample: Literal["all", "treated", "control", "overlap"] = "all",
    *,
    method: Literal["AIPW", "TMLE"] = "AIPW",
    subset: Column | None = None,
    debiasing_weights: Column | None = None,
    compliance_score: Column | None = None,
    num_trees_for_weights: int = 500,
) -> Result:
    """The doubly robust average effect: one row, or one for each contrast and outcome of a multi-arm forest.

    `target_sample` says over whom; "overlap" weights rows by W_hat (1 - W_hat), and copes with propensities
    near 0 or 1. See `get_scores` for the other arguments.
    """
    check_forest(forest, "average_treatment_effect", *WITH_EFFECTS)
    one_of("target_sample", target_sample, ["all", "treated", "control", "overlap"])
    from_scores = one_of("method", method, ["AIPW", "TMLE"]) == "AIPW" and target_sample == "all"
    if not from_scores and (debiasing_weights is not None or forest.kind != "causal_forest"):
        raise InputError(
            'Another `method` than "AIPW" or `target_sample` than "all" needs a causal_forest, and takes no '
            "`debiasing_weights`."
        )
    if method == "TMLE" and target_sample == "overlap":
        raise InputError('`target_sample="overlap"` has an estimator of its own. Leave `method` out.')
    used = Subset(forest, subset)
    freedom = used.degrees_of_freedom()
    if target_sample != "overlap":
        used.require_scores(by_propensity=target_sample == "all" and debiasing_weights is None)
    found = forest.call(
        _AVERAGE,
        **for_r({"target_sample": target_sample, "method": method}),
        **used.score_arguments(debiasing_weights, compliance_score, num_trees_for_weights),
    )
    labels = pd.DataFrame({"target_sample": [target_sample]})
    if forest.kind == "multi_arm_causal_forest":
        pairs = [forest.outcome_names, effect_names(forest)]
        labels = pd.MultiIndex.from_product(pairs, names=["outcome", "contrast"]).to_frame(index=False)
    numbers = inference(require_finite(found["estimate"]), require_finite(found["std.err"]), freedom)
    return Result(f"Average treatment effect ({method})", labels.join(numbers), [inference_note(freedom)])


def best_linear_projection(
    forest: Forest,
    A: Table | None = None,
    *,
    subset: Column | None = None,
    debiasing_weights: Column | None = None,
    compliance_score: Column | None = None,
    num_trees_for_weights: int = 500,
    vcov_type: _Covariance = "HC3",
    target_sample: Literal["all", "overlap"] = "all",
) -> Result:
    """The regression of the effect on the columns of `A`, with cluster-robust standard errors.

    Categorical and text columns become indicators against their first level. With large clusters,
    `vcov_type="HC1"` is much quicker. See `get_scores` for the other arguments.
    """
    check_forest(forest, "best_linear_projection", *WITH_ONE_EFFECT)
    options = checked(vcov_type=vcov_type)
    options["target_sample"] = one_of("target_sample", target_sample, ["all", "overlap"])
    used = Subset(forest, subset)
    if target_sample == "overlap":
        # For a dose, grf's weights W_hat (1 - W_hat) mean nothing, and would drop rows without a word.
        if forest.kind == "instrumental_forest" or not is_binary(forest.field("W.orig")):
            raise InputError('`target_sample="overlap"` needs a treatment of 0 and 1, and no instrument.')
        used.keep(forest.field("W.hat") * (1 - forest.field("W.hat")) > np.finfo(float).eps)
    used.degrees_of_freedom()
    used.require_scores(by_propensity=target_sample == "all" and debiasing_weights is None)
    terms = {"(Intercept)": "(Intercept)"}
    if A is not None:
        regressors, names = _regressors(used.table("A", A))
        options["A"] = used.spread(regressors)
        terms |= {f"A{number}": name for number, name in enumerate(names, 1)}
    arguments = used.score_arguments(debiasing_weights, compliance_score, num_trees_for_weights)
    fit = forest.call(_PROJECT, **for_r(options), **arguments)
    if lost := [name for term, name in terms.items() if term not in fit["terms"]]:
        raise InputError(
            f"In `A`, {lost} are constant or follow from the other columns, so they have no coefficient. "
            "Remove them."
        )
    notes = [f"{vcov_type} standard errors.", inference_note(fit["df"][0])]
    return Result("Best linear projection of the effect", _coefficients(fit, list(terms.values())), notes)


def test_calibration(forest: Forest, vcov_type: _Covariance = "HC3") -> Result:
    """Regress the outcome on the forest's mean prediction and on each row's departure from it, out of bag.

    Coefficients of 1 mean that the forest is calibrated. A second one significantly above 0 is evidence that
    the forest has found real differences.
    """
    check_forest(forest, "test_calibration", "causal_forest", "regression_forest")
    checked(vcov_type=vcov_type)
    used = Subset(forest, None)
    used.degrees_of_freedom()
    used.predictions()
    fit = forest.call(_CALIBRATE, used.rows + 1, vcov_type)
    if len(fit["terms"]) < 2:
        raise InputError("The forest predicts the same for every row, so there is no calibration to test.")
    table = _coefficients(fit, ["mean_forest_prediction", "differential_forest_prediction"])
    notes = [f"{vcov_type} standard errors.", inference_note(fit["df"][0], "one-sided (above 0)")]
    return Result("Calibration of the forest", table, notes)


test_calibration.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it wherever it is imported


def get_scores(
    forest: Forest,
    subset: Column | None = None,
    *,
    debiasing_weights: Column | None = None,
    compliance_score: Column | None = None,
    num_trees_for_weights: int = 500,
) -> pd.Series | pd.DataFrame:
    """Each row's doubly robust score, whose mean is the average effect. A table for a multi-arm forest.

    Args:
        forest: A causal, multi-arm, instrumental or causal survival forest.
        subset: A boolean mask, positions from 0, or a `pd.Index` of row labels. Choose rows by their
            covariates only. Other arguments may then have a value for every row or for those of the subset.
        debiasing_weights: What each row's residual is multiplied by, in place of grf's own choice.
        compliance_score: For an instrumental forest, each row's effect of `Z` on `W`.
        num_trees_for_weights: Trees in the forest that estimates either of those where it is needed.
    """
    check_forest(forest, "get_scores", *WITH_EFFECTS)
    used = Subset(forest, subset, weighted=False)
    used.require_scores(by_propensity=debiasing_weights is None)
    arguments = used.score_arguments(debiasing_weights, compliance_score, num_trees_for_weights)
    scores = require_finite(forest.call("get_scores", **arguments))[np.searchsorted(used.rows, used.chosen)]
    index, columns = forest.index[used.chosen], prediction_labels(forest, {})
    if columns is None:
        return pd.Series(scores.ravel(), index, name="score")
    return labelled_table(scores, index, columns)


def _regressors(A: pd.DataFrame) -> tuple[Floats, list[str]]:
    if gaps := [name for name, column in A.items() if column.isna().any()]:
        raise InputError(
            f"In `A`, {gaps} have missing values. Fill them in, or leave those rows out with `subset`."
        )
    A = A.copy()
    for position, kind in enumerate(A.dtypes):
        if isinstance(kind, pd.CategoricalDtype):  # a rank is no scale for a regression
            A.isetitem(position, A.iloc[:, position].cat.as_unordered().array)
    encoding = Encoding.learn(A)
    # The intercept stands for a category's first level.
    references = {column.names[0] for column in encoding.columns if len(column.names) > 1}
    kept = [name not in references for name in encoding.names]
    regressors = encoding.encode(A)[:, kept]
    if not np.isfinite(regressors).all():
        raise InputError("`A` has missing or infinite values. Leave those rows out with `subset`.")
    return regressors, [name for name in encoding.names if name not in references]


def _coefficients(fit: dict[str, Any], terms: list[str]) -> pd.DataFrame:
    estimate, std_error, t_value, p_value = require_finite(fit["table"]).T
    table = inference(estimate, std_error, fit["df"][0]).assign(p_value=p_value)
    table.insert(0, "term", terms)
    table.insert(3, "t_value", t_value)
    return table
