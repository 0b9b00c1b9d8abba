"""Which tables and figures a study's report shows, and how it explains them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pygrf_targeting.core import plotting
from pygrf_targeting.evaluation import plots
from pygrf_targeting.evaluation.verdict import Verdict
from pygrf_targeting.reporting import wording
from pygrf_targeting.reporting.page import Block, Definitions, Figure, Section, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pygrf_targeting.study import Study

# All that a report may hold, so that a clash with someone's file is found before the fit.
TABLES = (
    *("verdict", "policy_curves", "compare", "compare_areas", "profile", "subgroups", "gates"),
    *("gates_differences", "rate", "rate_toc", "calibration", "effect_histogram", "effect_by_baseline"),
    *("variable_importance", "diagnostics", "sample_flow", "average_effect", "balance"),
)
FIGURES = (
    *("verdict", "policy_curves", "policy_curves_gain", "compare", "subgroups", "gates", "rate"),
    *("effect_histogram", "effect_by_baseline", "variable_importance"),
)

_Draw = Callable[["Axes"], "Axes"]
_INTERVALS = "Bars or shading show 95% intervals, each for one rule and share."
_MAX_PLOTTED_SUBGROUPS = 60


@dataclass(frozen=True)
class Findings:
    study: "Study"
    verdict: Verdict
    subgroups: Sequence[str]

    def sections(self) -> list[Section]:
        return [
            Section("The rules compared", self._rules()),
            Section("Gains at each budget", self._budgets()),
            Section("Who is treated first", self._people()),
            Section("Checks on the predictions", self._checks()),
            Section("The experiment", self._experiment()),
        ]

    @property
    def _size(self) -> tuple[float, float]:
        return plotting.size_for_legend(len(self.study.rules))

    def _rules(self) -> list[Block]:
        study, table = self.study, self.verdict.table
        units = " Figures are in percentage points; tables are in proportions, so 0.01 is one point."
        return [
            "A rule puts people in order, and treats from the top until the budget runs out. Each was judged "
            "on people whose outcomes it had not seen, against treating the same number at random."
            + (units if study.experiment.is_binary else ""),
            Figure(
                "verdict",
                "How much each rule gains over random",
                self._in_points(partial(plots.verdict, table), "x"),
                "A rule beats random if its whole line lies right of zero. Lines are 95% intervals that "
                "hold for all the rules at once. Gains are per person, treated or not.",
                plotting.size_for_rows(len(table)),
            ),
            Definitions(
                {name: wording.what_it_does(rule, study.experiment) for name, rule in study.rules.items()}
            ),
            Table("verdict", self.verdict, folded=True),
        ]

    def _budgets(self) -> list[Block]:
        study, experiment = self.study, self.study.experiment
        curves = study.policy_curves()

        def value(ax: "Axes") -> "Axes":
            curves.plot(ax).set_ylabel(plotting.plain(f"Mean of {experiment.label(experiment.outcome)}", 42))
            return ax

        blocks: list[Block] = [
            Figure(
                "policy_curves",
                "The outcome to expect at each budget",
                self._in_points(value, "y", unit="%"),
                "All rules agree when nobody or everybody is treated. In between, a rule does better than "
                f"random where it lies {'above' if experiment.higher_is_better else 'below'} the straight "
                "grey line. Bars or shading show 95% intervals for the distance from that line.",
                self._size,
            ),
            Figure(
                "policy_curves_gain",
                "The gain over random at each budget",
                self._in_points(partial(curves.plot, show="gain"), "y"),
                f"The same curves, measured from random targeting; higher is better. {_INTERVALS}",
                self._size,
            ),
            Table("policy_curves", curves, folded=True),
        ]
        gains = self.verdict.table.set_index("rule")["estimate"]
        # A rule that ranks people just as the leader does would make an empty comparison.
        if len(rivals := gains.index[~np.isclose(gains, gains.iloc[0], rtol=1e-9, atol=0)]):
            comparison = study.compare(self.verdict.leader, rivals[0])
            caption = (
                "The leading rule and the best that ranks differently. The intervals do not allow for their "
                "having been picked on that ground; the answer at the top does."
            )
            blocks += [
                Figure("compare", comparison.title, self._in_points(comparison.plot, "y"), caption),
                Table("compare", comparison, folded=True),
                Table("compare_areas", comparison.areas, folded=True),
            ]
        return blocks

    def _people(self) -> list[Block]:
        study, verdict = self.study, self.verdict
        profile = study.profile(rule := (*verdict.beats_random, verdict.leader)[0])
        blocks: list[Block] = [
            f"Of the rules that beat random, {rule} has the highest estimate."
            if verdict.beats_random
            else f"{rule} has the highest estimate, but did not clearly beat random: its order may be noise.",
            Table("profile", profile, folded=len(profile.table) > 25 or not verdict.beats_random),
        ]
        if self.subgroups:
            result = study.subgroups(self.subgroups)
            if (count := len(result.table)) <= _MAX_PLOTTED_SUBGROUPS:
                draw, caption = self._in_points(result.plot, "x"), "Lines are 95% intervals, each on its own."
                blocks.append(Figure("subgroups", result.title, draw, caption, plotting.size_for_rows(count)))
            blocks.append(Table("subgroups", result, folded=True))
        return blocks

    def _checks(self) -> list[Block]:
        study = self.study
        gates, rate, histogram = study.gates(), study.rate(), study.effect_histogram()
        by_baseline, importance = study.effect_by_baseline(), study.variable_importance()
        slope = "rise" if study.experiment.higher_is_better else "fall"
        blocks: list[Block] = [
            Figure(
                "gates",
                gates.title,
                self._in_points(gates.plot, "y"),
                f"If a rule sorts well, its effects {slope} from left to right. Bars are 95% intervals.",
                self._size,
            ),
            Table("gates", gates, folded=True),
            Table("gates_differences", gates.differences, folded=True),
            Figure(
                "rate",
                "How much more than average the first in line benefit",
                self._in_points(rate.plot, "y"),
                f"The targeting operator characteristic; the area under it is AUTOC. {_INTERVALS}",
                self._size,
            ),
            Table("rate", rate, folded=True),
            Table("rate_toc", rate.toc, folded=True),
        ]
        if not by_baseline.table.empty:  # some rule predicts effects
            draw = self._in_points(self._in_points(by_baseline.plot, "y"), "x", unit="%")
            blocks += [
                Table("calibration", study.calibration()),
                Figure(
                    "effect_by_baseline", by_baseline.title, draw, " ".join(by_baseline.notes), self._size
                ),
                Table("effect_by_baseline", by_baseline, folded=True),
            ]
        draw = self._in_points(histogram.plot, "x")
        return [
            *blocks,
            Figure(
                "effect_histogram", histogram.title, draw, " ".join(histogram.notes), (plotting.SIZE[0], 3)
            ),
            Table("effect_histogram", histogram, folded=True),
            Figure(
                "variable_importance",
                importance.title,
                importance.plot,
                "Splits favour columns with many values, and show neither an effect's sign nor its size.",
                plotting.size_for_rows(min(len(importance.table), plots.MAX_BARS)),
            ),
            Table("variable_importance", importance, folded=True),
            Table("diagnostics", study.diagnostics(), folded=True),
        ]

    def _experiment(self) -> list[Block]:
        study = self.study
        return [
            Definitions(wording.design(study.experiment)),
            Table("sample_flow", study.sample_flow()),
            Table("average_effect", study.average_effect()),
            Table("balance", study.balance(), folded=True),
        ]

    def _in_points(self, draw: _Draw, axis: str, unit: str = "percentage points") -> _Draw:
        """For a yes/no outcome, show an axis in hundredths, as the answer in words does."""

        def scaled(ax: "Axes") -> "Axes":
            chosen = getattr(draw(ax), f"{axis}axis")
            chosen.set_major_formatter(lambda value, _: f"{round(100 * value, 8):zg}".replace("-", "\u2212"))
            label = chosen.get_label_text()
            chosen.set_label_text(
                f"{label}{' ' if len(label + unit) < 40 or unit == '%' else chr(10)}({unit})"
            )
            return ax

        return scaled if self.study.experiment.is_binary else draw
