"""The regressions of the T-learner: the outcome without treatment, with it, and with it at each dose."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.crossfit.settings import derive_seed


class Regression(Protocol):
    def predict(self, matrix: Floats, /) -> Any: ...


@dataclass(frozen=True, eq=False)
class DoseSample:
    covariates: Floats
    dose: Floats
    outcome: Floats
    weights: Floats
    units: Integers

    def take(self, rows: Integers) -> "DoseSample":
        return DoseSample(*(values[rows] for values in vars(self).values()))

    def resample(self, seed: int) -> "DoseSample":
        """Whole units, drawn with replacement among the untreated, the treated and the mixed."""
        random, sizes = np.random.default_rng(seed), np.bincount(self.units)
        treated = np.bincount(self.units, self.dose > 0)
        kind, draws = (treated > 0) * 1 + (treated == sizes), np.zeros_like(sizes)
        for members in (np.flatnonzero(kind == one) for one in np.unique(kind)):
            draws += np.bincount(random.choice(members, len(members)), minlength=len(sizes))
        return self.take(np.repeat(np.arange(len(self.units)), draws[self.units]))


@dataclass(frozen=True, eq=False)
class DoseModel:
    untreated: Regression
    dosed: Regression
    averages: Floats  # ATE, ATT and ATU

    @classmethod
    def fit(
        cls, sample: DoseSample, learner: Any, num_trees: int, seed: int, resources: Resources
    ) -> "DoseModel":
        treated, outcome, weights = sample.dose > 0, sample.outcome, sample.weights

        def regression(matrix: Floats, rows: np.ndarray, purpose: str) -> Regression:
            if learner is None:
                grower = Grower(
                    matrix[rows], sample.units[rows], num_trees, derive_seed(seed, purpose), resources
                )
                return grower.regression(outcome[rows], weights[rows])[0]
            from sklearn.base import clone

            model = clone(learner)
            # An estimator left unseeded would give other numbers on each run.
            unseeded = [
                name
                for name, value in model.get_params().items()
                if name.endswith("random_state") and value is None
            ]
            model.set_params(**dict.fromkeys(unseeded, derive_seed(seed, purpose)))
            model.fit(
                matrix[rows],
                outcome[rows],
                **({"sample_weight": weights[rows]} if np.ptp(weights) > 0 else {}),
            )
            fitted: Regression = model
            return fitted

        untreated = regression(sample.covariates, ~treated, "untreated")
        without = np.ravel(untreated.predict(sample.covariates))
        with_any = np.ravel(regression(sample.covariates, treated, "treated").predict(sample.covariates))
        averages = [
            np.average(with_any - without, weights=weights),
            np.average(outcome - without, weights=weights * treated),
            np.average(with_any - outcome, weights=weights * ~treated),
        ]
        dosed = regression(np.column_stack([sample.covariates, sample.dose]), treated, "dosed")
        return cls(untreated, dosed, np.array(averages))

    def effects(self, covariates: Floats, doses: Floats) -> Floats:
        """The effect for each row at each of its `doses`, which has a row for each. A dose of 0 has none."""
        without = np.ravel(self.untreated.predict(covariates))
        inputs = np.column_stack([np.repeat(covariates, doses.shape[1], axis=0), doses.ravel()])
        return np.where(
            doses > 0, np.reshape(self.dosed.predict(inputs), doses.shape) - without[:, None], 0.0
        )
