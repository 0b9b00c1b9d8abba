"""The estimators against brute-force twins, invariances and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import simulated
import statsmodels.api as sm
from scipy import stats

from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.covariates import balance, profile
from pygrf_targeting.evaluation.curves import compare, policy_curves
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.evidence import Priority
from pygrf_targeting.evaluation.gates import gates
from pygrf_targeting.evaluation.inference import Estimate, Family
from pygrf_targeting.evaluation.rate import rate
from pygrf_targeting.evaluation.subgroups import subgroups
from pygrf_targeting.evaluation.verdict import verdict

RULES = ["good", "poor"]


def tables(evidence):
    results = [function([evidence], RULES) for function in (policy_curves, rate, gates, calibration)]
    return [result.table.drop(columns=["band_low", "band_high"], errors="ignore") for result in results]


def take(evidence, rows, **changes):
    design = evidence.design
    weights = design.weights[rows] / design.weights[rows].sum()
    design = replace(
        Design(design.treatment[rows], design.propensity[rows], weights, design.units[rows]), **changes
    )
    arrays = {name: getattr(evidence, name)[rows] for name in ("outcome", "outcome_mean", "effect", "folds")}
    priorities = {name: replace(p, values=p.values[rows]) for name, p in evidence.priorities.items()}
    return replace(evidence, design=design, priorities=priorities, **arrays)


def fill_budget(priority, weights, folds, share):
    """Treat whole groups of ties from the top, and the last group in part."""
    treated = np.zeros(len(priority))
    for fold in set(folds):
        left = share * weights[folds == fold].sum()
        for value in sorted(set(priority[folds == fold]), reverse=True):
            tie = (folds == fold) & (priority == value)
            treated[tie] = np.clip(left / weights[tie].sum(), 0, 1)
            left -= weights[tie].sum()
    return treated


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_curves_and_groups_equal_a_brute_force_twin(seed, ties):
    evidence = simulated.evidence(90, seed, ties=ties)
    design, score, priority = evidence.design, evidence.score, evidence.priorities["good"].values
    w = design.weights
    control_mean = np.average(evidence.outcome, weights=w * (1 - design.treatment) / (1 - design.propensity))
    for row in policy_curves([evidence], ["good"]).table.itertuples():
        treated = fill_budget(priority, w, evidence.folds, row.share)
        assert row.estimate == pytest.approx(w @ ((treated - row.share) * score), abs=1e-12)
        assert row.value == pytest.approx(control_mean + w @ (treated * score), abs=1e-12)

    aipw, plain = (gates([evidence], ["good"], method=m).table.estimate for m in ("aipw", "mean_difference"))
    for group, share in enumerate([1, 0.75, 0.5, 0.25]):
        members = fill_budget(priority, w, evidence.folds, share) - fill_budget(
            priority, w, evidence.folds, share - 0.25
        )
        assert aipw[group] == pytest.approx(np.average(score, weights=w * members))
        inverse = w * members / np.where(design.treatment, design.propensity, 1 - design.propensity)
        fit = sm.WLS(evidence.outcome, sm.add_constant(design.treatment), np.maximum(inverse, 0)).fit()
        assert plain[group] == pytest.approx(fit.params[1])


@pytest.mark.parametrize("ties", [False, True])
def test_row_order_and_duplicating_rows_within_clusters_change_nothing(ties):
    evidence = simulated.evidence(ties=ties)
    shuffled = take(evidence, np.random.default_rng(1).permutation(200))
    for expected, found in zip(tables(evidence), tables(shuffled), strict=True):
        pd.testing.assert_frame_equal(expected, found, rtol=1e-9)
    doubled = take(evidence, np.repeat(np.arange(200), 2))
    for index in (0, 2, 3):  # grf's RATE is a sum over rows, which splitting a row changes slightly
        pd.testing.assert_frame_equal(tables(evidence)[index], tables(doubled)[index], rtol=1e-9)


def test_a_shift_in_one_folds_priorities_changes_nothing():
    evidence = simulated.evidence()
    shifted = {
        name: replace(p, values=p.values + 10 * evidence.folds) for name, p in evidence.priorities.items()
    }
    for expected, found in zip(tables(evidence), tables(replace(evidence, priorities=shifted)), strict=True):
        pd.testing.assert_frame_equal(expected, found, rtol=1e-9)


def test_a_constant_priority_gains_exactly_nothing():
    evidence = replace(simulated.evidence(), priorities={"flat": Priority(np.full(200, 0.3), True, 1.0)})
    for result in (policy_curves([evidence], ["flat"]), rate([evidence], ["flat"])):
        assert (result.table[["estimate", "std_error"]] == 0).all(axis=None)
        assert result.table.p_value.isna().all()
    assert calibration([evidence], ["flat"]).table.estimate.isna().all()
    answer = verdict([evidence], ["flat"], "y", False)
    assert not answer.beats_random
    assert "Nothing was learned by flat" in repr(answer)
    assert "ruled out" not in repr(answer)


def test_rules_with_one_ranking_do_not_differ_by_rounding():
    evidence = simulated.evidence(noise_share=0.3)
    good = evidence.priorities["good"]
    evidence = replace(evidence, priorities={"good": good, "same": replace(good, values=np.exp(good.values))})
    result = compare([evidence], "good", "same")
    for table in (result.table, result.areas.table):
        assert (table.estimate == 0).all()
        assert table.p_value.isna().all()


def test_lower_is_better_mirrors_gains_and_keeps_units():
    evidence = simulated.evidence()
    negated = {name: -getattr(evidence, name) for name in ("outcome", "outcome_mean", "effect")}
    (curves, areas, groups, slope), mirrored = tables(evidence), tables(replace(evidence, sign=-1, **negated))
    pd.testing.assert_frame_equal(
        mirrored[0], curves.assign(value=-curves.value, random_value=-curves.random_value)
    )
    pd.testing.assert_frame_equal(mirrored[1], areas)
    np.testing.assert_allclose(mirrored[2].estimate, -groups.estimate)
    pd.testing.assert_frame_equal(mirrored[3], slope)
    p_values = [
        gates([e], RULES).differences.table.p_value for e in (evidence, replace(evidence, sign=-1, **negated))
    ]
    np.testing.assert_allclose(*p_values)


def test_standard_errors_match_the_spread_over_draws_and_estimates_the_truth():
    """The slope is steep, so errors that took the cutoff as known would be far too large."""

    def estimates(evidence):
        good, poor = evidence.targeting("good"), evidence.targeting("poor")
        return [
            good.gain(0.1),
            good.gain(0.5),
            good.area("QINI"),
            good.area("AUTOC"),
            good.gain(0.5).minus(poor.gain(0.5)),
        ]

    draws = [estimates(simulated.evidence(1000, seed, slope=6)) for seed in range(300)]
    values = np.array([[estimate.value for estimate in draw] for draw in draws])
    errors = np.sqrt(np.mean([[estimate.variance for estimate in draw] for draw in draws], axis=0))
    np.testing.assert_allclose(errors, values.std(axis=0), rtol=0.12)
    density = stats.norm.pdf(stats.norm.ppf([0.9, 0.5]))
    truth = 6 * np.array([*density, 1 / (2 * np.sqrt(np.pi)), 0.9032, density[1]])
    np.testing.assert_allclose(values.mean(axis=0), truth, rtol=0.03)


def test_noise_widens_contrasts_but_never_the_average_effect():
    fixed, learned = simulated.evidence(), simulated.evidence(noise_share=1.0)
    for index in (0, 1, 3):
        np.testing.assert_allclose(
            tables(learned)[index].std_error, np.sqrt(2) * tables(fixed)[index].std_error
        )
        np.testing.assert_allclose(tables(learned)[index].std_error_pooled, tables(fixed)[index].std_error)
    ratio = tables(learned)[2].std_error / tables(fixed)[2].std_error
    assert ratio.between(1.2, 1.4).all()  # a group's effect is the average effect plus a contrast
    pd.testing.assert_frame_equal(average_effect([fixed], True).table, average_effect([learned], True).table)


def test_the_ends_of_the_fieller_interval_are_just_rejected():
    evidence = simulated.evidence(1000)
    row = policy_curves([evidence], ["good"], 0.3).table.iloc[0]
    gain, benefit = evidence.targeting("good").gain(0.3), evidence.average_effect
    assert row.share_of_gain == pytest.approx(0.3 + gain.value / benefit.value)
    for end, side in ((row.share_of_gain_low, 1), (row.share_of_gain_high, -1)):
        contrast = gain.minus(benefit.times(end - 0.3))
        assert contrast.value / np.sqrt(contrast.variance) == pytest.approx(side * stats.t.ppf(0.975, 999))


def test_share_of_gain_is_empty_with_its_reason_when_treatment_harms():
    result = policy_curves([replace(simulated.evidence(1000), sign=-1)], RULES)
    assert result.table.share_of_gain.isna().all()
    assert "not significantly positive" in repr(result)


def test_critical_values_lie_at_sidaks_for_independent_and_at_ts_for_identical_estimates():
    independent = Family(Estimate(0, totals) for totals in np.eye(10))
    assert independent.critical_value(1e6) == pytest.approx(stats.norm.isf((1 - 0.95**0.1) / 2), rel=0.015)
    identical = Family([Estimate(0, np.random.default_rng(0).normal(size=12345))] * 10)
    assert identical.critical_value(12) == pytest.approx(stats.t.ppf(0.975, 12), rel=0.02)


def test_compare_is_the_difference_of_the_curves():
    evidence = simulated.evidence()
    curves = policy_curves([evidence], RULES).table.pivot(index="share", columns="rule", values="estimate")
    table = compare([evidence], "good", "poor").table
    np.testing.assert_allclose(table.estimate, curves.good - curves.poor, atol=1e-12)
    assert (table.band_low <= table.conf_low).all()


def test_repeats_give_the_median_and_add_their_disagreement():
    repeats = [simulated.evidence(seed=seed) for seed in range(3)]
    single = pd.concat([rate([evidence], ["good"]).table.iloc[:1] for evidence in repeats])
    median = rate(repeats, ["good"]).table.iloc[0]
    assert median.estimate == single.estimate.median()
    assert median.std_error**2 == pytest.approx(
        (single.std_error**2 + (single.estimate - median.estimate) ** 2).median()
    )


@pytest.mark.parametrize("fixed_counts", [True, False])
def test_errors_with_strata_match_rerandomisation(fixed_counts):
    """Strata differ greatly in level, which adds error only if their treated counts are not fixed."""
    random = np.random.default_rng(0)
    strata, propensity = np.repeat(np.arange(20), 30), np.repeat([0.2, 0.5] * 10, 30)
    level = random.normal(0, 5, 20)[strata]
    values, variances = [], []
    for _ in range(500):
        lottery = random.permuted(np.tile(np.arange(30) + 0.5, (20, 1)), axis=1).ravel() / 30
        treatment = ((lottery if fixed_counts else random.random(600)) < propensity) * 1.0
        design = Design(treatment, propensity, np.full(600, 1 / 600), np.arange(600), strata)
        value, influence = design.mean_difference(level + treatment + random.normal(size=600))
        values.append(value)
        variances.append(Estimate(value, design.totals(influence)).variance)
    assert np.mean(values) == pytest.approx(1, abs=3 * np.std(values) / np.sqrt(500))
    assert np.sqrt(np.mean(variances)) == pytest.approx(np.std(values), rel=0.1)


def test_balance_equals_a_robust_regression_on_the_observed_rows():
    random = np.random.default_rng(0)
    treatment, x = (
        random.integers(0, 2, 300) * 1.0,
        np.where(random.random(300) < 0.2, np.nan, random.normal(size=300)),
    )
    design = Design(treatment, np.full(300, 0.5), np.full(300, 1 / 300), np.arange(300))
    table = balance(design, {"x": x, "same": np.full(300, 0.1)}).table.set_index("covariate")
    fit = sm.OLS(x, sm.add_constant(treatment), missing="drop").fit(cov_type="HC0")
    assert table.loc["x", ["control", "estimate"]].tolist() == pytest.approx(fit.params)
    assert table.std_error["x"] == pytest.approx(fit.bse[1] * np.sqrt(300 / 299))
    assert table.treated["x (missing)"] == pytest.approx(np.isnan(x[treatment == 1]).mean())
    assert np.isnan(table.p_value["same"])


def test_each_column_with_gaps_has_its_own_row_whatever_its_label():
    design, rows = simulated.evidence().design, np.arange(200)
    steps = {"=1 if wed": 2, "=1 if urban": 4, "Job (1=yes)": 5, "kind=a": 10, "kind=b": 10}
    table = balance(
        design, {name: np.where(rows % step, rows % 3, np.nan) for name, step in steps.items()}
    ).table
    marks = ["=1 if wed", "=1 if urban", "Job (1=yes)", "kind"]
    assert table.covariate[5:].tolist() == [f"{name} (missing)" for name in marks]
    expected = [design.arm_mean((rows % step == 0) * 1.0, 1)[0] for step in (2, 4, 5, 10)]
    assert table.treated[5:].tolist() == pytest.approx(expected)


def test_a_curves_value_adds_up_over_repeats():
    table = policy_curves([replace(simulated.evidence(seed=seed), sign=-1) for seed in range(3)], RULES).table
    np.testing.assert_allclose(table.random_value - table.value, table.estimate, atol=1e-12)


def test_a_loss_at_half_is_worded_as_one_when_lower_is_better():
    evidence = simulated.evidence(6000, slope=-3)
    x = (1 - evidence.priorities["good"].values) / 3
    # The best come first and the worst next, so the rule gains at small budgets only.
    order = Priority(x + 20 * (x > 0.84) + 10 * (x < -0.52))
    evidence = replace(evidence, sign=-1, priorities={"odd": order})
    gain = policy_curves([evidence], ["odd"], 0.5).table.estimate[0]
    said = verdict([evidence], ["odd"], "arrests", False).sentences[0]
    assert f"worsens the mean of arrests by {-gain:.2f} " in said


def test_profile_finds_the_means_of_the_normal_tails():
    evidence = simulated.evidence(8000)
    row = profile([evidence], "good", {"x": evidence.priorities["good"].values - 1}, 0.25).table.iloc[0]
    tail_mean = stats.norm.pdf(stats.norm.ppf(0.75)) / 0.25
    assert [row.top, row.bottom] == pytest.approx([tail_mean, -tail_mean], abs=0.05)


def test_subgroups_adjust_by_holm_and_leave_a_group_too_small_empty():
    evidence = simulated.evidence(400)
    high, first = evidence.priorities["good"].values > 1, np.arange(400) == 0
    groups = {("x", "low"): ~high, ("x", "high"): high, ("tiny", "one"): first}
    table = subgroups([evidence], groups).table
    means = [
        np.average(evidence.score[rows], weights=evidence.design.weights[rows]) for rows in (~high, high)
    ]
    np.testing.assert_allclose(table.estimate, [*means, np.nan])
    assert table.difference[1] == pytest.approx(means[1] - means[0])
    assert table.p_value_adjusted[1] == pytest.approx(2 * table.p_value[1])
    unadjusted = 2 * stats.t.sf(
        table.difference[1] / table.difference_std_error[1], min(high.sum(), (~high).sum()) - 1
    )
    np.testing.assert_allclose(table.p_value_difference_adjusted[:2], unadjusted)


def test_holms_adjustment_equals_statsmodels():
    evidence = simulated.evidence(400, slope=1.5)
    level = np.digitize(evidence.priorities["good"].values, np.linspace(-1, 3, 7))
    groups = {("x", str(number)): level == number for number in (3, 7, 0, 5, 1, 2, 6, 4)}
    table = subgroups([evidence], {("tiny", "one"): np.arange(400) == 0, **groups}).table
    expected = sm.stats.multipletests(table.p_value[1:], method="holm")[1]
    np.testing.assert_allclose(table.p_value_adjusted, [np.nan, *expected])


def test_the_verdict_names_a_winner_only_if_it_clearly_beats_every_other_rule():
    evidence = simulated.evidence(3000)
    clear = verdict([evidence], RULES, "earnings", False)
    assert (clear.winner, clear.beats_random) == ("good", ("good",))

    good = evidence.priorities["good"]
    twin = replace(good, values=good.values + np.random.default_rng(5).normal(0, 0.01, 3000))
    close = verdict(
        [replace(evidence, priorities={"good": good, "twin": twin})], ["good", "twin"], "earnings", False
    )
    assert close.winner is None
    assert "cannot tell" in repr(close)

    nothing = verdict([evidence], ["poor"], "earnings", False)
    assert "do not show" in nothing.headline
    assert "is ruled out" in repr(nothing)
