"""Tables with a part for each cohort and set of covariates, beside the paper's printed figures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd

from pygrf_targeting.core.result import Result
from pygrf_targeting.replication import printed
from pygrf_targeting.replication.stacking import stack
from pygrf_targeting.replication.studies import Panel

OUR_INTERVALS = "Intervals are 95%, and allow for the dependence between folds."


class _Narrowed(Result):
    """A table that prints without some columns, to fit a page. `table` and the CSV file have all."""

    unprinted: Sequence[str]

    def _shown(self) -> pd.DataFrame:
        return self._table.drop(columns=list(self.unprinted), errors="ignore")


@dataclass(frozen=True)
class Exhibits:
    panels: Sequence[Panel]

    def stacked(
        self, title: str, result: Callable[[Panel], Result], among: Sequence[Panel] | None = None
    ) -> Result:
        chosen = self.panels if among is None else among
        return stack(title, ["cohort", "covariates"], {panel.key: result(panel) for panel in chosen})

    def with_paper(self, result: Result, name: str, *unprinted: str) -> Result:
        """The first cohort stands beside the paper's 2017, and the second beside its 2018."""
        labels = dict.fromkeys(panel.cohort.label for panel in self.panels)
        years = dict(zip(labels, printed.YEARS, strict=False))
        pairs = " and ".join(f"its {year} beside {label}" for label, year in years.items())
        note = (
            "Columns that start with paper_ are not our output. They are the figures printed in the paper, "
            f"from its own experiment: {pairs}. Its standard errors are pooled."
        )
        table = printed.beside(result.table, name, years)
        return _Narrowed(result.title, table, [*result.notes, note], unprinted=[*unprinted, "paper_p_value"])

    @property
    def fullest(self) -> list[Panel]:
        """For each cohort, the panel with the most covariates."""
        return list({panel.cohort: panel for panel in self.panels}.values())


def headings(result: Result) -> list[str]:
    table = result.table
    return list(table["cohort"] + ", " + table["covariates"] + " covariates")
