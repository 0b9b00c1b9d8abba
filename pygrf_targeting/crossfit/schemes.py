"""The two ways to cross-fit the first stage."""

import math
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from pygrf_targeting.core.arrays import Arrays, Floats, Integers, Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.crossfit.blocks import blocks_of_folds
from pygrf_targeting.crossfit.recipe import FIRST_STAGE, Recipe
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings, derive_seed
from pygrf_targeting.crossfit.tasks import BlockTask, PropensityTask, probe_rows
from pygrf_targeting.crossfit.trees import (
    CAUSAL_COLUMNS,
    REGRESSION_COLUMNS,
    first_order_change,
    predictions,
)

_PROPENSITY_LIMIT = 0.002
# A little under grf's 1/2, so that a tree's rows fit into four of ten folds, and it serves the other six.
_SHARED_SAMPLE_FRACTION = 4 / 9
_SHARED_CENTRING_FRACTION = 0.625  # of a block, which is then a quarter of all rows
_SMALLEST_BLOCK = 0.3  # of the folds; the centring forest and the measure of noise need rows too


@dataclass(frozen=True, eq=False)
class Replica:
    """The first stage as one block alone would have learned it, on the probe rows outside that block.

    `baseline` and `effect` have a row for each half of the block's trees. The halves share the block's
    data but not their random draws, which tells the two kinds of noise apart.
    """

    inside: Mask  # of folds
    rows: Integers
    baseline: Floats
    effect: Floats


@dataclass(frozen=True, eq=False)
class FirstStage:
    """One round of cross-fitting.

    Row k of `baselines` and `effects` owes nothing to fold k's outcomes. It holds the predictions for
    fold k, and for each other row a prediction made without that row, for fold k's second stage to train on.
    """

    folds: Integers
    outcome_mean: Floats
    baselines: Floats
    effects: Floats
    split_counts: Floats  # see `CompiledForest.split_counts`
    num_trees: int  # the causal trees behind those counts
    replicas: tuple[Replica, ...]

    @property
    def baseline(self) -> Floats:
        return self.baselines[self.folds, np.arange(len(self.folds))]

    @property
    def effect(self) -> Floats:
        return self.effects[self.folds, np.arange(len(self.folds))]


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


def block_tasks(folds: Integers, settings: Settings, repeat: int) -> list[BlockTask]:
    refit = settings.scheme == "refit"
    tasks = []
    for number, inside in enumerate(_blocks(settings)):
        seed = derive_seed(settings.seed, "block", repeat, number)
        recipe = Recipe.whole(settings, seed) if refit else _shared_recipe(settings, seed)
        tasks.append(BlockTask(inside[folds], recipe, out_of_bag=refit))
    return tasks


def cross_fit(
    sample: Sample, folds_by_repeat: Sequence[Integers], settings: Settings, runner: Runner
) -> Generator[FirstStage]:
    """Each repeat's first stage, as soon as its blocks are done. Close it when done."""
    tasks = [block_tasks(folds, settings, repeat) for repeat, folds in enumerate(folds_by_repeat)]
    with closing(
        runner.run(sample, [task for repeat in tasks for task in repeat], "Growing forests")
    ) as results:
        for folds, repeat in zip(folds_by_repeat, tasks, strict=True):
            yield combine(folds, settings, repeat, results)


def _blocks(settings: Settings) -> Mask:
    if settings.scheme == "refit":
        return ~np.eye(settings.num_folds, dtype=bool)
    size = max(_folds_in_a_tree(settings), _SMALLEST_BLOCK * settings.num_folds)
    return blocks_of_folds(settings.num_folds, math.ceil(size))


def _folds_in_a_tree(settings: Settings) -> float:
    """`sample_fraction` is a share of all the training folds, as in the refit scheme."""
    fraction = settings.forest_options.get("sample_fraction", _SHARED_SAMPLE_FRACTION)
    return round(fraction * (settings.num_folds - 1), 9)


def _shared_recipe(settings: Settings, seed: int) -> Recipe:
    blocks = _blocks(settings)
    num_trees = math.ceil(settings.num_trees / np.sum(~blocks[:, 0]))
    options = {
        **settings.forest_options,
        "sample_fraction": _folds_in_a_tree(settings) / int(blocks[0].sum()),
    }
    return Recipe(num_trees, options, min(max(num_trees // 4, 12), 20), _SHARED_CENTRING_FRACTION, seed)


def combine(
    folds: Integers, settings: Settings, tasks: Sequence[BlockTask], results: Iterator[Arrays]
) -> FirstStage:
    """Add up the blocks' sums. A fixed order makes the result the same on any number of workers."""
    blocks = _blocks(settings)
    shape = (blocks.shape[1], len(folds))
    sums = {"baseline": np.zeros((*shape, REGRESSION_COLUMNS)), "effect": np.zeros((*shape, CAUSAL_COLUMNS))}
    outcome_sums = np.zeros((len(folds), REGRESSION_COLUMNS))
    is_probe = probe_rows(len(folds))
    split_counts, out_of_bag, halves = [], [], []
    for inside, task in zip(blocks, tasks, strict=True):
        arrays = next(results)
        outside = np.flatnonzero(~task.inside)
        outcome_sums[outside] += arrays["outcome_mean"]
        split_counts.append(arrays["splits"])
        for fold in np.flatnonzero(~inside).tolist():
            for name, total in sums.items():
                total[fold, outside] += arrays[name]
        if task.out_of_bag:
            out_of_bag.append({name: arrays[f"{name}_inside"] for name in sums})
        else:
            probes = is_probe[outside]
            parts = {
                name: (arrays[f"{name}_half"], arrays[name][probes] - arrays[f"{name}_half"]) for name in sums
            }
            halves.append((inside, outside[probes], parts))

    by_fold = {name: np.array([predictions(part, part) for part in total]) for name, total in sums.items()}
    for fold, predicted in enumerate(out_of_bag):
        for name, values in predicted.items():
            by_fold[name][fold, folds != fold] = values

    def alone(name: str, rows: Integers, parts: Sequence[Floats]) -> Floats:
        own = (folds[rows], rows)
        return np.array([by_fold[name][own] + first_order_change(sums[name][own], part) for part in parts])

    outcome_mean = np.empty(len(folds))
    for fold in range(shape[0]):
        outcome_mean[folds == fold] = predictions(outcome_sums[folds == fold], outcome_sums[folds == fold])
    return FirstStage(
        folds=folds,
        outcome_mean=outcome_mean,
        baselines=by_fold["baseline"],
        effects=by_fold["effect"],
        split_counts=np.sum(split_counts, axis=0),
        num_trees=sum(task.recipe.num_trees for task in tasks),
        replicas=tuple(
            Replica(inside, rows, *(alone(name, rows, parts[name]) for name in FIRST_STAGE))
            for inside, rows, parts in halves
        ),
    )
