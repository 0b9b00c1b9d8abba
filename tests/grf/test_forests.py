"""Forests in use: attributes, seeds, merging, threads, pictures, and the figures of grf's guide."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pygrf_targeting import grf
from pygrf_targeting.core.errors import DesignWarning, InputError
from pygrf_targeting.data.datasets import load_dataset
from pygrf_targeting.grf import test_calibration


def test_attributes_are_labelled_copies(data, X):
    named = X.assign(region=data.region.map(dict(enumerate("ens"))))
    forest = grf.instrumental_forest(
        named, data.y, data.w, data.z, clusters=data.cluster, num_trees=60, seed=1
    )
    assert list(forest.design_matrix) == ["x1", "x2", "count", "region=e", "region=n", "region=s"]
    assert list(grf.variable_importance(forest).index) == list(forest.design_matrix)
    for found, given in ((forest.Y_orig, data.y), (forest.W_orig, data.w), (forest.Z_orig, data.z)):
        pd.testing.assert_series_equal(found, given, check_names=False, check_dtype=False)
    assert_array_equal(forest.clusters, data.cluster.rank(method="dense") - 1)
    assert forest.Z_hat.index.equals(data.index)
    assert forest.D_orig is forest.sample_weights is forest.tuning_output is forest.boosting_errors is None
    assert repr(forest) == "<instrumental_forest: 60 trees, 400 rows, 4 covariates, seed 1>"


def test_arms_and_classes_are_sorted_whatever_the_locale(data, X):
    arm = data.arm.map({0: "b", 1: "a", 2: "C"})
    forest = grf.multi_arm_causal_forest(X, data.y, arm, num_trees=60, seed=1)
    assert list(forest.predict()["predictions"]) == ["a - C", "b - C"]
    assert list(forest.W_hat) == ["C", "a", "b"]
    assert forest.W_orig.tolist() == arm.tolist()
    classes = grf.probability_forest(X, np.where(data.x1 > 1, "rare", "common"), num_trees=60, seed=1)
    assert classes.predict()["predictions"].mean().idxmax() == "common"


def test_tuned_settings_grow_the_same_forest_again(data, X):
    trials = {"tune_num_trees": 20, "tune_num_reps": 15, "tune_num_draws": 50}
    tuned = grf.regression_forest(
        X, data.x2**3, tune_parameters="min_node_size", num_trees=60, seed=1, **trials
    )
    assert tuned.tuning_output.status == "tuned"
    assert tuned.tuning_output.params == {"min_node_size": tuned.tunable_params["min_node_size"]}
    assert list(tuned.tuning_output.grid) == ["error", "min_node_size"]
    again = grf.regression_forest(X, data.x2**3, num_trees=60, seed=1, **tuned.tunable_params)
    assert again.predict().equals(tuned.predict())


def test_without_a_seed_one_is_drawn_and_recorded(data, X):
    first, second = (grf.regression_forest(X, data.y, num_trees=80) for _ in range(2))
    assert first.seed != second.seed
    assert grf.regression_forest(X, data.y, num_trees=80, seed=first.seed).predict().equals(first.predict())
    rate = grf.rank_average_treatment_effect_fit(data.y, data.x1, R=5)
    assert grf.rank_average_treatment_effect_fit(data.y, data.x1, R=5, seed=rate.seed).table.equals(
        rate.table
    )


def test_pieces_with_shifted_seeds_merge_to_the_whole(forest, data, X):
    def piece(seed, Y=data.y):
        return grf.causal_forest(X, Y, data.w, Y_hat=forest.Y_hat, W_hat=0.5, num_trees=40, seed=seed)

    merged = grf.merge_forests([piece(7), piece(27)])
    assert merged.num_trees == 80
    assert merged.predict(estimate_variance=True).equals(forest.predict(estimate_variance=True))
    with pytest.warns(DesignWarning, match="seeds 7 and 8 share"):
        grf.merge_forests([piece(8), piece(7)])
    with pytest.raises(InputError, match=r"differ in \['Y'\]"):
        grf.merge_forests([piece(7), piece(27, data.y2)])


def test_a_merged_causal_survival_forest_keeps_its_scores(data, X):
    forest = grf.causal_survival_forest(X, data.time, data.w, data.event, horizon=1, num_trees=60, seed=1)
    assert grf.get_scores(grf.merge_forests([forest])).equals(grf.get_scores(forest))


def test_summaries_without_stored_predictions(forest, data, X):
    lazy = grf.causal_forest(
        X, data.y, data.w, W_hat=0.5, num_trees=80, seed=7, compute_oob_predictions=False
    )
    for summary in (grf.average_treatment_effect, test_calibration):
        assert summary(lazy).table.equals(summary(forest).table)


def test_pytest_does_not_take_test_calibration_for_a_test(request):
    assert "test_calibration" not in {item.name for item in request.session.items}


def test_average_effect_follows_its_definition(data, X):
    forest = grf.causal_forest(
        X, data.y, data.w, clusters=data.cluster, sample_weights=data.weight, num_trees=80, seed=1
    )
    effect, e, weight = forest.predict()["predictions"], forest.W_hat, data.weight / data.weight.sum()
    score = effect + (data.w - e) / (e * (1 - e)) * (data.y - forest.Y_hat - effect * (data.w - e))
    estimate = weight @ score
    error = np.sqrt(80 / 79 * ((weight * (score - estimate)).groupby(data.cluster).sum() ** 2).sum())
    expected = [
        estimate,
        error,
        *stats.t.interval(0.95, 79, estimate, error),
        2 * stats.t.sf(estimate / error, 79),
    ]
    columns = ["estimate", "std_error", "conf_low", "conf_high", "p_value"]
    assert_allclose(grf.average_treatment_effect(forest).table.loc[0, columns].tolist(), expected, rtol=1e-9)


def test_calls_from_several_threads(forest, data, X):
    def work(seed):
        own = grf.regression_forest(X, data.y + seed, num_trees=60, seed=seed)
        rate = grf.rank_average_treatment_effect(forest, data.x1, R=5, seed=seed)
        return [*own.predict(X[:5])["predictions"], *rate.table.std_error]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(8))) == [work(seed) for seed in range(8)]


def test_names_stay_text_in_trees_and_plots(data):
    name = r"$\oops$ <b> _é"
    X = pd.DataFrame({name: data.x1})
    forest = grf.causal_forest(X, data.y, data.w, num_trees=60, seed=1)
    tree, rate = grf.get_tree(forest, 0), grf.rank_average_treatment_effect(forest, X, R=5, seed=1)
    assert f"(0) {name} <= " in repr(tree)
    assert len(repr(tree).splitlines()) == len(tree.table) + 2
    assert "<b>" not in tree._repr_html_()
    for ax in (tree.plot(), rate.plot()):
        ax.figure.canvas.draw()
        assert any(name in text.get_text() for text in ax.findobj(pyplot.Text))
    assert_array_equal(ax.lines[0].get_ydata(), rate.toc.estimate)
    pyplot.close("all")


def test_rate_without_a_bootstrap_has_no_standard_error(forest, data):
    table = grf.rank_average_treatment_effect(forest, data.x1.to_numpy(), R=0).table
    assert table.priority.tolist() == ["priority1"]
    assert table.estimate[0] > 0
    assert table[["std_error", "conf_low", "p_value"]].isna().all(axis=None)


def test_importing_starts_no_r_and_loads_no_heavy_library():
    code = (
        "import sys, psutil; from pygrf_targeting import grf; assert not psutil.Process().children();"
        "assert not {'sklearn', 'scipy', 'matplotlib', 'rattler', 'rpy2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_schoolrct_gives_the_figures_of_grfs_guide():
    pupils = load_dataset("schoolrct")
    X, Y, W = pupils.iloc[:, 3:], pupils["outcome.test.score"], pupils.treatment
    forest = grf.causal_forest(X, Y, W, W_hat=0.5, clusters=pupils.school, num_trees=100, seed=1)
    autonomy = X["financial.autonomy.index"]
    known = autonomy.notna()
    average = grf.average_treatment_effect(forest).table.iloc[0]
    rate = grf.rank_average_treatment_effect(forest, -autonomy, subset=known, seed=1).table.iloc[0]
    A = X[["is.female", "family.receives.cash.transfer", "is.unemployed", autonomy.name]].dropna()
    slope = grf.best_linear_projection(forest, A, subset=A.index).table.iloc[-1]
    for found, estimate, error in ((average, 4.35, 0.52), (rate, 0.69, 0.22), (slope, -0.0329, 0.0128)):
        assert found.estimate == pytest.approx(estimate, abs=0.4 * error)
        assert found.std_error == pytest.approx(error, rel=0.15)
