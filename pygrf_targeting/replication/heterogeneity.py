"""The exhibits of the paper's sections 2 and 3: the experiment, and how its effects differ."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.replication import estimates, panels
from pygrf_targeting.replication.exhibits import OUR_INTERVALS, Exhibits, headings
from pygrf_targeting.replication.stacking import stack
from pygrf_targeting.replication.studies import Panel
from pygrf_targeting.reporting.page import Block, Section, Table
from pygrf_targeting.study import Study


def experiment_section(exhibits: Exhibits) -> Section:
    def balance(panel: Panel) -> Result:
        if panel.cohort.batch is not None:
            return estimates.balance_by(panel.known, panel.cohort.batch)
        return stack("", ["batch"], {("all",): panel.known.balance()})

    def effects(panel: Panel) -> Result:
        return estimates.average_effects(panel.known, panel.estimated, panel.cohort.batch)

    blocks: list[Block] = []
    for number, chosen in ((2, exhibits.fullest[:1]), (3, exhibits.fullest[1:])):
        if chosen:
            parts: dict[tuple[object, ...], Result] = {
                (panel.cohort.label,): balance(panel) for panel in chosen
            }
            result: Result = stack(
                f"Balance of covariates, as in the paper's table {number}", ["cohort"], parts
            )
            if all(panel.cohort.is_simulated for panel in chosen):  # other data have other covariates
                result = exhibits.with_paper(result, "balance", "conf_low", "conf_high", "standardized")
            blocks.append(Table(f"table_{number}", result, folded=True))
        else:
            blocks.append("Table 3 is left out: it shows the balance of a second cohort.")
    table_4 = exhibits.stacked("Average effects, as in the paper's table 4", effects, exhibits.fullest)
    blocks.append(Table("table_4", exhibits.with_paper(table_4, "average_effect", "covariates")))
    return Section("The experiment", blocks)


def heterogeneity_section(exhibits: Exhibits) -> Section:
    def both(method: Callable[[Study], Result]) -> Callable[[Panel], Result]:
        return lambda panel: estimates.by_propensity(panel.known, panel.estimated, method)

    histograms = exhibits.stacked("The bins of figure 2", lambda panel: panel.known.effect_histogram())
    slopes = exhibits.stacked(
        "Calibration, as in the paper's table 1", both(lambda study: study.calibration("cate"))
    )
    gates = exhibits.stacked("The estimates in figure 3", both(lambda study: study.gates("cate")))
    differences = exhibits.stacked(
        "Differences between quartiles (estimated propensity), as in the paper's table 5",
        lambda panel: panel.estimated.gates("cate").differences,
    )
    blocks = [
        *panels.numbered(
            2,
            "Predicted effects",
            "The causal forest's out-of-fold predictions, which vary even where true effects do not.",
            histograms,
            headings(histograms),
            plots.effect_histogram,
        ),
        Table("table_1", exhibits.with_paper(slopes, "calibration", "rule", "conf_low", "conf_high")),
        *panels.numbered(
            3,
            "Average effects by quartile of predicted effect",
            f"AIPW estimates with the known and with an estimated propensity. {OUR_INTERVALS}",
            gates,
            headings(gates),
            lambda rows, ax: panels.intervals(
                rows.assign(series=rows["propensity"] + " propensity"),
                ax,
                "group",
                "series",
                "Quartile (4 is treated first)",
            ),
        ),
        Table("table_5", exhibits.with_paper(differences, "gates", "rule", "conf_low", "conf_high")),
        *_importance(exhibits),
        *_moderator(exhibits),
    ]
    return Section("How effects differ", blocks)


def _importance(exhibits: Exhibits) -> list[Block]:
    splits = exhibits.stacked("Variable importance", lambda panel: panel.known.variable_importance())
    binary = exhibits.stacked(
        "Variable importance: binary covariates", lambda panel: estimates.binary_importance(panel.known)
    )
    caption = f"The top {plots.MAX_BARS} by share of splits, which favours covariates with many values."
    draw = panels.importance
    return [
        *panels.numbered(
            "variable_importance", splits.title, caption, splits, headings(splits), draw, share=False
        ),
        Table("binary_importance", binary, folded=True),
    ]


def _moderator(exhibits: Exhibits) -> list[Block]:
    if not (chosen := [panel for panel in exhibits.fullest if panel.cohort.moderator]):
        return ["Figure 4 is left out: it needs a `moderator`, like the paper's enrollment."]
    effects = exhibits.stacked(
        "The estimates in figure 4",
        lambda panel: estimates.moderator_effects(panel.known, panel.estimated, str(panel.cohort.moderator)),
        chosen,
    )
    intervals = partial(panels.intervals, x="place", series="method", xlabel="")

    def placed(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(place=rows["by"] + ": " + rows["group"])

    return panels.numbered(
        4,
        "Average effects by a binary moderator",
        f"Beside them, groups of the same sizes that the causal forest picks. {OUR_INTERVALS}",
        effects,
        headings(effects),
        lambda rows, ax: intervals(placed(rows), ax),
    )
