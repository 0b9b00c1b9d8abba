"""How the experiment was randomised, which decides every standard error."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation.inference import Estimate


@dataclass(frozen=True, eq=False)
class Design:
    """`units` code the independent groups of rows. `strata`, where not -1, are strata of many units."""

    treatment: Floats
    propensity: Floats
    weights: Floats  # they sum to 1
    units: Integers
    strata: Integers | None = None

    @cached_property
    def num_units(self) -> int:
        return int(self.units.max()) + 1

    @property
    def df(self) -> int:
        return self.num_units - 1

    @property
    def cutoff_reach(self) -> float:
        """How far either side of a cutoff, as a share of the ranking, counts as being at the margin."""
        return min(0.25, 0.5 * float(self.num_units**-0.2))

    def totals(self, influence: Floats) -> Floats:
        """Independent terms whose squares sum to the variance of a weighted mean of `influence`.

        `influence` has one value per row and a weighted mean of 0.
        """
        terms, imbalances = self.weights * influence, np.empty(0)
        if self.strata is not None:
            terms, imbalances = self._within_strata(influence)
        by_unit = np.bincount(self.units, terms) * np.sqrt(self.num_units / (self.num_units - 1))
        return np.concatenate([by_unit, imbalances])

    def _within_strata(self, influence: Floats) -> tuple[Floats, Floats]:
        """Take out what a stratum's count of treated units explains, since the design fixed that count.

        What the count, as it fell, does add to the estimate is returned as one more term per stratum.
        It is zero when the propensity is the stratum's treated share.
        """
        cell, cell_weight, share, small_sample = self._cells
        means = np.bincount(cell, self.weights * influence, len(cell_weight)) / cell_weight
        level = (1 - share) * means[0::2] + share * means[1::2]
        adjusted = (influence - means[cell]) * small_sample[cell] + level[cell // 2]
        terms = self.weights * np.where(cell >= 2, adjusted, influence)
        return terms, np.bincount(cell // 2, self.weights * influence - terms)[1:].astype(np.float64)

    @cached_property
    def _cells(self) -> tuple[Integers, Floats, Floats, Floats]:
        """Each row's cell (2 x stratum + arm; stratum 0 for rows left alone), and facts about the cells."""
        assert self.strata is not None
        arm = self.treatment.astype(np.int64)
        cell = 2 * (self.strata + 1) + arm
        size = 2 * (self.strata.max() + 2)
        num_units = np.bincount(np.unique(self.units * size + cell) % size, minlength=size)
        # One unit alone shows nothing of its cell's spread.
        usable = np.minimum(num_units[0::2], num_units[1::2]) >= 2
        cell = np.where(usable[cell // 2], cell, arm)
        weight = np.maximum(np.bincount(cell, self.weights, size), np.finfo(float).tiny)
        expected = np.bincount(cell // 2, self.weights * self.propensity, size // 2)
        small_sample = np.sqrt(np.maximum(num_units, 2) / np.maximum(num_units - 1, 1))
        return cell, weight, expected / (weight[0::2] + weight[1::2]), small_sample

    def mean(self, values: Floats) -> Estimate:
        value = dot(self.weights, values)
        return Estimate(value, self.totals(values - value))

    def arm_mean(self, values: Floats, arm: int, within: Floats | float = 1.0) -> tuple[float, Floats]:
        """The inverse-propensity weighted mean in one arm, and its influence. `within` weights a subgroup."""
        chance = self.propensity if arm else 1 - self.propensity
        inverse = (self.treatment == arm) * within / chance
        if not (total := dot(self.weights, inverse)):
            return np.nan, np.full(len(values), np.nan)
        mean = dot(self.weights * inverse, values) / total
        return mean, inverse * (values - mean) / total

    def mean_difference(self, values: Floats, within: Floats | float = 1.0) -> tuple[float, Floats]:
        treated, treated_influence = self.arm_mean(values, 1, within)
        control, control_influence = self.arm_mean(values, 0, within)
        return treated - control, treated_influence - control_influence

    def group_mean(self, values: Floats, within: Floats | Mask) -> tuple[float, Floats]:
        """The weighted mean in a subgroup, and its influence."""
        if not (total := dot(self.weights, within)):
            return np.nan, np.full(len(values), np.nan)
        mean = dot(self.weights * within, values) / total
        return mean, within * (values - mean) / total
