"""What a policy would have achieved in the experiment, with a standard error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.sums import dot, norm
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.inference import Estimate
from pygrf_targeting.evaluation.ranking import Ranking
from pygrf_targeting.policy.ladder import Ladder

# A free rung takes a sliver of the budget, so that it can be ranked. Any budget has room for those.
_SLIVER, _SLIVERS = 1e-200, 1e-100

# Taking the best of many ties the folds together more than a smooth fit does, whose rho is at most 1.
# With no effect anywhere, 95% intervals for a tree covered about 90% of the time at rho = 1.
CHOICE_RHO, TREE_RHO = 2.0, 3.0


@dataclass(frozen=True, eq=False)
class Trial:
    """An experiment's rows with their scores: a column per arm, against the control, higher being better."""

    design: Design
    folds: Integers
    scores: Floats


def arm_scores(
    outcome: Floats, arm: Floats, propensities: Floats, baseline: Floats, effects: Floats
) -> Floats:
    """AIPW scores of each arm against the control, which is arm 0 and the first column of `propensities`."""
    received = arm[:, None] == np.arange(propensities.shape[1])
    residual = outcome - baseline - np.sum(received[:, 1:] * effects, axis=1)
    inverse = received / propensities
    return np.asarray(effects + (inverse[:, 1:] - inverse[:, :1]) * residual[:, None])


@dataclass(frozen=True, eq=False)
class Spending:
    """Where each rung comes in its fold's spending: from `start` to `end`, per person.

    Tied rungs share one stretch. Rows without weight take no part.
    """

    ladder: Ladder
    loads: Floats  # by arm: see `Terms.loads`
    weights: Floats
    start: Floats
    end: Floats
    fold_total: Floats  # for each row, what buying every rung of its fold would take
    order: Integers  # the rungs' flat positions, fold by fold in the order of buying

    @classmethod
    def of(cls, ladder: Ladder, loads: Floats, weights: Floats, folds: Integers) -> "Spending":
        rungs = np.flatnonzero(~np.isnan(ladder.priority) & (weights > 0)[:, None])
        fold = folds[rungs // ladder.arm.shape[1]]
        paid = np.maximum((weights[:, None] * ladder.increments(loads)).take(rungs), _SLIVER)
        ranking = Ranking.of(ladder.priority.take(rungs), paid, fold)
        fold_weights = np.bincount(folds, weights)
        totals = np.bincount(fold, paid, len(fold_weights)) / np.where(fold_weights > 0, fold_weights, 1)
        start, end = np.full((2, *ladder.arm.shape), np.inf)
        start.put(rungs, ranking.start * totals[fold])
        end.put(rungs, ranking.end * totals[fold])
        order = rungs[np.concatenate(ranking.orders)] if len(rungs) else rungs
        return cls(ladder, loads, weights, start, end, totals[folds], order)

    @property
    def most(self) -> float:
        """The limit beyond which nothing more is bought in any fold."""
        return float(self.fold_total.max())

    def chances(self, limit: Floats | float) -> Floats:
        """Each row's chance of each arm under a limit per person, which may differ by row."""
        return self.ladder.chances(self._bought(limit), self.loads.shape[1])

    def chances_added(self, low: Floats | float, high: Floats | float) -> Floats:
        """How the chances change as the limit rises from `low` to `high`."""
        return self.ladder.chances(self._bought(high) - self._bought(low), self.loads.shape[1])

    def _bought(self, limit: Floats | float) -> Floats:
        limit = np.reshape(np.minimum(limit, np.finfo(float).max), (-1, 1))  # absent rungs end at infinity
        whole = self.end <= limit + _SLIVERS
        bought, begun = whole.astype(np.float64), np.flatnonzero((self.start < limit) & ~whole)
        start, reached = self.start.take(begun), np.broadcast_to(limit, whole.shape).flat[begun]
        bought.put(begun, (reached - start) / (self.end.take(begun) - start))
        return bought

    def path(self, scores: Floats, limits: Floats) -> Floats:
        """The mean score that each of the rising `limits` achieves."""
        start, end = self.start.take(self.order), self.end.take(self.order)  # in order, for a quick search
        gains = (self.ladder.increments(scores) * self.weights[:, None]).take(self.order)
        whole = np.searchsorted(limits + _SLIVERS, end)
        begun = np.minimum(np.searchsorted(limits, start, side="right"), whole)

        def from_on(position: Integers, values: Floats) -> Floats:
            return np.cumsum(np.bincount(position, values, len(limits) + 1), dtype=np.float64)[:-1]

        slope = np.divide(gains, end - start, out=np.zeros_like(gains), where=begun < whole)
        slopes, offsets = (from_on(begun, part) - from_on(whole, part) for part in (slope, slope * start))
        return np.asarray((from_on(whole, gains) + slopes * limits - offsets) / self.weights.sum())


@dataclass(frozen=True, eq=False)
class Valuation:
    """A policy at one limit. `rho` is the training noise of its ranking: see `rules.noise`."""

    trial: Trial
    spending: Spending
    limit: Floats | float
    rho: float

    @cached_property
    def chances(self) -> Floats:
        """Each row's chance of each arm but the control."""
        return self.spending.chances(self.limit)

    @property
    def arm_shares(self) -> Floats:
        return self._per_person(self.chances)

    def mean(self, by_arm: Floats) -> float:
        """The amount per person of something that is given for each arm."""
        return dot(self.spending.weights, _row_products(self.chances, by_arm))

    def gain(self, scores: Floats) -> Estimate:
        """The gain per person, treated or not, over treating nobody."""
        return self.gain_and_over_random(scores)[0]

    def gain_and_over_random(self, scores: Floats) -> tuple[Estimate, Estimate]:
        """Both at once, since the first takes its training noise from the second."""
        (value, influence), excess = self._with_influence(scores), self.over_random(scores)
        return Estimate(value, self.trial.design.totals(influence), excess.noise_variance), excess

    def over_random(self, scores: Floats) -> Estimate:
        """The gain over a lottery that spends as much on each arm."""
        weights, loads = self.spending.weights, self.spending.loads
        loads = np.where(self._per_person(loads) > 0, loads, 1.0)  # a free arm goes to as many people
        mean_loads = self._per_person(loads)
        centred = scores - loads * (self._per_person(scores) / mean_loads)
        lottery = self._per_person(self.chances * loads) / mean_loads
        value, influence = self._with_influence(centred)
        totals = self.trial.design.totals(influence - np.sum(centred * lottery, axis=1))
        if norm(totals) <= 1e-10 * norm(weights[:, None] * scores):
            return Estimate(0.0, np.zeros_like(totals))  # the policy is that lottery
        return Estimate.learned(value, totals, self.rho)

    def _with_influence(self, scores: Floats) -> tuple[float, Floats]:
        """Under a binding budget, a row's influence is net of those whom it displaces at the margin."""
        weights, (margin, excess) = self.spending.weights, self._margin
        received = _row_products(self.chances, scores)
        influence = received - dot(margin, scores) * excess
        return dot(weights, received), influence - dot(weights, influence)

    def _per_person(self, by_arm: Floats) -> Floats:
        return np.array([dot(self.spending.weights, column) for column in by_arm.T])

    @cached_property
    def _margin(self) -> tuple[Floats, Floats]:
        """Weights that give the score per unit of budget near the cutoff, and each row's excess use of it.

        Both are zero in folds where the budget does not bind.
        """
        spending = self.spending
        binds = spending.fold_total > self.limit * (1 + 1e-9)
        reach = self.trial.design.cutoff_reach * spending.most
        if not binds.any():
            return np.zeros_like(self.chances), np.zeros(len(binds))
        near = spending.chances_added(np.maximum(self.limit - reach, 0), self.limit + reach)
        near *= (spending.weights * binds)[:, None]
        excess = np.where(binds, _row_products(self.chances, spending.loads) - self.limit, 0)
        return near / (dot(near, spending.loads) or 1), excess


def _row_products(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", one, other))
