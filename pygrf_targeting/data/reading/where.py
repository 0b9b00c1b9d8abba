"""The rows that meet a condition such as `age >= 18 and region == "North"`."""

import ast
import keyword
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from pygrf_targeting.core import cells, dates, precision
from pygrf_targeting.core.arrays import Floats, Mask
from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import column_of

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
# Stata's and R's spellings. As words, & and | also bind more loosely than comparisons, as they do there.
_SPELLINGS = {"&": " and ", "&&": " and ", "|": " or ", "||": " or ", "!": " not ", "~": " not "}
_SPELLINGS |= {"=": "==", "~=": "!="}
_TOKEN = re.compile(
    r"""(?P<same>"[^"]*"|'[^']*'|[<>!=]=|\b(?:and|or|not|in|True|False)\b(?!\.))"""
    r"|`(?P<quoted>[^`]*)`|(?P<name>(?<![\w.])[^\W\d][\w.]*)|(?P<symbol>&&?|\|\|?|~=|[!~=])"
)
_GUIDE = (
    "Compare columns with numbers or quoted text (==, !=, <, <=, >, >=, in [...]), test with missing(x), "
    "and join with and, or, not. Put names that hold spaces in `backticks`."
)


def rows_where(frame: pd.DataFrame, condition: str) -> Mask:
    """As in R and SQL, a comparison with a missing value is unknown, and such a row is left out."""
    quoted: dict[str, str] = {}

    def respell(token: re.Match[str]) -> str:
        name = token["quoted"] or token["name"]
        if name is None:
            return token["same"] or _SPELLINGS.get(token["symbol"], "")
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return name
        quoted[alias := f"_column_{len(quoted)}"] = name  # such as class, yield or is.female
        return alias

    try:
        tree = ast.parse(_TOKEN.sub(respell, condition).strip(), mode="eval")
    except SyntaxError as error:
        raise InputError(f"`where` cannot be read: {condition!r}. {_GUIDE}") from error
    rows: Mask = _Condition(frame, quoted).truth(tree.body).to_numpy(bool, na_value=False)
    if not rows.any():
        raise InputError(f"No row meets `where`: {condition!r}. Check its values against the file.")
    return rows


class _Condition:
    """Evaluates the few forms that a condition may take. It never runs the condition as code."""

    def __init__(self, frame: pd.DataFrame, quoted: dict[str, str]) -> None:
        self._frame, self._quoted = frame, quoted

    def truth(self, node: ast.expr) -> pd.Series:
        match node:
            case ast.BoolOp(op, values):
                return reduce(
                    operator.and_ if isinstance(op, ast.And) else operator.or_, map(self.truth, values)
                )
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.truth(operand)
            case ast.Compare(left, ops, rights):
                return reduce(operator.and_, map(self._compare, [left, *rights], ops, rights))
            case ast.Call(ast.Name("missing"), [argument], []):
                return self._known(self._column(argument).isna().to_numpy())
        amounts = self._amounts(node)
        if isinstance(node, ast.Name) and (answers := cells.labelled_answers(self._column(node))) is not None:
            amounts = answers
        # Were any number but 0 true, `wave == 1 or 2` would keep every row.
        if not isinstance(node, ast.Name) or not np.isin(amounts[~np.isnan(amounts)], (0, 1)).all():
            raise self._unreadable(node)
        return self._known(amounts == 1, amounts)

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> pd.Series:
        if (
            isinstance(op, ast.In | ast.NotIn)
            and isinstance(right, ast.List | ast.Tuple | ast.Set)
            and right.elts
        ):
            among: pd.Series = reduce(
                operator.or_, (self._compare(left, ast.Eq(), one) for one in right.elts)
            )
            return among if isinstance(op, ast.In) else ~among
        if type(op) not in _OPERATORS:
            raise self._unreadable(right)
        compare = _OPERATORS[type(op)]
        if self._is_date(left) != self._is_date(right):
            raise InputError('`where` can compare dates only with dates, written as "2024-01-31".')
        for side, other in ((left, right), (right, left)):
            if (
                isinstance(op, ast.Eq | ast.NotEq)
                and isinstance(side, ast.Name)
                and isinstance(other, ast.Constant)
            ):
                column, value = self._column(side), other.value
                # Floats would round a long ID.
                is_amount = cells.is_numeric(column) and isinstance(value, int | float) and abs(value) < 2**53
                if not (is_amount or self._is_date(side)):
                    equal = self._equals(column, value)
                    return equal if isinstance(op, ast.Eq) else ~equal
        sides = precision.as_written(self._amounts(left)), precision.as_written(self._amounts(right))
        return self._known(compare(*sides), *sides)

    def _equals(self, column: pd.Series, wanted: object) -> pd.Series:
        levels = cells.Levels.of(column)
        if not (found := levels.matching(wanted)):
            raise InputError(
                f"`where` looks for {wanted!r} in {column.name!r}, which holds "
                f"{cells.listed(levels.labels, 10)}.{did_you_mean(wanted, levels.labels)}"
            )
        return self._known(np.isin(levels.positions, found)).mask(levels.positions < 0)

    def _amounts(self, node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int() | float() as value):
                return np.array([value], np.float64)
            case ast.Constant(str() as value) if self._is_date(node):
                return dates.days(dates.parse_dates(pd.Series([value]), "where"))
            case ast.UnaryOp(ast.USub(), operand):
                return -self._amounts(operand)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                with np.errstate(all="ignore"):
                    return np.asarray(_OPERATORS[type(op)](self._amounts(left), self._amounts(right)))
        column = self._column(node)
        if column.dtype.kind == "M":
            return dates.days(column)
        return precision.as_written(cells.numbers(column, "In `where`, the column"))

    def _is_date(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            return self._column(node).dtype.kind == "M"
        return isinstance(node, ast.Constant) and bool(dates.look_like_dates(pd.Series([str(node.value)]))[0])

    def _column(self, node: ast.expr) -> pd.Series:
        if not isinstance(node, ast.Name):
            raise self._unreadable(node)
        return column_of(self._frame, self._quoted.get(node.id, node.id), "where")

    def _known(self, truth: Mask, *operands: Floats) -> pd.Series:
        unknown = np.broadcast_to(np.isnan(sum(operands, np.zeros(1))), len(self._frame))
        return pd.Series(np.broadcast_to(truth, len(self._frame)), dtype="boolean").mask(unknown)

    def _unreadable(self, node: ast.expr) -> InputError:
        return InputError(f"`where` cannot use {ast.unparse(node)!r} there. {_GUIDE}")
