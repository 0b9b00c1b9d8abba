import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.crossfit.recipe import Recipe
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.policy.arm_forest import arm_effects, grow_arm_forest
from pygrf_targeting.policy.valuation import arm_scores

COSTS = {"letter": 1, "call": 2}
ORACLE = """
folder <- commandArgs(TRUE)
d <- matrix(readBin(file.path(folder, "in"), "double", 1e6), ncol = 7)
f <- grf::multi_arm_causal_forest(d[, 1:2], d[, 3], factor(d[, 4]), Y.hat = d[, 5], W.hat = c(0.5, 0.3, 0.2),
  sample.weights = d[, 6], clusters = d[, 7], num.trees = 60, ci.group.size = 1, seed = 7)
found <- c(predict(f, d[, 1:2])$predictions, predict(f)$predictions, grf::get_scores(f))
writeBin(found, file.path(folder, "out"))
"""


def simulate(seed, num_rows=2400):
    """A letter helps where x is low, a call where it is high. Site 1 has higher outcomes and more calls."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame({"x": random.random(num_rows), "z": random.random(num_rows)})
    data["site"] = np.arange(num_rows) % 2
    data["arm"] = np.array(["none", "letter", "call"])[
        (random.random((num_rows, 1)) > np.array([[0.4, 0.85], [0.25, 0.5]])[data.site]).sum(axis=1)
    ]
    data["letter"], data["call"], data["none"] = 2 - 3 * data.x, 4 * data.x - 1, 0.0
    data["y"] = data.z + data.site + true_effect(data, data.arm) + random.normal(0, 0.5, num_rows)
    return data


def true_effect(data, arms):
    return sum(data[arm] * (arms == arm) for arm in COSTS)


def declare(data):
    return pt.Experiment(data, "y", "arm", ["x", "z"], control="none", strata="site")


@pytest.fixture(scope="module")
def arms():
    return pt.analyze_arms(declare(simulate(0)), num_folds=4, num_trees=180)


def test_predictions_and_scores_are_grfs(rscript, tmp_path):
    random = np.random.default_rng(0)
    x = np.where(random.random((400, 2)) < 0.1, np.nan, random.normal(size=(400, 2)))
    arm, weights, units = (
        random.choice(3, 400, p=[0.5, 0.3, 0.2]) * 1.0,
        random.uniform(1, 2, 400),
        np.arange(400) // 2,
    )
    y, mean = arm * np.nan_to_num(x[:, 0]) + random.normal(size=400), random.normal(0, 0.1, 400)
    np.column_stack([x, y, arm, mean, weights, units]).T.copy().tofile(tmp_path / "in")
    (tmp_path / "oracle.R").write_text(ORACLE)
    rscript(tmp_path / "oracle.R", tmp_path)
    predicted, out_of_bag, scores = np.fromfile(tmp_path / "out").reshape(3, 2, 400).transpose(0, 2, 1)

    chances = np.tile([0.5, 0.3, 0.2], (400, 1))
    sample = Sample(x, x[:, :0], y, arm, chances, weights, units, None)
    forest = grow_arm_forest(sample, mean, Recipe(60, {}, 0, {}, 7), Resources())
    assert arm_effects(forest.sums(x), forest.leaf_values, 2) == pytest.approx(predicted, abs=1e-12)
    baseline = mean - out_of_bag @ [0.3, 0.2]
    assert arm_scores(y, arm, chances, baseline, out_of_bag) == pytest.approx(scores, abs=1e-12)


def test_average_effects_allow_for_unequal_chances(arms):
    table = arms.average_effects().table.set_index("arm")
    assert (abs(table.estimate - pd.Series({"call": 1, "letter": 0.5})) < 3 * table.std_error).all()
    assert table.estimate["call"] == pytest.approx(arms.predictions.score_call.mean())


def test_the_policy_gives_each_arm_where_it_works_within_the_budget(arms, tmp_path):
    cohort = simulate(1)
    arms.policy(spend=2400, cost=COSTS).save(tmp_path / "a.policy")
    policy = pt.load_policy(tmp_path / "a.policy")
    assigned, value = policy.assign(cohort), policy.table.iloc[0]
    assert 2398 <= assigned.cost.sum() == assigned.arm.map(COSTS).sum() <= 2400
    assert cohort.x[assigned.arm == "letter"].mean() < 0.3 < 0.7 < cohort.x[assigned.arm == "call"].mean()
    truth = true_effect(cohort, assigned.arm).mean()
    assert abs(value.estimate - truth) < 3 * value.std_error
    later = policy.evaluate(declare(cohort), num_trees=90).table.iloc[0]
    assert abs(later.estimate - truth) < 3 * later.std_error


def test_all_arms_beat_the_best_single_arm(arms):
    curves = arms.qini_curves(cost=COSTS, spends=[0.1, 1, 2])
    advantage, table = curves.advantage.table, curves.table.set_index(["policy", "spend"]).estimate
    assert advantage.best_arm.tolist() == ["letter", "call", "call"]
    assert (advantage.conf_low[1:] > 0).all()
    assert advantage.estimate.tolist() == pytest.approx(
        (table["all arms"] - table["best single arm"]).tolist()
    )
    assert table["all arms", 1] == pytest.approx(arms.policy(spend=2400, cost=COSTS).table.estimate[0])


def test_a_tree_chooses_among_arms(arms):
    tree = arms.policy_tree(1, cost={"LETTER": 0.1, "call": 0.1})
    assert tree.assign(pd.DataFrame({"x": [0.35, 0.5]})).arm.tolist() == ["letter", "call"]
    assert tree.description.startswith('Give "letter" if x is at most 0.4')


def test_a_folds_predictions_owe_nothing_to_its_outcomes(arms):
    data, held_out = arms.experiment.data, arms.predictions.fold == 0
    changed = pt.analyze_arms(declare(data.assign(y=data.y.mask(held_out, 5))), num_folds=4, num_trees=180)
    assert changed.predictions.effect_call[held_out].equals(arms.predictions.effect_call[held_out])
    assert np.array_equal(changed._fit.scores(0)[~held_out], arms._fit.scores(0)[~held_out])
    assert not changed.predictions.effect_call.equals(arms.predictions.effect_call)


def test_bad_input(arms):
    with pytest.raises(pt.InputError, match="lacks 'call'"):
        arms.policy(cost={"letter": 1})
    with pytest.raises(pt.InputError, match="Did you mean 'letter'"):
        arms.policy(cost={"leter": 1, "call": 2})
    with pytest.raises(pt.InputError, match="No row has the arm 'call' in 1 of the strata"):
        pt.analyze_arms(declare(simulate(0).query("site == 0 or arm != 'call'")))
