"""The table of a policy's value, which every kind of policy shares."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pygrf_targeting.data import Experiment
from pygrf_targeting.evaluation.inference import NOISE_NOTE, TWO_SIDED_NOTE, summary
from pygrf_targeting.policy.ladder import Ladder
from pygrf_targeting.policy.terms import Cohort, Terms
from pygrf_targeting.policy.valuation import Spending, Trial, Valuation

_MEANINGS = {
    "net_gain": "net_gain is that less the cost.",
    "welfare_gain": "welfare_gain multiplies each row's benefit by its welfare weight first.",
}


def valued(trial: Trial, ladder: Ladder, terms: Terms, cohort: Cohort, rho: float) -> Valuation:
    spending = Spending.of(ladder, terms.loads(cohort), trial.design.weights, trial.folds)
    return Valuation(trial, spending, terms.limit_per_row(len(trial.folds)), rho)


def value_table(
    repeats: Sequence[Valuation], terms: Terms, cohort: Cohort, arms: Sequence[str]
) -> pd.DataFrame:
    def table(valuation: Valuation) -> pd.DataFrame:
        scores = valuation.trial.scores
        measures = {"gain": valuation.gain(scores)}
        if terms.is_net:
            measures["net_gain"] = valuation.gain(scores - cohort.costs)
        if np.any(cohort.welfare != 1):
            measures["welfare_gain"] = valuation.gain(terms.worth(scores, cohort))
        measures["over_random"] = valuation.over_random(terms.worth(scores, cohort))
        facts = {"share": valuation.arm_shares.sum()}
        if len(arms) > 2:
            facts |= {
                f"share_{arm}": share for arm, share in zip(arms[1:], valuation.arm_shares, strict=True)
            }
        if terms.costs:
            facts["spend"] = valuation.mean(cohort.costs)
        return pd.DataFrame([{"measure": name, **found.cells(), **facts} for name, found in measures.items()])

    return summary(list(map(table, repeats)), repeats[0].trial.design.df)


def value_notes(table: pd.DataFrame, terms: Terms, experiment: Experiment) -> list[str]:
    *measures, _ = table["measure"]
    lottery = "treats as many" if terms.spend is None else "spends as much"
    meanings = [
        gain_note(experiment),
        *(_MEANINGS[name] for name in measures[1:]),
        f"over_random is the {measures[-1]} less that of a lottery that {lottery}"
        + (", arm by arm." if terms.num_arms > 1 else "."),
    ]
    notes = [
        " ".join(meanings),
        "share is the part of the rows treated." + (" spend is per row." if terms.costs else ""),
    ]
    if terms.count is not None or terms.spend is not None:
        notes.append(
            f"The budget is valued as if for a cohort of {terms.cohort_size or len(experiment):,} rows. "
            "In a larger one the gain per person is smaller."
        )
    return [*notes, TWO_SIDED_NOTE, *([NOISE_NOTE] if "std_error_pooled" in table else [])]


def gain_note(experiment: Experiment) -> str:
    change = "rise" if experiment.higher_is_better else "fall"
    outcome = experiment.label(experiment.outcome)
    return f"gain is the {change} in the mean of {outcome}, over everyone, compared with treating nobody."
