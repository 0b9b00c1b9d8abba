"""Do the tests keep their level, and the intervals their coverage?

    python benchmarks/validation.py OUT [--draws 500]

A draw takes about a second on one core. Finished designs are kept in the folder OUT, so a run resumes.
"""

import argparse
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import designs
import numpy as np
import pandas as pd
from measuring import markdown
from scipy import stats

import pygrf_targeting as pt
from pygrf_targeting.evaluation.calibration import calibration

DESIGNS = {
    "simple": designs.simple,
    "stratified": designs.stratified,
    "estimated": partial(designs.simple, known_propensity=False),
}
CASES = {
    "no effect": ["simple", "stratified", "estimated"],
    "constant": ["simple", "stratified"],
    "weak": ["simple", "stratified"],
    "strong": ["simple", "stratified", "estimated"],
    "strong in baseline": ["simple"],  # where the stratified design's strong heterogeneity lies anyway
}
NUM_TREES = 108  # at this size the trees' own randomness is a small part of a forest's noise
TESTS = ["AUTOC", "QINI", "calibration", "top - bottom"]


def statistics(study):
    """One row for each rule and statistic."""
    gates = study.gates()
    parts = [
        study.rate().table.rename(columns={"target": "statistic"}),
        study.calibration().table.assign(statistic="calibration"),
        gates.differences.table.query("group == 4 and versus == 1").assign(statistic="top - bottom"),
        gates.table.query("group == 4").assign(statistic="top group"),
        study.policy_curves()
        .table.query("0 < share < 1")
        .assign(statistic=lambda t: "gain " + t.share.astype(str)),
        study.compare("cate", list(study.rules)[3], shares=0.5).table.assign(
            rule="cate", statistic="comparison"
        ),
        study.average_effect().table.rename(columns={"method": "statistic"}).assign(rule="none"),
    ]
    columns = [
        "estimate",
        "std_error",
        "std_error_pooled",
        "conf_low",
        "conf_high",
        "p_value",
        "band_low",
        "band_high",
    ]
    return pd.concat(parts).set_index(["rule", "statistic"])[columns]


def truths(study):
    (noise_free,), effect = designs.without_noise(study).repeats, study.experiment.numbers("true_effect")
    slopes = calibration([noise_free], list(study.rules)).table
    truth = {(row.rule, "calibration"): row.estimate for row in slopes.itertuples()}
    for rule in study.rules:
        targeting = noise_free.targeting(rule)
        top, bottom = targeting.between(0, 0.25).value, targeting.between(0.75, 1).value
        values = {"top group": effect.mean() + top, "top - bottom": top - bottom}
        values |= {target: targeting.area(target).value for target in ("AUTOC", "QINI")}
        values |= {f"gain {step / 20}": targeting.gain(step / 20).value for step in range(1, 20)}
        truth |= {(rule, statistic): value for statistic, value in values.items()}
    truth["cate", "comparison"] = truth["cate", "gain 0.5"] - truth[list(study.rules)[3], "gain 0.5"]
    return truth | {("none", method): effect.mean() for method in study.average_effect().table.method}


def one_draw(design, heterogeneity, seed):
    warnings.simplefilter("ignore", pt.TargetingWarning)
    study = pt.analyze(DESIGNS[design](heterogeneity, seed), num_trees=NUM_TREES, seed=seed, num_threads=1)
    table, (evidence,) = statistics(study), study.repeats
    table["truth"] = table.index.map(truths(study).__getitem__)
    return table.reset_index().assign(
        seed=seed,
        df=evidence.df,
        rho=lambda t: t.rule.map({name: priority.rho for name, priority in evidence.priorities.items()}),
        beats_random=bool(study.verdict().beats_random),
    )


def simulate(folder, draws, processes):
    folder.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(processes) as pool:
        for heterogeneity, names in CASES.items():
            for design in names:
                path = folder / f"{design}, {heterogeneity}, {draws}.parquet"
                if not path.exists():
                    pd.concat(pool.map(partial(one_draw, design, heterogeneity), range(draws))).to_parquet(
                        path
                    )
                yield pd.read_parquet(path).assign(design=design, heterogeneity=heterogeneity)


def rates(draws, ours, pooled, rows, columns):
    """Percentages, as `ours (pooled)`."""
    means = draws.groupby([*rows, columns], sort=False)[[ours, pooled]].mean() * 100
    cells = means.apply(lambda row: f"{row[ours]:.1f} ({row[pooled]:.1f})", axis=1)
    return markdown(cells.unstack(columns, sort=False).fillna("").reset_index())


def summarise(draws):
    # The average effect's truth is the population's: the mean over all draws.
    is_average = draws.rule == "none"
    population = draws[is_average].groupby(["design", "heterogeneity"]).truth.transform("mean")
    draws.loc[is_average, "truth"] = population
    error = (draws.estimate - draws.truth).abs()
    draws = draws.assign(
        rejects=draws.p_value < 0.05,
        rejects_pooled=draws.estimate > stats.t.ppf(0.95, draws.df) * draws.std_error_pooled,
        covers=(draws.conf_low <= draws.truth) & (draws.truth <= draws.conf_high),
        covers_pooled=error <= stats.t.ppf(0.975, draws.df) * draws.std_error_pooled.fillna(draws.std_error),
        in_band=(draws.band_low <= draws.truth) & (draws.truth <= draws.band_high),
        wider=100 * (draws.std_error / draws.std_error_pooled - 1),
    )
    count, setting = draws.seed.nunique(), ["design", "heterogeneity"]
    noise = 100 * np.sqrt(0.05 * 0.95 / count)
    print(f"{count} draws a design; a rate near 5% or 95% has a simulation error of {noise:.1f} points.\n")
    tests = draws[draws.statistic.isin(TESTS)]
    is_null = tests.heterogeneity.isin(["no effect", "constant"])
    print(
        "Rejections of a true null\n\n"
        + rates(tests[is_null], "rejects", "rejects_pooled", [*setting, "rule"], "statistic")
    )
    print(
        "Power\n\n"
        + rates(
            tests[~is_null & (tests.statistic == "AUTOC")],
            "rejects",
            "rejects_pooled",
            ["design", "rule"],
            "heterogeneity",
        )
    )

    intervals = draws[draws.statistic.isin([*TESTS, "top group", "gain 0.5"])]
    cells = intervals.groupby([*setting, "rule", "statistic"], sort=False)[["covers", "covers_pooled"]].mean()
    lowest = cells.groupby([*setting, "rule"], sort=False).min().reset_index()
    print(
        "Lowest coverage of six intervals\n\n"
        + rates(lowest, "covers", "covers_pooled", ["design", "rule"], "heterogeneity")
    )
    others = draws[draws.statistic.isin(["aipw", "ipw", "mean_difference", "comparison"])]
    print(
        "Other intervals\n\n"
        + rates(others, "covers", "covers_pooled", ["design", "statistic"], "heterogeneity")
    )

    gains = draws[draws.statistic.str.startswith("gain")].groupby([*setting, "seed"], sort=False)
    overall = gains[["in_band", "beats_random"]].all().groupby(setting, sort=False).mean()
    print("Simultaneous statements\n\n" + markdown((100 * overall).round(1).reset_index()))
    widths = (
        tests[tests.statistic == "AUTOC"]
        .groupby(["design", "rule", "heterogeneity"], sort=False)
        .wider.mean()
    )
    print(
        "Percent wider than pooled\n\n"
        + markdown(widths.round(1).astype(str).unstack(sort=False).fillna("").reset_index())
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--processes", type=int)
    arguments = parser.parse_args()
    summarise(pd.concat(simulate(arguments.out, arguments.draws, arguments.processes), ignore_index=True))
