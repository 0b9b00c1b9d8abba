import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

import pygrf_targeting as pt


def simulate(seed=0, num_rows=900):
    """Weaker students take lessons more often, and each lesson adds 2 points."""
    random = np.random.default_rng(seed)
    placement = random.normal(50, 10, num_rows).round()
    lessons = (random.random(num_rows) < 0.9 - placement / 100) * random.integers(1, 6, num_rows)
    return pd.DataFrame(
        {
            "placement": placement,
            "lessons": lessons,
            "score": placement + 2 * lessons + random.normal(0, 2, num_rows),
        }
    )


def fit(data, **options):
    return pt.dose_response(data, outcome="score", dose="lessons", covariates=["placement"], **options)


def test_the_t_learner_with_forests_of_depth_2():
    data = simulate()
    users, others = data[data.lessons > 0], data[data.lessons == 0]

    def forest():
        return RandomForestRegressor(20, max_depth=2, random_state=1)

    one, two = ["placement"], ["placement", "lessons"]
    mu0, mu1 = (forest().fit(rows[one], rows.score).predict for rows in (others, users))
    dose = fit(data, learner=forest(), num_bootstrap=0)
    ate, att = np.mean(mu1(data[one]) - mu0(data[one])), np.mean(users.score - mu0(users[one]))
    assert dose.table.estimand.tolist() == ["ate", "att", "atu"]
    assert dose.table.estimate.tolist() == pytest.approx([ate, att, np.mean(mu1(others[one]) - others.score)])
    rows = data.query("35 < placement < 65")
    mu0, mu1 = (forest().fit(group[two], group.score).predict for group in (others, users))
    expected = mu1(rows[two].assign(lessons=3)) - mu0(rows[two].assign(lessons=0))
    assert dose.effect(rows, dose=3).estimate.tolist() == pytest.approx(expected.tolist())


def test_grfs_forest_finds_the_dose_curve():
    dose = fit(simulate(), num_trees=100, num_bootstrap=10)
    curve = dose.curve().table
    assert curve.dose.tolist() == [1, 2, 3, 4, 5]
    assert curve.estimate.tolist() == pytest.approx([2, 4, 6, 8, 10], abs=2)
    assert curve.estimate.is_monotonic_increasing and curve.std_error.between(0.05, 1).all()
    assert (
        "no unmeasured confounding" in repr(dose) and "no unmeasured confounding" in dose.curve().to_latex()
    )
    assert dose.plot().images[0].get_array().shape == (4, 5)


def test_the_bootstrap_matches_the_formula_and_draws_whole_clusters():
    data = simulate()
    dose = fit(data, learner=LinearRegression(), num_bootstrap=200)
    users, others = (data.lessons > 0).sum(), (data.lessons == 0).sum()
    assert dose.table.std_error[1] == pytest.approx(np.sqrt((8 + 4) / users + 4 / others), rel=0.2)
    copies = pd.concat([data] * 4).reset_index(names="id")
    clustered = fit(copies, cluster="id", learner=LinearRegression(), num_bootstrap=200)
    assert clustered.table.std_error.tolist() == pytest.approx(dose.table.std_error.tolist())


def test_extrapolation_is_flagged():
    dose = fit(simulate(), learner=LinearRegression(), num_bootstrap=0)
    rows = pd.DataFrame({"placement": [50, 50, 50, 120], "n": [0, 3, 9, 3]}, index=list("abcd"))
    with pytest.warns(pt.DataWarning, match="2 of 4 rows"):
        found = dose.effect(rows, dose="n")
    assert found.estimate[:3].tolist() == pytest.approx([0, 6, 18], abs=1)
    assert (found.index[found.dose_outside].tolist(), found.index[found.covariates_outside].tolist()) == (
        ["c"],
        ["d"],
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ("lessons = lessons - 1", {}, "negative"),
        ("lessons = lessons + 1", {}, "must be 0 in some rows"),
        ("score = score", {"learner": LogisticRegression()}, "classifier"),
        ("score = score", {"weights": "lessons"}, "no second role"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(pt.InputError, match=message):
        fit(simulate().eval(change), **options)


def test_incentives_to_collect_hiv_results(real_data):
    data = pt.read_data(real_data / "thornton_hiv.dta")
    dose = pt.dose_response(data, "got", "tinc", ["distvct", "age"], num_trees=200, num_bootstrap=0)
    assert dose.table.estimate[0] == pytest.approx(0.4506, abs=0.03)
    low, middle, high = dose.curve([0.2, 1, 2.5]).table.estimate
    assert 0.2 < low < middle < high < 0.6
