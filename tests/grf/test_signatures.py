"""Our functions against R's `formals`: the same exports, arguments, order and defaults."""

import inspect

import numpy as np
import pytest

from pygrf_targeting import grf, runtime
from pygrf_targeting.grf.prediction import OPTIONS_BY_KIND

FORMALS = """
function(name) {
  lapply(formals(get(name, asNamespace("grf"))), function(default) {
    if (is.symbol(default)) return("required")
    if (grepl("runif|ncol", deparse1(default))) NULL else eval(default)
  })
}
"""
SEEDED_BY_SET_SEED = ("rank_average", "generate_")


def formals(name):
    found = runtime.main_worker().call(FORMALS, name) or {}
    return {argument.replace(".", "_"): default for argument, default in found.items() if argument != "..."}


def assert_same_default(ours, theirs, name):
    if ours is inspect.Parameter.empty:
        assert theirs == ["required"], name
    elif ours is None or theirs is None:
        assert ours is theirs, name
    elif isinstance(ours, str):
        assert ours == theirs[0], name
    else:
        np.testing.assert_array_equal(np.atleast_1d(ours), theirs, err_msg=name)


def test_all_27_exports_have_grfs_arguments_and_defaults():
    exports = runtime.main_worker().call("getNamespaceExports", "grf")
    assert len(exports) == 27
    for export in exports:
        function = getattr(grf, export.replace(".", "_"))
        theirs = formals("get_scores.instrumental_forest" if export == "get_scores" else export)
        if export.startswith(SEEDED_BY_SET_SEED):
            theirs["seed"] = None
        ours = inspect.signature(function).parameters
        assert list(ours) == list(theirs), export
        assert function.__doc__
        assert function.__name__ in grf.__all__
        for name, parameter in ours.items():
            assert parameter.annotation is not parameter.empty
            assert_same_default(parameter.default, theirs[name], f"{export}({name})")


@pytest.mark.parametrize("kind", OPTIONS_BY_KIND)
def test_predict_takes_each_methods_arguments(kind):
    theirs = formals(f"predict.{kind}")
    ours = inspect.signature(grf.predict).parameters
    assert {*OPTIONS_BY_KIND[kind], "newdata", "num_threads"} == theirs.keys() - {"object", "drop"}
    for name in set(OPTIONS_BY_KIND[kind]) - {"prediction_type"}:  # which R, too, takes from the forest
        assert_same_default(ours[name].default, theirs[name], name)


def test_options_are_pinned():
    assert grf.grf_options() == {"verbose": False, "legacy_seed": False}
