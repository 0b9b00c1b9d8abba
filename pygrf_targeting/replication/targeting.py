"""The exhibits of the paper's sections 4 and 5: whom to treat. Most use the first cohort alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any
from warnings import catch_warnings

from pygrf_targeting.core.errors import DesignWarning, InputError, TargetingWarning, warn
from pygrf_targeting.core.result import Result
from pygrf_targeting.evaluation import plots
from pygrf_targeting.replication import panels
from pygrf_targeting.replication.exhibits import OUR_INTERVALS, Exhibits, headings
from pygrf_targeting.replication.panels import numbered
from pygrf_targeting.replication.robustness import DEFAULT_NODE_SIZE, refit_within_folds, sensitivity
from pygrf_targeting.replication.simulation import lambda_simulation
from pygrf_targeting.replication.stacking import stack
from pygrf_targeting.replication.studies import Panel, rules_by_figure
from pygrf_targeting.reporting.page import Block, Section, Table

_CURVES_CAPTION = (
    f"The mean outcome if a share is treated. Bars are for the gain over random. {OUR_INTERVALS}"
)


@dataclass(frozen=True)
class Extent:
    """How far the checks that need further forests go."""

    node_sizes: Sequence[int]
    tree_counts: Sequence[int]
    num_draws: int
    num_simulation_trees: int


@dataclass(frozen=True)
class Targeting:
    exhibits: Exhibits
    extent: Extent
    execution: Mapping[str, Any]
    say: Callable[[str], object]

    def sections(self) -> list[Section]:
        return [
            Section(
                "Causal against predictive targeting",
                [
                    *self._curves(5, "Targeting by effect and by baseline"),
                    self._half_treated(),
                    *self._rate(),
                ],
            ),
            Section(
                "Combining the two",
                [
                    *self._curves(6, "Targeting by models of the baseline"),
                    *self._effect_by_baseline(),
                    *self._curves(12, "Further targeting rules"),
                ],
            ),
            Section(
                "Simulation",
                [
                    *_unless_impossible(7, partial(self._simulation, 7, "full", 1.0)),
                    *_unless_impossible(11, partial(self._simulation, 11, "half", 0.5)),
                ],
            ),
            Section("Robustness", [*self._sensitivity(), *_unless_impossible(16, self._within_folds)]),
        ]

    @property
    def _first(self) -> list[Panel]:
        return [panel for panel in self.exhibits.panels if panel.cohort is self.exhibits.panels[0].cohort]

    def _numbers(self, figure: int, result: Callable[[Panel], Result]) -> Result:
        return self.exhibits.stacked(f"The numbers in figure {figure}", result, self._first)

    def _curves(self, figure: int, title: str) -> list[Block]:
        curves = self._numbers(figure, lambda panel: panel.known.policy_curves(_rules(panel, figure)))
        return numbered(figure, title, _CURVES_CAPTION, curves, headings(curves), plots.policy_curves)

    def _half_treated(self) -> Table:
        half = self.exhibits.stacked(
            "Treating half, as in the text of sections 4 and 5",
            lambda panel: panel.known.policy_curves(shares=0.5),
            self._first,
        )
        shown = ("covariates", "rule", "value", "share_of_gain")
        unprinted = (str(name) for name in half.table if not str(name).startswith(shown))
        return Table("half_treated", self.exhibits.with_paper(half, "half_treated", *unprinted))

    def _rate(self) -> list[Block]:
        rates = {panel: panel.known.rate("cate") for panel in self.exhibits.panels}
        toc = self.exhibits.stacked("The numbers in figure 10", lambda panel: rates[panel].toc)
        areas = self.exhibits.stacked(
            "AUTOC of the causal forest, as in the paper's table 6", rates.__getitem__
        )
        autoc = Result(areas.title, areas.table.query("target == 'AUTOC'"), areas.notes[1:])
        caption = f"The causal forest's targeting operator characteristic. {OUR_INTERVALS}"
        return [
            *numbered(10, "Benefit by share treated", caption, toc, headings(toc), plots.toc),
            Table(
                "table_6", self.exhibits.with_paper(autoc, "autoc", "rule", "target", "conf_low", "conf_high")
            ),
        ]

    def _effect_by_baseline(self) -> list[Block]:
        bins = self._numbers(8, lambda panel: panel.known.effect_by_baseline(_rules(panel, 6)))
        caption = "Means in bins of the baseline over all folds, where the paper shows one fold's points."
        return numbered(
            8, "Predicted effect by baseline", caption, bins, headings(bins), plots.effect_by_baseline
        )

    def _simulation(self, figure: int, size: str, share_of_rows: float) -> list[Block]:
        self.say(f"Simulating at {size} size, for figure {figure} ...")
        panel, extent = self._first[0], self.extent
        found = lambda_simulation(
            panel.known,
            num_draws=extent.num_draws,
            share_of_rows=share_of_rows,
            num_trees=extent.num_simulation_trees,
            **self.execution,
        )
        curves = self.exhibits.stacked(f"The numbers in figure {figure}", lambda _: found, [panel])
        summary = self.exhibits.stacked(f"Figure {figure}, over all shares", lambda _: found.summary, [panel])
        by_lambda = [f"lambda = {value:g}" for value in curves.table["lambda"]]
        caption = f"{found.notes[0]} Bars show one standard error."
        title = f"Simulation from {panel.cohort.label}, at {size} size"
        return [
            *numbered(figure, title, caption, curves, by_lambda, panels.gains, share=False),
            Table(f"figure_{figure}_summary", summary),
        ]

    def _sensitivity(self) -> list[Block]:
        self.say("Varying the node size and the number of trees, for figure 14 ...")
        own = {"min_node_size": DEFAULT_NODE_SIZE, "num_trees": self._first[0].known.settings.num_trees}
        others = {"min_node_size": self.extent.node_sizes, "num_trees": self.extent.tree_counts}
        # That large nodes cannot split is for the figure to show. A warning would seem to be about the study.
        with catch_warnings(action="ignore", category=DesignWarning):
            parts: dict[tuple[object, ...], Result] = {
                (option, *panel.key): sensitivity(
                    panel.known, option, sorted({own[option], *values}), **self.execution
                )
                for option, values in others.items()
                for panel in self._first
            }
        curves = stack("The numbers in figure 14", ["option", "cohort", "covariates"], parts)
        by_option = list(curves.table["option"] + ": " + headings(curves))
        caption = "The causal forest's gain, on the same scores. Red, with its interval, is the main setting."
        draw = partial(panels.settings, own=own)
        return numbered(14, "Sensitivity to the forest's options", caption, curves, by_option, draw)

    def _within_folds(self) -> list[Block]:
        self.say("Refitting the scores within each fold, for figure 16 ...")
        found = {
            panel: refit_within_folds(panel.known, _rules(panel, 12), **self.execution)
            for panel in self._first
        }
        parts: dict[tuple[object, ...], Result] = {
            (refitted, *panel.key): found[panel][refitted]
            for refitted in found[self._first[0]]
            for panel in found
        }
        curves = stack("The numbers in figure 16", ["refitted", "cohort", "covariates"], parts)
        by_variant = list(curves.table["refitted"] + " refitted: " + headings(curves))
        title = "Figure 12, with scores refitted within each fold"
        return numbered(16, title, _CURVES_CAPTION, curves, by_variant, plots.policy_curves)


def _rules(panel: Panel, figure: int) -> list[str]:
    return panel.known.rule_names(rules_by_figure(panel.cohort, panel.covariates)[figure])


def _unless_impossible(figure: int, build: Callable[[], list[Block]]) -> list[Block]:
    """A check that these data do not allow is no reason to lose the other exhibits."""
    try:
        return build()
    except InputError as error:
        warn(reason := f"Figure {figure} is left out. {error}", TargetingWarning)
        return [reason]
