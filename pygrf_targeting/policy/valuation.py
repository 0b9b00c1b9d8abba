"""What a policy would have achieved in the experiment, with a standard error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.inference import Estimate
from pygrf_targeting.evaluation.ranking import Ranking
from pygrf_targeting.policy.ladder import Ladder

# A free rung takes a sliver of the budget, so that it can be ranked. Any budget has room for those.
_SLIVER, _SLIVERS = 1e-200, 1e-100


@dataclass(frozen=True, eq=False)
class Trial:
    """An experiment's rows with their scores: a column per arm, against the control, higher being better."""

    design: Design
    folds: Integers
    scores: Floats

    @property
    def df(self) -> int:
        return self.design.num_units - 1

    def average(self, values: Floats) -> Estimate:
        mean = float(self.design.weights @ values)
        return Estimate(mean, self.design.totals(values - mean))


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

    @classmethod
    def of(cls, ladder: Ladder, loads: Floats, weights: Floats, folds: Integers) -> "Spending":
        rows, rungs = np.nonzero(~np.isnan(ladder.priority) & (weights > 0)[:, None])
        fold = folds[rows]
        paid = np.maximum(weights[rows] * ladder.increments(loads)[rows, rungs], _SLIVER)
        ranking = Ranking.of(ladder.priority[rows, rungs], paid, fold)
        per_person = np.bincount(fold, paid)[fold] / np.bincount(folds, weights)[fold]
        start, end = np.full((2, *ladder.arm.shape), np.inf)
        start[rows, rungs], end[rows, rungs] = ranking.start * per_person, ranking.end * per_person
        return cls(ladder, loads, weights, start, end)

    @property
    def most(self) -> float:
        """The limit beyond which nothing more is bought in any fold."""
        return float(self.end.max(where=self.end < np.inf, initial=0))

    def bought(self, limit: Floats | float) -> Floats:
        """Each rung's chance under a limit per person, which may differ by row."""
        limit = np.reshape(limit, (-1, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            part = np.where(self.start < limit, (limit - self.start) / (self.end - self.start), 0)
        return np.where((self.end <= limit + _SLIVERS) & (self.end < np.inf), 1.0, part)

    def path(self, scores: Floats, limits: Floats) -> Floats:
        """The mean score that each of the rising `limits` achieves."""
        exists = self.end < np.inf
        start, end = self.start[exists], self.end[exists]
        gains = (self.ladder.increments(scores) * self.weights[:, None])[exists]
        whole = np.searchsorted(limits + _SLIVERS, end)
        begun = np.minimum(np.searchsorted(limits, start, side="right"), whole)

        def from_on(position: Integers, values: Floats) -> Floats:
            return np.cumsum(np.bincount(position, values, len(limits) + 1))[:-1]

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
    def _bought(self) -> Floats:
        return self.spending.bought(self.limit)

    @cached_property
    def treated(self) -> Floats:
        """Each row's chance of being given some arm."""
        return self._bought[:, 0]

    def received(self, by_arm: Floats) -> Floats:
        """Each row's expected amount of something that is given for each arm."""
        return np.asarray(np.sum(self._bought * self.spending.ladder.increments(by_arm), axis=1))

    def mean(self, by_arm: Floats) -> float:
        return float(self.spending.weights @ self.received(by_arm))

    @cached_property
    def arm_shares(self) -> Floats:
        return self._by_arm(np.ones_like(self.spending.loads))

    def gain(self, scores: Floats) -> Estimate:
        """The gain per person, treated or not, over treating nobody."""
        value, influence = self._with_influence(scores)
        noise = self.over_random(scores).noise_variance if self.rho else 0.0
        return Estimate(value, self.trial.design.totals(influence), noise)

    def over_random(self, scores: Floats) -> Estimate:
        """The gain over a lottery that spends as much on each arm."""
        weights, loads = self.spending.weights, self.spending.loads
        loads = np.where(weights @ loads > 0, loads, 1.0)  # a free arm goes to as many people
        centred = scores - loads * (weights @ scores) / (weights @ loads)
        chances = self._by_arm(loads) / (weights @ loads)
        value, influence = self._with_influence(centred)
        totals = self.trial.design.totals(influence - centred @ chances)
        if np.linalg.norm(totals) <= 1e-10 * np.linalg.norm(weights[:, None] * scores):
            return Estimate(0.0, np.zeros_like(totals))  # the policy is that lottery
        return Estimate.learned(value, totals, self.rho)

    def _by_arm(self, by_arm: Floats) -> Floats:
        return np.array([self.mean(by_arm * only) for only in np.eye(by_arm.shape[1])])

    def _with_influence(self, scores: Floats) -> tuple[float, Floats]:
        """Under a binding budget, a row's influence is net of those whom it displaces at the margin."""
        weights, ladder = self.spending.weights, self.spending.ladder
        received, used = self.received(scores), self.received(self.spending.loads)
        value, influence = float(weights @ received), received
        if (margin := self._margin) is not None:
            near, binds = margin
            load = np.sum(near * ladder.increments(self.spending.loads))
            price = np.sum(near * ladder.increments(scores)) / load if load > 0 else 0.0
            influence = received - price * binds * (used - np.minimum(self.limit, self.spending.most))
        return value, influence - weights @ influence

    @cached_property
    def _margin(self) -> tuple[Floats, Floats] | None:
        """The weights of the rungs near the cutoff, and whether the budget binds in each row's fold."""
        spending, folds = self.spending, self.trial.folds
        unbought = np.sum((1 - self._bought) * (spending.end < np.inf), axis=1)
        binds = (np.bincount(folds, unbought) > 1e-9)[folds]
        if not binds.any():
            return None
        reach = min(0.25, 0.5 * self.trial.design.num_units**-0.2) * spending.most
        near = spending.bought(self.limit + reach) - spending.bought(np.maximum(self.limit - reach, 0))
        return near * (spending.weights * binds)[:, None], binds * 1.0
