"""Which rows are analysed, and why the others are not."""

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Mask
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.result import Result
from pygrf_targeting.data.arms import Arms


class Selection:
    """Drops rows one reason at a time, and counts each row under its first reason."""

    def __init__(self, arms: Arms) -> None:
        w = arms.w
        self._labels = {"treated": arms.label(arms.treated), "control": arms.label(arms.control)}
        self._sides = {"treated": w == 1, "control": w == 0, "other": np.isnan(w)}
        self.kept = np.ones(len(w), bool)
        self._dropped: list[dict[str, str | int]] = []
        self.drop("missing arm", arms.levels.positions < 0)
        self.drop("arm not chosen", np.isnan(w))

    def drop(self, reason: str, rows: Mask) -> None:
        rows = rows & self.kept
        if not rows.any():
            return
        self._dropped.append(self._count(f"dropped: {reason}", rows))
        self.kept = self.kept & ~rows
        for side, label in self._labels.items():
            if not (self.kept & self._sides[side]).any():
                raise InputError(
                    f"No {side} row ({label}) is left after dropping {rows.sum():,} rows for this reason: "
                    f"{reason}. Check that the column is the right one and is filled in for both arms."
                )

    def flow(self) -> Result:
        everyone = self._count("in the data", np.ones_like(self.kept))
        table = pd.DataFrame([everyone, *self._dropped, self._count("analysed", self.kept)])
        notes = [
            "Treated: {treated}. Control: {control}. Other: no arm, or one not chosen.".format(
                **self._labels
            ),
            "A dropped row counts under its first reason. Rows with missing covariates stay.",
        ]
        return Result("Sample flow", table, notes)

    def _count(self, step: str, rows: Mask) -> dict[str, str | int]:
        by_side = {side: int((rows & members).sum()) for side, members in self._sides.items()}
        return {"step": step, **by_side, "total": int(rows.sum())}
