"""Published experiments, read as their authors saved them."""

import pytest

from pygrf_targeting.core.errors import InputError
from pygrf_targeting.data import Experiment, read_data

pytestmark = pytest.mark.filterwarnings("ignore::pygrf_targeting.core.errors.TargetingWarning")


def difference(experiment):
    return experiment.y[experiment.w == 1].mean() - experiment.y[experiment.w == 0].mean()


def test_social_pressure(real_data):
    covariates = ["sex", "yob", "hh_size", "g2000", "g2002", "p2000", "p2002", "p2004"]
    data = read_data(real_data / "social_pressure.csv.gz")
    experiment = Experiment(
        data, "voted", "treatment", covariates, treated="neighbors", control="Control", cluster="hh_id"
    )
    assert difference(experiment) == pytest.approx(0.081310, abs=5e-7)
    assert experiment.design_matrix.shape == (229_444, 8)
    assert experiment.warnings == ()


def test_hillstrom(real_data):
    data = read_data(real_data / "hillstrom.csv")
    experiment = Experiment(
        data, "visit", "segment", data.columns[:8], treated="Womens E-Mail", control="No E-Mail"
    )
    assert difference(experiment) == pytest.approx(0.04523, abs=5e-6)
    assert experiment.warnings == ()


def test_ballot_secrecy(real_data):
    data = read_data(real_data / "ballot_secrecy.dta", where="post08reg == 0")
    experiment = Experiment(data, "vs_12_update", "treat", ["age_corrected", "female"], cluster="township_id")
    assert (len(experiment), round(difference(experiment), 3)) == (10_200, 0.011)
    assert experiment.treated_label == "ballot secrecy"
    assert "township_id = 87, makes up 71%" in experiment.warnings[0]


def test_star(real_data):
    experiment = Experiment(
        read_data(real_data / "star.sav"),
        "gktmathss",
        "gkclasstype",
        ["gender", "race", "birthyear", "gkfreelunch", "gksurban"],
        control=["regular class", "3"],
        strata="gkschid",
        cluster="gktchid",
    )
    assert round(difference(experiment), 2) == 7.94
    assert "race=BLACK" in experiment.encoding.names
    assert experiment.label("gender") == "STUDENT GENDER"
    assert experiment.warnings == experiment.replace(covariates=["gkschid"]).warnings == ()
    with pytest.raises(InputError, match="'gkclasssize' reveals the arm"):
        experiment.replace(covariates=["gender", "gkclasssize"])


def test_oregon(real_data):
    data = read_data(real_data / "oregon.csv")
    experiment = Experiment(
        data, "doc_num", "selected", "numhh", strata="numhh", cluster="household_id", weights="weight"
    )
    assert difference(experiment) == pytest.approx(0.24897, abs=5e-6)
    assert sorted(set(experiment.replace(weights=None).known_propensity.round(2))) == [0.47, 0.57, 0.9]
    (warning,) = experiment.replace(covariates="medicaid").warnings
    assert "'medicaid'" in warning
    assert "post-treatment" in warning


@pytest.mark.parametrize("sheet", [None, "data", "2"])
def test_sti_testing(real_data, sheet):
    covariates = ["age", "gender", "msm", "ethnicgrp", "partners", "imd_decile"]
    experiment = Experiment(
        read_data(real_data / "sti testing.xls", sheet=sheet), "anytest", "group", covariates
    )
    assert difference(experiment) == pytest.approx(439 / 921 - 173 / 818)
    assert "partners" in experiment.encoding.names


def test_thornton(real_data):
    experiment = Experiment(
        read_data(real_data / "thornton_hiv.dta"), "got", "any", ["distvct", "age", "hiv2004"]
    )
    assert (len(experiment), round(difference(experiment), 6)) == (2834, 0.450552)
    clustered = experiment.replace(cluster="villnum")
    assert clustered.sample_flow().table.set_index("step").total["dropped: missing cluster"] == 4
    with pytest.raises(InputError, match="'tinc' reveals the arm"):
        clustered.replace(covariates=["age", "tinc"])
