"""What a policy remembers of its experiment, so that it reads a cohort alike and notices when it cannot."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import DataWarning, warn
from pygrf_targeting.core.frames import column_of, value_labels
from pygrf_targeting.data import Experiment
from pygrf_targeting.data.reading.columns import without_codes

_STRAY_SHARE = 0.01  # fewer may be a long tail


@dataclass(frozen=True)
class Origin:
    fingerprint: str
    plausible: tuple[
        tuple[str, float, float], ...
    ]  # each number's range, widened by its length on both sides
    missing_codes: tuple[tuple[str, tuple[str, ...]], ...] = ()  # by column, if the command line was told any

    @classmethod
    def of(cls, experiment: Experiment, encoding: Encoding) -> "Origin":
        plausible = []
        for column in (column for column in encoding.columns if column.kind == "number"):
            values = experiment.design_matrix[:, experiment.encoding.names.index(column.name)]
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if high > low:
                digits = 1 - int(np.floor(np.log10(high - low)))  # rounded, so as to be nobody's own value
                plausible.append(
                    (column.name, round(float(2 * low - high), digits), round(float(2 * high - low), digits))
                )
        return cls(_fingerprint(experiment), tuple(plausible))

    def is_of(self, experiment: Experiment) -> bool:
        return _fingerprint(experiment) == self.fingerprint

    def conformed(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """The cohort without the experiment's missing codes. It warns of numbers on another scale."""
        for name, codes in self.missing_codes:
            if name in cohort.columns:
                column = column_of(cohort, name, "cohort")
                cohort = cohort.assign(**{name: without_codes(column, codes, value_labels(column))})
        for name, low, high in self.plausible:
            if name in cohort.columns and cells.is_numeric(column := column_of(cohort, name, "cohort")):
                values = cells.numbers(column, "Column")
                if len(stray := values[(values < low) | (values > high)]) > _STRAY_SHARE * len(values):
                    warn(
                        f"Column {name!r} lies far outside the experiment's range in {len(stray):,} of "
                        f"{len(values):,} rows, such as {stray[0]:g}. Check its units, and whether "
                        "those are codes for missing.",
                        DataWarning,
                    )
        return cohort


def _fingerprint(experiment: Experiment) -> str:
    """A hash that tells one experiment from another, in whatever order its rows are."""
    numbers = pd.DataFrame(np.column_stack([experiment.y, experiment.w, experiment.design_matrix]))
    rows = np.sort(pd.util.hash_pandas_object(numbers, index=False).to_numpy())
    return hashlib.sha256(rows.tobytes()).hexdigest()
