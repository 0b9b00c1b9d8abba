"""Covariates as the numbers that grf sees, encoded once and matched by name afterwards."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, dates, precision
from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.cells import Levels, listed
from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.core.frames import spelling_among, value_labels

MAX_LEVELS = 2000
_MANY_LEVELS = 100
_FEW_LEVELS = 10
# Top and bottom codes: "10+", "65 or older", "<5".
_BOUND = re.compile(
    rf"(?:[<>]=?|[≤≥]) ?({cells.NUMBER})"
    rf"|({cells.NUMBER}) ?(?:\+|(?:or|and) (?:more|over|above|older|less|fewer|under|below))",
    re.IGNORECASE,
)
_DECLARE = "If its values are categories, name it in `categorical` when reading, or give it that dtype."


@dataclass(frozen=True)
class EncodedColumn:
    """How one covariate becomes one or more columns of numbers. Missing values stay missing."""

    name: str
    kind: Literal["number", "date", "ordered", "category"]
    levels: tuple[str, ...] = ()
    codes: tuple[str, ...] = ()  # where `levels` are a file's value labels, the codes behind them
    as_written: bool = False  # see `precision.as_written`

    @classmethod
    def learn(cls, name: str, column: pd.Series) -> "EncodedColumn":
        if isinstance(column.dtype, pd.CategoricalDtype):
            return cls._of_declared(name, column)
        if _is_date(column):
            return cls(name, "date")
        if column.dtype.kind == "m":
            return cls(name, "number")
        if cells.is_numeric(column):
            if value_labels(column):
                return cls._of_labelled(name, column)
            # Noted as codes, or a cohort whose 1 and 2 are labelled yes and no would be read as 1 and 0.
            codes = ("1", "2") if cells.are_ones_and_twos(cells.numbers(column, "Column")) else ()
            return cls(name, "number", codes, codes)
        return cls._of_text(name, Levels.of(column))

    @classmethod
    def _of_declared(cls, name: str, column: pd.Series) -> "EncodedColumn":
        # An ordered scale keeps its unused steps, which a later cohort may use.
        declared = (column if column.cat.ordered else column.cat.remove_unused_categories()).cat.categories
        found = Levels.of(_like(column, declared))
        order = [level for level in dict.fromkeys(found.positions.tolist()) if level >= 0]
        return cls._of_levels(name, "ordered" if column.cat.ordered else "category", found, order)

    @classmethod
    def _of_labelled(cls, name: str, column: pd.Series) -> "EncodedColumn":
        """Codes that all have a label are categories, unless the labels count: "1 child", "2 children"."""
        named = value_labels(column)
        if column.nunique() <= min(len(named), MAX_LEVELS):
            found = Levels.of(column)
            pairs = list(zip(found.values, found.labels, strict=True))
            counting = sum(bool(re.match(rf"{re.escape(code)}($|\+| [a-z])", label)) for code, label in pairs)
            if all(code in named for code in found.values) and counting < len(pairs) / 2:
                return cls._of_levels(name, "category", found, range(len(pairs)))
        return cls(name, "number", tuple(map(cells.text, named.values())), tuple(named))

    @classmethod
    def _of_text(cls, name: str, found: Levels) -> "EncodedColumn":
        values, counts = found.values, found.counts
        if cells.are_answers(values):
            return cls(name, "category", ("no", "yes"))
        is_number = ~np.isnan([cells.number(value) for value in values])
        others = [value for value, parsed in zip(values, is_number, strict=True) if not parsed]
        if not others or (is_number.sum() > 1 and all(map(_BOUND.fullmatch, others))):
            return cls(name, "number")
        if counts[dates.look_like_dates(pd.Series(values))].sum() > counts.sum() / 2:
            return cls(name, "date")
        if counts[is_number].sum() > counts.sum() / 2 and is_number.sum() > 2:
            mixed = f"Column {name!r} holds numbers, but also {listed(others)}."
            if is_number.sum() > _FEW_LEVELS:
                raise InputError(f"{mixed} {cells.RECODE} {_DECLARE}")
            warn(f"{mixed} It is used as {len(values)} unordered categories. {cells.RECODE}", DataWarning)
        elif len(values) > max(counts.sum() / 2, 2 * _FEW_LEVELS):
            raise InputError(
                f"Column {name!r} has {len(values):,} different texts in {counts.sum():,} rows, such as "
                f"{listed(values[:3])}: it looks like an ID or free text. Leave it out. {_DECLARE}"
            )
        elif _MANY_LEVELS < len(values) <= MAX_LEVELS:
            warn(
                f"Column {name!r} becomes {len(values):,} categories, such as {listed(values[:3])}, which "
                f"dilutes the other covariates. Leave it out if it is an ID or free text. {_DECLARE}",
                DataWarning,
            )
        return cls._of_levels(name, "category", found, range(len(values)))

    @classmethod
    def _of_levels(
        cls, name: str, kind: Literal["ordered", "category"], found: Levels, order: Sequence[int]
    ) -> "EncodedColumn":
        if kind == "category" and len(order) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(order):,} categories, and the limit is {MAX_LEVELS:,}. "
                "Merge the rare ones, or replace the column by numbers that describe the categories."
            )
        codes, labels = (tuple(names[level] for level in order) for names in (found.values, found.labels))
        uses = Counter(labels)
        levels = [
            f"{label} ({code})" if uses[label] > 1 else label
            for code, label in zip(codes, labels, strict=True)
        ]
        return cls(name, kind, tuple(levels), () if codes == labels else codes)

    @property
    def indicated_levels(self) -> tuple[str, ...]:
        """The levels that have an indicator column: of two levels, the second says it all."""
        return self.levels[1:] if len(self.levels) == 2 else self.levels

    @property
    def names(self) -> list[str]:
        if self.kind == "category":
            return [f"{self.name}={level}" for level in self.indicated_levels]
        return [self.name]

    def encode(self, column: pd.Series) -> Floats:
        """One row for each of `column`'s, whatever dtype it has this time, and one column for each name."""
        values = self.as_numbers(column)[:, None]
        if self.kind != "category":
            return values
        indicated = np.arange(len(self.levels) - len(self.indicated_levels), len(self.levels))
        return np.where(np.isnan(values), np.nan, values == indicated)

    def as_numbers(self, column: pd.Series) -> Floats:
        """One number a row: the value itself, days since 1970, or the level's position."""
        if self.kind == "date":
            return self._days(column)
        if self.kind != "number":
            return self._level_positions(column)
        values = cells.finite(self._amounts(column), f"Column {self.name!r}")
        return precision.as_written(values) if self.as_written else values

    def _amounts(self, column: pd.Series) -> Floats:
        if column.dtype.kind == "m":
            return np.asarray((column.dt.total_seconds() / 86_400).to_numpy(np.float64, na_value=np.nan))
        if cells.is_numeric(column):
            answers = None if self.codes else cells.labelled_answers(column)
            return cells.numbers(column, "Column") if answers is None else answers
        found = Levels.of(column)
        code_of = {label.casefold(): code for label, code in zip(self.levels, self.codes, strict=False)}
        values = [code_of.get(v.casefold(), v) if math.isnan(cells.number(v)) else v for v in found.values]
        if bounds := {value: match[1] or match[2] for value in values if (match := _BOUND.fullmatch(value))}:
            read = ", ".join(f"{value!r} as {bound}" for value, bound in list(bounds.items())[:5])
            warn(f"Column {self.name!r} is used as a number, with {read}.", DataWarning)
        plain = pd.Series([bounds.get(value, value) for value in values], name=self.name, dtype=object)
        return found.spread(cells.numbers(plain, "Column"))

    def _days(self, column: pd.Series) -> Floats:
        if _is_date(column):
            return dates.days(column.dt.start_time if isinstance(column.dtype, pd.PeriodDtype) else column)
        found = Levels.of(column)
        return found.spread(dates.days(dates.parse_dates(pd.Series(found.values, dtype=object), self.name)))

    def _level_positions(self, column: pd.Series) -> Floats:
        # Cells spelled as in training need none of the matching below, which takes milliseconds.
        if not self.codes and not value_labels(column) and pd.api.types.infer_dtype(column) == "string":
            rows, distinct = pd.factorize(column)
            exact = {level: float(at) for at, level in enumerate(self.levels)}
            if all(cell in exact for cell in distinct):
                return np.array([*map(exact.get, distinct), np.nan])[rows]
        found = Levels.of(column)
        positions = _match(found.labels, self.levels)
        if self.codes or found.labels != found.values:
            if found.labels == found.values or np.isnan(positions).all():
                by_value, by_code = _match(found.values, self.levels), _match(found.values, self.codes)
                are_codes = not np.isnan([cells.number(value) for value in found.values]).any()
                readings = (by_code, by_value) if are_codes else (by_value, by_code)
                positions = min(readings, key=lambda reading: np.isnan(reading).sum())
            else:  # a label that several codes share
                shared = _match(list(map("{} ({})".format, found.labels, found.values)), self.levels)
                positions = np.where(np.isnan(positions), shared, positions)
        unseen = np.isnan(positions)
        if unseen.all() and len(unseen) > 1 and 1 < len(self.levels) <= _FEW_LEVELS:
            raise InputError(
                f"Column {self.name!r} holds {listed(found.labels)}, but in the training data it held "
                f"{listed(self.levels)}. Code it as it was then."
            )
        if unseen.any():
            names = listed(label for label, new in zip(found.labels, unseen, strict=True) if new)
            warn(
                f"Column {self.name!r} has levels that the training data lacked: {names}. They are treated "
                f"as missing, in {found.counts[unseen].sum():,} of {len(column):,} rows.",
                DataWarning,
            )
        return found.spread(positions)


@dataclass(frozen=True)
class Encoding:
    """The encodings of a table's covariates, in order. It holds only text, so it can be stored as JSON."""

    columns: tuple[EncodedColumn, ...]

    @classmethod
    def learn(cls, frame: pd.DataFrame, as_written: bool = False) -> "Encoding":
        """Numbers are left to the bit, unless they are to be read `as_written` in any format of file."""
        _refuse_repeats(list(map(str, frame.columns)))
        columns = (EncodedColumn.learn(str(name), column) for name, column in frame.items())
        encoding = cls(tuple(replace(column, as_written=as_written) for column in columns))
        _refuse_repeats(encoding.names)
        return encoding

    @property
    def names(self) -> list[str]:
        """The names of the design matrix's columns."""
        return [name for column in self.columns for name in column.names]

    def encode(self, frame: pd.DataFrame) -> Floats:
        """The design matrix of `frame`, whose columns are found by name."""
        found = list(map(str, frame.columns.tolist()))
        position = {name: at for at, name in enumerate(found)}
        spare = position.keys() - {column.name for column in self.columns}
        sources = [c.name if c.name in position else spelling_among(c.name, spare) for c in self.columns]
        if missing := [name for name in sources if name not in position]:
            hint = did_you_mean(missing[0], spare)
            raise InputError(f"The data lack the covariates {missing}. Add or rename those columns.{hint}")
        needed = set(sources)
        _refuse_repeats(sources)
        _refuse_repeats([name for name in found if name in needed])
        matrix = np.empty((len(frame), len(self.names)), order="F")
        start = 0
        for column, source in zip(self.columns, sources, strict=True):
            stop = start + len(column.names)
            matrix[:, start:stop] = column.encode(frame.iloc[:, position[source]])
            start = stop
        return matrix


def _is_date(column: pd.Series) -> bool:
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def _like(column: pd.Series, values: pd.Index) -> pd.Series:
    """Other values under the name and labels of `column`."""
    series = pd.Series(values, name=column.name)
    series.attrs = column.attrs
    return series


def _match(values: Sequence[str], levels: Sequence[str]) -> Floats:
    """The position of each value among `levels`: by its spelling, else by its meaning if that is clear."""
    positions = np.full(len(values), np.nan)
    for key in (str, str.casefold, cells.meaning):
        keys = list(map(key, levels))
        uses = Counter(keys)
        position = {name: at for at, name in enumerate(keys) if uses[name] == 1}
        for at in np.flatnonzero(np.isnan(positions)).tolist():
            positions[at] = position.get(key(values[at]), np.nan)
    return positions


def _refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
        raise InputError(f"More than one covariate is called {listed(repeated)}. Rename or drop the spare.")
