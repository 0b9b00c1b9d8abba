"""The whole analysis, beside plain R + grf and EconML, and how it grows with the rows."""

import tempfile
from pathlib import Path

import designs
import numpy as np
import pandas as pd
from measuring import figure, measured, processor_seconds, row, rscript

import pygrf_targeting as pt
from pygrf_targeting import runtime
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.reporting.r_export import write_r_input
from timings.summaries import all_tables

FEW_TREES = 54


def analyse(experiment, **options):
    """The default rules and all their tables, from a cold start of R."""
    runtime.shutdown()
    with measured() as cost:
        study = pt.analyze(experiment, **options)
        all_tables(study.repeats)
    return study, cost


def memory(cost):
    return {"Peak GB": f"{cost.gigabytes:.2f}"}


def reached(experiment, priorities, folds):
    shares = (designs.true_share_of_gain(experiment, values, folds) for values in priorities)
    return {"True share of gain": " / ".join(f"{100 * share:.1f}" for share in shares)}


def versus_r(options):
    experiment = designs.simple("weak", 0, int(25_000 * options.scale), 18)
    rules, num_trees = ["cate", "logit_baseline", "hybrid_logit"], options.num_trees
    runs = {trees: analyse(experiment, num_trees=trees) for trees in (num_trees, num_trees * 2 // 3)}
    folds = runs[num_trees][0].first_stage.folds
    with tempfile.TemporaryDirectory() as folder:
        script = write_r_input(experiment, Settings(num_trees=num_trees), folds, folder)
        runtime.shutdown()
        with measured(with_self=False) as plain:
            rscript(script)
        steps = pd.read_csv(Path(folder, "results", "timing.csv")).set_index("step").seconds
        theirs = pd.read_csv(Path(folder, "results", "predictions.csv"))
    task = f"plain R + grf, {num_trees:,} trees (its forests take {steps['forests']:,.0f} s)"
    yield row(task, plain.seconds) | memory(plain) | reached(experiment, theirs[rules].T.to_numpy(), folds)
    for trees, (study, cost) in runs.items():
        timed = row(f"`analyze`, {trees:,} trees", cost.seconds, plain.seconds) | memory(cost)
        yield timed | reached(experiment, study.predictions[rules].T.to_numpy(), folds)


def versus_econml(options):
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import RandomForestRegressor

    experiment, num_trees = designs.simple("weak", 2, int(10_000 * options.scale), 10), 360
    study, ours = analyse(experiment, num_trees=num_trees)
    x, y, w, folds = experiment.design_matrix, experiment.y, experiment.w, study.first_stage.folds
    effect = np.empty(len(y))
    runtime.shutdown()
    with measured() as theirs:
        for fold in range(10):
            # It fits this twice, which makes as many centring trees as grf would grow.
            centring = RandomForestRegressor(num_trees // 8, min_samples_leaf=5, max_samples=0.5, n_jobs=-1)
            forest = CausalForestDML(
                model_y=centring, model_t=DummyClassifier(), discrete_treatment=True, n_estimators=num_trees
            )
            training = folds != fold
            effect[~training] = forest.fit(y[training], w[training], X=x[training]).effect(x[~training])
        curve = [designs.true_share_of_gain(experiment, effect, folds, step / 20) for step in range(21)]
    yield (
        row("EconML: ten causal forests and one curve", theirs.seconds)
        | memory(theirs)
        | {"True share of gain": f"{100 * curve[10]:.1f}"}
    )
    timed = row("`analyze`: five rules and all tables", ours.seconds, theirs.seconds) | memory(ours)
    yield timed | reached(experiment, [study.repeats[0].effect], folds)


def small_and_large(options):
    return [designs.simple("weak", 1, int(rows * options.scale), 18) for rows in (25_000, 250_000)]


def scaling(options):
    small, large = small_and_large(options)
    for experiment, num_repeats in [(small, 1), (small, 3), (large, 1)]:
        _, cost = analyse(experiment, num_trees=FEW_TREES, num_repeats=num_repeats)
        task = f"{len(experiment):,} rows, {FEW_TREES} trees" + ", three repeats" * (num_repeats > 1)
        yield row(task, cost.seconds) | memory(cost)
    for experiment in (small, large):
        x, y, w = experiment.design_matrix, experiment.y, experiment.w
        alone = {"Y_hat": 0.5, "W_hat": 0.5, "ci_group_size": 1, "compute_oob_predictions": False}
        with measured() as cost:
            pt.grf.causal_forest(x, y, w, num_trees=FEW_TREES, **alone)
        yield row(f"grf alone: one causal forest, {len(y):,} rows, {FEW_TREES} trees", cost.seconds)


def full_size(options):
    """The default number of trees. Other work on the machine distorts processor time less than the clock."""
    for experiment in small_and_large(options):
        runtime.shutdown()
        before = processor_seconds()
        cost = analyse(experiment)[1]
        runtime.shutdown()
        taken = processor_seconds() - before
        yield {"Rows": f"{len(experiment):,}", "Processor seconds": figure(taken)} | memory(cost)
