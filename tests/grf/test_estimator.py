"""The scikit-learn estimator."""

import inspect
import pickle
import sys

import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from pygrf_targeting import grf


def test_settings_have_the_defaults_of_causal_forest():
    parameters = inspect.signature(grf.causal_forest).parameters
    settings = grf.CausalForest().get_params()
    assert settings == {name: parameters[name].default for name in settings}
    assert {"num_trees", "min_node_size", "seed"} <= settings.keys()


def test_it_clones_pickles_and_predicts_what_causal_forest_does(forest, data, X):
    fitted = grf.CausalForest(seed=7).set_params(num_trees=80).fit(X, data.y, data.w, W_hat=0.5)
    assert_array_equal(fitted.predict(), forest.predict()["predictions"])
    with pytest.raises(NotFittedError):
        clone(fitted).predict(X)
    pipeline = make_pipeline(FunctionTransformer(lambda frame: frame[list(X)]), clone(fitted))
    pipeline.fit(data, data.y, causalforest__W=data.w, causalforest__W_hat=0.5)
    for model in (pipeline, pickle.loads(pickle.dumps(fitted))):
        assert_array_equal(model.predict(data[:9]), forest.predict(X[:9])["predictions"])


def test_without_scikit_learn_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "pygrf_targeting.grf.estimator", raising=False)
    monkeypatch.setitem(sys.modules, "sklearn.base", None)
    with pytest.raises(ImportError, match="pip install scikit-learn"):
        grf.CausalForest()
