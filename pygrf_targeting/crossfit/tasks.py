"""The units of work. Each takes the sample and returns arrays, so it can be cached or run elsewhere."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.crossfit.forests import Grower
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest

Arrays = dict[str, Floats]
_MAX_PROBES = 2000


class Task(Protocol):
    def run(self, sample: Sample, num_threads: int) -> Arrays: ...


@dataclass(frozen=True)
class Recipe:
    """How to grow the three first-stage forests on some rows."""

    num_trees: int
    num_centring_trees: int
    options: Mapping[str, float]
    seed: int

    def grow(
        self, sample: Sample, num_threads: int, out_of_bag: bool
    ) -> tuple[dict[str, CompiledForest], Arrays]:
        """The forests `outcome_mean`, `effect` and `baseline`, and if asked the out-of-bag predictions."""

        def grower(purpose: str) -> Grower:
            seed = derive_seed(self.seed, purpose)
            return Grower(
                sample.covariates, sample.units, self.num_trees, seed, num_threads, self.options, out_of_bag
            )

        # It keeps grf's default options: at a block's sample fraction, some rows would never be out of bag.
        centring = replace(
            grower("outcome_mean"),
            matrix=sample.adjusters,
            num_trees=self.num_centring_trees,
            options={},
            out_of_bag=True,
        )
        mean_forest, sums = centring.regression(_centring_target(sample), sample.weights)
        grown = {
            "effect": grower("effect").causal(
                sample.outcome,
                sample.treatment,
                mean_forest.predict_from(sums),
                sample.propensity,
                sample.weights,
            ),
            "baseline": grower("baseline").regression(
                sample.outcome, sample.weights / (1 - sample.propensity), fitted_on=sample.treatment == 0
            ),
        }
        forests = {name: forest for name, (forest, _) in grown.items()} | {"outcome_mean": mean_forest}
        return forests, {
            name: forest.predict_from(sums) for name, (forest, sums) in grown.items() if out_of_bag
        }


def _centring_target(sample: Sample) -> Floats:
    """The outcome; with strata, less the part that is due to the arm.

    A treated row's stratum has fewer other treated rows than a control's, so a forest that learned the
    stratum's level from raw outcomes would predict too low for the treated and bias the average effect.
    """
    if sample.strata is None:
        return sample.outcome
    deviation = sample.treatment - sample.propensity
    weighted = sample.weights * deviation
    centred = sample.outcome - np.average(sample.outcome, weights=sample.weights)
    # Rounded, so that the order of summation, which differs between NumPy and R, cannot change the trees.
    effect = float(np.float32(np.sum(weighted * centred) / np.sum(weighted * deviation)))
    return sample.outcome - effect * deviation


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
        for name in ("baseline", "effect"):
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
