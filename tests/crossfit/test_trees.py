"""The compiled trees against grf's own `predict`, in a separate R."""

import numpy as np
import pytest

from pygrf_targeting.crossfit import forests
from pygrf_targeting.crossfit.forests import Grower, Resources
from pygrf_targeting.crossfit.trees import first_order_change, predictions

ROWS = 400


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    x = random.normal(size=(ROWS, 3))
    x[:, 1] = x[:, 1].round()
    x[random.random((ROWS, 3)) < [0.2, 0.1, 0]] = np.nan
    w = random.integers(0, 2, ROWS) * 1.0
    y = w * (np.isnan(x[:, 0]) + x[:, 2]) + random.normal(size=ROWS)
    return x, y, w, random.uniform(0.5, 2, ROWS), random.integers(0, 150, ROWS)


@pytest.fixture(scope="module")
def from_r(data, rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")
    np.column_stack(data).T.tofile(folder / "data.bin")
    rscript("forest_predictions.R", folder)
    return lambda name: np.split(np.fromfile(folder / name), [ROWS, 2 * ROWS])


@pytest.mark.parametrize("piece_size", [4_000_000, 5000])
@pytest.mark.parametrize("name", ["regression", "causal", "unpruned"])
def test_compiled_trees_predict_as_grf_does_also_when_grown_in_pieces(
    name, piece_size, data, from_r, monkeypatch
):
    monkeypatch.setattr(forests, "_PIECE_SIZE", piece_size)
    x, y, w, weights, clusters = data
    grower = Grower(
        x, clusters, 60, 7, Resources(), {"honesty_prune_leaves": name != "unpruned"}, out_of_bag=True
    )
    if name == "causal":
        forest, sums = grower.causal(y, w, np.full(ROWS, 0.1), np.full(ROWS, 0.4), weights)
    else:
        forest, sums = grower.regression(y, weights)
    out_of_bag, new, splits = from_r(name)
    tolerance = 1e-12 if name == "causal" else 0  # centring values must agree to the bit
    np.testing.assert_allclose(forest.predict_from(sums), out_of_bag, rtol=0, atol=tolerance)
    np.testing.assert_allclose(forest.predict(x[:, ::-1]), new, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(forest.split_counts(3)[:-1].T.ravel(), splits)


def test_rows_that_do_not_train_a_forest_are_predicted_without_their_own_cluster(data):
    x, y, w, weights, clusters = data
    grower = Grower(x, clusters, 40, 7, Resources(), out_of_bag=True)
    mixed = next(c for c in clusters if len(set(w[clusters == c])) == 2)
    own = clusters == mixed
    (_, before), (_, after) = (
        grower.regression(outcome, weights, fitted_on=w == 0) for outcome in (y, y + 50 * own)
    )
    np.testing.assert_array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own])


def test_a_row_without_leaves_gets_the_overall_prediction():
    sums = np.array([[2.0, 1, 1], [0, 0, 0], [12, 3, 3]])
    assert predictions(sums, sums).tolist() == [2, 3.5, 4]


def test_first_order_change_is_exact_for_unweighted_means():
    assert first_order_change(np.array([[30.0, 10, 10]]), np.array([[10.0, 2, 2]])) == pytest.approx(5 - 3)
