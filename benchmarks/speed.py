"""Times the analysis and what follows it, beside peers in the same run.

    python benchmarks/speed.py [SECTION ...] [--num-trees N]

`versus_r` takes about ten minutes for each thousand trees on two cores; `versus_econml` needs EconML.
bridge.py and policies.py time `grf.*` and the policies.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path

import designs
import numpy as np
import pandas as pd
from measuring import markdown, measured

import pygrf_targeting as pt
from pygrf_targeting import runtime
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.covariates import projection
from pygrf_targeting.evaluation.curves import policy_curves
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.evaluation.gates import gates
from pygrf_targeting.evaluation.rate import rate
from pygrf_targeting.evaluation.verdict import verdict
from pygrf_targeting.reporting.r_export import write_r_input

R_SCRIPTS = Path(__file__).parents[1] / "r"


def evaluate(repeats):
    rules = list(repeats[0].priorities)
    average_effect(repeats, propensity_is_known=True)
    verdict(repeats, rules, "y", is_binary=True)
    for table in (calibration, gates, rate, policy_curves):
        table(repeats, rules)
    gates(repeats, rules, method="mean_difference")


def analyse(experiment, num_trees):
    """The whole analysis from a cold start of R."""
    runtime.shutdown()
    with measured() as cost:
        study = pt.analyze(experiment, num_trees=num_trees)
        evaluate(study.repeats)
    return study, cost


def rscript(*arguments):
    """Plain R, without the allocator that the package's worker preloads."""
    environment = runtime.locate()
    variables = {name: value for name, value in environment.variables.items() if name != "LD_PRELOAD"}
    command = [environment.rscript, "--vanilla", *map(str, arguments)]
    return subprocess.run(command, env=variables, check=True, capture_output=True, text=True).stdout


def row(what, cost, peer=None):
    cells = {
        "what": what,
        "seconds": f"{cost.seconds:.3g}",
        "peak GB": f"{cost.gigabytes:.2f}" if cost.gigabytes else "",
    }
    return (
        cells
        if peer is None
        else cells | {"peer's seconds": f"{peer:.3g}", "times faster": f"{peer / cost.seconds:.1f}"}
    )


def versus_r(num_trees):
    experiment = designs.simple("weak", 0, 25_000, 18)
    study, same = analyse(experiment, num_trees)
    _, fewer = analyse(experiment, num_trees // 3)
    with tempfile.TemporaryDirectory() as folder:
        script = write_r_input(experiment, Settings(num_trees=num_trees), study.first_stage.folds, folder)
        runtime.shutdown()
        with measured() as plain:
            rscript(script)
        steps = pd.read_csv(Path(folder, "results", "timing.csv")).set_index("step").seconds
    yield row(f"plain R + grf, {num_trees} trees (its forests take {steps['forests']:.0f} s)", plain)
    yield row(f"analyze and all tables, {num_trees} trees", same, plain.seconds)
    yield row(f"analyze and all tables, {num_trees // 3} trees", fewer, plain.seconds)


def defaults(_):
    yield row("25,000 rows by 18, 3,000 trees", analyse(designs.simple("weak", 0, 25_000, 18), 3000)[1])


def sizes(_):
    for rows, covariates in ((2000, 10), (2000, 200), (25_000, 10), (250_000, 10)):
        yield row(
            f"{rows:,} rows by {covariates}, 54 trees",
            analyse(designs.simple("weak", 1, rows, covariates), 54)[1],
        )
    yield row(
        "25,000 rows by 4, clustered and stratified, 54 trees",
        analyse(designs.stratified("weak", 1, 1562), 54)[1],
    )


def versus_econml(_):
    from econml.dml import CausalForestDML
    from sklearn.dummy import DummyClassifier
    from sklearn.ensemble import RandomForestRegressor

    experiment, num_trees = designs.simple("weak", 2, 5000, 10), 360
    study, ours = analyse(experiment, num_trees)
    x, y, w, folds = experiment.design_matrix, experiment.y, experiment.w, study.first_stage.folds
    effect = np.empty(len(y))
    with measured() as theirs:
        for fold in range(10):
            outcome_model = RandomForestRegressor(
                num_trees // 8, min_samples_leaf=5, max_samples=0.5, n_jobs=-1
            )
            forest = CausalForestDML(
                model_y=outcome_model,
                model_t=DummyClassifier(),
                discrete_treatment=True,
                n_estimators=num_trees,
            )
            training = folds != fold
            effect[~training] = forest.fit(y[training], w[training], X=x[training]).effect(x[~training])
    reached = [
        designs.true_share_of_gain(experiment, values, folds) for values in (study.repeats[0].effect, effect)
    ]
    what = "5,000 rows by 10, {} trees: five rules with all tables, against EconML's causal forests alone"
    yield row(
        f"{what.format(num_trees)} (true share of gain {reached[0]:.1%} and {reached[1]:.1%})",
        ours,
        theirs.seconds,
    )


def scores(num_rows, cluster_size=1):
    random = np.random.default_rng(0)
    treatment = random.integers(0, 2, num_rows) * 1.0
    units = np.arange(num_rows) // cluster_size
    design = Design(treatment, np.full(num_rows, 0.5), np.full(num_rows, 1 / num_rows), units)
    outcome, *values = random.normal(size=(6, num_rows))
    priorities = {f"rule {number}": Priority(rule, True, 0.5) for number, rule in enumerate(values)}
    return Evidence(design, outcome + treatment, 0 * outcome, 0 * outcome, units % 10, priorities)


def tables(_):
    evaluate([scores(500)])  # imports
    for num_rows in (25_000, 1_000_000):
        evidence = scores(num_rows)
        with measured() as cost:
            evaluate([evidence])
        yield row(f"all tables for five rules, {num_rows:,} rows", cost)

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
    yield row("AUTOC, QINI and TOC with errors, 25,000 rows, against grf's bootstrap", cost, grf_rate)
    with measured() as cost:
        projection([clustered], {"x": x})
    yield row("projection with 50 clusters of 500 rows, against grf's", cost, grf_projection)
    large = scores(250_000, 5000)
    with measured() as cost:
        projection([large], {"x": large.priorities["rule 0"].values})
    yield row("projection with 50 clusters of 5,000 rows", cost)


def command_line(_):
    def quickest(*arguments, repeats=7):
        times = []
        for _ in range(repeats):
            start = time.perf_counter()
            subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
            times.append(time.perf_counter() - start)
        return f"{min(times):.3g}"

    yield {"what": "import pandas", "seconds": quickest("-c", "import pandas")}
    yield {"what": "import pygrf_targeting", "seconds": quickest("-c", "import pygrf_targeting")}
    yield {"what": "pygrf-targeting --help", "seconds": quickest("-m", "pygrf_targeting", "--help")}
    with tempfile.TemporaryDirectory() as folder:
        yield {
            "what": "pygrf-targeting demo",
            "seconds": quickest("-m", "pygrf_targeting", "demo", "--out", folder, repeats=1),
        }


if __name__ == "__main__":
    sections = {
        section.__name__: section
        for section in (tables, command_line, sizes, versus_econml, defaults, versus_r)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    parser.add_argument("--num-trees", type=int, default=3000, help="for versus_r")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pt.TargetingWarning)
    pt.analyze(
        designs.simple("weak", 0), num_trees=20, num_folds=4
    )  # numba compiles once for each installation
    for name in arguments.sections or sections:
        print(
            f"{name}\n\n{markdown(pd.DataFrame(sections[name](arguments.num_trees)).fillna(''))}", flush=True
        )
