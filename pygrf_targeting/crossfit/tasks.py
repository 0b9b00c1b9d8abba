"""The units of work. Each takes the sample and returns arrays, so it can be cached or run elsewhere."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Mask
from pygrf_targeting.crossfit.forests import Grower
from pygrf_targeting.crossfit.recipe import FIRST_STAGE, Recipe
from pygrf_targeting.crossfit.sample import Sample

_MAX_PROBES = 2000


class Task(Protocol):
    def run(self, sample: Sample, num_threads: int) -> Arrays: ...


def probe_rows(num_rows: int) -> Mask:
    """The rows on which blocks are compared with each other: just enough to average over."""
    return np.random.default_rng(0).permutation(num_rows) < _MAX_PROBES


@dataclass(frozen=True, eq=False)
class BlockTask:
    """Grow the forests on the rows `inside`, and sum their leaves for the rows outside.

    With `out_of_bag`, also predict the rows inside. Without, also sum half the trees for the probe rows.
    """

    inside: Mask
    recipe: Recipe
    out_of_bag: bool

    def run(self, sample: Sample, num_threads: int) -> Arrays:
        forests, out_of_bag = self.recipe.grow(sample.take(self.inside), num_threads, self.out_of_bag)
        outside = sample.take(~self.inside)
        probes = outside.covariates[probe_rows(len(self.inside))[~self.inside]]
        arrays = {
            "outcome_mean": forests["outcome_mean"].sums(outside.adjusters),
            "splits": forests["effect"].split_counts(sample.covariates.shape[1]),
        }
        for name in FIRST_STAGE:
            arrays[name] = forests[name].sums(outside.covariates)
            if self.out_of_bag:
                arrays[f"{name}_inside"] = out_of_bag[name]
            else:
                arrays[f"{name}_half"] = forests[name].sums(probes, trees=slice(0, None, 2))
        return arrays


@dataclass(frozen=True)
class PropensityTask:
    """Each row's propensity, from the trees that did not draw its unit. No outcome enters it."""

    num_trees: int
    seed: int

    def run(self, sample: Sample, num_threads: int) -> Arrays:
        # Scores divide by the propensity, so nodes are larger than grf's default, the more so for a rare arm.
        rarer_arm = min(sample.treatment.sum(), (1 - sample.treatment).sum())
        node_size = max(5, math.ceil(len(sample.treatment) ** 1.5 / (4 * rarer_arm)))
        options = {"min_node_size": node_size}
        grower = Grower(sample.adjusters, sample.units, self.num_trees, self.seed, num_threads, options, True)
        forest, sums = grower.regression(sample.treatment, sample.weights)
        return {"propensity": forest.predict_from(sums)}
