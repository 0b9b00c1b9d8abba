"""The paper's tables that combine studies, or split one. None of them grows a forest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.data import views
from pygrf_targeting.evaluation.covariates import balance
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.inference import TWO_SIDED_NOTE, Estimate, with_intervals
from pygrf_targeting.evaluation.subgroups import Subgroups
from pygrf_targeting.replication.stacking import stack
from pygrf_targeting.study import Study

_METHODS_NOTE = (
    "mean_difference weights the arms by the design's propensities. aipw_known uses those in the score, "
    "and aipw_estimated, the paper's \"AIPW\", uses a forest's estimates."
)


def by_propensity(known: Study, estimated: Study, method: Callable[[Study], Result]) -> Result:
    """Any result with the known and with the estimated propensity: table 1 for `Study.calibration`."""
    _check_pair(known, estimated)
    parts: dict[tuple[object, ...], Result] = {("known",): method(known), ("estimated",): method(estimated)}
    return stack(parts["known",].title, ["propensity"], parts)


def average_effects(known: Study, estimated: Study, by: str | None = None) -> Result:
    """Table 4: the average effect three ways, for everyone and for each `batch` of the column `by`."""
    _check_pair(known, estimated)
    tables = [_three_ways(known, estimated, np.ones(len(known.experiment), bool)).assign(batch="all")]
    if by is not None:
        groups = views.groups(known.experiment, by)
        tables += [_three_ways(known, estimated, rows).assign(batch=name) for name, rows in groups.items()]
    table = pd.concat(tables).set_index("batch").reset_index()
    return Result("Average effect of treatment", table, [_METHODS_NOTE, TWO_SIDED_NOTE])


def moderator_effects(known: Study, estimated: Study, by: str) -> Subgroups:
    """Figure 4: effects by a binary column, and in groups of the same sizes that the causal forest picks."""
    _check_pair(known, estimated)
    aipw = {"aipw_known": known.moderator(by), "aipw_estimated": estimated.moderator(by)}
    differences = [
        _three_ways(known, estimated, rows).head(1).assign(by=by, group=group)
        for group, rows in views.groups(known.experiment, by).items()
    ]
    table = pd.concat([*differences, *(result.table.assign(method=name) for name, result in aipw.items())])
    table["std_error_pooled"] = table["std_error_pooled"].fillna(table["std_error"])  # no rule was learned
    table = table.set_index(["by", "group", "method"]).reset_index()
    first = aipw["aipw_known"]
    return Subgroups(first.title, table, [_METHODS_NOTE, *first.notes])


def balance_by(study: Study, by: str) -> Result:
    """Table 3: the balance of covariates within each `batch` of the column `by`."""
    experiment, design = study.experiment, study.repeats[0].design
    if experiment.known_propensity is None:
        raise InputError("Balance by batch needs the design's propensities. Give `propensity` or `strata`.")
    columns = views.encoded(experiment, [*experiment.covariates, *experiment.controls])
    parts: dict[tuple[object, ...], Result] = {}
    for batch, rows in views.groups(experiment, by).items():
        present = {
            name: values[rows] for name, values in columns.items() if np.nan_to_num(values[rows]).any()
        }
        parts[batch,] = balance(_within(design, rows), present)
    return stack("Balance of covariates", ["batch"], parts)


def binary_importance(study: Study) -> Result:
    """The check on binary covariates, which a count of splits undervalues, as each can split only once."""
    importance = study.variable_importance()
    table = importance.table.query("is_binary").sort_values("share_of_trees", ascending=False, kind="stable")
    columns = ["covariate", "share_of_trees", "importance"]
    return Result("Binary covariates that the causal forest splits on", table[columns], importance.notes)


def _three_ways(known: Study, estimated: Study, rows: Mask) -> pd.DataFrame:
    """The effect among some rows, from the first draw of the folds."""
    design = _within(known.repeats[0].design, rows)
    difference, influence = design.mean_difference(known.experiment.y[rows])
    found = {"mean_difference": Estimate(difference, design.totals(influence))}
    for method, study in (("aipw_known", known), ("aipw_estimated", estimated)):
        design, score = _within(study.repeats[0].design, rows), study.repeats[0].score[rows]
        mean = dot(design.weights, score)
        found[method] = Estimate(mean, design.totals(score - mean))
    table = pd.DataFrame([{"method": name, **effect.cells(pooled=False)} for name, effect in found.items()])
    return with_intervals(table, len(np.unique(known.repeats[0].design.units[rows])) - 1)


def _within(design: Design, rows: Mask) -> Design:
    units = np.unique(design.units[rows], return_inverse=True)[1]
    if not units.any():
        raise InputError("A group lies within one cluster, so it has no standard error. Use larger groups.")
    return replace(
        design,
        treatment=design.treatment[rows],
        propensity=design.propensity[rows],
        weights=design.weights[rows] / design.weights[rows].sum(),
        units=units,
        strata=None if design.strata is None else design.strata[rows],
    )


def _check_pair(known: Study, estimated: Study) -> None:
    first, second = known.experiment, estimated.experiment
    same_rows = np.array_equal(first.y, second.y) and np.array_equal(first.w, second.w)
    if first.known_propensity is None or second.known_propensity is not None or not same_rows:
        raise InputError("Give a study with a known propensity, and then `with_estimated_propensity` of it.")
