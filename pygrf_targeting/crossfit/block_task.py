"""The work on one block of folds."""

from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Mask
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import FIRST_STAGE, Recipe
from pygrf_targeting.crossfit.sample import Sample

_MAX_PROBES = 2000


def probe_rows(num_rows: int) -> Mask:
    """The rows on which blocks are compared with each other: just enough to average over."""
    return np.random.default_rng(0).permutation(num_rows) < _MAX_PROBES


@dataclass(frozen=True, eq=False)
class BlockTask:
    """Grow the forests on the rows `inside`, and sum their leaves for the rows outside.

    With `out_of_bag`, also predict the rows inside. Without, sum each half of the trees for the probe rows.
    """

    inside: Mask
    recipe: Recipe
    out_of_bag: bool

    def run(self, sample: Sample, resources: Resources) -> Arrays:
        forests, out_of_bag = self.recipe.grow(sample.take(self.inside), resources, self.out_of_bag)
        outside = sample.take(~self.inside)
        probes = probe_rows(len(self.inside))[~self.inside]
        arrays = {
            "outcome_mean": forests["outcome_mean"].sums(outside.adjusters),
            "splits": forests["effect"].split_counts(sample.covariates.shape[1]),
        }
        for name in FIRST_STAGE:
            arrays[name] = forests[name].sums(outside.covariates)
            if self.out_of_bag:
                arrays[f"{name}_inside"] = out_of_bag[name]
            else:
                half = forests[name].sums(outside.covariates[probes], trees=slice(0, None, 2))
                arrays[f"{name}_halves"] = np.array([half, arrays[name][probes] - half])
        return arrays
