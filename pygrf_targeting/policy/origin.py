"""What a policy remembers of its experiment, so that it reads a cohort alike and notices when it cannot."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.encoding import Encoding
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.core.frames import MISSING_CODES, column_of, spelling_among, value_labels
from pygrf_targeting.data import Experiment
from pygrf_targeting.data.reading.columns import without_codes

_STRAY_SHARE = 0.01  # fewer may be a long tail
_ENOUGH_ROWS = 30  # to speak of a cohort's median and spread
_MANY_PATTERNS = 200


@dataclass(frozen=True)
class Spread:
    """Where a covariate lay in the experiment. The numbers are rounded, so as to be nobody's own."""

    name: str
    is_date: bool
    lowest: float
    low: float  # the 5th percentile
    high: float  # the 95th
    highest: float
    two_valued: bool

    @classmethod
    def of(cls, name: str, is_date: bool, values: Floats) -> "Spread":
        marks = np.quantile(values, [0, 0.05, 0.95, 1], method="inverted_cdf")
        two_valued = bool(np.isin(values, marks[[0, -1]]).all())
        if not two_valued:
            step = 10 ** np.floor(np.log10((marks[2] - marks[1]) or np.ptp(marks)) - 1)
            marks = np.append(np.floor(marks[:2] / step), np.ceil(marks[2:] / step)) * step
        lowest, low, high, highest = marks.tolist()
        return cls(name, is_date, lowest, low, high, highest, two_valued)

    def check(self, values: Floats) -> None:
        """`values` are a cohort's, without the missing ones."""
        known = [self.lowest, self.highest]
        other = values[~np.isin(values, known)]
        if self.two_valued and len(other) and len(np.unique(values)) <= 2 and not self.is_date:
            raise InputError(
                f"Column {self.name!r} holds {other[0]:g} (yes counts as 1, no as 0), but in the experiment "
                f"it was {self.lowest:g} or {self.highest:g}. Code it as it was then."
            )
        remedy = (
            "A policy cannot carry dates forward: use an age or a duration instead."
            if self.is_date
            else "Check its units, and its codes for missing."
        )
        length = self.highest - self.lowest
        far = (values < self.lowest - length) | (values > self.highest + length)
        stray = len(other) if self.two_valued else far.sum()
        if stray > _STRAY_SHARE * len(values):
            problem = f"lies far outside the experiment's range in {stray:,} of {len(values):,} rows"
        elif len(values) < _ENOUGH_ROWS or self.two_valued:
            return
        elif not self.low <= np.median(values) <= self.high:
            problem = "lies, for most rows, where few in the experiment did"
        elif np.ptp(np.quantile(values, [0.05, 0.95])) < (self.high - self.low) / 6:
            problem = "varies far less than it did in the experiment"
        else:
            return
        warn(f"Column {self.name!r} {problem}. {remedy}", DataWarning)


@dataclass(frozen=True, eq=False)
class Origin:
    num_rows: int
    sketch: Floats  # see `_sketch`
    spreads: tuple[Spread, ...]
    missing_codes: tuple[tuple[str, tuple[str, ...]], ...]  # by column, as `read_data` was told them
    complete: tuple[str, ...]  # the covariates without a missing value

    @classmethod
    def of(cls, experiment: Experiment, encoding: Encoding, columns: Iterable[str]) -> "Origin":
        """`columns` are all that a cohort must have; `encoding` is that of the covariates among them."""
        design = experiment.design_matrix[:, list(map(experiment.encoding.names.index, encoding.names))]
        spreads, complete = [], []
        for column, values in zip(encoding.columns, _first_columns(encoding, design), strict=True):
            if not np.isnan(values).any():
                complete.append(column.name)
            known = values[~np.isnan(values)]
            if column.kind in ("number", "date") and len(known) and np.ptp(known) > 0:
                spreads.append(Spread.of(column.name, column.kind == "date", known))
        declared = experiment.data.attrs.get(MISSING_CODES, {})
        spelled = (spelling_among(name, list(declared)) for name in columns)
        codes = tuple((name, tuple(declared[name])) for name in spelled if name in declared)
        return cls(len(experiment), _sketch(experiment, design)[0], tuple(spreads), codes, tuple(complete))

    def overlaps(self, experiment: Experiment, design: Floats) -> bool:
        """Whether an experiment, with this design matrix, is largely the policy's own training rows."""
        sketch, patterns = _sketch(experiment, design)
        # About 1 for independent samples. With few patterns, those can have similar counts by chance.
        distance = np.mean((sketch - self.sketch) ** 2) / (self.num_rows + len(experiment))
        return bool(distance <= (0.5 if patterns >= _MANY_PATTERNS else 0.002))

    def conformed(self, cohort: pd.DataFrame) -> pd.DataFrame:
        """The cohort without the experiment's missing codes."""
        names = list(map(str, cohort.columns))
        for name, codes in self.missing_codes:
            if spelling_among(name, names) in names:  # if it is not, the scorer says so
                column = column_of(cohort, name, "cohort")
                cohort = cohort.assign(
                    **{str(column.name): without_codes(column, codes, value_labels(column))}
                )
        return cohort

    def check(self, encoding: Encoding, design: Floats) -> None:
        """Speak up about whatever a cohort's design matrix holds and the experiment's never did."""
        columns = dict(zip((c.name for c in encoding.columns), _first_columns(encoding, design), strict=True))
        for spread in self.spreads:
            values = columns[spread.name]
            spread.check(values[~np.isnan(values)])
        for name in self.complete:
            if gaps := np.isnan(columns[name]).sum():
                warn(
                    f"Column {name!r} is missing in {gaps:,} of {len(design):,} rows, and never was in the "
                    "experiment, so what the policy does with those rows is a guess. Try to fill them in.",
                    DataWarning,
                )


def _first_columns(encoding: Encoding, design: Floats) -> Iterable[Floats]:
    """For each covariate, its first column in the design matrix; missing values if it has none."""
    start = 0
    for column in encoding.columns:
        yield design[:, start] if column.names else np.full(len(design), np.nan)
        start += len(column.names)


def _sketch(experiment: Experiment, design: Floats) -> tuple[Floats, float]:
    """256 sums of signs that are drawn from each row's hash, and the effective number of distinct rows.

    The mean squared difference of two sketches is about the number of rows that only one of them has.
    """
    numbers = pd.DataFrame(
        np.nan_to_num(np.column_stack([experiment.y, experiment.w, design]), nan=np.pi) + 0.0
    )
    hashes, counts = np.unique(
        pd.util.hash_pandas_object(numbers, index=False).to_numpy(), return_counts=True
    )
    sums = []
    for _ in range(4):
        hashes = pd.util.hash_array(hashes)
        sums += [counts @ ((hashes >> np.uint64(bit)) % 2 * 2.0 - 1) for bit in range(64)]
    return np.array(sums), float(counts.sum() ** 2 / np.sum(counts**2))
