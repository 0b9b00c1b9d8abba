import numpy as np
import pytest
import simulated

import pygrf_targeting as pt
from pygrf_targeting.crossfit.blocks import blocks_of_folds
from pygrf_targeting.crossfit.folds import draw_folds, given_folds, independent_units
from pygrf_targeting.crossfit.schemes import block_tasks
from pygrf_targeting.crossfit.settings import MAX_TREES, Settings, derive_seed


@pytest.mark.parametrize("num_folds", [4, 5, 6, 7, 10, 11, 20, 50])
@pytest.mark.parametrize("options", [{}, {"sample_fraction": 0.5}, {"sample_fraction": 0.1}])
def test_each_prediction_has_its_trees_and_each_tree_its_share_of_the_rows(num_folds, options):
    tasks = block_tasks(np.arange(num_folds), Settings(num_folds, 3000, forest_options=options), 0)
    trees = sum(task.recipe.num_trees * np.outer(~task.inside, ~task.inside) for task in tasks)
    assert len(set(np.diag(trees))) == 1
    assert 3000 <= trees[0, 0] < 3050
    assert trees.min() >= 1000  # behind a row that trains a second stage
    for task in tasks:
        fraction = task.recipe.options["sample_fraction"]
        assert fraction <= 1
        share = fraction * task.inside.sum() / (num_folds - 1)
        assert share == pytest.approx(options.get("sample_fraction", 4 / 9))


def test_ten_folds_make_thirty_blocks_in_perfect_balance():
    outside = (~blocks_of_folds(10, 4)).astype(int)
    assert len(np.unique(outside, axis=0)) == len(outside) == 30
    assert set((outside.T @ outside)[np.triu_indices(10, 1)]) == {10}


@pytest.mark.parametrize("seed", range(10))
def test_folds_take_whole_clusters_and_are_balanced_on_arm_and_stratum(seed):
    random = np.random.default_rng(seed)
    cluster = np.repeat(np.arange(200), random.integers(1, 9, 200))
    arm, stratum = random.integers(0, 2, 200), random.integers(0, 3, 200)
    folds = draw_folds(cluster, arm[cluster] * 1.0, stratum[cluster], 7, seed)
    assert len(set(zip(cluster, folds, strict=True))) == 200
    counts = np.zeros((2, 3, 7))
    np.add.at(counts, (arm, stratum, folds[np.unique(cluster, return_index=True)[1]]), 1)
    assert np.ptp(counts, axis=2).max() <= 1
    assert np.ptp(counts.sum(axis=1), axis=1).max() <= 1


def test_small_strata_stay_whole_and_large_ones_do_not():
    strata = np.concatenate([np.repeat(np.arange(30), 4), np.full(100, 30)])
    units, large = independent_units(220, None, strata, 10)
    assert len(set(units)) == 30 + 100
    assert len(set(zip(units[:120], strata[:120], strict=True))) == 30
    assert large.tolist() == [-1] * 120 + [30] * 100


def test_a_few_small_strata_are_split_rather_than_leave_too_few_units():
    units, _ = independent_units(72, None, np.repeat(np.arange(6), 12), 10)
    assert len(set(units)) == 72


def test_too_few_clusters_is_an_error_with_a_remedy():
    cluster = np.repeat(np.arange(20), 5)
    with pytest.raises(pt.InputError, match=r"treated arm has only 6 clusters\. Set `num_folds` to 6"):
        draw_folds(cluster, (cluster < 6) * 1.0, None, 10, 0)


def test_given_folds_follow_the_rows_that_are_kept():
    data = simulated.trial_data(60).assign(fold=list("abcd") * 15)
    data.loc[1000, "amount"] = np.nan
    experiment = simulated.trial(data, "amount")
    for given in ("fold", data.fold, data.fold.to_numpy(), data.fold[1:]):
        assert given_folds(given, experiment).tolist() == ([0, 1, 2, 3] * 15)[1:]


@pytest.mark.parametrize(
    ("folds", "message"),
    [
        (lambda data: np.arange(60) % 4, "splits a cluster"),
        (lambda data: 5, "num_folds"),
        (lambda data: data.household[::-1], "index"),
        (lambda data: data.household.where(data.household > 0), "missing for 3"),
        (lambda data: data.household, "one arm only"),
    ],
)
def test_bad_folds_are_refused(folds, message):
    data = simulated.trial_data(60)
    with pytest.raises(pt.InputError, match=message):
        given_folds(folds(data), simulated.trial(data, "amount", cluster="household"))


def test_derived_seeds_are_far_apart_and_fit_rs_integers():
    seeds = np.sort([derive_seed(seed, "block", 0, number) for seed in (0, 1) for number in range(36)])
    assert np.diff(seeds).min() > 3000
    assert seeds[-1] + MAX_TREES < 2**31
