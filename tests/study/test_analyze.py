"""`analyze` from end to end, on experiments whose truth is known."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import simulated

import pygrf_targeting as pt
from pygrf_targeting.evaluation.inference import SHARED_COLUMNS
from pygrf_targeting.grf import CausalForest

QUICK = {"num_trees": 36, "num_folds": 4}


@dataclass
class Own:
    """A user's rule, which learns from everything that it is shown."""

    name: str = "own"
    is_effect: bool = False
    level: float = 0.0

    def fit(self, training):
        return Own(level=training.outcome.mean() + training.baseline.sum() + training.effect.sum())

    def priority(self, rows):
        assert not hasattr(rows, "outcome")
        assert list(rows.covariates) == simulated.COVARIATES
        return rows.covariates.x2 * self.level + rows.baseline


EVERY_RULE = [
    *pt.rules.NAMED,
    Own(),
    pt.rules.column("enrolled"),
    pt.rules.predicted("enrolled"),
    pt.rules.baseline_plus(pt.rules.column("enrolled")),
    pt.rules.baseline_plus(pt.rules.predicted("enrolled")),
    pt.rules.learner("learner", CausalForest(num_trees=50, seed=1)),
]


@pytest.fixture(scope="module")
def study():
    return pt.analyze(simulated.trial(simulated.trial_data(1500)), num_trees=180)


@pytest.mark.filterwarnings("ignore::pygrf_targeting.TargetingWarning")
@pytest.mark.parametrize(
    ("scheme", "roles"),
    [
        ("shared", {"propensity": None, "cluster": "household", "controls": ["control"]}),
        ("refit", {"propensity": None, "strata": "kind", "weights": "weight"}),
    ],
)
def test_no_outcome_influences_the_priorities_of_its_own_fold(scheme, roles):
    data = simulated.trial_data(800).assign(control=lambda d: d.x1**2, weight=lambda d: 1 + d.household % 3)
    before = pt.analyze(simulated.trial(data, **roles), EVERY_RULE, scheme=scheme, **QUICK).predictions
    own = before.fold == 1
    changed = data.assign(y=data.y.mask(own, 1 - data.y))
    after = pt.analyze(simulated.trial(changed, **roles), EVERY_RULE, scheme=scheme, **QUICK).predictions

    pd.testing.assert_frame_equal(
        before[own].drop(columns="score"), after[own].drop(columns="score"), check_exact=True
    )
    unmoved = [name for name in before if before.loc[~own, name].equals(after.loc[~own, name])]
    assert unmoved == ["fold", "propensity", "enrolled", "predicted_enrolled"]


@pytest.mark.parametrize("scheme", ["shared", "refit"])
def test_a_second_stage_trains_on_predictions_made_without_the_row_itself(scheme):
    data = simulated.trial_data(400)
    row = int(np.flatnonzero(data.w == 0)[0])
    changed = data.assign(amount=data.amount + 1000 * (np.arange(400) == row))
    before, after = (
        pt.analyze(simulated.trial(d, "amount"), "cate", scheme=scheme, **QUICK).first_stage
        for d in (data, changed)
    )
    np.testing.assert_array_equal(before.baselines[:, row], after.baselines[:, row])
    assert np.abs(before.baselines - after.baselines).max() > 10


def test_the_rules_find_what_is_there(study):
    predictions, data = study.predictions, study.experiment.data
    assert predictions.index.equals(data.index)
    assert list(study.rules) == ["cate", "low_baseline", "high_baseline", "logit_baseline", "hybrid_logit"]
    assert predictions.baseline.corr(data.x1) > 0.85
    assert predictions.cate.corr(data.x2) > 0.85
    assert predictions.low_baseline.equals(-predictions.baseline)
    assert {"cate", "hybrid_logit"} <= set(study.verdict().beats_random)
    assert study.variable_importance().table.covariate[0] == "x2"
    assert study.profile("cate").table.set_index("covariate").estimate.idxmax() == "x2"
    assert study.effect_histogram().table.share.sum() == pytest.approx(1)
    by_baseline = study.effect_by_baseline("cate").table
    assert by_baseline.effect.mean() == pytest.approx(predictions.cate.mean(), abs=1e-3)


def test_tables_are_tidy_and_results_read_only(study):
    results = [
        *(
            getattr(study, name)()
            for name in ("balance", "average_effect", "calibration", "gates", "rate", "policy_curves")
        ),
        study.compare("cate", "low_baseline"),
        study.subgroups("kind"),
        study.moderator("enrolled"),
        study.best_linear_projection(["x1", "kind"]),
    ]
    for result in results:
        assert set(SHARED_COLUMNS) <= set(result.table)
        assert result.table.index.equals(pd.RangeIndex(len(result.table)))
        assert "sided" in repr(result)
        with pytest.raises(AttributeError):
            result.title = "changed"
    assert list(results[-1].table.term) == ["intercept", "x1", "kind=b", "kind=c"]


def test_a_study_pickles(study):
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(study)).rate().table, study.rate().table)


def test_noise_is_small_for_a_real_pattern_and_full_for_none(study):
    rho = study.diagnostics().table.set_index("rule").rho
    assert 0 < rho["cate"] < 0.25
    data = simulated.trial_data().assign(amount=lambda d: d.amount - d.w * d.true_effect)
    rules = ["cate", "low_baseline", Own(), pt.rules.column("enrolled")]
    rho = pt.analyze(simulated.trial(data, "amount"), rules, num_trees=180).diagnostics().table.rho
    assert rho.tolist() == [1, pytest.approx(0.1, abs=0.09), 1, 0]


def test_lower_is_better_reverses_effects_but_not_baselines():
    data = simulated.trial_data()
    higher, lower = (
        pt.analyze(simulated.trial(data, "amount", higher_is_better=better), **QUICK)
        for better in (True, False)
    )
    flipped = higher.predictions
    flipped[["cate", "linear_baseline", "hybrid_linear"]] *= -1
    pd.testing.assert_frame_equal(lower.predictions, flipped)
    assert "cate" in lower.verdict().beats_random
    assert "which is a harm" in repr(lower.verdict())
    curve = lower.policy_curves("cate", shares=0.3).table.iloc[0]
    assert curve.value == pytest.approx(curve.random_value - curve.estimate)


@pytest.mark.parametrize("roles", [{"propensity": "chance"}, {"strata": "batch"}, {}])
def test_unequal_propensities_do_not_confound(roles):
    random = np.random.default_rng(1)
    data = simulated.trial_data(3000).assign(batch=lambda d: d.x1 > 0)
    data["chance"] = np.where(data.batch, 0.8, 0.3)
    data["w"] = (random.random(3000) < data.chance).astype(int)
    data["amount"] = 2 * data.batch + data.w + random.normal(0, 0.5, 3000)
    # Where the design is known, the covariates hide what drives it.
    covariates = ["x2"] if roles else ["x1", "x2"]
    experiment = simulated.trial(data, "amount", **{"propensity": None, **roles}, covariates=covariates)
    study = pt.analyze(experiment, **QUICK)

    effects = study.average_effect().table.set_index("method").estimate
    weighted, raw = ("mean_difference", "unadjusted") if roles else ("ipw", "mean_difference")
    assert effects[["aipw", weighted]].tolist() == pytest.approx([1, 1], abs=0.2)
    assert effects[raw] > 1.8
    means = study.predictions[["baseline", "cate", "linear_baseline"]].mean()
    assert means.tolist() == pytest.approx([1, 1, 1], abs=0.2)
    assert study.policy_curves("cate", shares=0).table.value[0] == pytest.approx(1, abs=0.1)


@pytest.mark.filterwarnings("ignore::pygrf_targeting.TargetingWarning")
@pytest.mark.parametrize("num_strata", [150, 12])
def test_a_small_stratum_as_a_covariate_does_not_bias_the_average_effect(num_strata):
    """Learning a stratum's level from its other clusters would add about a third to the effect."""
    random = np.random.default_rng(0)
    cluster = np.repeat(np.arange(4 * num_strata), 600 // num_strata)
    data = pd.DataFrame({"cluster": cluster, "stratum": cluster // 4, "w": cluster % 2})
    data["y"] = data.stratum + 10 * data.w + random.normal(0, 0.1, len(data))
    experiment = pt.Experiment(data, "y", "w", ["stratum"], strata="stratum", cluster="cluster")
    aipw = pt.analyze(experiment, "cate", **QUICK).average_effect().table.set_index("method").loc["aipw"]
    assert aipw.estimate == pytest.approx(10, abs=0.4)


def test_controls_sharpen_the_scores_but_are_not_targeted_on():
    data = simulated.trial_data(1000).assign(amount=lambda d: d.amount + 5 * d.x1)
    plain, adjusted = (
        pt.analyze(simulated.trial(data, "amount", covariates=["x2"], controls=controls), "cate", **QUICK)
        for controls in (None, ["x1"])
    )
    assert adjusted.predictions.score.std() < 0.5 * plain.predictions.score.std()
    assert adjusted.predictions.baseline.equals(plain.predictions.baseline)
    assert abs(adjusted.predictions.cate.corr(data.x1)) < 0.1


def test_curves_can_assign_whole_households():
    study = pt.analyze(simulated.trial(cluster="household"), "cate", **QUICK)
    rows = study.predictions.join(study.experiment.data.household)
    households = rows.groupby(["fold", "household"])[["cate", "score"]].mean()
    chosen = households.groupby("fold").cate.rank(pct=True) > 0.5  # folds have 50 households of three
    curve = study.policy_curves(shares=0.5, assign_by="household").table
    assert curve.estimate[0] == pytest.approx(((chosen - 0.5) * households.score).mean())
    assert curve.estimate[0] < study.policy_curves(shares=0.5).table.estimate[0]
    for argument in ("cost", "welfare", "assign_by"):
        with pytest.raises(pt.InputError, match="which is the outcome"):
            study.policy("cate", share=0.5, **{argument: "Y"})


def test_repeats_draw_new_folds_and_count_selections():
    study = pt.analyze(simulated.trial(), "cate", num_repeats=3, **QUICK)
    assert len({evidence.folds.tobytes() for evidence in study.repeats}) == 3
    frequency, x2 = study.selection_frequency("cate", 0.5), study.experiment.data.x2
    assert frequency.mean() == pytest.approx(0.5)
    assert frequency[x2 > 1].mean() > 0.95
    assert frequency.between(0.1, 0.9).any()


def test_a_forest_without_splits_is_reported():
    with pytest.warns(pt.DesignWarning, match="made no split"):
        study = pt.analyze(simulated.trial(simulated.trial_data(60)), **QUICK)
    assert any("made no split" in warning for warning in study.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rules": ["cat"]}, "Did you mean 'cate'"),
        ({"rules": ["logit_baseline"]}, "not 0/1"),
        ({"rules": []}, "empty"),
        ({"rules": ["cate", "cate"]}, "taken"),
        ({"rules": [Own(name="score")]}, "taken"),
        ({"rules": [Own]}, "not a rule"),
        ({"rules": [pt.rules.column("amount")]}, "which is the outcome"),
        ({"rules": [pt.rules.column("Amount")]}, "which is the outcome"),
        ({"rules": [pt.rules.column("enroled")]}, "Did you mean 'enrolled'"),
        ({"num_folds": 3}, "at least 4 folds"),
        ({"num_trees": 10}, "num_trees"),
        ({"scheme": "quick"}, "scheme"),
        ({"seed": -1}, "seed"),
        ({"num_threads": 0}, "num_threads"),
        ({"executor": "cluster"}, "executor"),
        ({"cache": __file__}, "cache"),
        ({"forest_options": {"min.node.size": 5}}, "Did you mean 'min_node_size'"),
        ({"forest_options": {"alpha": -1}}, "alpha"),
        ({"forest_options": {"mtry": 0}}, "mtry"),
    ],
)
def test_bad_arguments_are_refused_before_any_forest(options, message, monkeypatch):
    monkeypatch.delattr("pygrf_targeting.crossfit.runner.Runner.run")
    with pytest.raises(pt.InputError, match=message):
        pt.analyze(simulated.trial(outcome="amount", propensity=None), **options)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda study: study.rate("lasso_logit"), "must be one of"),
        (lambda study: study.compare("cate", "cate"), "itself"),
        (lambda study: study.policy_curves(shares=[50]), "0.5 for half"),
        (lambda study: study.subgroups("y"), "outcome or the treatment"),
        (lambda study: study.subgroups("Y"), "outcome or the treatment"),
        (lambda study: study.moderator("kind"), "two values"),
        (lambda study: study.best_linear_projection("x3"), "missing in"),
        (lambda study: study.best_linear_projection(["x2", "true_effect"]), "project on 'true_effect'"),
    ],
)
def test_bad_questions_are_refused(study, ask, message):
    with pytest.raises(pt.InputError, match=message):
        ask(study)


def test_a_rule_that_returns_the_wrong_shape_is_named():
    class Short(Own):
        def fit(self, training):
            return self

        def priority(self, rows):
            return rows.baseline[:-1]

    with pytest.raises(pt.InputError, match="'own' must return one priority per row"):
        pt.analyze(simulated.trial(), [Short()], scheme="refit", **QUICK)


def test_the_mean_outcome_follows_whichever_forests_know_more():
    """Only the centring trees see a control; with pure noise, the honest forests are the steadier."""
    random = np.random.default_rng(0)
    data = pd.DataFrame(random.normal(size=(1500, 3)), columns=["x", "z", "noise"])
    data = data.assign(w=random.integers(0, 2, 1500), signal=3 * data.z + data.noise)
    for outcome, truth, most in (("signal", 3 * data.z, 0.4), ("noise", 0, 0.12)):
        experiment = pt.Experiment(data, outcome, "w", ["x"], controls=["z"], propensity=0.5)
        found = pt.analyze(experiment, "cate", num_trees=108, forest_options={"min_node_size": 30})
        assert np.sqrt(np.mean((found.predictions.outcome_mean - truth) ** 2)) < most
