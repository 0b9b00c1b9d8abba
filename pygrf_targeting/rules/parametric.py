"""Rules that regress the outcome on a few terms and the treatment, and rank by the effect that implies."""

from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.rules import fitting
from pygrf_targeting.rules.protocol import BaseRule, Rows, Training

# Predicted probabilities, and their complements, are kept above this multiple of their average.
CLIP_FACTOR = 0.05
_LASSO_VARIABLES = 5

# The columns that enter on their own, and those that also enter multiplied by the treatment.
_Columns = tuple[list[Floats], list[Floats]]


@dataclass(frozen=True)
class LogOddsTerms:
    """The baseline in log-odds and, for the hybrid, the forest's effect in log-odds."""

    low: float
    high: float
    hybrid: bool

    @classmethod
    def learn(cls, training: Training, hybrid: bool = False) -> "LogOddsTerms":
        mean = np.clip(np.average(training.outcome, weights=training.weights), 1e-6, 1 - 1e-6)
        return cls(float(CLIP_FACTOR * mean), float(1 - CLIP_FACTOR * (1 - mean)), hybrid)

    def columns(self, rows: Rows) -> _Columns:
        baseline = self._log_odds(rows.baseline)
        if not self.hybrid:
            return [baseline], []
        return [], [baseline, self._log_odds(rows.baseline + rows.effect) - baseline]

    def clipped(self, rows: Rows) -> Mask:
        used = np.array([rows.baseline, rows.baseline + rows.effect] if self.hybrid else [rows.baseline])
        return np.asarray(((used < self.low) | (used > self.high)).any(axis=0))

    def _log_odds(self, probability: Floats) -> Floats:
        return fitting.logit(np.clip(probability, self.low, self.high))


@dataclass(frozen=True)
class LevelTerms:
    """The baseline and, for the hybrid, the forest's effect, freed of the outcome's units."""

    centre: float
    scale: float
    hybrid: bool

    def columns(self, rows: Rows) -> _Columns:
        baseline = (rows.baseline - self.centre) / self.scale
        return [], [baseline, rows.effect / self.scale] if self.hybrid else [baseline]


@dataclass(frozen=True, eq=False)
class QuartileTerms:
    baseline: LogOddsTerms
    cuts: Floats

    def columns(self, rows: Rows) -> _Columns:
        return self.baseline.columns(rows)[0], [(rows.effect > cut).astype(np.float64) for cut in self.cuts]


@dataclass(frozen=True, eq=False)
class CovariateTerms:
    """Some columns of the design matrix, standardised, with missing values at the mean."""

    positions: Integers
    centres: Floats
    scales: Floats

    def columns(self, rows: Rows) -> _Columns:
        return [], list(np.nan_to_num((rows.design_matrix[:, self.positions] - self.centres) / self.scales).T)


Terms = LogOddsTerms | LevelTerms | QuartileTerms | CovariateTerms


@dataclass(frozen=True, eq=False)
class FittedRegression:
    terms: Terms
    is_logit: bool
    untreated: Floats  # the coefficients of the index without treatment
    treated: Floats  # those of what treatment adds to it

    @classmethod
    def fit(cls, terms: Terms, training: Training, is_logit: bool) -> "FittedRegression":
        main, interacted = _matrices(terms, training)
        matrix = np.hstack([main, interacted * training.treatment[:, None]])
        solve = fitting.logistic if is_logit else fitting.least_squares
        coefficients = solve(matrix, training.outcome, training.balancing_weights)
        return cls(terms, is_logit, coefficients[: main.shape[1]], coefficients[main.shape[1] :])

    def priority(self, rows: Rows) -> Floats:
        main, interacted = _matrices(self.terms, rows)
        shift = fitting.combine(interacted, self.treated)
        if not self.is_logit:
            return shift
        index = fitting.combine(main, self.untreated)
        return fitting.expit(index + shift) - fitting.expit(index)

    def num_clipped(self, rows: Rows) -> int:
        terms = self.terms.baseline if isinstance(self.terms, QuartileTerms) else self.terms
        return int(terms.clipped(rows).sum()) if isinstance(terms, LogOddsTerms) else 0


def _matrices(terms: Terms, rows: Rows) -> tuple[Floats, Floats]:
    alone, interacted = terms.columns(rows)
    constant = np.ones(len(rows))
    return np.array([constant, *alone, *interacted]).T, np.array([constant, *interacted]).T


@dataclass(frozen=True)
class Logit(BaseRule):
    """The paper's equation 2 (a constant effect in log-odds) or, as the hybrid, its equation 3."""

    name: str
    hybrid: bool
    is_effect = True
    needs_binary_outcome = True
    training_noise = "measured"

    @property
    def first_stage(self) -> tuple[str, ...]:
        return ("baseline", "effect") if self.hybrid else ("baseline",)

    def fit(self, training: Training) -> FittedRegression:
        return FittedRegression.fit(LogOddsTerms.learn(training, self.hybrid), training, is_logit=True)


@dataclass(frozen=True)
class Linear(BaseRule):
    """An effect that is linear in the baseline and, as the hybrid, in the forest's effect."""

    name: str
    hybrid: bool
    is_effect = True
    training_noise = "measured"

    @property
    def first_stage(self) -> tuple[str, ...]:
        return ("baseline", "effect") if self.hybrid else ("baseline",)

    def fit(self, training: Training) -> FittedRegression:
        terms = LevelTerms(float(training.outcome.mean()), float(training.outcome.std()) or 1.0, self.hybrid)
        return FittedRegression.fit(terms, training, is_logit=False)


@dataclass(frozen=True)
class LogitCateQuartiles(BaseRule):
    """A logit on the baseline, with its own effect in each quartile of the forest's effect."""

    name = "logit_cate_quartiles"
    is_effect = True
    needs_binary_outcome = True

    def fit(self, training: Training) -> FittedRegression:
        cuts = np.quantile(
            training.effect, [0.25, 0.5, 0.75], weights=training.weights, method="inverted_cdf"
        )
        return FittedRegression.fit(
            QuartileTerms(LogOddsTerms.learn(training), cuts), training, is_logit=True
        )


@dataclass(frozen=True)
class LassoLogit(BaseRule):
    """A logit on the five covariates that a lasso picks first, each interacted with the treatment."""

    name = "lasso_logit"
    is_effect = True
    first_stage = ()
    needs_binary_outcome = True

    def fit(self, training: Training) -> FittedRegression:
        observed = np.ma.masked_invalid(training.design_matrix)
        centres, spreads = observed.mean(axis=0).filled(0), observed.std(axis=0).filled(0)
        everything = CovariateTerms(np.arange(len(centres)), centres, np.where(spreads > 0, spreads, 1))
        standardised = np.array(everything.columns(training)[1]).T
        chosen = fitting.lasso_selection(
            standardised, training.outcome, training.balancing_weights, _LASSO_VARIABLES
        )
        terms = CovariateTerms(chosen, centres[chosen], everything.scales[chosen])
        return FittedRegression.fit(terms, training, is_logit=True)
