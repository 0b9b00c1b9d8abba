"""The columns of an experiment, checked against their roles and turned into arrays."""

import re
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, dates, precision
from pygrf_targeting.core.arrays import Floats, Integers
from pygrf_targeting.core.errors import DataWarning, InputError, warn
from pygrf_targeting.core.frames import column_of, value_labels
from pygrf_targeting.data.no_answer import means_no_answer


def one_name(argument: str, value: object) -> str:
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise InputError(f"`{argument}` must name a column of the data, not be a {type(value).__name__}.")
    return str(value)


def names(argument: str, value: object) -> tuple[str, ...]:
    """No name, one or several, without repeats."""
    return tuple(dict.fromkeys(one_name(argument, name) for name in several(value)))


def name_in(frame: pd.DataFrame, argument: str, value: object) -> str:
    """The name, as `frame` spells it, of the column that `value` names."""
    return str(column_of(frame, one_name(argument, value), argument).name)


def names_in(frame: pd.DataFrame, argument: str, value: object) -> tuple[str, ...]:
    return names(argument, [name_in(frame, argument, name) for name in several(value)])


def several(value: object) -> list[object]:
    """An argument that may be None, one value or many, as a list."""
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)  # a set's order changes from run to run, and the forests with it
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def check_distinct(roles: Mapping[str, Sequence[str]]) -> None:
    """The outcome and the treatment can have no second role."""
    for first in ("outcome", "treatment"):
        (name,) = roles[first]
        for second, columns in roles.items():
            if second != first and name in columns:
                raise InputError(
                    f"The {first} {name!r} is also given as `{second}`. Remove it from there: "
                    "the other roles are for what was known before treatment."
                )
    if both := [name for name in roles["controls"] if name in roles["covariates"]]:
        raise InputError(
            f"Both `covariates` and `controls` name {cells.listed(both)}. Rules may target on covariates "
            "and never on controls, and both adjust the scores: keep the column in one of the two."
        )


def finite_numbers(column: pd.Series, role: str) -> Floats:
    """The column as numbers. Codes labelled yes and no become 1 and 0."""
    answers = cells.labelled_answers(column)
    values = cells.numbers(column, role) if answers is None else answers
    return cells.finite(values, f"{role} {column.name!r}")


def ranking_values(column: pd.Series) -> Floats:
    """A column that a rule ranks by: numbers, yes/no, dates or an ordered categorical."""
    if column.dtype.kind == "M":
        return dates.days(column)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return np.where(column.isna(), np.nan, column.cat.codes)
    return precision.as_written(finite_numbers(column, "The rule's column"))


def outcome_values(column: pd.Series, event: object) -> Floats:
    """The outcome as numbers; with `event`, 1 where it is one of those values and else 0."""
    if event is None and not value_labels(column):
        return _refuse_one_two(column, finite_numbers(column, "The outcome"))
    levels = cells.Levels.of(column)
    pairs = zip(levels.values, levels.labels, strict=True)
    # On a test, "don't know" may rightly score 0.
    if unanswered := [
        v if v == label else f"{v} = {label}"
        for v, label in pairs
        if v != "0" and (event is not None or v != label) and means_no_answer(label)
    ]:
        raise InputError(
            f"The outcome {column.name!r} holds the codes {cells.listed(unanswered)}. {cells.RECODE}"
        )
    if event is not None:
        found = [levels.matching(value) for value in several(event)]
        if not found or not all(found):
            raise InputError(
                f"`event` must name values of {column.name!r}, which are {cells.listed(levels.labels, 10)}."
            )
        return levels.spread(float(any(at in each for each in found)) for at in range(len(levels.values)))
    if len(levels.values) > 2 and {"yes", "no"} <= {label.casefold() for label in levels.labels}:
        raise InputError(
            f"The outcome {column.name!r} holds {cells.listed(levels.labels, 10)}, which are not amounts. "
            "Name the answers that count as 1 in `event`, and any that mean missing in `missing_codes`."
        )
    values = finite_numbers(column, "The outcome")
    if cells.labelled_answers(column) is not None and not np.array_equal(
        values, cells.numbers(column, "The outcome"), equal_nan=True
    ):
        coding = " and ".join(map("{} = {}".format, levels.values, levels.labels))
        warn(f"The outcome {column.name!r} is coded {coding}. Yes is analysed as 1, no as 0.", DataWarning)
    return _refuse_one_two(column, values)


def _refuse_one_two(column: pd.Series, values: Floats) -> Floats:
    """Surveys code yes as 1 and no as 2, which would reverse every effect."""
    if cells.are_ones_and_twos(values):
        raise InputError(
            f"The outcome {column.name!r} is coded 1 and 2 ({cells.listed(cells.Levels.of(column).labels)}), "
            "and either could mean yes. Name the one that does as `event`."
        )
    return values


def weight_values(column: pd.Series) -> Floats:
    values = finite_numbers(column, "The weight")
    if (values < 0).any():
        raise InputError(
            f"The weight {column.name!r} has negative values, down to {np.nanmin(values):g}. Correct them, "
            "or, if they mean missing, name them in `missing_codes` when reading the file."
        )
    return values


def group_levels(column: pd.Series) -> cells.Levels:
    """The clusters or strata that a column of IDs defines."""
    levels = cells.Levels.of(column)
    if column.dtype.kind == "f":
        is_single = str(column.dtype).lower().startswith("float32")
        rounded = bool((column.abs() > (2.0**24 if is_single else 2.0**53)).any())
    else:
        rounded = any(re.fullmatch(cells.ROUNDED_ID, value) for value in levels.values if "E+" in value)
    if rounded:
        raise InputError(
            f"The IDs in {column.name!r}, such as {levels.values[-1]}, were stored as rounded numbers, so "
            "different IDs may have become one. Export them from their source again, as text."
        )
    return levels


def cluster_levels(column: pd.Series) -> cells.Levels:
    """As `group_levels`, but aloud where IDs are merged, since they may be meant to differ."""
    levels = group_levels(column)
    if not cells.is_numeric(column):
        spellings = (
            pd.Series(column[levels.positions >= 0].unique()).astype(str).str.strip().drop_duplicates()
        )
        if (
            len(spellings) > len(levels.values)
            and (twins := spellings.str.lower().duplicated(keep=False)).any()
        ):
            warn(
                f"IDs in {column.name!r} that differ only in letter case count as one cluster: "
                f"{cells.listed(sorted(spellings[twins], key=str.lower), 2)}. Rename any that are not.",
                DataWarning,
            )
    return levels


def crossed(positions: Sequence[Integers]) -> Integers:
    """Codes from 0 for the combinations of levels that occur, in the levels' order."""
    codes = np.zeros(len(positions[0]), np.int64)
    for column in positions:
        codes = pd.factorize(codes * (column.max() + 1) + column, sort=True)[0].astype(np.int64)
    return codes
