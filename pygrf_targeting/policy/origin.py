"""What a policy remembers of its experiment, so that it reads a cohort alike and notices when it cannot."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import DataWarning, warn
from pygrf_targeting.core.frames import column_of, spelling_among, value_labels
from pygrf_targeting.data import Experiment
from pygrf_targeting.data.reading.columns import without_codes

_STRAY_SHARE = 0.01  # fewer may be a long tail


@dataclass(frozen=True)
class Origin:
    fingerprint: str
    # Each number's range, widened by its length on both sides.
    plausible: tuple[tuple[str, float, float], ...]
    missing_codes: tuple[tuple[str, tuple[str, ...]], ...] = ()  # by column, if the command line was told any
    complete: tuple[str, ...] = ()  # the covariates without a missing value

    @classmethod
    def of(cls, experiment: Experiment, encoding: Encoding) -> "Origin":
        plausible, complete = [], []
        for column in (column for column in encoding.columns if column.names):
            values = experiment.design_matrix[:, experiment.encoding.names.index(column.names[0])]
            if not np.isnan(values).any():
                complete.append(column.name)
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
            if column.kind == "number" and high > low:
                digits = 1 - int(np.floor(np.log10(high - low)))  # rounded, so as to be nobody's own value
                plausible.append(
                    (column.name, round(float(2 * low - high), digits), round(float(2 * high - low), digits))
                )
        return cls(_fingerprint(experiment), tuple(plausible), complete=tuple(complete))

    def is_of(self, experiment: Experiment) -> bool:
        return _fingerprint(experiment) == self.fingerprint

    def conformed(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """The cohort without the experiment's missing codes. It warns of what the experiment never held."""
        for name, codes in self.missing_codes:
            if (column := _find(cohort, name)) is not None:
                cohort = cohort.assign(
                    **{str(column.name): without_codes(column, codes, value_labels(column))}
                )
        for name in self.complete:
            if (column := _find(cohort, name)) is not None and (gaps := pd.isna(column.array).sum()):
                warn(
                    f"Column {name!r} is missing in {gaps:,} of {len(column):,} rows, and never was in the "
                    "experiment, so what the policy does with those rows is a guess. Try to fill them in.",
                    DataWarning,
                )
        for name, low, high in self.plausible:
            if (column := _find(cohort, name)) is not None and cells.is_numeric(column):
                values = cells.numbers(column, "Column")
                if len(stray := values[(values < low) | (values > high)]) > _STRAY_SHARE * len(values):
                    warn(
                        f"Column {name!r} lies far outside the experiment's range in {len(stray):,} of "
                        f"{len(values):,} rows, such as {stray[0]:g}. Check its units, and whether "
                        "those are codes for missing.",
                        DataWarning,
                    )
        return cohort


def _find(cohort: pd.DataFrame, name: str) -> pd.Series | None:
    """The column, if it is there. If it is needed and is not, the scorer says so."""
    names = list(map(str, cohort.columns))
    return column_of(cohort, name, "cohort") if spelling_among(name, names) in names else None


def _fingerprint(experiment: Experiment) -> str:
    """A hash that tells one experiment from another, in whatever order its rows are."""
    numbers = pd.DataFrame(np.column_stack([experiment.y, experiment.w, experiment.design_matrix]))
    rows = np.sort(pd.util.hash_pandas_object(numbers, index=False).to_numpy())
    return hashlib.sha256(rows.tobytes()).hexdigest()
