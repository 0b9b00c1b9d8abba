"""Strata, and what to do with those that hold one arm only."""

from collections.abc import Mapping

import numpy as np

from pygrf_targeting.core.arrays import Floats, Integers, Mask
from pygrf_targeting.core.cells import Levels, listed
from pygrf_targeting.core.errors import DesignWarning, InputError, warn
from pygrf_targeting.data.roles import crossed
from pygrf_targeting.data.selection import Selection


def stratify(columns: Mapping[str, Levels], w: Floats, selection: Selection, one_arm_strata: str) -> Integers:
    """The stratum of each row that stays in `selection`. Every stratum has both arms."""
    rows = np.flatnonzero(selection.kept)
    codes = crossed([levels.positions[rows] for levels in columns.values()])
    one_arm = _has_one_arm(codes, w[rows])
    if not one_arm.any():
        return codes
    affected = one_arm[codes]
    first_rows = rows[np.unique(codes, return_index=True)[1]][one_arm]
    examples = listed(_stratum_name(columns, row) for row in first_rows[:3])
    examples += ", ..." if len(first_rows) > 3 else ""
    finding = (
        f"{one_arm.sum():,} of the {len(one_arm):,} strata, with {affected.sum():,} rows, "
        f"{'has' if one_arm.sum() == 1 else 'have'} one arm only ({examples})"
    )
    if one_arm.all():
        raise InputError(
            f"{finding}. Strata are the groups within which treatment was randomised. "
            "If whole groups were assigned to one arm, give the column as `cluster`."
        )
    if one_arm_strata == "error":
        raise InputError(
            f"{finding}, so no effect can be estimated there. Set `one_arm_strata` to 'drop' to leave "
            "those rows out, or to 'pool' to merge those strata."
        )
    if one_arm_strata == "drop":
        dropped = np.zeros_like(selection.kept)
        dropped[rows[affected]] = True
        selection.drop("stratum with one arm", dropped)
        warn(f"{finding}. Those rows are left out.", DesignWarning)
        return crossed([codes[~affected]])
    if np.ptp(w[rows][affected]) > 0:
        pool, how = len(one_arm), "form one stratum"
    else:
        pool, how = int(np.where(one_arm, np.inf, np.bincount(codes)).argmin()), "join the smallest stratum"
    warn(f"{finding}. Those rows {how}, within which the arms may not be comparable.", DesignWarning)
    return crossed([np.where(affected, pool, codes)])


def _stratum_name(columns: Mapping[str, Levels], row: int) -> str:
    return ", ".join(f"{name}={levels.labels[levels.positions[row]]}" for name, levels in columns.items())


def _has_one_arm(codes: Integers, w: Floats) -> Mask:
    treated = np.bincount(codes, w)
    return np.asarray((treated == 0) | (treated == np.bincount(codes)))
