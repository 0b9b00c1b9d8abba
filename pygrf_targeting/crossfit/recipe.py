"""How the three first-stage forests are grown on some rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest

FIRST_STAGE = ("baseline", "effect")  # the predictions that rules can read


@dataclass(frozen=True)
class Recipe:
    num_trees: int
    options: Mapping[str, float]
    num_centring_trees: int
    centring_options: Mapping[str, float]
    seed: int

    @classmethod
    def whole(cls, settings: Settings, seed: int) -> "Recipe":
        """Forests that stand alone, with as many centring trees as grf would give them."""
        num_trees = settings.num_trees
        return cls(num_trees, dict(settings.forest_options), max(50, num_trees // 4), {}, seed)

    def centring_grower(self, sample: Sample, resources: Resources) -> Grower:
        seed, options = derive_seed(self.seed, "outcome_mean"), self.centring_options
        return Grower(sample.adjusters, sample.units, self.num_centring_trees, seed, resources, options, True)

    def grow(
        self,
        sample: Sample,
        resources: Resources,
        out_of_bag: bool,
        wanted: Collection[str] = FIRST_STAGE,
    ) -> tuple[dict[str, CompiledForest], Arrays]:
        """The forests (`outcome_mean` comes with `effect`), and if asked their out-of-bag predictions."""

        def grower(name: str) -> Grower:
            rows, seed = (sample.covariates, sample.units), derive_seed(self.seed, name)
            return Grower(*rows, self.num_trees, seed, resources, self.options, out_of_bag)

        forests, sums = {}, {}
        if "effect" in wanted:
            centring = self.centring_grower(sample, resources)
            forests["outcome_mean"], mean_sums = centring.regression(_centring_target(sample), sample.weights)
            outcome_mean = forests["outcome_mean"].predict_from(mean_sums)
            forests["effect"], sums["effect"] = grower("effect").causal(
                sample.outcome, sample.treatment, outcome_mean, sample.propensity, sample.weights
            )
        if "baseline" in wanted:
            forests["baseline"], sums["baseline"] = grower("baseline").regression(
                sample.outcome, sample.weights / (1 - sample.propensity), fitted_on=sample.treatment == 0
            )
        return forests, {name: forests[name].predict_from(sums[name]) for name in sums if out_of_bag}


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
