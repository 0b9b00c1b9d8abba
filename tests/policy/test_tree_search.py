import numpy as np
import pytest

from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.tree import Leaf, Split, arms_of, leaves_of
from pygrf_targeting.policy.tree_search import TreeSearch
from pygrf_targeting.policy.valuation import TREE_RHO, Spending, Trial, Valuation


def brute_force(design, rewards, depth, min_leaf):
    """The best total reward, and the fewest leaves (negated) that reach it, from trying every tree."""
    best = (rewards.sum(axis=0).max(), -1)
    for values in design.T if depth else ():
        missing = np.isnan(values)
        for threshold in np.unique(values[~missing]):
            for left in (values <= threshold, (values <= threshold) | missing)[: 1 + missing.any()]:
                if min(left.sum(), (~left).sum()) >= min_leaf:
                    one, other = (
                        brute_force(design[s], rewards[s], depth - 1, min_leaf) for s in (left, ~left)
                    )
                    best = max(best, (one[0] + other[0], one[1] + other[1]))
    return best


def awkward_problem(seed, num_rows):
    """Ties, missing values, two to four arms, and whole rewards, so that equal totals are exactly equal."""
    random = np.random.default_rng(seed)
    design = np.column_stack(
        [random.integers(0, random.choice([2, 4, 12, 1000]), num_rows) / 7 - 1 for _ in range(2 + seed % 2)]
    )
    design[random.random(design.shape) < random.choice([0, 0, 0.2], design.shape[1])] = np.nan
    rewards = random.integers(-5, 6, (num_rows, random.integers(2, 5))).astype(float)
    return design, rewards, int(random.choice([1, 1, 2, 3, num_rows // 4]))


def total(tree, design, rewards):
    return rewards[np.arange(len(design)), arms_of(tree, design)].sum()


@pytest.mark.parametrize(
    ("depth", "num_rows", "repeats"), [(1, 60, 40), (2, 24, 40), (2, 70, 4), (3, 12, 12)]
)
def test_the_tree_is_the_best_and_the_smallest_of_the_best(depth, num_rows, repeats):
    for seed in range(repeats):
        design, rewards, min_leaf = awkward_problem(seed, num_rows)
        tree = TreeSearch(design, rewards, min_leaf).best_tree(depth)
        leaves = list(leaves_of(tree))
        assert (total(tree, design, rewards), -len(leaves)) == brute_force(design, rewards, depth, min_leaf)
        for leaf, path in leaves:
            inside = np.ones(num_rows, bool)
            for split, left in path:
                inside &= split.goes_left(design[:, split.column]) == left
            assert leaf.num_rows == inside.sum() >= min_leaf


@pytest.mark.parametrize("min_leaf", [1, 60])
def test_long_columns_agree_with_a_quadratic_search(min_leaf):
    random = np.random.default_rng(min_leaf)
    design, gains = random.normal(size=(400, 3)), random.normal(size=400)

    def best_stump(rows):
        best = max(gains[rows].sum(), 0)
        for values in design[rows].T:
            left = np.cumsum(gains[rows][np.argsort(values)])[min_leaf - 1 : len(rows) - min_leaf]
            best = (np.maximum(left, 0) + np.maximum(gains[rows].sum() - left, 0)).max(initial=best)
        return best

    orders = np.argsort(design, axis=0).T
    stops = range(min_leaf, 401 - min_leaf)
    expected = max(best_stump(order[:stop]) + best_stump(order[stop:]) for order in orders for stop in stops)
    rewards = np.column_stack([np.zeros(400), gains])
    assert total(TreeSearch(design, rewards, min_leaf).best_tree(2), design, rewards) == pytest.approx(
        expected
    )


def test_binning_is_exact_on_the_bins():
    random = np.random.default_rng(0)
    design = np.column_stack([random.permutation(60) for _ in range(2)]).astype(float)
    rewards = random.integers(-5, 6, (60, 3)).astype(float)
    tree = TreeSearch(design, rewards, bins=4).best_tree(3)
    assert total(tree, design, rewards) == brute_force(design // 15, rewards, 3, 1)[0]


def test_row_order_does_not_matter():
    random = np.random.default_rng(0)
    design, rewards, shuffle = (
        random.normal(size=(200, 3)),
        random.normal(size=(200, 2)),
        random.permutation(200),
    )
    assert TreeSearch(design, rewards).best_tree(2) == TreeSearch(
        design[shuffle], rewards[shuffle]
    ).best_tree(2)


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (0.5581, 0.5634, 0.56),
        (3, 4, 3),
        (17, 23, 20),
        (-0.3, 0.2, 0),
        (0.1 + 0.2, 0.3000000000000001, 0.1 + 0.2),
    ],
)
def test_the_threshold_is_the_roundest_that_parts_the_rows(low, high, threshold):
    tree = TreeSearch(np.array([[low], [high]], float), np.eye(2)).best_tree(2)
    assert tree == Split(0, threshold, True, Leaf(0, 1), Leaf(1, 1))


def test_the_interval_of_a_tree_holds_when_there_is_nothing_to_find():
    rows, covered = np.arange(400), []
    design, folds = Design(rows % 2.0, np.full(400, 0.5), np.full(400, 1 / 400), rows), rows % 10
    for seed in range(150):
        random, arms = np.random.default_rng(seed), np.zeros(400, int)
        covariates, rewards = random.random((400, 3)), random.normal(size=(400, 2)) * [0, 1]
        for held_out in folds == np.arange(10)[:, None]:
            tree = TreeSearch(covariates[~held_out], rewards[~held_out], 20).best_tree(1)
            arms[held_out] = arms_of(tree, covariates[held_out])
        spending = Spending.of(Ladder.of_choice(arms), np.ones((400, 1)), design.weights, folds)
        found = Valuation(Trial(design, folds, rewards[:, 1:]), spending, np.inf, TREE_RHO).over_random(
            rewards[:, 1:]
        )
        covered.append(abs(found.value) <= 1.96 * np.sqrt([found.variance, found.pooled_variance]))
    corrected, pooled = np.mean(covered, axis=0)
    assert pooled < 0.85 and corrected >= 0.95
