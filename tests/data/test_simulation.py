"""The stand-in against the figures printed in the paper's section 2 and tables 2 to 4."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import pygrf_targeting as pt
from pygrf_targeting.data import fafsa_stand_in
from pygrf_targeting.data.simulation import EARLY_COVARIATES, LATE_COVARIATES

# For each covariate: its mean and standard deviation among the controls, and the share of rows that have it.
PRINTED = {
    (2017, "all"): {
        "age": (23.680, 6.635, 19153 / 25138),
        "gpa": (2.475, 0.952, 14633 / 25138),
        "credits_attempted": (18.706, 16.565, 17939 / 25138),
        "credits_earned": (17.475, 15.661, 17939 / 25138),
        "enrolled": (0.688, 0.463, 1),
        "female": (0.574, 0.494, 1),
        "part_time": (2441 / 9051, 0.444, 0.715),
    },
    (2018, "early"): {"age": (23.412, 6.566, 23164 / 30534), "gpa": (2.538, 0.934, 19020 / 30534)},
    (2018, "late"): {"age": (23.742, 6.448, 7866 / 9998), "credits_earned": (19.888, 15.367, 7305 / 9998)},
}


@pytest.fixture(scope="module")
def cohorts():
    return {year: fafsa_stand_in(year) for year in (2017, 2018)}


@pytest.mark.parametrize(
    ("year", "batch", "size", "treated", "baseline", "effect"),
    [
        (2017, "all", 25167, 0.5, 0.365, 0.064),
        (2018, "early", 30627, 0.9, 0.38, 0.1213),
        (2018, "late", 10011, 0.75, 0.38, 0.1201),
    ],
)
def test_a_batch_matches_the_paper(cohorts, year, batch, size, treated, baseline, effect):
    rows = cohorts[year].query("batch == @batch")
    assert len(rows) == size
    assert rows[["nudged", "propensity"]].mean().to_numpy() == pytest.approx(treated, abs=1e-4)
    assert rows[["true_baseline", "true_effect"]].mean().to_numpy() == pytest.approx([baseline, effect])
    for name, (mean, spread, observed) in PRINTED[year, batch].items():
        assert rows[name].mean() == pytest.approx(mean, abs=0.06 * spread), name
        assert rows[name].std() == pytest.approx(spread, rel=0.1), name
        assert rows[name].notna().mean() == pytest.approx(observed, abs=0.015), name


def test_outcomes_follow_the_stated_truth(cohorts):
    cohort = cohorts[2017]
    chance = cohort.true_baseline + cohort.nudged * cohort.true_effect
    surprise = (cohort.filed - chance).groupby([cohort.nudged, pd.qcut(chance, 4)], observed=True)
    assert (surprise.mean().abs() < 4 * surprise.sem()).all()


def test_the_effect_is_nearly_constant_in_log_odds(cohorts):
    cohort = cohorts[2017]
    shift = special.logit(cohort.true_baseline + cohort.true_effect) - special.logit(cohort.true_baseline)
    assert 0.05 < shift.std() / shift.mean() < 0.35


def test_the_seed_decides_the_draw():
    first = fafsa_stand_in(2018, num_rows=401, seed=1)
    assert len(first) == 401
    assert first.attrs["source"].startswith("Simulated")
    assert first.equals(fafsa_stand_in(2018, num_rows=401, seed=1))
    assert not np.array_equal(first.filed, fafsa_stand_in(2018, num_rows=401, seed=2).filed)


@pytest.mark.parametrize(("covariates", "width"), [(EARLY_COVARIATES, 15), (LATE_COVARIATES, 18)])
def test_it_makes_an_experiment_without_warnings(cohorts, covariates, width):
    experiment = pt.Experiment(cohorts[2017], "filed", "nudged", covariates, propensity="propensity")
    assert experiment.design_matrix.shape == (25167, width)
    assert experiment.warnings == ()


@pytest.mark.parametrize("arguments", [{"year": 2019}, {"year": "2017"}, {"num_rows": 10}, {"seed": -1}])
def test_bad_arguments_are_named(arguments):
    with pytest.raises(pt.InputError, match=next(iter(arguments))):
        fafsa_stand_in(**arguments)
