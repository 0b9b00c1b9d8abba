"""The read-only result that every estimator returns, and how it prints."""

import html
from collections.abc import Sequence
from typing import Any

import pandas as pd

from pygrf_targeting.core import formatting

_MAX_PRINTED_ROWS = 60


class Result:
    """A tidy table with a title and the notes needed to read it."""

    title: str
    notes: tuple[str, ...]
    _table: pd.DataFrame

    def __init__(self, title: str, table: pd.DataFrame, notes: Sequence[str] = (), **extras: Any) -> None:
        """`extras` become further read-only attributes, which subclasses declare."""
        vars(self).update(extras, title=title, notes=tuple(notes), _table=table.reset_index(drop=True))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Results are read-only; cannot set {name!r}.")

    @property
    def table(self) -> pd.DataFrame:
        """A copy of the numbers, at full precision."""
        return self._table.copy()

    @property
    def excerpt(self) -> pd.DataFrame:
        """A copy of the rows and columns that are printed."""
        return self._shown().copy()

    def to_latex(self) -> str:
        """A LaTeX table that needs the `booktabs` package."""
        return formatting.latex_table(self.title, self._shown(), self.notes)

    def _shown(self) -> pd.DataFrame:
        """The rows and columns that are printed; a result with a long table shows an excerpt."""
        return self._table

    def __repr__(self) -> str:
        body = formatting.as_text(self._shown()).to_string(index=False, max_rows=_MAX_PRINTED_ROWS)
        return "\n".join([self.title, body, *self.notes])

    def _repr_html_(self) -> str:
        body = formatting.as_text(self._shown()).to_html(index=False, border=0, max_rows=_MAX_PRINTED_ROWS)
        notes = "".join(f"<p><small>{html.escape(note)}</small></p>" for note in self.notes)
        return f"<p><strong>{html.escape(self.title)}</strong></p>{body}{notes}"
