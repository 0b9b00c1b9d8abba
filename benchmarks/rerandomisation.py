"""Re-randomises the classes of Tennessee STAR within their schools, moving the effect to the newly treated.

python benchmarks/rerandomisation.py star.sav [--draws 500]
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from measuring import markdown

import pygrf_targeting as pt
from pygrf_targeting.data import read_data

EFFECT = 8.8
COVARIATES = ["gender", "race", "birthyear", "gkfreelunch", "gksurban"]


def one_draw(data, seed):
    warnings.simplefilter("ignore", pt.TargetingWarning)
    classes = data.groupby("gktchid")[["gkschid", "small"]].first()
    drawn = classes.groupby("gkschid").small.transform(np.random.default_rng(seed).permutation)
    data = data.assign(w=data.gktchid.map(drawn), y=lambda d: d.gktmathss + EFFECT * (d.w - d.small))
    tables = []
    for school, extra in (("no", []), ("yes", ["gkschid"])):
        experiment = pt.Experiment(data, "y", "w", COVARIATES + extra, strata="gkschid", cluster="gktchid")
        study = pt.analyze(experiment, "cate", num_trees=36, seed=seed, num_threads=1)
        tables.append(study.average_effect().table.assign(school=school))
    return pd.concat(tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    star = pt.Experiment(
        read_data(arguments.file),
        "gktmathss",
        "gkclasstype",
        COVARIATES,
        control=["regular class", "regular + aide class"],
        strata="gkschid",
        cluster="gktchid",
        one_arm_strata="drop",
    )
    pupils = star.data[[*COVARIATES, "gkschid", "gktchid", "gktmathss"]].assign(small=star.w)
    pupils.attrs = {}
    with ProcessPoolExecutor(arguments.processes) as pool:
        draws = pd.concat(pool.map(partial(one_draw, pupils), range(arguments.draws), chunksize=5))
    draws["covers"] = 100.0 * ((draws.conf_low <= EFFECT) & (draws.conf_high >= EFFECT))
    summary = (
        draws[draws.method != "unadjusted"]
        .groupby(["method", "school"])
        .agg(
            mean=("estimate", "mean"),
            simulation_error=("estimate", "sem"),
            spread=("estimate", "std"),
            std_error=("std_error", "mean"),
            coverage=("covers", "mean"),
        )
    )
    print(f"True effect {EFFECT}; {arguments.draws} draws.\n\n{markdown(summary.round(2).reset_index())}")
