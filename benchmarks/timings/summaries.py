"""What follows the forests, on stand-in scores, and the time to start."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from measuring import command, measured, python, row, rscript, seconds

from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.covariates import projection
from pygrf_targeting.evaluation.curves import policy_curves
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.evaluation.gates import gates
from pygrf_targeting.evaluation.rate import rate
from pygrf_targeting.evaluation.verdict import verdict

R_SCRIPTS = Path(__file__).parents[2] / "r"


def all_tables(repeats):
    rules = list(repeats[0].priorities)
    average_effect(repeats, propensity_is_known=True)
    verdict(repeats, rules, "y", is_binary=True)
    for table in (calibration, gates, rate, policy_curves):
        table(repeats, rules)
    gates(repeats, rules, method="mean_difference")


def scores(num_rows, cluster_size=1):
    random = np.random.default_rng(0)
    treatment = random.integers(0, 2, num_rows) * 1.0
    units = np.arange(num_rows) // cluster_size
    design = Design(treatment, np.full(num_rows, 0.5), np.full(num_rows, 1 / num_rows), units)
    outcome, *values = random.normal(size=(6, num_rows))
    priorities = {f"rule {number}": Priority(rule, True, 0.5) for number, rule in enumerate(values)}
    return Evidence(design, outcome + treatment, 0 * outcome, 0 * outcome, units % 10, priorities)


def summaries(_):
    all_tables([scores(500)])  # imports
    for num_rows in (25_000, 1_000_000):
        evidence = scores(num_rows)
        with measured() as cost:
            all_tables([evidence])
        yield row(f"All tables for five rules, {num_rows:,} rows", cost.seconds)

    evidence, clustered = scores(25_000), scores(25_000, 500)
    priority, x = (evidence.priorities[rule].values for rule in ("rule 0", "rule 1"))
    with tempfile.TemporaryDirectory() as folder:
        columns = [
            evidence.score,
            priority,
            evidence.outcome,
            evidence.design.treatment,
            x,
            clustered.design.units,
        ]
        np.array(columns).tofile(path := Path(folder, "scores"))
        grf_rate, grf_projection = map(float, rscript(R_SCRIPTS / "summary_timings.R", path).split())
    with measured() as cost:
        rate([replace(evidence)], ["rule 0"])
    yield row("AUTOC, QINI and TOC with errors, 25,000 rows, against grf's bootstrap", cost.seconds, grf_rate)
    with measured() as cost:
        projection([clustered], {"x": x})
    yield row("Projection with 50 clusters of 500 rows, against grf's", cost.seconds, grf_projection)
    large = scores(250_000, 5000)
    with measured() as cost:
        projection([large], {"x": large.priorities["rule 0"].values})
    yield row("Projection with 50 clusters of 5,000 rows", cost.seconds)

    pandas = seconds(lambda: python("-c", "import pandas"), 7)
    yield row("`import pandas`", pandas)
    yield row("`import pygrf_targeting`", seconds(lambda: python("-c", "import pygrf_targeting"), 7))
    yield row("`pygrf-targeting --help`", seconds(lambda: command("--help"), 7))
