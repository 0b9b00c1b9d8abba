"""Rules whose second stage is another forest."""

from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.forests import Grower
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest
from pygrf_targeting.rules.direct import Column
from pygrf_targeting.rules.protocol import BaseRule, Rows, Training

MAX_TREES = 500
# The "strongly regularized" forest: a node keeps one in this many training rows from each arm.
ROWS_PER_NODE_SIZE = 50


def _grower(matrix: Floats, training: Training, purpose: str) -> Grower:
    num_trees, seed = min(training.num_trees, MAX_TREES), derive_seed(training.seed, purpose)
    return Grower(matrix, training.clusters, num_trees, seed, training.resources)


@dataclass(frozen=True)
class FittedPrediction:
    forest: CompiledForest
    lowest_first: bool

    def priority(self, rows: Rows) -> Floats:
        return self.forest.predict(rows.design_matrix) * (-1 if self.lowest_first else 1)


@dataclass(frozen=True)
class Predicted(BaseRule):
    """Ranks by a forest's prediction, from the covariates, of a column that will not be known in time."""

    name: str
    column: str
    lowest_first: bool
    is_effect = False
    first_stage = ()

    @property
    def training_columns(self) -> tuple[str, ...]:
        return (self.column,)

    def fit(self, training: Training) -> FittedPrediction:
        return self.fit_out_of_bag(training)[0]

    def fit_out_of_bag(self, training: Training) -> tuple[FittedPrediction, Floats]:
        target = training.columns[self.column]
        grower = replace(_grower(training.design_matrix, training, "predicted"), out_of_bag=True)
        forest, sums = grower.regression(target, training.weights, fitted_on=~np.isnan(target))
        sign = -1 if self.lowest_first else 1
        return FittedPrediction(forest, self.lowest_first), sign * forest.predict_from(sums)


@dataclass(frozen=True)
class FittedCateFromBaseline:
    forest: CompiledForest
    with_effect: bool
    with_covariates: bool
    extra: Column | FittedPrediction | None

    def priority(self, rows: Rows) -> Floats:
        extra = None if self.extra is None else self.extra.priority(rows)
        return self.forest.predict(_features(rows, self.with_effect, self.with_covariates, extra))


def _features(rows: Rows, with_effect: bool, with_covariates: bool, extra: Floats | None) -> Floats:
    features = [rows.baseline]
    if with_effect:
        features.append(rows.effect)
    if with_covariates:
        features.append(rows.design_matrix)
    if extra is not None:
        features.append(np.where(np.isfinite(extra), extra, np.nan))
    return np.column_stack(features)


@dataclass(frozen=True)
class CateFromBaseline(BaseRule):
    """A causal forest with large leaves, on the predicted baseline and perhaps more."""

    name: str
    with_effect: bool = False
    with_covariates: bool = False
    extra: Column | Predicted | None = None
    is_effect = True

    @property
    def columns(self) -> tuple[str, ...]:
        return self.extra.columns if self.extra else ()

    @property
    def training_columns(self) -> tuple[str, ...]:
        return self.extra.training_columns if self.extra else ()

    def fit(self, training: Training) -> FittedCateFromBaseline:
        extra, extra_values = self.extra.fit_out_of_bag(training) if self.extra else (None, None)
        features = _features(training, self.with_effect, self.with_covariates, extra_values)
        propensity = training.propensity
        rarer_arm = min(training.treatment.sum(), (1 - training.treatment).sum())
        node_size = max(5, int(2 * rarer_arm) // ROWS_PER_NODE_SIZE)
        grower = replace(_grower(features, training, "second stage"), options={"min_node_size": node_size})
        forest, _ = grower.causal(
            training.outcome,
            training.treatment,
            training.baseline + propensity * training.effect,
            propensity,
            # A causal forest weights rows by the variance of their treatment; this undoes that.
            training.weights / (propensity * (1 - propensity)),
        )
        return FittedCateFromBaseline(forest, self.with_effect, self.with_covariates, extra)


def predicted(column: str, *, name: str | None = None, lowest_first: bool = False) -> Predicted:
    """Rank by the prediction of a column, like the paper's "Predicted Enrollment"."""
    return Predicted(name or f"predicted_{column}", column, lowest_first)


def baseline_plus(rule: Column | Predicted, *, name: str | None = None) -> CateFromBaseline:
    """Rank by a causal forest on the baseline and `column(...)` or `predicted(...)`."""
    if not isinstance(rule, Column | Predicted):
        raise InputError(
            f"`baseline_plus` takes `rules.column(...)` or `rules.predicted(...)`, not {rule!r}."
        )
    return CateFromBaseline(name or f"cate_from_baseline_and_{rule.name}", extra=rule)
