"""What one round of cross-fitting leaves to evaluate, and the gains that rules achieve on it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.inference import Estimate
from pygrf_targeting.evaluation.ranking import Ranking

_GRID = np.linspace(0, 1, 201)
_NOISE_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Priority:
    values: Floats  # higher goes first
    is_effect: bool = False
    noise_share: float = 0.0  # see `rules.noise`

    @property
    def rho(self) -> float:
        """What the dependence between folds adds to a contrast's variance, as a multiple of it.

        It is the ratio of noise to signal, with a margin: the noise is estimated, and tends to look
        small just when a test rejects by chance.
        """
        return min(1.0, _NOISE_MARGIN * self.noise_share / (1 - min(self.noise_share, 0.5)))


@dataclass(frozen=True, eq=False)
class Evidence:
    """Outcomes with their out-of-fold predictions. `sign` is -1 if a lower outcome is better, else 1."""

    design: Design
    outcome: Floats
    outcome_mean: Floats
    effect: Floats
    folds: Integers
    priorities: Mapping[str, Priority]
    sign: int = 1

    @property
    def df(self) -> int:
        return self.design.df

    @cached_property
    def score(self) -> Floats:
        """The AIPW score, in the outcome's own units: its mean in any group is that group's effect."""
        propensity = self.design.propensity
        deviation = self.design.treatment - propensity
        residual = self.outcome - self.outcome_mean - self.effect * deviation
        return self.effect + deviation / (propensity * (1 - propensity)) * residual

    @cached_property
    def average_effect(self) -> Estimate:
        return self.design.mean(self.score)

    def targeting(self, rule: str) -> "Targeting":
        priority = self.priorities[rule]
        ranking = Ranking.of(priority.values, self.design.weights, self.folds)
        benefit = self.sign * (self.score - self.average_effect.value)
        return Targeting(self.design, ranking, benefit, priority.rho)

    def predicted_effects(self, rules: Iterable[str]) -> dict[str, Floats]:
        """Those of `rules` whose priorities are effects, with these in the outcome's own units."""
        chosen = {rule: self.priorities[rule] for rule in rules}
        return {rule: self.sign * priority.values for rule, priority in chosen.items() if priority.is_effect}


@dataclass(frozen=True, eq=False)
class Targeting:
    """What treating in one order gains over treating at random. `benefit` is the score less its mean."""

    design: Design
    ranking: Ranking
    benefit: Floats
    rho: float

    @cached_property
    def marginal_benefit(self) -> Floats:
        """The benefit of those near each cutoff, on an even grid of shares.

        The cutoff is itself estimated: whoever enters displaces someone at the margin, so a row's
        influence is measured against this.
        """
        reach = self.design.cutoff_reach
        low, high = np.maximum(_GRID - reach, 0), np.minimum(_GRID + reach, 1)
        totals = self.ranking.running_total(self.benefit, self.design.weights, np.concatenate([low, high]))
        return np.asarray((totals[len(_GRID) :] - totals[: len(_GRID)]) / (high - low))

    def gain(self, share: float) -> Estimate:
        """The gain per person, treated or not, from treating this share."""
        return self._excess(0, share)

    def between(self, first: float, last: float) -> Estimate:
        """How far the mean benefit of those ranked between two shares exceeds everyone's."""
        return self._excess(first, last).times(1 / (last - first))

    def _excess(self, first: float, last: float) -> Estimate:
        value, influence = 0.0, np.zeros(len(self.benefit))
        for share, direction in ((last, 1), (first, -1)):
            if 0 < share < 1:
                excess = direction * (self.ranking.selected(share) - share)
                value += dot(self.design.weights * excess, self.benefit)
                influence += excess * (self.benefit - np.interp(share, _GRID, self.marginal_benefit))
        return self._estimate(value, influence)

    def area(self, target: str) -> Estimate:
        """grf's AUTOC or QINI."""
        weights = self.design.weights
        contribution = self.ranking.area_weights(target, weights) * self.benefit
        displaced = self.ranking.area_weights(target, weights, self.marginal_benefit)
        return self._estimate(dot(weights, contribution), contribution - displaced)

    def _estimate(self, value: float, influence: Floats) -> Estimate:
        return Estimate.learned(value, self.design.totals(influence - value), self.rho)
