"""Every feature, through Python and the command line, on inputs of many shapes and on real files."""

import os
import shlex
import tempfile
import tomllib
from contextlib import chdir
from pathlib import Path

import designs
import numpy as np
import pandas as pd
from measuring import command, figure, measured, seconds

import pygrf_targeting as pt
from pygrf_targeting import runtime

NUM_TREES = 36
SHAPES = [(2000, 10, None), (2000, 200, None), (25_000, 10, None), (25_000, 10, 50), (250_000, 10, None)]
WARM_UP = (2000, 6, 10)
REAL_FILES = Path(__file__).parents[2] / "tests" / "cli" / "real_files.toml"


def trial(num_rows, num_covariates, cluster_size):
    """The simple design, with what the other features need: arms, a dose, a cost and a category."""
    experiment, random = designs.simple("weak", 3, num_rows, num_covariates), np.random.default_rng(0)
    data = experiment.data.assign(
        arm=lambda rows: rows.w * random.integers(1, 3, num_rows),
        dose=lambda rows: rows.w * random.integers(1, 6, num_rows),
        cost=random.uniform(0.05, 0.15, num_rows),
        region=random.choice(["north", "south", "east", "west"], num_rows),
        village=np.arange(num_rows) // (cluster_size or 1),
    )
    return data, list(experiment.covariates)


def steps(data, covariates, cluster):
    """Each step's name, yielded once it is done."""
    for file in ("trial.csv", "trial.dta", "trial.parquet"):
        pt.read_data(file)
        yield f"`read_data`, {Path(file).suffix}"
    experiment = pt.Experiment(data, "y", "w", covariates, propensity=0.5, cluster=cluster)
    yield "`Experiment`"
    study = pt.analyze(experiment, num_trees=NUM_TREES, cache="cache")
    yield "`analyze` (grows forests)"
    pt.analyze(experiment, num_trees=NUM_TREES, cache="cache")
    yield "`analyze`, from the cache"
    for table in ("average_effect", "calibration", "gates", "rate", "policy_curves", "verdict"):
        getattr(study, table)()
    study.compare("cate", "logit_baseline")
    yield "Effects, calibration, GATES, RATE, curves, verdict, `compare`"
    for table in (study.balance, study.variable_importance, study.effect_histogram, study.effect_by_baseline):
        table()
    study.profile("cate")
    yield "Balance, importance, histogram, profile"
    study.subgroups(["region", "x1"])
    study.moderator("x5")
    study.best_linear_projection(covariates)
    yield "Subgroups, moderator, projection"
    for table in (study.net_value_curves, study.qini_curves, study.best_share, study.compare_policies):
        table(cost="cost")
    yield "Net value, Qini, best share, `compare_policies`"
    study.equity("cate", share=0.5, favour_worst_off=2)
    study.selection_rates("cate", "region", share=0.5)
    yield "Equity and selection rates"
    study.report("report")
    yield "`report`"
    study.export_r("for_r")
    yield "`export_r`"
    study.policy_tree(2, cost=0.1)
    yield "`policy_tree`, depth 2, with its cross-fitted value"
    policy = study.policy("hybrid_logit", share=0.5)
    yield "`policy` (grows forests)"
    policy.save("rule.policy")
    pt.load_policy("rule.policy").assign(data)
    yield "Save, load and `assign`"
    several = experiment.replace(treatment="arm", treated=[1, 2], control=0, propensity="constant")
    pt.analyze_arms(several, num_trees=NUM_TREES).qini_curves(cost=1)
    yield "`analyze_arms` and its curves (grows forests)"
    pt.dose_response(data, "y", "dose", covariates, cluster=cluster, num_trees=NUM_TREES, num_bootstrap=0)
    yield "`dose_response`, one fit (grows forests)"

    roles = f"--outcome y --treatment w --covariates {','.join(covariates)} --propensity 0.5"
    analyze = f"analyze trial.parquet {roles}" + f" --cluster {cluster}" * bool(cluster)
    command(*analyze.split(), "--check")
    yield "Command `analyze --check`"
    command(*analyze.split(), "--num-trees", NUM_TREES, "--cache", "cache", "--out", "out")
    yield "Command `analyze`, from the cache"
    command("assign", "rule.policy", "trial.csv", "--out", "list.csv")
    yield "Command `assign`"


def timed(names):
    while True:
        with measured() as cost:
            name = next(names, None)
        if name is None:
            return
        yield name, cost


def features(options):
    columns = {}
    for number, (num_rows, num_covariates, cluster_size) in enumerate([WARM_UP, *SHAPES]):
        data, covariates = trial(max(2000, int(num_rows * options.scale)), num_covariates, cluster_size)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            data.to_csv("trial.csv", index=False)
            data.to_stata("trial.dta", write_index=False)
            data.to_parquet("trial.parquet")
            costs = dict(timed(steps(data, covariates, "village" if cluster_size else None)))
        if number > 0:  # the first round pays for the imports
            peak = {"Peak GB": f"{max(cost.gigabytes for cost in costs.values()):.2f}"}
            shape = f"{len(data):,} × {num_covariates}" + ", clustered" * bool(cluster_size)  # noqa: RUF001
            columns[shape] = {name: figure(cost.seconds) for name, cost in costs.items()} | peak
    return pd.DataFrame(columns).rename_axis("Seconds").reset_index().to_dict("records")


def real_files(_):
    """The command line, from the file to the report, with the five default rules."""
    runtime.shutdown()
    commands = {"`demo`": ["demo"]}
    if data := os.environ.get("PYGRF_TARGETING_TEST_DATA"):
        for file, known in tomllib.loads(REAL_FILES.read_text("utf-8")).items():
            commands[file] = ["analyze", Path(data, file), *shlex.split(known["options"])]
    for name, arguments in commands.items():
        is_file = arguments[0] == "analyze"
        with tempfile.TemporaryDirectory() as folder:
            check = figure(seconds(lambda line=arguments: command(*line, "--check"))) if is_file else ""
            with measured(with_self=False) as cost:
                command(*arguments, *["--num-trees", 180] * is_file, "--out", folder)
            rows = len(pd.read_parquet(Path(folder, "predictions.parquet")))
        yield {
            "File": name,
            "Rows analysed": f"{rows:,}",
            "`--check`, seconds": check,
            "To the report, seconds": figure(cost.seconds),
            "Peak GB": f"{cost.gigabytes:.2f}",
        }
