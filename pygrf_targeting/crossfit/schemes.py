"""The two ways to cross-fit the first stage."""

import math
from collections.abc import Generator, Sequence
from contextlib import closing

import numpy as np

from pygrf_targeting.core.arrays import Integers, Mask
from pygrf_targeting.crossfit.block_task import BlockTask
from pygrf_targeting.crossfit.blocks import blocks_of_folds
from pygrf_targeting.crossfit.first_stage import FirstStage, combine
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.runner import Runner
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings, derive_seed

# A little under grf's 1/2, so that a tree's rows fit into four of ten folds, and it serves the other six.
_SHARED_SAMPLE_FRACTION = 4 / 9
# Without honesty, a block's centring trees split on about as many rows as the refit scheme's honest ones.
_CENTRING_TREES, _CENTRING_OPTIONS = 12, {"honesty": False}
_SMALLEST_BLOCK = 0.3  # of the folds; the centring forest and the measure of noise need rows too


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
            yield combine(sample, folds, repeat, results)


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
    return Recipe(num_trees, options, _CENTRING_TREES, _CENTRING_OPTIONS, seed)
