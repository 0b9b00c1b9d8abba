"""Estimates the chance of treatment where the design does not give it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Arrays
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings, derive_seed

_PROPENSITY_LIMIT = 0.002


@dataclass(frozen=True)
class PropensityTask:
    """Each row's propensity, from the trees that did not draw its unit. No outcome enters it."""

    num_trees: int
    seed: int

    def run(self, sample: Sample, resources: Resources) -> Arrays:
        # Scores divide by the propensity, so nodes are larger than grf's default, the more so for a rare arm.
        rarer_arm = min(sample.treatment.sum(), (1 - sample.treatment).sum())
        node_size = max(5, math.ceil(len(sample.treatment) ** 1.5 / (4 * rarer_arm)))
        options = {"min_node_size": node_size}
        grower = Grower(sample.adjusters, sample.units, self.num_trees, self.seed, resources, options, True)
        forest, sums = grower.regression(sample.treatment, sample.weights)
        return {"propensity": forest.predict_from(sums)}


def propensity_task(settings: Settings) -> PropensityTask:
    return PropensityTask(
        min(max(settings.num_trees // 4, 100), 300), derive_seed(settings.seed, "propensity")
    )


def with_estimated_propensity(sample: Sample, settings: Settings, runner: Runner) -> Sample:
    (arrays,) = runner.run(sample, [propensity_task(settings)], "Estimating propensities")
    propensity = arrays["propensity"]
    if extreme := np.sum(np.minimum(propensity, 1 - propensity) < _PROPENSITY_LIMIT):
        raise InputError(
            f"For {extreme} rows the covariates all but decide the arm (estimated propensities run from "
            f"{propensity.min():.3f} to {propensity.max():.3f}), so their effect cannot be estimated. "
            "If the design is known, give `propensity` or `strata`. Otherwise drop those rows, or any "
            "covariate that was measured after treatment."
        )
    return replace(sample, propensity=propensity)
