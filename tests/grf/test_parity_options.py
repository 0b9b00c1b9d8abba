"""The arguments and tools that the grid does not reach, against a separate Rscript."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pygrf_targeting import grf
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.grf import prediction

pytestmark = pytest.mark.filterwarnings("ignore::pygrf_targeting.core.errors.RWarning")

SMALL = {"num_trees": 80, "seed": 7}


@pytest.fixture(scope="module")
def r(plain_r):
    return plain_r("parity_options.R")


@pytest.fixture(autouse=True)
def many_chunks(monkeypatch):
    """R predicts all rows at once, so these tests also show that chunks change nothing."""
    monkeypatch.setattr(prediction, "CHUNK_BYTES", 25_000)


@pytest.fixture
def same(r):
    def compare(name, found):
        if isinstance(found, pd.DataFrame) and "predictions" in found:
            for part in found.columns.unique(0):
                compare(f"{name}.{part.replace('_', '.')}", found[part])
        elif hasattr(found, "table"):
            assert_allclose(
                found.table[["estimate", "std_error"]].T.to_numpy().ravel(), r[1](name), rtol=1e-10
            )
        else:
            assert_array_equal(np.asarray(found, float).ravel(order="F"), r[1](name))

    return compare


def test_causal_forest_and_its_tools(same, data, X):
    forest = grf.causal_forest(X, data.y, data.w, Y_hat=data.y2, W_hat=0.5, stabilize_splits=False, **SMALL)
    assert len(list(prediction.chunks(forest, 40))) > 2
    same("given_nuisances", forest.predict(estimate_variance=True))
    same("linear_causal", grf.predict(forest, X[:40], linear_correction_variables=["x1", 1]))
    same("tmle", grf.average_treatment_effect(forest, "treated", method="TMLE"))
    backwards = np.arange(399, 99, -1)
    for weights in (data.dose, data.dose.iloc[backwards], data.dose.to_numpy()[backwards]):
        for subset in (backwards, data.index[backwards]):
            same("debiased", grf.average_treatment_effect(forest, debiasing_weights=weights, subset=subset))
    same("frequencies", grf.split_frequencies(forest, 3))
    same("weights_oob", grf.get_forest_weights(forest).toarray())
    same("weights_new", grf.get_forest_weights(forest, X[:40]).toarray())


def test_dose(same, data, X):
    forest = grf.causal_forest(X, data.y, data.dose, imbalance_penalty=0.1, ci_group_size=4, **SMALL)
    same("dose", grf.average_treatment_effect(forest, num_trees_for_weights=60))
    same("dose_nuisances", pd.concat([forest.Y_hat, forest.W_hat]))


def test_compliance_scores(same, data, X):
    forest = grf.instrumental_forest(X, data.y, data.w, data.z, Z_hat=0.5, reduced_form_weight=0.3, **SMALL)
    same("compliance", grf.get_scores(forest, compliance_score=data.weight))


@pytest.mark.parametrize("given_as", ["list", "dict", "Series", "DataFrame"])
def test_arms_follow_the_categorical_and_propensities_their_names(same, data, X, given_as):
    chances = {0: 0.33, 1: 0.37, 2: 0.3}
    W_hat = {
        "list": [0.3, 0.33, 0.37],
        "dict": chances,
        "Series": pd.Series(chances),
        "DataFrame": pd.DataFrame(chances, index=data.index),
    }[given_as]
    arm = data.arm.astype(pd.CategoricalDtype([2, 9, 0, 1]))
    forest = grf.multi_arm_causal_forest(X, data[["y", "y2"]], arm, W_hat=W_hat, **SMALL)
    predictions, average = forest.predict(X[:40]), grf.average_treatment_effect(forest)
    same("arms", predictions)
    same("arms_average", average)
    labels = [("y", "0 - 2"), ("y", "1 - 2"), ("y2", "0 - 2"), ("y2", "1 - 2")]
    assert list(predictions["predictions"]) == list(grf.get_scores(forest)) == labels
    assert list(zip(average.table.outcome, average.table.contrast, strict=True)) == labels


def test_gradient_weights(same, data, X):
    forest = grf.lm_forest(X, data.y, data[["w", "dose"]], gradient_weights={"dose": 0, "w": 1}, **SMALL)
    same("slopes", slopes := forest.predict(X[:40], estimate_variance=True))
    assert list(slopes["variance_estimates"]) == ["w", "dose"]


def test_quantiles(same, data, X):
    forest = grf.quantile_forest(X, data.y, quantiles=[0.2, 0.7], regression_splitting=True, **SMALL)
    same("quantiles", found := forest.predict(X[:40], quantiles=[0.3, 0.4, 0.95]))
    assert list(found["predictions"]) == [0.3, 0.4, 0.95]
    assert list(forest.predict()["predictions"]) == [0.2, 0.7]


def test_survival(same, data, X):
    times = np.arange(10) / 4
    forest = grf.survival_forest(X, data.time, data.event, failure_times=times, fast_logrank=True, **SMALL)
    same("curves", forest.predict(X[:40], failure_times=[0.5, 1], prediction_type="Nelson-Aalen"))
    same("own_times", forest.predict(X[:40], failure_times=data.time[:40], prediction_times="time"))
    assert_array_equal(forest.predict()["predictions"].columns, times)
    options = {"target": "survival_probability", "horizon": 1}
    same(
        "lasting", grf.causal_survival_forest(X, data.time, data.w, data.event, **options, **SMALL).predict()
    )


def test_local_linear_and_boosted(same, data, X):
    linear = grf.ll_regression_forest(X, data.y, enable_ll_split=True, ll_split_variables=[0, "x2"], **SMALL)
    options = {"linear_correction_variables": ["x1"], "ll_lambda": 0.2, "ll_weight_penalty": True}
    same("linear", linear.predict(X[:40], **options))
    boosted = grf.boosted_regression_forest(X, data.y, boost_steps=3, **SMALL)
    same("boosted", boosted.predict(X[:40], boost_predict_steps=2))
    assert len(boosted.boosting_errors) == 3


def test_trees_leaves_and_rows_count_from_zero(same, r, data, X):
    with_gaps = X.assign(x1=X.x1.mask(data.gap))
    forest = grf.regression_forest(with_gaps, data.y, **SMALL)
    trees = [grf.get_tree(forest, index) for index in range(10)]
    leaves = pd.concat([grf.get_leaf_node(tree, with_gaps) for tree in trees], axis=1)
    same("leaves", leaves + 1)
    same("drawn", trees[0].drawn_samples + 1)
    same("leaf_samples", np.concatenate(list(trees[0].leaf_samples.values())) + 1)
    assert_allclose(trees[0].table.avg_Y.dropna(), r[1]("leaf_means"), atol=0.005)
    rows_by_leaf = grf.get_leaf_node(trees[0], with_gaps, node_id=False)
    assert sum(map(len, rows_by_leaf.values())) == len(X)
    assert all((leaves.iloc[rows, 0] == leaf).all() for leaf, rows in rows_by_leaf.items())


@pytest.mark.parametrize("label", [int, "school {:04}".format, lambda code: 10**17 + code, lambda c: c / 8])
def test_rate_on_own_scores_with_any_cluster_labels(r, data, label):
    rate = grf.rank_average_treatment_effect_fit(
        data.y, data["count"], R=20, sample_weights=data.weight, clusters=data.cluster.map(label), seed=5
    )
    found = [*rate.table.estimate, *rate.table.std_error, *rate.toc.estimate, *rate.toc.std_error]
    assert_allclose(found, r[1]("rate_fit"), rtol=1e-10)


@pytest.mark.parametrize(
    "dgp", ["simple", "aw1", "aw2", "aw3", "aw3reverse", "ai1", "ai2", "kunzel", "nw1", "nw2", "nw3", "nw4"]
)
def test_causal_data(same, dgp):
    drawn = grf.generate_causal_data(30, 6, sigma_tau=0.5, dgp=dgp, seed=3)
    for name in ("X", "Y", "W", "tau", "m", "e"):
        same(f"{dgp}.{name}", getattr(drawn, name))


@pytest.mark.parametrize("dgp", ["simple1", "type1", "type2", "type3", "type4", "type5"])
def test_survival_data(same, dgp):
    drawn = grf.generate_causal_survival_data(30, 5, rho=0.2, n_mc=50, dgp=dgp, seed=3)
    for name in {field.name for field in dataclasses.fields(drawn)} - {"dgp"}:
        same(f"{dgp}.{name.replace('_', '.')}", getattr(drawn, name))


def test_survival_data_for_given_covariates(X):
    drawn = grf.generate_causal_survival_data(1, 1, X=X.abs(), n_mc=10, seed=1)
    assert drawn.X.equals(X.abs())
    assert drawn.Y.index.equals(X.index)


def test_forests_saved_in_r_load(same, r, data, X, tmp_path):
    folder, _ = r
    causal = grf.load_forest(folder / "causal.rds")
    same("given_nuisances", causal.predict(estimate_variance=True))
    same("tmle", grf.average_treatment_effect(causal, "treated", method="TMLE"))
    same("arms", grf.load_forest(folder / "arms.rds").predict(X[:40]))
    same("boosted", grf.load_forest(folder / "boosted.rds").predict(X[:40], boost_predict_steps=2))
    with_gaps = X.assign(x1=X.x1.mask(data.gap))
    from_data_frame = grf.load_forest(folder / "regression.rds")
    same("regression", from_data_frame.predict(with_gaps.iloc[:40, ::-1]))
    assert_array_equal(from_data_frame.design_matrix, with_gaps)
    with pytest.raises(InputError, match="grown in R"):
        causal.export_r(tmp_path / "out")
