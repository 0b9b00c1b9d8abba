"""Each rule's second stage, against statsmodels and known truths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.linear_model import LinearRegression

import pygrf_targeting as pt
from pygrf_targeting.crossfit.forests import Resources
from pygrf_targeting.rules import NAMED, Training, fitting


def make_training(num_rows=4000, binary=True, seed=0):
    """The arm depends on the baseline, so unweighted fits are confounded."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(num_rows, 8))
    baseline = 0.1 + 0.6 * expit(x[:, 0])
    effect = 0.1 * expit(2 * x[:, 1])
    propensity = np.where(x[:, 0] > 0, 0.8, 0.3)
    treatment = (random.random(num_rows) < propensity) * 1.0
    mean = baseline + treatment * effect
    return Training(
        covariates=pd.DataFrame(x),
        design_matrix=x,
        columns={"late": np.where(x[:, 3] > 1, np.nan, x[:, 2] + 0.1 * x[:, 4])},
        baseline=baseline,
        effect=effect,
        outcome=(random.random(num_rows) < mean) * 1.0 if binary else mean + random.normal(0, 0.02, num_rows),
        treatment=treatment,
        propensity=propensity,
        weights=random.uniform(0.5, 2, num_rows),
        clusters=np.arange(num_rows),
        seed=1,
        num_trees=50,
        resources=Resources(),
    )


def implied_effect(training, alone, interacted, family):
    def matrix(w):
        return np.column_stack(
            [np.ones_like(w), *alone, *interacted, w, *(w * column for column in interacted)]
        )

    w, e = training.treatment, training.propensity
    share = np.average(e, weights=training.weights)
    weights = training.weights * (w * share / e + (1 - w) * (1 - share) / (1 - e))
    fit = sm.GLM(training.outcome, matrix(w), family, var_weights=weights).fit()
    return fit.predict(matrix(np.ones_like(w))) - fit.predict(matrix(np.zeros_like(w)))


def test_the_regression_rules_equal_statsmodels():
    training = make_training()
    b, t = training.baseline, training.effect
    cuts = np.quantile(t, [0.25, 0.5, 0.75], weights=training.weights, method="inverted_cdf")
    expected = {
        "logit_baseline": ([logit(b)], [], sm.families.Binomial()),
        "hybrid_logit": ([], [logit(b), logit(b + t) - logit(b)], sm.families.Binomial()),
        "logit_cate_quartiles": ([logit(b)], [(t > cut) * 1.0 for cut in cuts], sm.families.Binomial()),
        "linear_baseline": ([], [b], sm.families.Gaussian()),
        "hybrid_linear": ([], [b, t], sm.families.Gaussian()),
    }
    for name, model in expected.items():
        tolerance = (
            1e-9 if "linear" in name else 1e-4
        )  # the logit's guard against separation is of order 1 / n
        found = NAMED[name].fit(training).priority(training)
        np.testing.assert_allclose(found, implied_effect(training, *model), atol=tolerance, err_msg=name)


@pytest.mark.parametrize("name", ["logit_baseline", "hybrid_logit", "logit_cate_quartiles", "lasso_logit"])
@pytest.mark.parametrize("trouble", ["separation", "no events", "constant first stage", "out of range"])
def test_logits_survive_degenerate_data(name, trouble):
    training = make_training(200)
    changes = {
        "separation": {"outcome": (training.baseline > 0.4) * 1.0},
        "no events": {"outcome": np.zeros(200)},
        "constant first stage": {"baseline": np.full(200, 0.3), "effect": np.full(200, 0.1)},
        "out of range": {"baseline": (training.baseline > 0.4) * 1.0, "effect": training.design_matrix[:, 1]},
    }
    training = replace(training, **changes[trouble])
    assert np.abs(NAMED[name].fit(training).priority(training)).max() <= 1


def test_clipped_rows_are_counted_and_a_rare_outcome_is_not_flattened():
    training = make_training(1000)
    beyond = replace(training, effect=np.where(np.arange(1000) < 7, 2, training.effect))
    assert NAMED["hybrid_logit"].fit(beyond).num_clipped(beyond) == 7
    rare = replace(training, baseline=training.baseline / 100, outcome=(np.arange(1000) < 4) * 1.0)
    assert NAMED["logit_baseline"].fit(rare).num_clipped(rare) == 0


@pytest.mark.parametrize("name", ["logit_baseline", "hybrid_logit", "hybrid_linear", "lasso_logit"])
def test_equal_rows_get_exactly_equal_priorities(name):
    training = make_training(500)
    same = {
        key: np.repeat(getattr(training, key)[:1], 37, axis=0)
        for key in ("design_matrix", "baseline", "effect")
    }
    assert len(set(NAMED[name].fit(training).priority(replace(training, **same)))) == 1


def test_the_lasso_picks_the_columns_that_statsmodels_keeps():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 9))
    x[:, 8] = 0.8 * x[:, 7] + 0.6 * x[:, 8]  # predictive alone, but not beside column 7
    y = (random.random(1500) < expit(x @ [0, 0.5, 0, -0.6, 0.4, 0, 0.7, 1, 0])) * 1.0
    chosen = fitting.lasso_selection(x, y, np.ones(1500), 5)
    fit = sm.Logit(y, sm.add_constant(x)).fit_regularized(alpha=np.array([0] + [60] * 9), disp=False)
    assert chosen.tolist() == np.flatnonzero(fit.params[1:]).tolist() == [1, 3, 4, 6, 7]


@pytest.mark.parametrize(
    ("rule", "learns"),
    [
        ("cate_from_baseline", False),
        ("cate_from_baseline_and_cate", True),
        ("cate_from_baseline_and_covariates", True),
    ],
)
def test_second_stage_forests_learn_only_from_what_they_are_given(rule, learns):
    training = make_training(binary=False)
    priority = NAMED[rule].fit(training).priority(training)
    assert priority.mean() == pytest.approx(training.effect.mean(), abs=0.005)
    assert (np.corrcoef(priority, training.effect)[0, 1] > 0.9) == learns


def test_column_rules_rank_by_the_column_and_put_missing_values_last():
    training = make_training(1000)
    late = training.columns["late"]
    for lowest_first, best in ((False, np.nanargmax(late)), (True, np.nanargmin(late))):
        priority = pt.rules.column("late", lowest_first=lowest_first).fit(training).priority(training)
        assert priority.argmax() == best
        assert priority[np.isnan(late)].max() < priority[~np.isnan(late)].min()


def test_a_predicted_column_is_not_needed_to_rank():
    training = make_training(1000)
    priority = pt.rules.predicted("late").fit(training).priority(replace(training, columns={}))
    assert np.corrcoef(priority, training.design_matrix[:, 2])[0, 1] > 0.95


@pytest.mark.parametrize("extra", [pt.rules.column, pt.rules.predicted])
def test_baseline_plus_finds_an_effect_that_follows_the_column(extra):
    training = make_training(2000, binary=False)
    effect = training.design_matrix[:, 2] > 0
    training = replace(training, outcome=training.outcome + training.treatment * effect)
    priority = pt.rules.baseline_plus(extra("late")).fit(training).priority(training)
    assert np.corrcoef(priority, effect)[0, 1] > 0.8


class TwoModels:
    def _fit(self, x, y, w, weights):
        self.models = [LinearRegression().fit(x[w == arm], y[w == arm], weights[w == arm]) for arm in (0, 1)]

    def _effect(self, x):
        return self.models[1].predict(x) - self.models[0].predict(x)


class LikeEconML(TwoModels):
    def fit(self, Y, T, *, X=None, W=None, sample_weight=None):
        assert W is None
        self._fit(X, Y, T, sample_weight)

    effect = TwoModels._effect


class LikeCausalML(TwoModels):
    def fit(self, X, treatment, y, sample_weight=None):
        self._fit(X, y, treatment, sample_weight)

    def predict(self, X):
        return self._effect(X)[:, None]


@pytest.mark.parametrize("model", [LikeEconML(), LikeCausalML()])
def test_learner_passes_arguments_by_name_to_a_copy(model):
    training = make_training(binary=False)
    priority = pt.rules.learner("theirs", model).fit(training).priority(training).ravel()
    assert np.corrcoef(priority, training.effect)[0, 1] > 0.8
    assert not hasattr(model, "models")


def test_learner_refuses_a_model_that_takes_no_treatment():
    with pytest.raises(pt.InputError, match="no argument for the treatment"):
        pt.rules.learner("plain", LinearRegression())
