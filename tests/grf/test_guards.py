"""Inputs for which grf gives a wrong or empty answer without an error get an error or the right number."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

from pygrf_targeting import grf, runtime
from pygrf_targeting.core.errors import DataWarning, DesignWarning, InputError, RError, RWarning


@pytest.fixture
def fit(data, X):
    def with_changes(rows=slice(None), **changes):
        arguments = {"X": X[rows], "Y": data.y[rows], "W": data.w[rows], "num_trees": 80, "seed": 7}
        return grf.causal_forest(**arguments | changes)

    return with_changes


def first_is(column, value):
    return column.astype(float).mask(np.arange(len(column)) == 0, value)


BAD_ARGUMENTS = {
    "one arm": (lambda d: {"W": d.w * 0, "W_hat": 0.3}, "`W` takes one value"),
    "one weighted arm": (lambda d: {"sample_weights": d.w}, "`W` takes one value .* positive weight"),
    "constant outcome": (lambda d: {"Y": d.y * 0}, "`Y` takes one value"),
    "infinite outcome": (lambda d: {"Y": first_is(d.y, np.inf)}, "`Y` is missing or infinite in 1 of 400"),
    "missing outcome": (lambda d: {"Y": first_is(d.y, np.nan).astype("Float64")}, "`Y` is missing"),
    "text treatment": (lambda d: {"W": d.w.map({0: "no", 1: "yes"})}, "`W` must hold numbers"),
    "dates as outcome": (lambda d: {"Y": pd.to_datetime(d.cluster, unit="D")}, "`Y` must hold numbers"),
    "two outcomes": (lambda d: {"Y": d[["y", "y2"]]}, "`Y` must be a single column"),
    "a name for a column": (lambda d: {"Y": "y"}, "`Y` must be a DataFrame or an array"),
    "NaN Y_hat": (lambda d: {"Y_hat": first_is(d.y2, np.nan)}, "`Y_hat` is missing"),
    "NaN W_hat": (lambda d: {"W_hat": np.nan}, "`W_hat` is missing"),
    "W_hat 0": (lambda d: {"W_hat": 0}, "`W_hat` .* strictly between 0 and 1"),
    "W_hat 1": (lambda d: {"W_hat": first_is(d.w * 0 + 0.5, 1)}, "`W_hat` .* strictly between"),
    "W_hat 1.5": (lambda d: {"W_hat": 1.5}, "`W_hat` .* has 1.5"),
    "coded 1/2": (lambda d: {"W": d.w + 1}, "`W` takes the values 1 and 2"),
    "coded -1/+1": (lambda d: {"W": 2 * d.w - 1}, "`W` takes the values -1 and 1"),
    "zero weights": (lambda d: {"sample_weights": d.weight * 0}, "`sample_weights` must"),
    "negative weights": (lambda d: {"sample_weights": d.x1}, "`sample_weights` must not be negative"),
    "W in X": (lambda d: {"X": d[["x1", "w"]]}, "covariate 'w' is `W` itself"),
    "W as text in X": (lambda d: {"X": d[["x1"]].assign(g=d.w.map({0: "z", 1: "a"}))}, "'g=z' is `W`"),
    "Y in X": (lambda d: {"X": d[["x1"]].assign(c=first_is(100 * d.y, np.nan))}, "'c' is `Y` itself"),
    "one cluster": (lambda d: {"clusters": d.w * 0}, "With 1 `clusters`"),
    "two clusters": (lambda d: {"clusters": d.flag}, "With 2 `clusters`"),
    "three clusters": (lambda d: {"clusters": d.region}, "With 3 `clusters`"),
    "missing cluster": (lambda d: {"clusters": first_is(d.cluster, np.nan)}, "`clusters` is missing in 1"),
    "nothing to equalize": (lambda d: {"equalize_cluster_weights": True}, "needs `clusters`"),
    "shuffled Series": (lambda d: {"Y": d.y.sort_index()}, "`Y` has another index"),
    "short column": (lambda d: {"W": d.w.to_numpy()[:200]}, "`W` has 200 rows"),
    "no columns": (lambda d: {"X": d[[]]}, "`X` needs rows and columns"),
    "repeated columns": (lambda d: {"X": d[["x1", "x1"]]}, "'x1'"),
    "mtry": (lambda d: {"mtry": 0}, "`mtry` must"),
    "alpha": (lambda d: {"alpha": -0.1}, "`alpha` must"),
    "ci_group_size": (lambda d: {"ci_group_size": 0}, "`ci_group_size` must"),
    "sample_fraction": (lambda d: {"sample_fraction": 0.8}, "only with `ci_group_size=1`"),
    "text for a flag": (lambda d: {"honesty": "False"}, "`honesty` must be True or False"),
    "seed": (lambda d: {"seed": 2**31}, "`seed` must"),
    "threads": (lambda d: {"num_threads": -1}, "`num_threads` must"),
    "tuning": (lambda d: {"tune_parameters": ["min.node.size"]}, "Did you mean 'min_node_size'"),
}


@pytest.mark.parametrize(("changes", "message"), BAD_ARGUMENTS.values(), ids=BAD_ARGUMENTS)
def test_bad_arguments_are_refused_before_r_is_called(fit, data, monkeypatch, changes, message):
    monkeypatch.setattr(runtime, "main_worker", pytest.fail)
    with pytest.raises(InputError, match=message):
        fit(**changes(data))


def test_other_forests_refuse_their_bad_arguments(data, X):
    d = data
    for message, call in {
        "'arm' is `W` itself": lambda: grf.multi_arm_causal_forest(d[["x1", "arm"]], d.y, d.arm),
        "looks continuous": lambda: grf.multi_arm_causal_forest(X, d.y, d.dose),
        "must sum to 1": lambda: grf.multi_arm_causal_forest(X, d.y, d.arm, W_hat=[0.5, 0.5, 0.5]),
        "for each of": lambda: grf.multi_arm_causal_forest(X, d.y, d.arm, W_hat=0.5),
        "has the labels": lambda: grf.multi_arm_causal_forest(X, d.y, d.w, W_hat={"a": 0.5, "b": 0.5}),
        "'z' is `Z` itself": lambda: grf.instrumental_forest(d[["x1", "z"]], d.y, d.w, d.z),
        "`horizon` must": lambda: grf.causal_survival_forest(X, d.time, d.w, d.event),
        "cannot be negative": lambda: grf.survival_forest(X, d.y, d.event),
        "`D` must be 1": lambda: grf.survival_forest(X, d.time, d.event + 1),
        "increasing order": lambda: grf.quantile_forest(X, d.y, quantiles=[0.9, 0.1]),
        r"\['x1'\] have some": lambda: grf.ll_regression_forest(X.assign(x1=X.x1.mask(d.gap)), d.y),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


def test_too_few_trees_for_out_of_bag_predictions(fit, X):
    forest = fit(num_trees=6, Y_hat=0, W_hat=0.5)
    for use in (grf.predict, grf.average_treatment_effect, grf.best_linear_projection, grf.test_calibration):
        with pytest.raises(InputError, match="Raise `num_trees`"):
            use(forest)
    assert forest.predict(X[:5]).notna().all(axis=None)


def test_nuisances_without_out_of_bag_trees(fit):
    with pytest.raises(InputError, match=r"`Y_hat` .* Lower `sample_fraction`"):
        fit(sample_fraction=0.95, ci_group_size=1)


def test_forests_that_cannot_split(fit, data):
    with pytest.raises(InputError, match=r"0% of the trees .*`min_node_size=5`"):
        fit(slice(70))
    with pytest.raises(InputError, match="of the trees could make any split"):
        fit(W=np.arange(400) < 20)
    with pytest.raises(InputError, match="`equalize_cluster_weights` draws"):
        fit(clusters=first_is(data.cluster % 20, -1), equalize_cluster_weights=True)
    with pytest.warns(DesignWarning, match="of the trees could make any split"):
        fit(slice(84))


def test_variances_rounded_to_zero(fit, data):
    for changes in ({"Y": data.y * 1e-5}, {"W": data.dose * 1e6}):
        with pytest.raises(InputError, match="rounds their variances to 0"):
            fit(**changes).predict(estimate_variance=True)


def test_a_true_variance_of_zero_is_returned(data):
    forest = grf.regression_forest(data[["flag"]], data.flag * data.y, num_trees=60, seed=1)
    assert forest.predict([[0]], estimate_variance=True).to_numpy().tolist() == [[0, 0]]


def test_zero_weights_do_not_shrink_standard_errors(fit, data):
    used = data.flag.astype(bool)  # boolean weights, too, are fine
    forest = fit(sample_weights=used)
    effect, dose, outcome = (
        forest.predict()["predictions"][used],
        data.w - forest.W_hat,
        data.y - forest.Y_hat,
    )
    calibration = np.column_stack([dose[used] * effect.mean(), dose[used] * (effect - effect.mean())])
    for result, y, x in (
        (grf.best_linear_projection(forest, data.x1), grf.get_scores(forest), sm.add_constant(data.x1[used])),
        (grf.test_calibration(forest), outcome, calibration),
        (grf.average_treatment_effect(forest, "overlap"), outcome, sm.add_constant(dose[used])),
    ):
        twin, count = sm.OLS(y[used], x).fit(cov_type="HC3"), len(result.table)
        assert_allclose(result.table.estimate, twin.params.iloc[-count:], rtol=1e-9)
        assert_allclose(result.table.std_error, twin.bse.iloc[-count:], rtol=1e-9)


def test_rate_leaves_out_rows_of_zero_weight(data):
    used = data.flag == 1
    weighted = grf.rank_average_treatment_effect_fit(data.y, data.x1, sample_weights=used, R=20, seed=1)
    dropped = grf.rank_average_treatment_effect_fit(data.y[used], data.x1[used], R=20, seed=1)
    pd.testing.assert_frame_equal(weighted.table, dropped.table)


def test_projection_loses_no_row_or_coefficient(forest, data):
    gappy = data[["x1"]].mask(data.gap, axis=0)
    with pytest.raises(InputError, match=r"\['x1'\] have missing values"):
        grf.best_linear_projection(forest, gappy)
    assert len(grf.best_linear_projection(forest, gappy, subset=~data.gap).table) == 2
    with pytest.raises(InputError, match=r"\['twice'\] are constant or follow"):
        grf.best_linear_projection(forest, data[["x1"]].assign(twice=2 * data.x1))
    scale = data.region.astype(pd.CategoricalDtype([2, 1, 0], ordered=True))
    table = grf.best_linear_projection(forest, pd.DataFrame({"target": data.x1, "a b": scale})).table
    assert list(table.term) == ["(Intercept)", "target", "a b=1", "a b=0"]


def test_estimated_propensities_of_zero(fit, data, X):
    eligible = data.x1 > -0.3
    forest = fit(X=X[["count"]].assign(eligible=eligible), W=data.w * eligible, mtry=20)
    assert (forest.W_hat == 0).any()
    for summary in (grf.average_treatment_effect, grf.best_linear_projection, grf.get_scores):
        with pytest.raises(InputError, match="`W_hat` is 0 or 1"):
            summary(forest)
    for result in (
        grf.average_treatment_effect(forest, "overlap"),
        grf.average_treatment_effect(forest, subset=eligible),
        grf.best_linear_projection(forest, target_sample="overlap"),
    ):
        assert result.table.conf_low[0] > 0


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        (lambda d: [True, False], "`subset` has 2 rows"),
        (lambda d: (d.x1 > 0).sort_index(), "another index"),
        (lambda d: (d.x1 > 0).astype("boolean").mask(d.gap), "`subset` is missing"),
        (lambda d: d.flag.to_numpy(), "repeats positions"),
        (lambda d: [1, 400], "from 0 to 399"),
        (lambda d: [-1, 3], "from 0 to 399"),
        (lambda d: pd.Index([0, 1]), "labels that the rows lack"),
        (lambda d: d.x1 > 99, "picks no rows"),
        (lambda d: d.w == 1, "lacks an arm"),
        (lambda d: [5], "more than one cluster"),
    ],
)
def test_bad_subsets(forest, data, subset, message):
    with pytest.raises(InputError, match=message):
        grf.average_treatment_effect(forest, subset=subset(data))


def test_a_subset_in_any_order_keeps_rows_and_values_together(forest, data):
    order = np.random.default_rng(0).permutation(400)
    pd.testing.assert_series_equal(grf.get_scores(forest, order), grf.get_scores(forest).iloc[order])
    whole = grf.average_treatment_effect(forest, debiasing_weights=data.dose).table
    assert grf.average_treatment_effect(forest, debiasing_weights=data.dose, subset=order).table.equals(whole)


def test_arguments_that_grf_would_ignore(forest, data):
    for message, call in {
        "cannot predict with `quantiles`": lambda: forest.predict(quantiles=[0.5]),
        "need `linear_correction_variables`": lambda: forest.predict(ll_lambda=0.1),
        "ignores `compliance_score`": lambda: grf.get_scores(forest, compliance_score=data.weight),
        "takes no": lambda: grf.average_treatment_effect(forest, "treated", debiasing_weights=data.weight),
        "needs a fitted forest": lambda: grf.average_treatment_effect(data),
    }.items():
        with pytest.raises(InputError, match=message):
            call()
    with pytest.raises(TypeError, match="estimate_variances"):
        forest.predict(estimate_variances=True)


def test_new_rows_are_matched_by_name(forest, data, X):
    expected = forest.predict(X[:9])
    assert forest.predict(data.iloc[:9, ::-1]).equals(expected)
    assert_array_equal(forest.predict(X[:9].to_numpy()), expected)
    with pytest.raises(InputError, match="lack the covariates"):
        forest.predict(X.rename(columns={"x1": "other"}))
    with pytest.raises(InputError, match="has 4 columns"):
        forest.predict(np.ones((2, 4)))


def test_predicting_the_training_rows_is_not_out_of_bag(forest, X):
    with pytest.warns(DataWarning, match="out-of-bag"):
        assert not forest.predict(X)["predictions"].equals(forest.predict()["predictions"])


def test_priorities_from_the_evaluating_forest(forest, X):
    with pytest.warns(DesignWarning, match="own out-of-bag predictions"):
        grf.rank_average_treatment_effect(forest, forest.predict()["predictions"], R=2)
    with pytest.raises(InputError, match="whole result of `predict`"):
        grf.rank_average_treatment_effect(
            forest, forest.predict(X[:50], estimate_variance=True), subset=range(50)
        )


def test_rs_conditions_arrive_at_once_in_pythons_words(fit, data):
    forest = fit(W_hat=first_is(data.w * 0 + 0.5, 0.01), ci_group_size=1)
    with pytest.warns(RWarning, match="`target_sample=treated`") as caught:
        grf.average_treatment_effect(forest)
    assert caught[0].filename == __file__
    with pytest.warns(RWarning, match="`forest.W_hat`"):
        grf.rank_average_treatment_effect(forest, data.x1, R=2)
    with pytest.raises(RError, match="ci_group_size"):
        forest.predict(estimate_variance=True)


def test_a_dict_of_series_is_not_matched_by_position(data):
    with pytest.raises(InputError, match="`priorities` has another index"):
        grf.rank_average_treatment_effect_fit(data.y, {"rule": data.y.sort_values()})
    with pytest.raises(InputError, match="`Y` has another index"):
        grf.regression_forest({"w": data.w}, data.y.sort_values())
