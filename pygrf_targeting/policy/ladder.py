"""The order in which a growing budget is spent, and the lottery where it runs out.

Each row has a ladder of arms, starting from the control. A rung has a priority, and the budget buys rungs
from the highest priority down. With one treatment, a ladder has one rung.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask

# Sums of costs are rounded: 0.1 + 0.1 + 0.1 must fit a budget of 0.3.
_SLACK = 1 + 1e-10


@dataclass(frozen=True, eq=False)
class Ladder:
    """Arrays of rows by rungs. Along a row the priorities fall, and are NaN beyond its last rung."""

    priority: Floats
    arm: Integers  # the arm that the rung leads to, from 1; beyond the last rung, that rung's

    @classmethod
    def of_best_arm(cls, worth: Floats, only_positive: bool) -> "Ladder":
        """One rung, to the arm that is worth most. `worth` has a column for each arm but the control."""
        best = worth.max(axis=1, keepdims=True)
        usable = (best > 0) | (not only_positive)
        return cls(np.where(usable, best, np.nan), (worth.argmax(axis=1, keepdims=True) + 1) * usable)

    @classmethod
    def of_choice(cls, arms: Integers) -> "Ladder":
        """One rung, to an arm that is already chosen; none where that is the control."""
        return cls(np.where(arms > 0, 1.0, np.nan)[:, None], arms[:, None])

    @classmethod
    def mixed(cls, ladders: Sequence["Ladder"], choice: Integers) -> "Ladder":
        """For each row, its ladder in the one of `ladders` that `choice` says."""
        rows = np.arange(len(choice))
        priorities, arms = np.array([one.priority for one in ladders]), np.array([one.arm for one in ladders])
        return cls(priorities[choice, rows], arms[choice, rows])

    @classmethod
    def of_hull(cls, benefit: Floats, cost: Floats) -> "Ladder":
        """The rising part of each row's upper convex hull of (cost, benefit), by benefit per unit of cost."""
        rows = np.arange(len(benefit))[:, None]
        priority, arm = np.full(benefit.shape, np.nan), np.zeros(benefit.shape, np.int64)
        current, reached, paid = np.zeros_like(rows), np.zeros(rows.shape), np.zeros(rows.shape)
        ceiling = np.full(rows.shape, np.inf)
        for rung in range(benefit.shape[1]):
            better = benefit > reached
            with np.errstate(divide="ignore", invalid="ignore"):
                slope = np.where(better, (benefit - reached) / np.maximum(cost - paid, 0), -np.inf)
            steepest = slope.max(axis=1, keepdims=True)
            farthest = np.where(slope == steepest, benefit, -np.inf).argmax(axis=1, keepdims=True)
            climbs = better.any(axis=1, keepdims=True)
            current = np.where(climbs, farthest + 1, current)
            reached = np.where(climbs, benefit[rows, farthest], reached)
            paid = np.where(climbs, cost[rows, farthest], paid)
            steepest = np.minimum(steepest, ceiling)  # rounding must not put a rung before the one below it
            ceiling = np.nextafter(steepest, -np.inf)
            priority[:, [rung]], arm[:, [rung]] = np.where(climbs, steepest, np.nan), current
        return cls(priority, arm)

    def take(self, rows: Integers | Mask) -> "Ladder":
        return Ladder(self.priority[rows], self.arm[rows])

    def increments(self, by_arm: Floats) -> Floats:
        """What each rung adds to a quantity that is given for each arm and is zero for the control."""
        reached = np.take_along_axis(np.pad(by_arm, ((0, 0), (1, 0))), self.arm, axis=1)
        return np.diff(reached, axis=1, prepend=0)

    def chances(self, bought: Floats, num_arms: int) -> Floats:
        """Each row's chance of each arm but the control, from each rung's chance of being bought."""
        if bought.shape[1] == 1:  # the usual case, and several times as quick
            return np.asarray(bought * (self.arm == np.arange(1, num_arms + 1)))
        stops_there = -np.diff(bought, axis=1, append=0)
        cells = self.arm + (num_arms + 1) * np.arange(len(bought))[:, None]
        totals = np.bincount(cells.ravel(), stops_there.ravel(), len(bought) * (num_arms + 1))
        return np.asarray(totals.reshape(len(bought), -1)[:, 1:], np.float64)

    def _cutoff(self, loads: Floats, limit: float) -> tuple[Mask, Mask, float]:
        """The rungs that `limit` buys for sure, those tied where it runs out, and what is left for these."""
        exists = ~np.isnan(self.priority)
        levels, level = np.unique(-self.priority[exists], return_inverse=True)
        spent = np.concatenate([[0], np.cumsum(np.bincount(level, loads[exists]))])
        beyond = np.flatnonzero(spent > limit * _SLACK)
        if not len(beyond):
            return exists, np.zeros_like(exists), 0.0
        marginal = -levels[beyond[0] - 1]
        return self.priority > marginal, self.priority == marginal, limit * _SLACK - spent[beyond[0] - 1]

    def draw(self, loads_by_arm: Floats, limit: float, seed: int) -> tuple[Integers, Floats]:
        """Each row's arm within `limit`, and the probability that it had of each arm but the control."""
        loads = self.increments(loads_by_arm)
        sure, tied, left = self._cutoff(loads, limit)
        won, chance = sure.copy(), sure.astype(np.float64)
        won[tied], chance[tied] = lottery(loads[tied], left, seed)
        arm = np.pad(self.arm, ((0, 0), (1, 0)))[np.arange(len(won)), won.sum(axis=1)]
        return arm, self.chances(chance, loads_by_arm.shape[1])


def lottery(loads: Floats, limit: float, seed: int) -> tuple[Mask, Floats]:
    """Who wins among tied candidates whose loads together exceed `limit`, and each one's chance.

    They stand in a circle in random order, and win from a random start for as long as they fit. So the limit
    always holds, and the chances, which are those given the order, are exact even if the loads differ.
    """
    count = len(loads)
    if not count:
        return np.zeros(0, bool), np.zeros(0)
    random = np.random.default_rng(seed)
    order, start = random.permutation(count), random.integers(count)
    passed = np.concatenate([[0], np.cumsum(np.tile(loads[order], 2))])
    starts = np.arange(count)
    ends = np.minimum(np.searchsorted(passed, passed[:count] + limit, side="right") - 1, starts + count)
    covered = np.cumsum(np.bincount(starts, minlength=2 * count) - np.bincount(ends, minlength=2 * count))
    won, chance = np.zeros(count, bool), np.empty(count)
    won[order[np.arange(start, ends[start]) % count]] = True
    chance[order] = (covered[:count] + covered[count:]) / count
    return won, chance
