"""Small simulated inputs with known truths."""

import numpy as np
import pandas as pd

import pygrf_targeting as pt
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.evidence import Evidence, Priority

COVARIATES = ["x1", "x2", "x3", "kind"]


def trial_data(num_rows=600, seed=0):
    """The baseline rises with x1 and the effect with x2. `y` is 0/1 and `amount` is continuous."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(num_rows, 3)), columns=["x1", "x2", "x3"])
    data.loc[random.random(num_rows) < 0.1, "x3"] = np.nan
    data["kind"] = random.choice(["a", "b", "c"], num_rows)
    data["enrolled"] = (data.x2 + random.normal(0, 0.5, num_rows) > 0).astype(int)
    data["household"] = np.arange(num_rows) // 3
    data["w"] = random.integers(0, 2, num_rows)
    data["true_effect"] = 1 + 2 * data.x2
    index = data.x1 + data.w * data.true_effect
    data["y"] = (index + random.logistic(size=num_rows) > 0).astype(int)
    data["amount"] = index + random.normal(size=num_rows)
    return data.set_axis(data.index + 1000)


def trial(data=None, outcome="y", **roles):
    data = trial_data() if data is None else data
    return pt.Experiment(data, outcome, "w", **{"covariates": COVARIATES, "propensity": 0.5, **roles})


def evidence(num_rows=200, seed=0, slope=1.0, ties=False, noise_share=0.0, num_folds=4):
    """Scores for a true effect of 1 + slope x, with x standard normal. `good` ranks by x, `poor` not."""
    random = np.random.default_rng(seed)
    x, noise = random.normal(size=(2, num_rows))
    propensity = np.where(x > 0, 0.3, 0.6)
    treatment = (random.random(num_rows) < propensity) * 1.0
    outcome = x + treatment * (1 + slope * x) + random.normal(size=num_rows)
    weights = random.uniform(0.5, 2, num_rows)
    design = Design(treatment, propensity, weights / weights.sum(), np.arange(num_rows))
    priorities = {
        "good": Priority(np.round(x) if ties else 1 + slope * x, True, noise_share),
        "poor": Priority(noise, False, noise_share),
    }
    folds = np.arange(num_rows) % num_folds
    return Evidence(design, outcome, x + propensity, np.ones(num_rows), folds, priorities)
