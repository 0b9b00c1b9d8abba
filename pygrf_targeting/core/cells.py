"""What the cells of a column mean, whatever their dtype and however people spelt them."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import value_labels

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
# How Excel saves a long ID, without its last digits.
ROUNDED_ID = r"[0-9](?:\.[0-9]+)?E\+(?:1[1-9]|[2-9][0-9])"
RECODE = "Recode these, or, if they mean missing, name them in `missing_codes` when reading the file."
_NUMBER = re.compile(rf"{NUMBER}|[+-]?inf(?:inity)?", re.IGNORECASE)
_TRUTH = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(("no", "n", "false", "f"), "0")
# "None" is not here: it is a common name for a control arm or a level of schooling.
_BLANK = r"(?:|\.[a-z]?|na|n/a|n\.a\.|nan|null|<na>|#n/a|#null!|#div/0!|#value!|#num!|#ref!)"


def text(value: object) -> str:
    """A cell as clean text: no spare spaces, and 1, 1.0 and Decimal("1.00") all as "1"."""
    if isinstance(value, str):
        return unicodedata.normalize("NFC", " ".join(value.split()))
    if isinstance(value, float | np.floating | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


def verbatim(value: object) -> str:
    """A cell as text, untouched if it is text already."""
    return value if isinstance(value, str) else text(value)


def number(cell: str) -> float:
    """The number that clean text spells; NaN if it is something else."""
    return float(cell) if _NUMBER.fullmatch(cell) else math.nan


def meaning(value: object) -> str:
    """A key shared by the spellings of one value: " Yes", "TRUE", "1.0", "01" and 1 all give "1"."""
    cell = text(value).casefold()
    if re.fullmatch("[+-]?[0-9]{1,99}", cell):
        return str(int(cell))  # exact, however long
    return _TRUTH.get(cell, cell) if math.isnan(parsed := number(cell)) else text(parsed)


def are_answers(cells: Sequence[str]) -> bool:
    """Whether a column's distinct texts are all yes or no, in some spelling, and not just 1 or 0."""
    if len(cells) > 20 or not set(map(meaning, cells)) <= {"0", "1"}:
        return False
    words = {cell.casefold() for cell in cells} & _TRUTH.keys()
    # Without its T, an F is more likely female than false.
    letters = {word for word in words if len(word) == 1}
    return bool(words) and (letters <= {"y", "n"} or letters == {"t", "f"})


def are_ones_and_twos(values: Floats) -> bool:
    """Whether the values are 1 and 2, as surveys code yes and no."""
    ones, twos = values == 1, values == 2
    return bool(ones.any() and twos.any() and (ones | twos | np.isnan(values)).all())


def is_blank(cells: pd.Series) -> Mask:
    """Which of a column's distinct texts are a way to write "missing"."""
    blank = cells.str.fullmatch(_BLANK, case=False).to_numpy(bool, copy=True)
    rest = cells[~blank]
    if len(rest) > 3 and rest.str.fullmatch("[A-Z]{2}").all():
        blank &= (cells != "NA").to_numpy(bool)  # Namibia, or North America
    return blank


def is_numeric(column: pd.Series) -> bool:
    types = pd.api.types
    return (types.is_numeric_dtype(column) or types.is_bool_dtype(column)) and column.dtype.kind != "c"


def listed(values: Iterable[object], limit: int = 5) -> str:
    """The first few values, quoted, for a message."""
    shown = list(values)
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(map(repr, shown[:limit])) + more


@dataclass(frozen=True)
class Levels:
    """A column's distinct values, in an order that depends on neither its rows' order nor its dtype."""

    positions: Integers  # each row's level; -1 where it is missing
    values: list[str]
    labels: list[str]  # the value's label if it has one, else the value

    @classmethod
    def of(cls, column: pd.Series) -> "Levels":
        """Spellings that differ only in spaces or letter case are one level, named by the commonest."""
        try:
            positions, distinct = pd.factorize(column, sort=is_numeric(column))
        except (TypeError, NotImplementedError) as error:
            raise InputError(
                f"Column {column.name!r} holds lists or other compound values. Give each cell a single value."
            ) from error
        values = list(map(str if distinct.dtype.kind in "iu" else text, distinct.tolist()))
        if not is_numeric(column):
            counts = np.bincount(positions + 1, minlength=len(values) + 1)[1:]
            merged, values = _merge_spellings(values, counts)
            positions = np.append(merged, -1)[positions]
        named = value_labels(column)
        labels = [text(named.get(value, "")) or value for value in values] if named else values
        return cls(positions.astype(np.int64, copy=False), values, labels)

    @property
    def counts(self) -> Integers:
        return np.bincount(self.positions + 1, minlength=len(self.values) + 1)[1:]

    def spread(self, by_level: Iterable[float]) -> Floats:
        """A number for each level as a number for each row."""
        return np.array([*by_level, np.nan])[self.positions]

    def matching(self, wanted: object) -> list[int]:
        """The levels that a user may mean by `wanted`, which is a value or a label in any spelling."""
        keys: list[Callable[[object], str]] = [text, lambda value: text(value).casefold(), meaning]
        # "Y" is as much a yes as "yes", and "1.50" as much the number 1.5. The text "1.10" may be an ID.
        if self.labels == self.values and (not isinstance(wanted, str) or are_answers(self.values)):
            keys = [meaning]
        for key in keys:
            pairs, sought = enumerate(zip(self.values, self.labels, strict=True)), key(wanted)
            if found := [level for level, names in pairs if sought in map(key, names)]:
                return found
        return []


def _merge_spellings(spellings: list[str], counts: Integers) -> tuple[Integers, list[str]]:
    """The level of each spelling, and the levels' names."""
    cells = pd.Series(spellings, dtype="string[pyarrow]")
    cells = cells[~is_blank(cells)]
    # In generated IDs such as "a0Xb9Q", letter case is part of the ID.
    case_matters = cells.str.fullmatch(r"\S*[a-z][0-9]*[A-Z]\S*").sum() > max(len(cells) / 10, 10)
    table = pd.DataFrame(
        {
            "size": cells.where(cells.str.fullmatch(NUMBER)).astype("float64[pyarrow]"),
            "key": cells if case_matters else cells.str.lower(),
            "rarity": -counts[cells.index],
            "spelling": cells,
        }
    ).sort_values(["size", "key", "rarity", "spelling"])
    first = ~table["key"].duplicated()
    level = np.full(len(spellings), -1)
    level[table.index] = first.cumsum() - 1
    return level, table["spelling"][first].tolist()


def labelled_answers(column: pd.Series) -> Floats | None:
    """1 for yes and 0 for no, if those are the labels of the column's codes, which are often 1 and 2."""
    if not (named := value_labels(column)) or column.nunique() > 2:
        return None
    levels = Levels.of(column)
    # A code without a label shows that the column was recoded, and its labels were left behind.
    if not are_answers(levels.labels) or not named.keys() >= set(levels.values):
        return None
    return levels.spread(float(meaning(label)) for label in levels.labels)


def numbers(column: pd.Series, role: str) -> Floats:
    """A column as floats, with yes/no as 1/0. `role` says in an error what the column is for."""
    if is_numeric(column):
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    levels = Levels.of(column)
    parsed = list(map(number, map(meaning, levels.values) if are_answers(levels.values) else levels.values))
    if stray := [value for value, found in zip(levels.values, parsed, strict=True) if math.isnan(found)]:
        raise InputError(
            f"{role} {column.name!r} must hold numbers or yes/no, but holds {listed(stray)}. {RECODE}"
        )
    return levels.spread(parsed)


def finite(values: Floats, subject: str) -> Floats:
    if infinite := np.isinf(values).sum():
        raise InputError(
            f"{subject} is infinite in {infinite:,} of its rows, as after a division by zero "
            "or the log of zero. Correct those values or make them missing."
        )
    return values
