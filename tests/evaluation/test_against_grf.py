"""Our estimators on stored scores, pinned to what grf gives on the same scores and ranks."""

import numpy as np
import pandas as pd
import pytest

from pygrf_targeting.evaluation.calibration import calibration
from pygrf_targeting.evaluation.covariates import projection
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.effects import average_effect
from pygrf_targeting.evaluation.evidence import Evidence, Priority
from pygrf_targeting.evaluation.rate import rate

CASES = ["plain", "weights", "clusters", "weights_clusters"]


@pytest.mark.parametrize("case", CASES)
def test_estimators_equal_grfs(case, original_datadir, num_regression):
    d = {name: column.to_numpy() for name, column in pd.read_csv(original_datadir / "scores.csv").items()}
    weights = d["weight"] if "weights" in case else np.ones(len(d["y"]))
    units = d["cluster"] if "clusters" in case else np.arange(len(weights))
    design = Design(d["w"] * 1.0, d["propensity"], weights / weights.sum(), units)
    priorities = {"priority": Priority(d["priority"], is_effect=True), "tied": Priority(d["tied"] * 1.0)}
    repeats = [Evidence(design, d["y"], d["outcome_mean"], d["effect"], d["fold"], priorities)]

    pair = ["estimate", "std_error"]
    figures = [
        *repeats[0].score[:3],
        *average_effect(repeats, True).table.set_index("method").loc["aipw", pair],
        *calibration(repeats, ["priority"]).table.loc[0, pair],
        *projection(repeats, {"x1": d["x1"], "x2": d["x2"]}).table[pair].to_numpy().T.ravel(),
    ]
    for rule in priorities:
        result = rate(repeats, [rule])
        figures += [*result.table.set_index("target").estimate[["QINI", "AUTOC"]]]
        figures += [*result.toc.table.set_index("share").estimate[[0.25, 0.5]]]
    num_regression.check(
        {"figure": np.array(figures)}, basename=case, default_tolerance={"rtol": 1e-10, "atol": 0}
    )


def test_the_references_are_what_grf_gives(rscript, original_datadir, tmp_path):
    rscript(original_datadir / "references.R", original_datadir / "scores.csv", tmp_path)
    for case in CASES:
        stored, live = (pd.read_csv(folder / f"{case}.csv").figure for folder in (original_datadir, tmp_path))
        np.testing.assert_allclose(stored, live, rtol=1e-10)
