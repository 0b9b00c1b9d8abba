"""The average effect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.core.sums import dot
from pygrf_targeting.evaluation.design import Design
from pygrf_targeting.evaluation.evidence import Evidence
from pygrf_targeting.evaluation.inference import TWO_SIDED_NOTE, Estimate, summary


def average_effect(repeats: Sequence[Evidence], propensity_is_known: bool) -> Result:
    """The difference in means and the AIPW estimate; with unequal propensities, the other difference too."""
    design, outcome = repeats[0].design, repeats[0].outcome
    share = np.full(len(outcome), dot(design.weights, design.treatment))
    plain = replace(design, propensity=share, strata=None)

    def difference(design: Design) -> Estimate:
        value, influence = design.mean_difference(outcome)
        return Estimate(value, design.totals(influence))

    notes = [TWO_SIDED_NOTE, "aipw averages the cross-fitted scores."]
    if not propensity_is_known:
        differences = {"mean_difference": difference(plain), "ipw": difference(design)}
        notes.append(
            "mean_difference compares the arms as they are; ipw weights them by estimated propensities."
        )
    elif np.ptp(design.propensity) > 0:
        differences = {"mean_difference": difference(design), "unadjusted": difference(plain)}
        notes.append(
            "mean_difference weights the arms by the design's propensities. "
            "unadjusted ignores them, so it may be confounded."
        )
    else:
        differences = {"mean_difference": difference(design)}

    def table(evidence: Evidence) -> pd.DataFrame:
        estimates = [*differences.items()]
        estimates.insert(1, ("aipw", evidence.average_effect))
        return pd.DataFrame([{"method": name, **found.cells(pooled=False)} for name, found in estimates])

    return Result("Average effect of treatment", summary(list(map(table, repeats)), design.df), notes)
