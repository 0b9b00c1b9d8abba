from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt


def measure(result, name):
    return result.table.set_index("measure").loc[name]


def true_net_gain(policy, cohort, cost=0.4):
    return np.mean(policy.assign(cohort).treat * (cohort.effect - cost))


@pytest.mark.parametrize("rule", ["cate", "hybrid_linear", "best", "tree"])
def test_a_cost_alone_treats_those_who_benefit_more(study, cohort, rule):
    policy = study.policy_tree(cost=0.4) if rule == "tree" else study.policy(rule, cost=0.4)
    truth, reported = true_net_gain(policy, cohort), measure(policy, "net_gain")
    assert truth > 0.9 * np.mean(np.maximum(cohort.effect - 0.4, 0))
    assert abs(reported.estimate - truth) < 3 * reported.std_error


def test_values_are_the_means_of_scores_over_those_treated(study):
    table, price = study.predictions, study.experiment.data.price
    treated = table.cate > price
    policy = study.policy("cate", cost="price")
    assert measure(policy, "gain").estimate == pytest.approx(np.mean(treated * table.score))
    assert measure(policy, "net_gain").estimate == pytest.approx(np.mean(treated * (table.score - price)))
    assert "a lottery that treats as many" in policy.notes[0]
    lottery = treated.mean() * np.mean(table.score - price)
    assert measure(policy, "over_random").estimate == pytest.approx(
        measure(policy, "net_gain").estimate - lottery
    )


def test_a_share_agrees_with_the_policy_curve_and_the_qini_with_rate(study):
    curve = study.policy_curves("cate", shares=0.3).table.iloc[0]
    found = measure(study.policy("cate", share=0.3), "over_random")
    assert found.estimate == pytest.approx(curve.estimate)
    assert found.std_error == pytest.approx(curve.std_error, rel=0.01)
    curves = study.net_value_curves(cost=0.4)
    rate = study.rate().table.query("target == 'QINI'")
    assert curves.qini.table.estimate.tolist() == pytest.approx(rate.estimate.tolist())
    everyone = curves.table.query("share == 1").estimate
    assert everyone.tolist() == pytest.approx([study.predictions.score.mean() - 0.4] * 4)
    assert len(curves.plot().lines) == 6


def test_budgets(study, cohort):
    assert study.policy("cate", share=0.9).assign(cohort).treat.sum() == 1350
    assert study.policy("low_baseline", count=77).assign(cohort).treat.sum() == 77
    capped = study.policy("cate", share=0.9, cost=0).assign(cohort)
    assert capped.treat.equals(capped.priority > 0)
    spent = study.policy("cate", spend=100, cost="price").assign(cohort)
    assert 100 - 0.8 < cohort.price[spent.treat].sum() <= 100 + 1e-9
    assert spent.priority.tolist() == pytest.approx((capped.priority / cohort.price).tolist())
    assert spent.priority[spent.treat].min() >= spent.priority[~spent.treat].max()
    assert spent.index.equals(cohort.index)


def test_a_spending_limit_is_valued_at_its_point_of_the_qini_curve(study):
    point = study.qini_curves("cate", cost="price", spends=0.05).table.iloc[0]
    value = measure(study.policy("cate", spend=500, cost="price", cohort_size=10_000), "gain")
    assert (value.estimate, value.std_error, value.spend) == pytest.approx(
        (point.estimate, point.std_error, 0.05)
    )


def test_ties_get_a_seeded_lottery(study, cohort):
    policy = study.policy("price", count=100)
    assigned, tied = policy.assign(cohort[["price"]], seed=3), cohort.price == 0.8
    assert assigned.probability.tolist() == pytest.approx((tied * 100 / tied.sum()).tolist())
    assert assigned.treat.sum() == assigned.treat[tied].sum() == 100
    assert assigned.equals(policy.assign(cohort, seed=3))
    assert not assigned.equals(policy.assign(cohort, seed=4))


def test_households_are_assigned_whole(study, cohort):
    by_rows = study.policy("cate", share=0.4, assign_by="household").assign(cohort).treat
    assert by_rows.groupby(cohort.household).nunique().max() == 1
    assert 598 <= by_rows.sum() <= 600
    policy = study.policy("cate", spend=100, cost=2, assign_by="household", cost_per="group")
    assert cohort.household[policy.assign(cohort).treat].nunique() == 50
    whole, single = (
        study.net_value_curves("cate", assign_by=by).qini.table.estimate[0] for by in ("household", None)
    )
    assert 0 < whole < single


def test_the_best_share_and_simple_policies(study):
    table = study.compare_policies("cate", cost=0.4).table.set_index("policy")
    assert table.estimate["treat_none"] == 0
    assert table.std_error["treat_all"] == pytest.approx(study.average_effect().table.std_error[1])
    assert table.share["best_share"] == pytest.approx(0.44, abs=0.1)
    assert table.estimate["threshold"] == pytest.approx(
        measure(study.policy("cate", cost=0.4), "net_gain").estimate
    )


def test_no_choice_for_a_fold_depends_on_its_outcomes(study, analyse):
    data, folds = study.experiment.data, study.predictions.fold
    changed = analyse(data.assign(y=data.y.where(folds != 0, -9 * data.y)), folds=folds)
    one, other = (next(s._planner.rehearsals(list(study.rules))) for s in (study, changed))
    assert np.array_equal(one.scores, other.scores)  # also what the fold's tree is grown on
    assert all(np.array_equal(one.priorities[rule], other.priorities[rule]) for rule in study.rules)
    one, other = (s._planner.cohort(s._terms(), 3).welfare[folds == 0] for s in (study, changed))
    assert np.array_equal(one, other)


def test_a_lower_outcome_can_be_better(study, analyse, cohort):
    flipped = analyse(study.experiment.data.eval("y = -y"), higher_is_better=False)
    for policy in (flipped.policy("cate", cost=0.4), flipped.policy_tree(1, cost=0.4)):
        assert true_net_gain(policy, cohort) > 0.2
        assert measure(policy, "net_gain").conf_low > 0.1
    favoured = flipped.policy("cate", share=0.3, favour_worst_off=20).assign(cohort).treat
    assert cohort.x2[favoured].mean() < 0.45


def test_the_tree_reads_as_a_rule(study, cohort):
    tree = study.policy_tree(1, cost=0.4)
    threshold = float(tree.description.removeprefix("Treat if x1 is above ").split(".\n")[0])
    assert threshold == pytest.approx(0.56, abs=0.06)
    assert tree.assign(cohort[["x1"]]).treat.equals(cohort.x1 > threshold)
    assert study.policy_tree(2, cost=50).description.startswith("Whatever the covariates, do not treat.")
    assert set(study.policy_tree(3, covariates=["x1", "region"], bins=5, cost="price").columns) <= {
        "x1",
        "region",
        "price",
    }


def test_welfare_weights_cost_effect_and_shift_selection(study, cohort):
    table = study.equity("cate", share=0.25, welfare="need").table.set_index(["measure", "policy"]).estimate
    assert table["gain", "difference"] < 0 < table["welfare_gain", "difference"]
    assert table["gain", "weighted"] == pytest.approx(
        measure(study.policy("cate", share=0.25, welfare="need"), "gain").estimate
    )
    rates = study.selection_rates("cate", "region", share=0.25, welfare="need").table.set_index("level")
    assert np.average(rates.estimate, weights=rates.rows) == pytest.approx(0.25)
    assert rates.ratio["west"] == 1 and rates.ratio["north"] < 0.6 and rates.p_value["west"] < 0.001
    favoured = study.policy("cate", share=0.3, favour_worst_off=20).assign(cohort).treat
    assert cohort.x2[favoured].mean() < 0.45


def test_a_later_experiment_recovers_the_true_value(study, cohort, later_experiment):
    policy = study.policy("cate", cost=0.4)
    found = measure(policy.evaluate(later_experiment, num_trees=90), "net_gain")
    assert abs(found.estimate - true_net_gain(policy, cohort)) < 3 * found.std_error < 0.1
    with pytest.raises(pt.InputError, match="fitted on this experiment"):
        policy.evaluate(study.experiment.replace(data=study.experiment.data[::-1]))


def test_costs_and_weights_in_another_coding_are_noticed(study, cohort):
    with pytest.warns(pt.DataWarning, match="'price' lies far outside"):
        study.policy("cate", cost="price").assign(cohort.assign(price=100 * cohort.price))
    flagged = study.experiment.data.assign(need=lambda data: (data.need == 3) * 1)
    policy = replace(study, experiment=study.experiment.replace(data=flagged)).policy_tree(1, welfare="need")
    with pytest.raises(pt.InputError, match="'need' holds 2"):
        policy.assign(cohort.assign(need=2 - (cohort.need == 3)))


def test_a_later_experiment_must_give_the_policys_own_arm(study, cohort):
    later = pt.Experiment(cohort.assign(w=cohort.w * (1 + cohort.household % 2)), "y", "w", "x1", control=0)
    with pytest.raises(pt.InputError, match="Declare treated='1'"):
        study.policy("price", share=0.5).evaluate(later)


def test_a_cohort_is_matched_by_name_and_its_oddities_reported(study, cohort):
    policy = study.policy("cate", cost=0.4)
    assert policy.assign(cohort.iloc[::-1, ::-1]).sort_index().equals(policy.assign(cohort))
    assert policy.assign(cohort.rename(columns=str.upper)).equals(policy.assign(cohort))
    with pytest.warns(pt.DataWarning, match="'x2' is missing in 1 of"):
        policy.assign(cohort.assign(x2=cohort.x2.shift()))
    with pytest.raises(pt.InputError, match="x2"):
        policy.assign(cohort.drop(columns="x2"))
    with pytest.warns(pt.DataWarning, match="east"):
        policy.assign(cohort.replace({"region": {"west": "east"}}))
    with pytest.warns(pt.DataWarning, match="'x1' lies far outside"):
        policy.assign(cohort.assign(x1=100 * cohort.x1))


@pytest.mark.parametrize(
    ("rule", "terms", "message"),
    [
        ("cate", {}, "Say how many"),
        ("cate", {"share": 50}, "0.5 for half"),
        ("cate", {"share": 0.5, "count": 3}, "only one of"),
        ("cate", {"spend": 5}, "needs `cost`"),
        ("cate", {"cost": -1}, "at least 0"),
        ("cate", {"cost": pd.Series([1])}, "not the values"),
        ("cate", {"cost": "x3"}, "missing or negative"),
        ("cate", {"cost": "y"}, "is the outcome"),
        ("cate", {"share": 0.5, "assign_by": "region"}, "cluster='region'"),
        ("cate", {"cost": "price", "assign_by": "household", "cost_per": "group"}, "same cost"),
        ("low_baseline", {"cost": 0.4}, "only ranks"),
        ("cat", {"share": 0.5}, "Did you mean 'cate'"),
    ],
)
def test_bad_terms(study, rule, terms, message):
    with pytest.raises(pt.InputError, match=message):
        study.policy(rule, **terms)


@pytest.mark.parametrize("depth", [2, 3])
def test_a_long_search_says_so_before_it_starts(study, depth):
    with pytest.raises(pt.InputError, match=r"will take about .* Give `bins`"):
        study.policy_tree(depth, max_minutes=0)


def test_a_policy_says_so_if_it_did_not_beat_a_lottery(study):
    policies = [
        study.policy(rule, share=share) for rule, share in (("price", 0.5), ("cate", 0.5), ("price", 1))
    ]
    assert ["did not clearly do better" in policy.description for policy in policies] == [True, False, False]
