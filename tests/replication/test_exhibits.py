"""The functions behind the paper's tables and figures, against plain formulas and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import pygrf_targeting as pt
from pygrf_targeting import replication
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.replication.simulation import _Draw

SMALL = {"num_folds": 4, "num_trees": 36, "num_threads": 1}


@pytest.fixture(scope="module")
def data():
    """The second batch is treated more often and files more, so a raw comparison is confounded."""
    random, size = np.random.default_rng(0), 2400
    frame = pd.DataFrame({"level": random.normal(size=size), "spur": random.uniform(-1, 1, size)})
    frame["enrolled"], frame["coin"] = random.integers(0, 2, (2, size))
    frame["batch"] = np.repeat(["first", "second"], size // 2)
    frame["chance"] = np.where(frame.batch == "first", 0.3, 0.7)
    frame["w"] = (random.random(size) < frame.chance) * 1
    index = (
        frame.level + 1.5 * (frame.batch == "second") - 1.5 + frame.w * (1.5 * frame.enrolled + frame.spur)
    )
    return frame.assign(y=(random.random(size) < special.expit(index)) * 1)


@pytest.fixture(scope="module")
def known(data):
    covariates = ["level", "spur", "enrolled", "coin"]
    experiment = pt.Experiment(data, "y", "w", covariates, propensity="chance", strata="batch")
    return pt.analyze(experiment, ["cate", "low_baseline"], **SMALL)


@pytest.fixture(scope="module")
def estimated(known):
    return replication.with_estimated_propensity(known, num_threads=1)


def test_the_estimated_propensity_learns_the_batches_on_the_same_folds(data, known, estimated):
    assert estimated.predictions.fold.equals(known.predictions.fold)
    found = estimated.predictions.propensity
    assert found.nunique() > 100
    assert found.groupby(data.batch).mean().to_numpy() == pytest.approx([0.3, 0.7], abs=0.05)


def test_table_1_holds_each_studys_own_slope(known, estimated):
    table = replication.by_propensity(known, estimated, lambda study: study.calibration("cate")).table
    slopes = [study.calibration("cate").table.estimate.item() for study in (known, estimated)]
    assert dict(zip(table.propensity, table.estimate, strict=True)) == {
        "known": slopes[0],
        "estimated": slopes[1],
    }
    with pytest.raises(pt.InputError, match="known propensity"):
        replication.by_propensity(estimated, known, pt.Study.calibration)


def test_table_4_by_batch(data, known, estimated):
    table = replication.average_effects(known, estimated, by="batch").table.set_index(["batch", "method"])
    own = known.average_effect().table.set_index("method")
    for ours, its in (("mean_difference", "mean_difference"), ("aipw_known", "aipw")):
        np.testing.assert_allclose(table.loc["all", ours], own.loc[its])
    for batch, rows in data.groupby("batch"):
        fit = sm.OLS(rows.y, sm.add_constant(rows.w)).fit(cov_type="HC2")
        assert table.estimate[batch, "mean_difference"] == pytest.approx(fit.params.w)
        assert table.std_error[batch, "mean_difference"] == pytest.approx(fit.bse.w, rel=0.02)
        for method, study in (("aipw_known", known), ("aipw_estimated", estimated)):
            score = study.predictions.score[rows.index]
            assert table.estimate[batch, method] == pytest.approx(score.mean())
            error = score.sem()
            if study is known:  # with strata: the spread within arms, and what the arms' sizes add
                means = score.groupby(rows.w).mean()
                imbalance = (rows.w - rows.chance).mean() * (means[1] - means[0])
                error = np.hypot((score - rows.w.map(means)).sem(), imbalance)
            assert table.std_error[batch, method] == pytest.approx(error, rel=0.01)


def test_table_3_has_each_batchs_means(data, known):
    table = replication.balance_by(known, "batch").table.query("covariate == 'level'")
    means = data.pivot_table("level", "batch", "w")
    np.testing.assert_allclose(table[["control", "treated"]], means)


def test_figure_4_weights_its_differences_by_the_propensity(data, known, estimated):
    table = replication.moderator_effects(known, estimated, "enrolled").table
    assert table.groupby("method").size().to_dict() == {
        "aipw_estimated": 4,
        "aipw_known": 4,
        "mean_difference": 2,
    }
    for group, rows in data.groupby("enrolled"):
        inverse = 1 / np.where(rows.w == 1, rows.chance, 1 - rows.chance)
        expected = sm.WLS(rows.y, sm.add_constant(rows.w), inverse).fit().params.w
        found = table[(table.method == "mean_difference") & (table.group == str(group))]
        assert found.estimate.item() == pytest.approx(expected)


def test_the_binary_check_finds_the_moderator(known):
    assert replication.binary_importance(known).table.covariate.tolist() == ["enrolled", "coin"]


def test_sensitivity_judges_other_rankings_by_the_same_scores(known):
    table = replication.sensitivity(known, "min_node_size", [5, 60], num_threads=1).table
    half = table[table.share == 0.5].set_index("setting").estimate
    assert half[5] == known.policy_curves("cate", shares=0.5).table.estimate.item()
    other = pt.analyze(known.experiment, "cate", forest_options={"min_node_size": 60}, **SMALL).predictions
    rank = other.groupby("fold").cate.rank
    ahead, tied = rank(method="min", ascending=False) - 1, rank(method="max") - rank(method="min") + 1
    chosen = ((300 - ahead) / tied).clip(0, 1)
    assert half[60] == pytest.approx(((chosen - 0.5) * known.predictions.score).mean())
    with pytest.raises(pt.InputError, match="min_node_size"):
        replication.sensitivity(known, "min_node_size", [20, 0])


def test_scores_refitted_within_folds_give_other_estimates_of_the_same_gain(known):
    main = known.policy_curves("cate", shares=0.5).table.iloc[0]
    found = replication.refit_within_folds(known, "cate", num_threads=1)
    gains = [curves.table.query("share == 0.5").estimate.item() for curves in found.values()]
    assert len({main.estimate, *gains}) == 3
    assert gains == pytest.approx([main.estimate] * 2, abs=main.std_error)
    # A logit that missed the batches would be confounded, which shows where everyone is treated.
    everyone = [curves.table.value.iloc[-1] - curves.table.value.iloc[0] for curves in found.values()]
    assert everyone == pytest.approx([known.predictions.score.mean()] * 2, abs=0.015)


@pytest.mark.parametrize("higher_is_better", [True, False])
def test_the_lambda_simulation_against_its_own_truth(known, higher_is_better):
    study = pt.analyze(known.experiment.replace(higher_is_better=higher_is_better), "cate", **SMALL)
    found = replication.lambda_simulation(study, [0, 3], num_draws=2, num_threads=1)
    gain = found.summary.table.set_index(["lambda", "rule"]).estimate
    assert gain[0, "logit_baseline"] > gain[0, "cate"]
    assert gain[3, "cate"] > gain[3, "hybrid_logit"] - 0.005 > gain[3, "logit_baseline"]
    curves = found.table.pivot(index=["lambda", "share"], columns="rule", values="estimate")
    assert (curves.max(axis=1) <= curves.oracle + 1e-12).all()

    rate, first = study.experiment.y.mean(), study.predictions
    untreated, treated = (
        special.logit(np.clip(chance, 0.05 * rate, 1 - 0.05 * (1 - rate)))
        for chance in (first.baseline, first.baseline + first.effect)
    )
    shift = treated - untreated
    effect = special.expit(untreated + 3 * shift - 2 * shift.mean()) - special.expit(untreated)
    benefit = np.sort(effect if higher_is_better else -effect)
    # The oracle ranks within folds, which costs it a little.
    assert curves.oracle[3, 0.5] == pytest.approx((benefit[1200:].mean() - benefit.mean()) / 2, rel=0.01)
    assert len(found.plot().lines) == 3


def test_a_draw_of_the_simulation_is_an_ordinary_analysis(known):
    sample, rules = known.second_stage.sample, ["cate", "logit_baseline", "hybrid_logit"]
    draw = _Draw(np.array([0.3, 0.6])[:, None] + 0 * sample.outcome, -1, replace(known.settings, seed=5))
    sample = draw.redrawn(sample)
    data = known.experiment.data.assign(y=sample.outcome, w=sample.treatment)
    assert data.groupby("w").y.mean().tolist() == pytest.approx([0.3, 0.6], abs=0.04)
    study = pt.analyze(known.experiment.replace(data=data, higher_is_better=False), rules, seed=5, **SMALL)
    priorities, _ = draw.priorities(sample, Resources())
    np.testing.assert_array_equal(pd.DataFrame(priorities), study.predictions[rules])


@pytest.mark.parametrize("arguments", [{"lambdas": [-1]}, {"num_draws": 1}, {"share_of_rows": 2}])
def test_the_simulation_names_a_bad_argument(known, arguments):
    with pytest.raises(pt.InputError, match=next(iter(arguments))):
        replication.lambda_simulation(known, **arguments)
