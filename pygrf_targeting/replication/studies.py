"""Fits every study that the paper's tables and figures need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pygrf_targeting import rules
from pygrf_targeting.crossfit.sample import Sample
from pygrf_targeting.crossfit.settings import Settings
from pygrf_targeting.data import Experiment
from pygrf_targeting.replication.cohorts import Cohort
from pygrf_targeting.replication.robustness import with_estimated_propensity
from pygrf_targeting.rules.catalogue import resolve
from pygrf_targeting.study import Study, analyze


@dataclass(frozen=True, eq=False)
class Panel:
    """One cohort with one set of covariates, analysed with the known and with the estimated propensity."""

    cohort: Cohort
    covariates: str
    known: Study
    estimated: Study

    @property
    def key(self) -> tuple[str, str]:
        return self.cohort.label, self.covariates

    @property
    def warnings(self) -> list[str]:
        """Those of both studies, but for checks of the data that were made blind to the design."""
        later = [text for text in self.estimated.warnings if text not in self.estimated.experiment.warnings]
        return list(dict.fromkeys([*self.known.warnings, *later]))


def rules_by_figure(cohort: Cohort, covariates: str) -> dict[int, list[str | rules.Rule]]:
    """The rules in each of the paper's figures of policy curves."""
    experiment = cohort.experiments[covariates]
    plain, hybrid = rules.default_rules(experiment.is_binary)[-2:]
    figures: dict[int, list[str | rules.Rule]] = {
        5: ["cate", "low_baseline", "high_baseline"],
        6: ["cate", plain, hybrid, "cate_from_baseline", "cate_from_baseline_and_cate"],
        12: ["cate", plain, "cate_from_baseline_and_covariates"],
    }
    if experiment.is_binary:
        figures[12] += ["logit_cate_quartiles", "lasso_logit"]
    if (column := cohort.moderator) is not None:
        is_known = covariates == "late" or column in experiment.covariates
        rule = rules.column(column, name=f"actual_{column}") if is_known else rules.predicted(column)
        figures[5].append(rule)
        figures[12].append(rules.baseline_plus(rule, name=f"baseline_and_{rule.name}"))
    return figures


def fit_panels(
    cohorts: Sequence[Cohort], settings: Settings, execution: Mapping[str, Any], say: Callable[[str], object]
) -> list[Panel]:
    """As in the paper, only the first cohort gets every rule; the others get the causal forest."""
    plans: list[tuple[Cohort, str, Experiment, list[rules.Rule]]] = []
    for cohort in cohorts:
        for covariates, experiment in cohort.experiments.items():
            figures = rules_by_figure(cohort, covariates).values() if cohort is cohorts[0] else [["cate"]]
            chosen = resolve(dict.fromkeys(rule for figure in figures for rule in figure), experiment)
            # A cohort that is too small must not wait for the others' forests.
            Sample.of(experiment, settings.num_folds).folds(settings, repeat=0)
            plans.append((cohort, covariates, experiment, list(chosen.values())))

    panels = []
    for number, (cohort, covariates, experiment, wanted) in enumerate(plans, start=1):
        say(f"Analysing {cohort.label} with {covariates} covariates ({number} of {len(plans)}) ...")
        known = analyze(experiment, wanted, **asdict(settings), **execution)
        panels.append(Panel(cohort, covariates, known, with_estimated_propensity(known, **execution)))
    return panels
