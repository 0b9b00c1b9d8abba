import numpy as np
import pandas as pd
import pytest

import pygrf_targeting as pt


def simulate(seed, num_rows=1500):
    """The effect is 2.5 x1 - 1 and the baseline 3 x2. Households of up to three share their arm."""
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.random((num_rows, 3)), columns=["x1", "x2", "x3"])
    data.loc[random.random(num_rows) < 0.1, "x3"] = np.nan
    data["region"] = random.choice(["north", "south", "west"], num_rows)
    data["household"] = np.arange(num_rows) // 4 * 2 + (np.arange(num_rows) % 4 == 3)
    data["price"] = random.choice([0.2, 0.4, 0.8], num_rows)
    data["need"] = np.where(data.region == "west", 3.0, 1.0)
    data["w"] = random.integers(0, 2, num_rows)[data.household]
    data["effect"] = 2.5 * data.x1 - 1
    data["y"] = 3 * data.x2 + data.w * data.effect + random.normal(0, 0.4, num_rows)
    return data.set_axis(data.index + 100)


def declare(data, **roles):
    roles = {"propensity": 0.5, "cluster": "household", **roles}
    return pt.Experiment(data, "y", "w", ["x1", "x2", "x3", "region"], **roles)


@pytest.fixture(scope="package")
def analyse():
    def run(data, folds=None, **roles):
        rules = ["cate", "low_baseline", "hybrid_linear", pt.rules.column("price")]
        return pt.analyze(declare(data, **roles), rules, num_folds=4, num_trees=180, folds=folds)

    return run


@pytest.fixture(scope="package")
def study(analyse):
    return analyse(simulate(0))


@pytest.fixture
def cohort():
    return simulate(1)


@pytest.fixture
def later_experiment(cohort):
    return declare(cohort)
