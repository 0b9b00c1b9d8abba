"""How much of the true gain each rule reaches by treating half: by scheme, and by our own choices.

python benchmarks/accuracy.py schemes [--draws 20]
python benchmarks/accuracy.py choices [--draws 20]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest.mock import patch

import designs
import pandas as pd
from measuring import markdown

import pygrf_targeting as pt
from pygrf_targeting.rules import forests, parametric

TREES = 540
DESIGNS = {
    "weak": partial(designs.simple, "weak", num_rows=3000, num_covariates=10),
    "strong": partial(designs.simple, "strong", num_rows=3000, num_covariates=5),
    "intricate": partial(designs.intricate, num_rows=2000),
}


def shares(experiment, priorities, folds, **labels):
    return [
        {**labels, "rule": rule, "share": 100 * designs.true_share_of_gain(experiment, values, folds)}
        for rule, values in priorities.items()
    ]


def schemes(experiment, seed):
    rows = []
    for scheme, num_trees in (("refit", TREES), ("shared", TREES), ("shared", TREES * 2 // 3)):
        study = pt.analyze(experiment, scheme=scheme, num_trees=num_trees, seed=seed, num_threads=1)
        priorities = {name: priority.values for name, priority in study.repeats[0].priorities.items()}
        rows += shares(
            experiment, priorities, study.first_stage.folds, variant=f"{scheme}, {num_trees} trees"
        )
    return rows


def choices(experiment, seed):
    """The paper leaves these open. All variants share one first stage."""
    study = pt.analyze(experiment, "cate", num_trees=TREES // 6, seed=seed, num_threads=1)
    variants = [
        (
            forests,
            "ROWS_PER_NODE_SIZE",
            [25, 50, 100, 400],
            ["cate_from_baseline", "cate_from_baseline_and_cate"],
        ),
        (parametric, "CLIP_FACTOR", [0.002, 0.05, 0.2], ["logit_baseline", "hybrid_logit"]),
    ]
    rows = []
    for module, constant, values, names in variants if experiment.is_binary else ():
        for value in values:
            with patch.object(module, constant, value):
                rules = {name: pt.rules.NAMED[name] for name in names}
                priorities, _ = study.second_stage.cross_fit(rules, study.first_stage, 0)
            rows += shares(experiment, priorities, study.first_stage.folds, variant=f"{constant} = {value}")
    return rows


def one_draw(comparison, seed):
    warnings.simplefilter("ignore", pt.TargetingWarning)
    return pd.concat(
        pd.DataFrame(comparison(draw(seed), seed)).assign(heterogeneity=name, seed=seed)
        for name, draw in DESIGNS.items()
    )


if __name__ == "__main__":
    comparisons = {"schemes": schemes, "choices": choices}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparison", choices=comparisons)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    with ProcessPoolExecutor(arguments.processes) as pool:
        draws = pd.concat(
            pool.map(partial(one_draw, comparisons[arguments.comparison]), range(arguments.draws)),
            ignore_index=True,
        )
    draws["gap"] = draws.share - draws.groupby(["heterogeneity", "rule", "seed"]).share.transform("first")
    summary = draws.groupby(["heterogeneity", "rule", "variant"], sort=False).agg(
        percent=("share", "mean"), against_first=("gap", "mean"), simulation_error=("gap", "sem")
    )
    print(markdown(summary.round(2).reset_index()))
