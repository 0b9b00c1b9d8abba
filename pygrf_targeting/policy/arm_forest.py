"""grf's multi-arm causal forest as arrays, and the task that grows it on a block of folds."""

from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats, Mask
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import derive_seed
from pygrf_targeting.crossfit.trees import CompiledForest


def grow_arm_forest(
    sample: Sample, outcome_mean: Floats, recipe: Recipe, resources: Resources
) -> CompiledForest:
    """Here `sample.treatment` is the arm, 0 for the control, and `sample.propensity` has a column each."""
    grower = Grower(sample.covariates, sample.units, recipe.num_trees, recipe.seed, resources, recipe.options)
    return grower.causal(sample.outcome, sample.treatment, outcome_mean, sample.propensity, sample.weights)[0]


def arm_effects(sums: Floats, fallback: Floats, num_arms: int) -> Floats:
    """Each arm's effect from each row of summed leaf values.

    A row whose leaves lack an arm has none, and gets that of all of `fallback`'s rows.
    """
    effects = _solve(sums, num_arms)
    if (undefined := np.isnan(effects[:, 0])).any():
        effects[undefined] = np.nan_to_num(_solve(fallback.sum(axis=0, keepdims=True), num_arms))
    return effects


def _solve(sums: Floats, num_arms: int) -> Floats:
    # A leaf holds the means of weight, outcome, arms, outcome x arms and arms x arms, and a count.
    means = sums[:, :-1, None] / np.maximum(sums[:, -1:, None], 1)
    weight, outcome, arms, products, squares = np.split(means, np.cumsum([1, 1, num_arms, num_arms]), axis=1)
    second_moments = squares.reshape(-1, num_arms, num_arms) * weight
    variance = second_moments - arms * arms.transpose(0, 2, 1)
    usable = np.linalg.eigvalsh(variance)[:, 0] > 1e-9 * np.trace(second_moments, axis1=1, axis2=2)
    effects = np.full((len(sums), num_arms), np.nan)
    effects[usable] = np.linalg.solve(variance[usable], (products * weight - arms * outcome)[usable])[:, :, 0]
    return effects


def grow_with_centring(
    sample: Sample, recipe: Recipe, resources: Resources
) -> tuple[CompiledForest, CompiledForest]:
    """The forest of the mean outcome, and the multi-arm forest that it centres."""
    # Without the part due to the arm, which would bias what the forest learns of a stratum's level.
    deviation = (sample.treatment[:, None] == np.arange(sample.propensity.shape[1])) - sample.propensity
    root = np.sqrt(sample.weights)
    centred = sample.outcome - np.average(sample.outcome, weights=sample.weights)
    effects = np.linalg.lstsq(deviation[:, 1:] * root[:, None], centred * root)[0].astype(np.float32)
    grower = recipe.centring_grower(sample, resources)
    mean, sums = grower.regression(sample.outcome - deviation[:, 1:] @ effects, sample.weights)
    recipe = replace(recipe, seed=derive_seed(recipe.seed, "effect"))
    return mean, grow_arm_forest(sample, mean.predict_from(sums), recipe, resources)


@dataclass(frozen=True, eq=False)
class ArmBlockTask:
    """Grow the forests on the rows `inside`, and sum their leaves for the rows outside."""

    inside: Mask
    recipe: Recipe

    def run(self, sample: Sample, resources: Resources) -> Arrays:
        mean, effect = grow_with_centring(sample.take(self.inside), self.recipe, resources)
        outside = sample.take(~self.inside)
        return {"outcome_mean": mean.sums(outside.adjusters), "effect": effect.sums(outside.covariates)}
