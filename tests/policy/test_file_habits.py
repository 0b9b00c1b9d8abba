"""The same people get the same decision, however their file codes them; or there is a message."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt
from pygrf_targeting.cli import main
from pygrf_targeting.core.precision import as_written

QUICK = {"num_trees": 36, "num_folds": 4}
COVARIATES = ["gpa", "k", "income", "born"]


def people(num_rows=1200, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        {
            "gpa": random.integers(5, 20, num_rows) / 10,
            "k": random.integers(0, 2, num_rows),
            "income": random.integers(0, 90_000, num_rows),
            "born": pd.Timestamp("2000-01-01") + pd.to_timedelta(random.integers(0, 365, num_rows), "D"),
            "w": random.integers(0, 2, num_rows),
        }
    )
    return data.assign(y=data.w * (2 * (data.gpa > 1.15) + 2 * data.k - 1) + random.normal(0, 0.3, num_rows))


def labelled(data, **labels):
    data = data.copy()
    data.attrs = {"value_labels": labels}
    return data


def experiment(data, covariates=COVARIATES, **roles):
    return pt.Experiment(data, "y", "w", covariates, propensity=0.5, **roles)


@pytest.fixture(scope="module")
def study():
    return pt.analyze(experiment(people().astype({"gpa": "float32"}).assign(price=0.2)), "cate", **QUICK)


@pytest.fixture(scope="module")
def policy(study):
    return study.policy("cate", cost=0)


def test_single_precision_is_undone_and_full_precision_is_left():
    random = np.random.default_rng(0)
    written = np.array(
        [float(f"{value:.6g}") for value in random.lognormal(0, 4, 5000) * random.choice([-1, 1], 5000)]
    )
    written = written[np.abs(written) < 1e6]
    single = written.astype(np.float32).astype(float)
    exported = (np.array([float(f"{value:.{digits}g}") for value in single]) for digits in (9, 15, 16))
    for stored in (written, single, *exported):
        np.testing.assert_array_equal(as_written(stored), written)
    full = np.append(random.normal(size=5000), [np.nan, 0, 16_777_217, 1e300, 1e-300])
    np.testing.assert_array_equal(as_written(full), full)


def test_a_cohort_is_assigned_alike_in_single_and_double_precision(study, policy):
    cohort = people(seed=1)
    tree = study.policy_tree(1, cost=1, covariates="gpa")
    for chosen in (policy, tree):
        assert chosen.assign(cohort).equals(chosen.assign(cohort.astype({"gpa": "float32"})))
    assert tree.assign(cohort).treat.equals(cohort.gpa > 1.15)
    assert "1.2" not in tree.description


def test_a_yes_no_covariate_is_read_by_its_labels_or_refused(policy):
    cohort = people(seed=1)
    recoded = cohort.assign(k=2 - cohort.k)
    assert policy.assign(labelled(recoded, k={"1": "Yes", "2": "No"})).equals(policy.assign(cohort))
    with pytest.raises(pt.InputError, match="'k' holds 2"):
        policy.assign(recoded)


@pytest.mark.parametrize(
    "change",
    [
        {"income": lambda d: d.income / 1000},
        {"income": lambda d: d.income / 12},
        {"income": lambda d: d.income * 12},
        {"born": lambda d: d.born + pd.Timedelta(days=365)},
    ],
)
def test_other_units_and_later_dates_get_a_warning(policy, change):
    with warnings.catch_warnings(action="error"):
        policy.assign(people(300, seed=1))
    with pytest.warns(pt.DataWarning, match=f"Column '{next(iter(change))}'"):
        policy.assign(people(300, seed=1).assign(**change))


def test_the_training_rows_cannot_pass_for_a_new_experiment(policy):
    data = people()
    for same in (
        experiment(data, COVARIATES[::-1]),
        experiment(data[1:]),
        experiment(data.sample(700, random_state=0)),
    ):
        with pytest.raises(pt.InputError, match="fitted on this experiment"):
            policy.evaluate(same)
    assert policy.evaluate(experiment(people(seed=1)), num_trees=20).table.estimate.max() > 0.5


def test_a_policy_remembers_missing_codes_and_the_rows_chosen(tmp_path):
    data = people().drop(columns="born")
    data["income"] = data.income.where(data.k == 0, 99)
    data.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"income": {99: "Refused"}})
    read = pt.read_data(tmp_path / "a.dta", missing_codes="Refused", where="gpa > 0.5")
    policy = pt.analyze(experiment(read, ["gpa", "income"]), "cate", **QUICK).policy("cate", cost=0)
    policy.save(tmp_path / "a.policy")
    assigned = pt.load_policy(tmp_path / "a.policy").assign(data)
    assert assigned.equals(policy.assign(data.assign(income=data.income.replace(99, np.nan))))
    assert "gpa > 0.5" in policy.description


def test_rule_columns_follow_their_labels_and_may_be_dates_or_have_any_name():
    data = (
        people().assign(score=lambda d: 2 - d.k, household=np.arange(1200) // 2).rename(columns={"gpa": 2019})
    )
    data["gappy"] = data.income.where(data.index % 2 == 0)
    data = labelled(data, score={"1": "Yes", "2": "No"})
    rules = [pt.rules.column("score"), pt.rules.column("born", lowest_first=True), pt.rules.column("gappy")]
    study = pt.analyze(experiment(data, [2019, "k"], cluster="household"), rules, **QUICK)
    assert study.predictions.column_score.equals(data.k.astype(float).rename("column_score"))
    assert study.predictions.born.idxmax() == data.born.idxmin()
    assert study.policy("column_score", count=int(data.k.sum())).assign(data).treat.equals(data.k == 1)
    households = study.policy("gappy", share=0.5, assign_by="household").assign(data)
    assert households.priority.tolist() == pytest.approx(data.income[::2].repeat(2).tolist())


def test_a_rules_column_keeps_its_scale_in_any_cohort(tmp_path):
    data = people(400).assign(poor=lambda d: 2 - d.k, tier=lambda d: 10 + 10 * (d.gpa // 0.7).astype(int))
    data["need"] = pd.Categorical.from_codes(data.tier // 10 - 1, ["low", "mid", "high"], ordered=True)
    typed = labelled(data.astype({"tier": pd.CategoricalDtype(ordered=True)}), poor={"1": "Yes", "2": "No"})
    rules = [
        *map(pt.rules.column, ["poor", "need"]),
        pt.rules.baseline_plus(pt.rules.column("tier"), name="t"),
    ]
    study = pt.analyze(experiment(typed, "income"), rules, 2, 20, "refit")

    def saved(rule):
        study.policy(rule, share=0.3).save(tmp_path / "a.policy")
        return pt.load_policy(tmp_path / "a.policy")

    by_tier, by_need, upper = saved("t"), saved("need"), data[data.tier > 10]
    expected = by_tier.assign(typed).priority
    assert by_tier.assign(data).priority.equals(expected)
    with warnings.catch_warnings(action="ignore"):
        fewer = upper.astype({"tier": pd.CategoricalDtype(ordered=True)})
        assert by_tier.assign(fewer).priority.equals(expected[upper.index])
    for need in (data.need.astype(str), data.need.cat.reorder_categories(["high", "low", "mid"])):
        assert by_need.assign(data.assign(need=need)).priority.tolist() == data.need.cat.codes.tolist()
    with pytest.raises(pt.InputError, match="'poor' holds 2"):
        saved("poor").assign(data)


def test_costs_in_single_precision_fit_the_same_budget(study):
    policy = study.policy("cate", spend=100, cost="price")
    assert policy.assign(people(seed=1).assign(price=np.float32(0.2))).treat.sum() == 500


def test_a_missing_code_is_no_household():
    data = people(400).assign(household=np.arange(400) // 2 + 100)
    data.attrs = {"missing_codes": {"household": ["-99", "99"]}}
    study = pt.analyze(experiment(data, "k", cluster="household"), pt.rules.column("gpa"), 2, 20, "refit")
    policy = study.policy("gpa", share=0.5, assign_by="household")
    with pytest.raises(pt.InputError, match="missing in 2 rows"):
        policy.assign(data.replace({"household": {100: -99}}))
    with pytest.warns(pt.DataWarning, match="'99', which meant missing"):
        assert policy.assign(data.replace({"household": {100: 99}})).priority.equals(
            policy.assign(data).priority
        )


def test_doses_are_read_as_written_and_with_their_missing_codes():
    random = np.random.default_rng(0)
    data = pd.DataFrame({"x": random.random(600), "dose": random.choice([0, 0, 0.3, 0.7, 0.9], 600)})
    data = data.assign(y=10 * data.dose + data.x + random.normal(0, 0.1, 600)).astype({"dose": "float32"})
    data.attrs = {"missing_codes": {"x": ["99"]}}
    fit = pt.dose_response(data, "y", "dose", "x", num_trees=30, num_bootstrap=0)
    assert fit.curve([0.3, 0.7, 0.9]).table.estimate.tolist() == pytest.approx([3, 7, 9], abs=0.3)
    rows = pd.DataFrame({"x": [0.5, 99, np.nan], "dose": np.float32(0.3)})
    with pytest.warns(pt.DataWarning, match="2 of 3 rows"):
        effects = fit.effect(rows, "dose").estimate
    assert effects[0] == pytest.approx(3, abs=0.5) and effects[1] == effects[2]


@pytest.mark.parametrize(
    "labels",
    [
        {"1": "Control", "2": "Treatment"},  # left over from before a recoding
        {"0": "Treatment condition", "1": "Control condition"},
        {"0": "SMS", "1": "Pure control"},
        {"0": "Letter", "1": "No letter"},
    ],
)
def test_labels_that_contradict_the_arms_codes_stop_the_guess(labels):
    data = labelled(people(), w=labels)
    with pytest.raises(pt.InputError, match="`control`"):
        experiment(data)
    np.testing.assert_array_equal(experiment(data, control=0).w, data.w)


@pytest.mark.parametrize(
    "labels", [{"0": "No letter", "1": "Letter"}, {"0": "Usual care", "1": "Birth control advice"}]
)
def test_labels_that_agree_with_the_codes_do_not(labels):
    np.testing.assert_array_equal(experiment(labelled(people(), w=labels)).w, people().w)


@pytest.mark.parametrize("labels", [{}, {"1": "Voted", "2": "Did not vote"}])
def test_an_outcome_coded_one_and_two_needs_its_event(labels):
    data = labelled(people().assign(y=lambda d: 2 - (d.y > 0)), y=labels)
    with pytest.raises(pt.InputError, match="either could mean yes"):
        experiment(data)
    np.testing.assert_array_equal(experiment(data, event=labels.get("1", 1)).y, data.y == 1)
    assert experiment(data, event=2).label("y") == f"y = {labels.get('2', 2)}"
    with pytest.raises(pt.InputError, match="`event` must name"):
        experiment(data, event="maybe")


def test_the_command_line_takes_an_event_and_a_list_with_a_column_rule(tmp_path):
    people().assign(y=lambda d: np.where(d.y > 0, "voted", "stayed home")).to_csv(tmp_path / "a.csv")
    roles = "--outcome y --event Voted --treatment w --covariates gpa,k --rules default,column:income --check"
    assert main(["analyze", str(tmp_path / "a.csv"), *roles.split()]) == 0
