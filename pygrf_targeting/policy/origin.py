"""What a policy remembers of its experiment, so that it reads a cohort alike and notices when it cannot."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.encoding import EncodedColumn, Encoding
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.core.frames import MISSING_CODES, column_of, spelling_among, value_labels
from pygrf_targeting.data import Experiment
from pygrf_targeting.data.reading.columns import without_codes

_STRAY_SHARE = 0.01  # fewer may be a long tail
_ENOUGH_ROWS = 30  # to speak of a cohort's median and spread
_MANY_PATTERNS = 200

MissingCodes = tuple[tuple[str, tuple[str, ...]], ...]  # by column, as `read_data` was told them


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
    def of(cls, column: EncodedColumn, values: Floats) -> "Spread | None":
        """None for categories, and for a column that does not vary."""
        values = values[~np.isnan(values)]
        if column.kind not in ("number", "date") or not len(values) or np.ptp(values) == 0:
            return None
        marks = np.quantile(values, [0, 0.05, 0.95, 1], method="inverted_cdf")
        two_valued = bool(np.isin(values, marks[[0, -1]]).all())
        if not two_valued:
            step = 10 ** np.floor(np.log10((marks[2] - marks[1]) or np.ptp(marks)) - 1)
            marks = np.append(np.floor(marks[:2] / step), np.ceil(marks[2:] / step)) * step
        lowest, low, high, highest = marks.tolist()
        return cls(column.name, column.kind == "date", lowest, low, high, highest, two_valued)

    def check(self, values: Floats) -> None:
        """Speak up if a cohort's values seem to be coded otherwise."""
        values = values[~np.isnan(values)]
        other = values[~np.isin(values, [self.lowest, self.highest])]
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


@dataclass(frozen=True)
class OtherColumn:
    """A column that a policy reads beside the covariates, so that a cohort's is read on the same scale."""

    encoded: EncodedColumn
    spread: Spread | None

    @classmethod
    def of_rule(cls, experiment: Experiment, name: str, only_ranks: bool) -> "OtherColumn":
        """A rule that `only_ranks` by the column does not depend on its units."""
        column = column_of(experiment.data, name, "rules")
        has_order = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
        if has_order or column.dtype.kind == "M":
            encoded = EncodedColumn.learn(name, column)
        else:
            encoded = EncodedColumn(name, "number", as_written=True)
        spread = Spread.of(encoded, encoded.as_numbers(column))
        return cls(encoded, spread if spread and (spread.two_valued or not only_ranks) else None)

    @classmethod
    def of_amounts(cls, experiment: Experiment, name: str) -> "OtherColumn":
        """Two prices may become two others, but 0 and 1 that become 1 and 2 are another coding."""
        encoded = EncodedColumn(name, "number", as_written=True)
        spread = Spread.of(encoded, encoded.as_numbers(column_of(experiment.data, name, "cost")))
        if spread and (spread.lowest, spread.highest) != (0, 1):
            spread = replace(spread, two_valued=False)
        return cls(encoded, spread)

    def read(self, cohort: pd.DataFrame) -> Floats:
        values = self.encoded.as_numbers(column_of(cohort, self.encoded.name, "policy"))
        if self.spread:
            self.spread.check(values)
        return values


@dataclass(frozen=True, eq=False)
class Origin:
    num_rows: int
    sketch: Floats  # see `_sketch`
    spreads: tuple[Spread, ...]
    missing_codes: MissingCodes
    complete: tuple[str, ...]  # the covariates without a missing value
    amounts: tuple[OtherColumn, ...] = ()  # costs and welfare weights; files of format 1 have none

    @classmethod
    def of(
        cls, experiment: Experiment, encoding: Encoding, columns: Iterable[str], amounts: Iterable[str]
    ) -> "Origin":
        """`columns` are all that a cohort must have; `encoding` is that of the covariates among them."""
        design = experiment.design_matrix[:, list(map(experiment.encoding.names.index, encoding.names))]
        first = dict(zip(encoding.columns, _first_columns(encoding, design), strict=True))
        spreads = tuple(spread for column, values in first.items() if (spread := Spread.of(column, values)))
        complete = tuple(column.name for column, values in first.items() if not np.isnan(values).any())
        codes = missing_codes(experiment, columns)
        others = tuple(OtherColumn.of_amounts(experiment, name) for name in amounts)
        return cls(len(experiment), _sketch(experiment, design)[0], spreads, codes, complete, others)

    def overlaps(self, experiment: Experiment, design: Floats) -> bool:
        """Whether an experiment, with this design matrix, is largely the policy's own training rows."""
        sketch, patterns = _sketch(experiment, design)
        # About 1 for independent samples. With few patterns, those can have similar counts by chance.
        distance = np.mean((sketch - self.sketch) ** 2) / (self.num_rows + len(experiment))
        return bool(distance <= (0.5 if patterns >= _MANY_PATTERNS else 0.002))

    def check(self, cohort: pd.DataFrame, encoding: Encoding, design: Floats) -> None:
        """Speak up about whatever a cohort, with this design matrix, holds and the experiment never did."""
        for amount in self.amounts:
            amount.read(cohort)
        columns = dict(zip((c.name for c in encoding.columns), _first_columns(encoding, design), strict=True))
        for spread in self.spreads:
            spread.check(columns[spread.name])
        for name in self.complete:
            if gaps := np.isnan(columns[name]).sum():
                warn(
                    f"Column {name!r} is missing in {gaps:,} of {len(design):,} rows, and never was in the "
                    "experiment, so what the policy does with those rows is a guess. Try to fill them in.",
                    DataWarning,
                )


def missing_codes(experiment: Experiment, columns: Iterable[str]) -> MissingCodes:
    declared = experiment.data.attrs.get(MISSING_CODES, {})
    spelled = (spelling_among(name, list(declared)) for name in columns)
    return tuple((name, tuple(declared[name])) for name in spelled if name in declared)


def without_missing_codes(
    cohort: pd.DataFrame, declared: MissingCodes, ids: str | None = None
) -> pd.DataFrame:
    """The cohort with those codes made missing. In the column of `ids`, a 99 may be somebody's, and stays."""
    cohort, names = cohort.copy(deep=False), list(map(str, cohort.columns))
    for name, codes in declared:
        if (found := spelling_among(name, names)) not in names:
            continue  # whatever needs the column says so
        column = column_of(cohort, name, "cohort")
        if ids is not None and found == spelling_among(ids, names):
            _warn_of_shared_codes(column, [code for code in codes if code.isdigit()])
            codes = tuple(code for code in codes if not code.isdigit())
        cohort.isetitem(names.index(found), without_codes(column, codes, value_labels(column)).array)
    return cohort


def _warn_of_shared_codes(ids: pd.Series, codes: list[str]) -> None:
    coded = ids[without_codes(ids, codes, {}).isna() & ids.notna()]
    if len(shared := coded[coded.duplicated()].unique()):
        warn(
            f"Column {ids.name!r} holds {cells.listed(map(cells.text, shared))}, which meant missing in the "
            "experiment. Those rows are assigned together; if they are no group, give each an ID.",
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
