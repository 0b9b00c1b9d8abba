"""Whether predicted effects can be taken at face value."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.evaluation.inference import NOISE_NOTE, Estimate, summary
from pygrf_targeting.evaluation.regression import regress

_COLUMNS = ["rule", "estimate", "std_error", "std_error_pooled"]


def calibration(repeats: Sequence[Evidence], rules: Sequence[str]) -> Result:
    """The slope of actual on predicted effects, for those of `rules` whose priorities are effects."""

    def table(evidence: Evidence) -> pd.DataFrame:
        rows = [
            {"rule": rule, **_slope(evidence, predicted, evidence.priorities[rule]).cells()}
            for rule, predicted in evidence.predicted_effects(rules).items()
        ]
        return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[1:], float))

    notes = [
        "A slope of 1 means that predicted differences in effect are real, and 0 that they are noise. "
        "Only rules that predict effects have one, and only if their predictions vary.",
        "Intervals are 95%. p-values are one-sided, for a slope above 0.",
        NOISE_NOTE,
    ]
    slopes = summary(list(map(table, repeats)), repeats[0].df, "greater")
    return Result("Calibration of predicted effects", slopes, notes)


def _slope(evidence: Evidence, predicted: Floats, priority: Priority) -> Estimate:
    design, folds = evidence.design, evidence.folds
    # A fold's mean prediction is negatively correlated with its own effect, so it is taken out.
    fold_means = np.bincount(folds, design.weights * predicted) / np.bincount(folds, design.weights)
    centred = predicted - fold_means[folds]
    if np.abs(centred).max() <= 1e-9 * np.abs(predicted).max():
        return Estimate(np.nan, np.array([np.nan]))
    deviation = design.treatment - design.propensity
    matrix = np.column_stack([deviation, deviation * centred])
    coefficients, totals = regress(matrix, evidence.outcome - evidence.outcome_mean, design)
    # Unlike a rank, a slope depends on the predictions' spread, which by chance can be less than their noise.
    return Estimate.learned(float(coefficients[1]), totals[:, 1], max(priority.rho, priority.noise_share))
