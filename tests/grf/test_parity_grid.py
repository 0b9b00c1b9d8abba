"""Every forest and summary against a separate Rscript: predictions bit for bit, summaries to 1e-10."""

import inspect

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from pygrf_targeting import grf

pytestmark = pytest.mark.filterwarnings("ignore::pygrf_targeting.core.errors.TargetingWarning")

ROLES = {
    "causal_forest": {"Y": "y", "W": "w"},
    "multi_arm_causal_forest": {"Y": "y", "W": "arm"},
    "instrumental_forest": {"Y": "y", "W": "w", "Z": "z"},
    "causal_survival_forest": {"Y": "time", "W": "w", "D": "event"},
    "lm_forest": {"Y": ["y", "y2"], "W": ["w", "dose"]},
    "regression_forest": {"Y": "y"},
    "multi_regression_forest": {"Y": ["y", "y2"]},
    "probability_forest": {"Y": "arm"},
    "quantile_forest": {"Y": "y"},
    "survival_forest": {"Y": "time", "D": "event"},
    "ll_regression_forest": {"Y": "y"},
    "boosted_regression_forest": {"Y": "y"},
}
WITH_VARIANCE = {*list(ROLES)[:4], "regression_forest", "probability_forest", "ll_regression_forest"}
SETTINGS = {
    "plain": {},
    "weights": {"sample_weights": "weight"},
    "clusters": {"clusters": "cluster"},
    "equalized": {"clusters": "cluster", "equalize_cluster_weights": True, "min_node_size": 3},
    "missing": {},
    "together": {"sample_weights": "weight", "clusters": "cluster"},
    "shaped": {
        "sample_fraction": 0.45,
        "mtry": 3,
        "min_node_size": 3,
        "honesty_fraction": 0.6,
        "honesty_prune_leaves": False,
        "alpha": 0.1,
    },
    "dishonest": {"honesty": False},
    "tuned": {"tune_parameters": ["mtry", "min_node_size"]},
}
GAPPY = ("missing", "together")
FURTHER = {"horizon": 1.5, "tune_num_trees": 20, "tune_num_reps": 12, "tune_num_draws": 50}
FEW = {"num_trees_for_weights": 60}


def parameters(kind):
    return inspect.signature(getattr(grf, kind)).parameters


CASES = [
    (kind, setting)
    for kind in ROLES
    for setting, options in SETTINGS.items()
    if options.keys() <= parameters(kind).keys() and not (kind == "ll_regression_forest" and setting in GAPPY)
]


@pytest.fixture(scope="module")
def r(plain_r):
    return plain_r("parity.R", [f"{kind} {setting} {int(kind in WITH_VARIANCE)}" for kind, setting in CASES])


def covariates(data, gaps):
    X = data[["x1", "x2", "count", "flag"]].assign(region=data.region.map(dict(enumerate("ens"))))
    return X.assign(x2=X.x2.mask(data.gap)) if gaps else X


def flat(table):
    return np.asarray(table, float).ravel(order="F")


def summaries(forest, data):
    subset = data.x1 > -0.8
    A = covariates(data, False)[["x1", "region"]]

    def numbers(result, *more):
        return flat(result.table[["estimate", "std_error", *more]])

    def rate(priorities, **options):
        found = grf.rank_average_treatment_effect(forest, priorities, R=10, seed=5, **options)
        return np.append(numbers(found), flat(found.toc[["estimate", "std_error"]]))

    if forest.kind != "boosted_regression_forest":
        yield "importance", grf.variable_importance(forest)
    if forest.kind in ("causal_forest", "regression_forest"):
        yield "calibration", numbers(grf.test_calibration(forest), "t_value", "p_value")
    if forest.kind in list(ROLES)[:4]:
        yield "scores", grf.get_scores(forest, **FEW)
        yield "average", numbers(grf.average_treatment_effect(forest, **FEW))
        yield "average_subset", numbers(grf.average_treatment_effect(forest, subset=subset, **FEW))
    if forest.kind in ("causal_forest", "instrumental_forest", "causal_survival_forest"):
        projection = grf.best_linear_projection(forest, A, subset=subset, **FEW)
        yield "projection", numbers(projection, "t_value", "p_value", "conf_low", "conf_high")
        yield "rate", rate(data.loc[subset, ["x1", "count"]], subset=subset, **FEW)
    if forest.kind == "causal_forest":
        for sample in ("treated", "control", "overlap"):
            yield sample, numbers(grf.average_treatment_effect(forest, sample))
        yield "qini", rate(data.x1, target="QINI", q=[0.25, 0.5, 1])
        projection = grf.best_linear_projection(forest, target_sample="overlap", vcov_type="HC1")
        yield "overlap_projection", numbers(projection, "t_value", "p_value")


@pytest.mark.parametrize(("kind", "setting"), CASES)
def test_forest_and_summaries_equal_plain_r(r, data, kind, setting):
    folder, read = r
    X = covariates(data, setting in GAPPY)
    arguments = {name: data[columns] for name, columns in ROLES[kind].items()}
    arguments |= {name: data[v] if isinstance(v, str) else v for name, v in SETTINGS[setting].items()}
    arguments |= {name: value for name, value in FURTHER.items() if name in parameters(kind)}
    if setting == "tuned":  # one tuned nuisance, that of W, is slow enough
        arguments |= {name: 0.5 for name in ("Y_hat", "Z_hat") if name in parameters(kind)}
    arguments["num_threads"] = [1, 3, None][CASES.index((kind, setting)) % 3]
    forest = getattr(grf, kind)(X, **arguments, num_trees=80, seed=7)

    found = {"oob": forest.predict(), "new": forest.predict(X[:40], estimate_variance=kind in WITH_VARIANCE)}
    compared = set()
    for rows, table in found.items():
        for part in table.columns.unique(0):
            compared.add(name := f"{rows}.{part.replace('_', '.')}")
            np.testing.assert_array_equal(flat(table[part]), read(f"{kind}.{setting}.{name}"), err_msg=name)
    for name, values in summaries(forest, data):
        compared.add(name)
        expected = read(f"{kind}.{setting}.{name}")
        np.testing.assert_allclose(flat(values), expected, rtol=1e-10, atol=1e-13, err_msg=name)
    written = {file.stem.split(".", 2)[2] for file in folder.glob(f"{kind}.{setting}.*")}
    assert compared == written - {"oob.failure.times", "new.failure.times"}
    assert found["oob"].index.equals(data.index)


def as_numbers(frame):
    return pd.get_dummies(frame, dtype=float).to_numpy(float) if frame.ndim == 2 else frame.to_numpy()


def narrow(frame):
    if frame.ndim == 1:
        return frame.astype("boolean") if frame.name == "w" else frame.convert_dtypes()
    return frame.astype({"x2": "Float32", "count": "UInt8", "flag": "boolean", "region": "string"})


def categorical(frame):
    if frame.ndim == 1:
        return frame.astype("category") if frame.dtype.kind == "i" else frame
    return frame.astype({"region": "category", "count": pd.CategoricalDtype(range(8), ordered=True)})


CONVERSIONS = {
    "numpy": as_numbers,
    "lists": lambda frame: as_numbers(frame).tolist(),
    "nullable": narrow,
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": categorical,
    "polars": pl.from_pandas,
    "pyarrow": lambda x: pa.Table.from_pandas(x, preserve_index=False) if x.ndim == 2 else pa.array(x),
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
@pytest.mark.parametrize("kind", ["causal_forest", "multi_arm_causal_forest"])
def test_every_input_type_gives_the_same_bits(r, data, kind, convert):
    _, read = r
    X = covariates(data, gaps=True)
    roles = ROLES[kind] | SETTINGS["together"]
    columns = {name: convert(data[column]) for name, column in roles.items()}
    forest = getattr(grf, kind)(convert(X), **columns, num_trees=80, seed=7)
    for rows, table in {"oob": forest.predict(), "new": forest.predict(convert(X[:40]))}.items():
        np.testing.assert_array_equal(flat(table["predictions"]), read(f"{kind}.together.{rows}.predictions"))
    average = grf.average_treatment_effect(forest, subset=convert(data.x1 > -0.8)).table
    expected = read(f"{kind}.together.average_subset")
    np.testing.assert_allclose(flat(average[["estimate", "std_error"]]), expected, rtol=1e-10)
