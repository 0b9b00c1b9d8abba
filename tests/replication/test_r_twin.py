"""The refit scheme against r/analysis.R, which shares no code with it and runs in an R of its own."""

import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.reporting.r_export import R_RULES, write_r_input

pytestmark = pytest.mark.filterwarnings("ignore::pygrf_targeting.DesignWarning")

COVARIATES = ["a", "b", "region"]
SMALL = {"num_folds": 3, "num_trees": 60}
# The outcome and the treatment, the roles of other columns, and the options of the analysis.
DESIGNS = {
    "every rule": ("binary", "w", {"propensity": 0.5}, {"rules": R_RULES}),
    "estimated propensity": (
        "amount",
        "w_uneven",
        {"controls": ["c"], "covariates": [*COVARIATES, "gappy"], "higher_is_better": False},
        {"seed": 7},
    ),
    "assigned clusters": (
        "binary",
        "w_cluster",
        {"cluster": "cluster", "weights": "weight", "higher_is_better": False},
        {"forest_options": {"min_node_size": 10, "sample_fraction": 0.4, "stabilize_splits": False}},
    ),
    "clusters with both arms": (
        "amount",
        "w_uneven",
        {"cluster": "cluster", "propensity": "chance", "weights": "weight"},
        {"rules": ["hybrid_linear", "linear_baseline", "cate_from_baseline"]},
    ),
    "large strata": (
        "binary",
        "w_uneven",
        {"strata": "region", "weights": "weight", "controls": ["c"], "covariates": ["a", "gappy"]},
        {},
    ),
    "small strata": ("amount", "w_block", {"strata": "cluster"}, {"num_repeats": 2}),
    "ties": ("binary", "w", {"propensity": "constant", "covariates": ["region"], "weights": "weight"}, {}),
}


@pytest.fixture(scope="module")
def data():
    random, size = np.random.default_rng(3), 1200
    frame = pd.DataFrame(random.normal(size=(size, 3)), columns=["a", "b", "c"])
    frame["region"] = random.choice(["north", "south", 'we"st\\'], size)
    frame["gappy"] = (frame.a + frame.b).mask(random.random(size) < 0.2)
    frame["cluster"] = random.permutation(size) // 12
    frame["weight"] = random.uniform(0.5, 2, size)
    frame["chance"] = np.where(frame.region == "north", 0.7, 0.4)
    frame["w"] = random.integers(0, 2, size)
    frame["w_uneven"] = (random.random(size) < frame.chance) * 1
    frame["w_cluster"] = frame.cluster % 2
    frame["w_block"] = (frame.groupby("cluster").cumcount() < 4 + frame.cluster % 4) * 1
    frame["noise"] = random.logistic(size=size) + random.normal(0, 0.5, 100)[frame.cluster]
    return frame


def experiment_of(data, outcome, treatment, roles):
    index = 2 * data.a + data.c + (data.region == "north") + data[treatment] * (0.6 + data.b) + data.noise
    outcomes = data.assign(binary=(index > 1.5) * 1, amount=100 + 20 * index)
    return pt.Experiment(outcomes, outcome, treatment, **{"covariates": COVARIATES} | roles)


def results(script, name):
    return pd.read_csv(script.parent / "results" / f"{name}.csv")


@pytest.fixture(scope="module", params=DESIGNS)
def twins(request, data, rscript, tmp_path_factory):
    outcome, treatment, roles, options = DESIGNS[request.param]
    study = pt.analyze(experiment_of(data, outcome, treatment, roles), scheme="refit", **SMALL, **options)
    script = study.export_r(tmp_path_factory.mktemp("for a referee"))
    assert "agree to rounding" in rscript(script, "--threads=1", "--bootstrap=25")
    if len(study.repeats) > 1:
        study = pt.analyze(study.experiment, scheme="refit", **SMALL)
    return study, script


@pytest.fixture(scope="module")
def paired(twins):
    """For each table, the package's rows joined to R's."""
    study, script = twins
    by_method = [study.gates(method=name).table.assign(method=name) for name in ("aipw", "mean_difference")]
    effects = study.average_effect().table
    weighted = "ipw" if study.experiment.known_propensity is None else "mean_difference"
    effects = effects[effects.method.isin([weighted, "aipw"])].replace({"method": {weighted: "ipw"}})
    tables = {
        "average_effect": (effects.assign(std_error_pooled=effects.std_error), ["method"]),
        "calibration": (study.calibration().table, ["rule"]),
        "gates": (pd.concat(by_method), ["rule", "group", "method"]),
        "policy_curves": (study.policy_curves().table, ["rule", "share"]),
        "rate": (study.rate().table, ["rule", "target"]),
        "toc": (study.rate().toc.table, ["rule", "share"]),
    }
    joined = {}
    for name, (table, keys) in tables.items():
        joined[name] = table.merge(results(script, name), on=keys, suffixes=("", "_r"), validate="1:1")
        assert len(joined[name]) == len(table) > 0
    return joined


def test_scores_and_priorities_agree(twins):
    study, script = twins
    pd.testing.assert_frame_equal(
        study.predictions, results(script, "predictions"), check_dtype=False, rtol=1e-8, atol=1e-9
    )


def test_estimates_agree(paired):
    for name, joined in paired.items():
        # An area feels every swap of two priorities that differ only in their last bit.
        slack = 5e-6 if name == "rate" else 1e-9
        for column in {"estimate", "value"} & set(joined):
            np.testing.assert_allclose(joined[column], joined[f"{column}_r"], 1e-7, slack, err_msg=name)


def test_pooled_errors_agree(twins, paired):
    """To rounding where both use one formula. The rest differ in their finite-sample details."""
    is_stratified = bool(twins[0].experiment.strata)
    for name, joined in paired.items():
        if "share" in joined:
            joined = joined[joined.share.between(0.2, 0.8)]
        if name == "calibration" or (name == "average_effect" and not is_stratified):
            np.testing.assert_allclose(joined.std_error_pooled, joined.std_error_r, 1e-6, err_msg=name)
        else:
            assert (joined.std_error_pooled / joined.std_error_r).median() == pytest.approx(1, abs=0.15), name


def test_the_input_needs_no_forest_and_gives_the_refit_numbers(data, rscript, tmp_path):
    experiment = experiment_of(data, "binary", "w", {"propensity": 0.5})
    folds = np.arange(len(data)) % 3
    script = write_r_input(experiment, Settings(3, 40, "refit", 5), folds, tmp_path, ["low_baseline"])
    assert "Python" not in rscript(script, "--threads=2", "--bootstrap=2")
    study = pt.analyze(experiment, "low_baseline", num_trees=40, scheme="refit", seed=5, folds=folds)
    np.testing.assert_allclose(results(script, "predictions"), study.predictions, atol=1e-12)
    assert results(script, "timing").step.tolist() == ["forests", "rules", "tables", "rate", "total"]
    with pytest.raises(pt.InputError, match="from 0 to 3"):
        write_r_input(experiment, Settings(4), folds, tmp_path)


def test_a_shared_study_says_what_the_script_does_not_repeat(data, rscript, tmp_path):
    impostor = pt.rules.column("a", name="low_baseline")
    experiment = experiment_of(data, "binary", "w", {"propensity": 0.5})
    study = pt.analyze(experiment, ["cate", "lasso_logit", impostor], num_folds=4, num_trees=100)
    with pytest.warns(pt.TargetingWarning, match="lacks these rules.*lasso_logit, low_baseline"):
        script = study.export_r(tmp_path)
    readme = " ".join((tmp_path / "README.txt").read_text().split())
    assert "lasso_logit, low_baseline" in readme
    assert "only within the randomness" in readme
    assert "only within the randomness" in rscript(script, "--threads=1", "--bootstrap=2")
    assert results(script, "predictions").cate.corr(study.predictions.cate) > 0.8


def test_the_script_notices_other_numbers(data, rscript, tmp_path):
    experiment = experiment_of(data, "binary", "w", {"propensity": 0.5})
    script = pt.analyze(experiment, "cate", scheme="refit", **SMALL).export_r(tmp_path)
    path = tmp_path / "expected" / "rate.csv"
    pd.read_csv(path).eval("estimate = estimate + 1e-4").to_csv(path, index=False)
    assert "differ by more than rounding" in rscript(script, "--threads=1", "--bootstrap=2")


def test_a_study_with_none_of_the_scripts_rules_is_refused(data, tmp_path):
    experiment = experiment_of(data, "binary", "w", {"propensity": 0.5})
    study = pt.analyze(experiment, pt.rules.column("a"), scheme="refit", **SMALL)
    with pytest.raises(pt.InputError, match="none of this study's rules"):
        study.export_r(tmp_path)
    assert not any(tmp_path.iterdir())
