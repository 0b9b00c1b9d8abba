"""Several results as one."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pygrf_targeting.core.result import Result

_PRINTED_SHARES = (0.25, 0.5, 0.75)
_UNPRINTED = ("random_value", "band_low", "band_high", "share_of_gain_low", "share_of_gain_high")


class Stacked(Result):
    """A long table. If it holds curves, it prints a few shares of each; `table` has all."""

    def _shown(self) -> pd.DataFrame:
        table = self._table
        if "estimate" not in table or "share" not in table:
            return table
        return table[table["share"].isin(_PRINTED_SHARES)].drop(columns=list(_UNPRINTED), errors="ignore")


def stack(title: str, columns: Sequence[str], parts: Mapping[tuple[object, ...], Result]) -> Stacked:
    """The parts' tables, one below another, with their keys in leading `columns`."""
    table = pd.concat({key: part.table for key, part in parts.items()}, names=list(columns))
    notes = dict.fromkeys(note for part in parts.values() for note in part.notes)
    return Stacked(title, table.reset_index(level=list(range(len(columns)))), list(notes))
