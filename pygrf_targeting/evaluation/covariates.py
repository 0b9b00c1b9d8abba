"""Tables about the covariates: balance, who is targeted, and projection."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.checks import fraction
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import column_sums, norm
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import TWO_SIDED_NOTE, Estimate, summary, with_intervals
from pygrf_targeting.evaluation.regression import regress


def balance(design: Design, columns: Mapping[str, Floats]) -> Result:
    rows = []
    for name, values in _with_missing_indicators(columns).items():
        observed, filled = np.isfinite(values) * 1.0, np.nan_to_num(values)
        (control, _), (treated, _) = (design.arm_mean(filled, arm, observed) for arm in (0, 1))
        difference, influence = design.mean_difference(filled, observed)
        mean, _ = design.group_mean(filled, observed)
        variance, _ = design.group_mean((filled - mean) ** 2, observed)
        rows.append(
            {
                "covariate": name,
                "control": control,
                "treated": treated,
                **_difference(design, values, difference, influence).cells(pooled=False),
                "standardized": difference / np.sqrt(variance) if _varies(values) else np.nan,
                "rows": int(observed.sum()),
            }
        )
    notes = [
        "The estimate is the treated mean less the control mean, over rows with a value.",
        TWO_SIDED_NOTE,
    ]
    if np.ptp(design.propensity) > 0:
        notes.insert(1, "Means are weighted by the design's propensities.")
    return Result("Balance of covariates", with_intervals(pd.DataFrame(rows), design.df), notes)


def profile(repeats: Sequence[Evidence], rule: str, columns: Mapping[str, Floats], share: float) -> Result:
    """Covariate means among the share that a rule treats first, and the share that it treats last."""
    if fraction("share", share, ends=False) > 0.5:
        raise InputError(
            f"`share` is the size of both the top and bottom group, so at most 0.5, not {share}."
        )

    design = repeats[0].design

    def table(evidence: Evidence) -> pd.DataFrame:
        ranking, rows = evidence.targeting(rule).ranking, []
        first, last = ranking.selected(share), 1 - ranking.selected(1 - share)
        for name, values in _with_missing_indicators(columns).items():
            (top, top_influence), (bottom, bottom_influence) = (
                design.group_mean(np.nan_to_num(values), group * np.isfinite(values))
                for group in (first, last)
            )
            difference = _difference(design, values, top - bottom, top_influence - bottom_influence)
            rows.append({"covariate": name, "top": top, "bottom": bottom, **difference.cells(pooled=False)})
        return pd.DataFrame(rows)

    notes = [
        f"Means among the {share:.0%} treated first (top) and last (bottom), and their difference.",
        "This describes the rule as fitted. It is no evidence that effects differ.",
        TWO_SIDED_NOTE,
    ]
    return Result(f"Whom {rule} treats first and last", summary(list(map(table, repeats)), design.df), notes)


def projection(repeats: Sequence[Evidence], columns: Mapping[str, Floats]) -> Result:
    """The regression of the scores on a constant and `columns`, which must be complete."""
    design = repeats[0].design
    matrix = np.column_stack([np.ones(len(design.weights)), *columns.values()])
    centres = np.append(0, column_sums(design.weights, matrix[:, 1:]))
    centred = matrix - centres
    independent = np.abs(np.diag(np.linalg.qr(centred, mode="r"))) > 1e-9 * np.linalg.norm(matrix, axis=0)
    if len(independent) >= design.num_units or not independent.all():
        name = [*columns][min(int(np.argmin(independent)), len(columns)) - 1]
        raise InputError(
            f"Cannot project on {name!r}: it is constant, or follows from the columns before it, or "
            "there are more columns than clusters. Leave it out."
        )
    uncentre = np.eye(len(centres))
    uncentre[0, 1:] = -centres[1:]

    def table(evidence: Evidence) -> pd.DataFrame:
        coefficients, totals = regress(centred, evidence.score, design)
        errors = np.linalg.norm(totals @ uncentre.T, axis=0)
        return pd.DataFrame(
            {"term": ["intercept", *columns], "estimate": uncentre @ coefficients, "std_error": errors}
        )

    notes = ["The regression of the cross-fitted scores on these terms, with HC3 errors.", TWO_SIDED_NOTE]
    return Result(
        "Best linear projection of the effect", summary(list(map(table, repeats)), design.df), notes
    )


def _with_missing_indicators(columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """The columns, then one that marks the gaps of each that has any. A category's levels share one."""

    def source(name: str) -> tuple[str, bytes]:
        return name.partition("=")[0], np.isnan(columns[name]).tobytes()

    marks = {}
    for (prefix, _), (name, *others) in groupby(columns, source):
        if (gaps := np.isnan(columns[name])).any():
            # A label may hold "=" too, as in "=1 if married".
            are_levels = others and prefix and f"{prefix} (missing)" not in marks
            marks[f"{prefix if are_levels else name} (missing)"] = gaps * 1.0
    return {**columns, **marks}


def _varies(values: Floats) -> bool:
    observed = values[np.isfinite(values)]
    return bool(observed.size and np.ptp(observed) > 0)


def _difference(design: Design, values: Floats, difference: float, influence: Floats) -> Estimate:
    """A difference in means. One that is zero by construction is not left to rounding error to test."""
    totals = design.totals(influence)
    if max(abs(difference), norm(totals)) <= 1e-11 * np.abs(np.nan_to_num(values)).max():
        return Estimate(0.0, np.zeros(1))
    return Estimate(difference, totals)
