"""Simulated experiments whose true effects are known, for the benchmarks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

import pygrf_targeting as pt
from pygrf_targeting.evaluation.ranking import Ranking

HETEROGENEITY = ("no effect", "constant", "weak", "strong", "strong in baseline")


def _covariates(random, num_rows, num_covariates):
    """The first four are normal; the rest alternate between binary and normal."""
    values = random.normal(size=(num_rows, num_covariates))
    values[:, 4::2] = values[:, 4::2] > 0.3
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(num_covariates)])


def simple(heterogeneity, seed, num_rows=800, num_covariates=4, known_propensity=True):
    """A 0/1 outcome, and a coin flip for each person: a fair one, or an unknown one that depends on x1."""
    random = np.random.default_rng([seed, HETEROGENEITY.index(heterogeneity)])
    data = _covariates(random, num_rows, num_covariates)
    index = 1.5 * data.x1 - 0.5
    if heterogeneity in ("no effect", "constant"):
        baseline = 0.05 + 0.75 * expit(index)
        effect = 0.15 * (heterogeneity == "constant")
    elif heterogeneity == "strong in baseline":  # the only kind that a logit on the baseline can see
        baseline = expit(3 * data.x1 - 2)
        effect = expit(3 * data.x1 + 2) - baseline
    else:
        baseline = expit(index)
        shift = 0.5 + 0.25 * data.x2 if heterogeneity == "weak" else 1.5 + 2.5 * np.tanh(2 * data.x2)
        effect = expit(index + shift) - baseline
    covariates = list(data)
    data["true_effect"] = effect
    if known_propensity:
        data["w"] = random.integers(0, 2, num_rows)
    else:
        data["w"] = (random.random(num_rows) < expit(0.4 * data.x1)).astype(int)
    data["y"] = (random.random(num_rows) < baseline + data.w * effect).astype(int)
    return pt.Experiment(data, "y", "w", covariates, propensity=0.5 if known_propensity else None)


def intricate(seed, num_rows):
    """A continuous outcome with little noise, curves and interactions, so that every row helps a tree."""
    random = np.random.default_rng([seed, 20])
    data = _covariates(random, num_rows, 6)
    covariates, baseline = list(data), np.sin(2 * data.x1) + 0.7 * data.x2 * data.x3 + data.x5
    data["true_effect"] = 0.5 + 0.5 * data.x1 * data.x2 + 0.4 * np.cos(2 * data.x3) + 0.3 * baseline
    data["w"] = random.integers(0, 2, num_rows)
    data["y"] = baseline + data.w * data.true_effect + random.normal(size=num_rows)
    return pt.Experiment(data, "y", "w", covariates, propensity=0.5)


def stratified(heterogeneity, seed, num_strata=48):
    """A continuous outcome. Clusters of 2 to 6 are randomised, 1 to 3 of the 4 in each stratum.

    Strata with more treated clusters have higher outcomes, and the covariates partly reveal them.
    """
    random = np.random.default_rng([seed, 10 + HETEROGENEITY.index(heterogeneity)])
    num_treated = random.integers(1, 4, num_strata)
    arm = random.permuted(np.arange(4) < num_treated[:, None], axis=1).ravel()
    cluster = np.repeat(np.arange(len(arm)), random.integers(2, 7, len(arm)))
    stratum = cluster // 4
    level = 0.5 * num_treated + random.normal(0, 0.5, num_strata)
    data = _covariates(random, len(cluster), 4)
    data["x3"] = level[stratum] + 0.2 * data.x3
    covariates = list(data)
    slope = {"no effect": 0, "constant": 0, "weak": 0.15, "strong": 1.2}[heterogeneity]
    data["true_effect"] = 0.5 * (heterogeneity != "no effect") + slope * (data.x1 + data.x2)
    noise = random.normal(0, 0.4, len(arm))[cluster] + random.normal(0, 0.9, len(cluster))
    data = data.assign(w=arm[cluster].astype(int), cluster=cluster, stratum=stratum)
    data["y"] = data.x1 + level[stratum] + data.w * data.true_effect + noise
    return pt.Experiment(data, "y", "w", covariates, cluster="cluster", strata="stratum")


def without_noise(study):
    """The same rankings and choices, judged on outcomes whose scores are the true effects."""
    effect, design = study.experiment.numbers("true_effect"), study.repeats[0].design
    outcome = effect * (design.treatment - design.propensity)
    repeats = (replace(one, outcome=outcome, outcome_mean=0 * effect, effect=effect) for one in study.repeats)
    return replace(study, repeats=tuple(repeats))


def true_share_of_gain(experiment, priority, folds, share=0.5):
    """The part of the true benefit of treating everyone that treating `share` of each fold reaches."""
    effect = experiment.numbers("true_effect")
    return Ranking.of(priority, np.ones(len(effect)), folds).selected(share) @ effect / effect.sum()
