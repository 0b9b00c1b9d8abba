"""Do the intervals for policies' values, and those over repeats, keep their coverage?

    python benchmarks/policy_validation.py [--draws 300]

A draw of all three cases takes about five seconds on one core.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import designs
import numpy as np
import pandas as pd
from measuring import markdown
from validation import NUM_TREES

import pygrf_targeting as pt

# The design, its heterogeneity and the number of repeats.
CASES = {
    "simple, constant": (designs.simple, "constant", 1),
    "stratified, weak": (designs.stratified, "weak", 1),
    "simple, constant, 3 repeats": (designs.simple, "constant", 3),
}


def values(study):
    """Treating costs as much as it gains on average, so that noise decides as much as it can."""
    cost, hybrid = study.experiment.numbers("true_effect").mean(), list(study.rules)[-1]
    budget = {"spend": len(study.experiment) / 3, "cost": "price"}
    policies = {
        "threshold, `cate`": study.policy("cate", cost=cost),
        "threshold, hybrid": study.policy(hybrid, cost=cost),
        "a third, `cate`": study.policy("cate", share=1 / 3),
        "a budget with unequal costs, `cate`": study.policy("cate", **budget),
    }
    tables = {}
    if len(study.repeats) == 1:  # choices within folds use the first repeat alone
        policies |= {
            'a third, `"best"`': study.policy("best", share=1 / 3),
            "tree": study.policy_tree(cost=cost),
        }
        tables["best share, `cate`"] = study.best_share("cate", cost=cost).table.assign(measure="net_gain")
    tables |= {name: policy.value.table for name, policy in policies.items()}
    return pd.concat([table.assign(policy=name) for name, table in tables.items()], ignore_index=True)


def one_draw(design, heterogeneity, num_repeats, seed):
    warnings.simplefilter("ignore", pt.TargetingWarning)
    experiment = design(heterogeneity, seed)
    prices = np.random.default_rng(seed).uniform(0.5, 1.5, len(experiment))
    experiment = experiment.replace(data=experiment.data.assign(price=prices))
    study = pt.analyze(experiment, num_trees=NUM_TREES, seed=seed, num_repeats=num_repeats, num_threads=1)
    return values(study).assign(truth=values(designs.without_noise(study)).estimate)


def simulate(num_draws):
    with ProcessPoolExecutor() as pool:
        for name, case in CASES.items():
            yield pd.concat(pool.map(partial(one_draw, *case), range(num_draws))).assign(case=name)


def summarise(draws):
    # A policy that treats nobody has an interval of no width, which rounding must not make it miss.
    draws = draws.assign(covers=draws.truth.between(draws.conf_low - 1e-12, draws.conf_high + 1e-12))
    rates = draws.groupby(["policy", "measure", "case"], sort=False).covers.mean().map("{:.1%}".format)
    print(markdown(rates.unstack(sort=False).fillna("").reset_index()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=300)
    summarise(pd.concat(simulate(parser.parse_args().draws)))
