"""Which arms count as treated, and which as control."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pygrf_targeting.core.arrays import Floats
from pygrf_targeting.core.cells import Levels, listed, meaning, number
from pygrf_targeting.core.checks import did_you_mean
from pygrf_targeting.core.errors import InputError
from pygrf_targeting.core.frames import value_labels
from pygrf_targeting.data.limits import MAX_ARMS
from pygrf_targeting.data.no_answer import means_no_answer, outlying_codes
from pygrf_targeting.data.roles import several

_SPELLINGS_OF_CONTROL = ("control", "controls", "control group", "control arm", "ctrl")
_CONTROL_WORDS = {
    *_SPELLINGS_OF_CONTROL,
    *("comparison", "comparison group"),
    *("placebo", "untreated", "not treated", "no treatment", "holdout"),
}
_TREATED_WORDS = {"treated", "treatment", "treat", "treatment group", "intervention"}
_HINTS_AT_CONTROL = re.compile(
    r"\b(control|comparison|placebo|untreated|holdout|usual|no|not|none|nothing|without)\b"
)
_HINTS_AT_TREATMENT = re.compile(r"\b(treat|intervention)")


@dataclass(frozen=True)
class Arms:
    """The levels of the treatment column, and those chosen for either side of the comparison."""

    levels: Levels
    treated: list[int]
    control: list[int]

    @classmethod
    def choose(cls, column: pd.Series, treated: object, control: object) -> "Arms":
        name, levels = str(column.name), Levels.of(column)
        _check_number_of_arms(name, levels)
        if _has_stale_labels(column, levels):
            if treated is None and control is None:
                raise InputError(
                    f"The treatment {name!r} holds {listed(levels.values)}, but its value labels are for "
                    f"{listed(value_labels(column))}, as after recoding. Give the code of the `control`."
                )
            levels = replace(levels, labels=levels.values)
        treated_arms = _find(name, levels, "treated", treated)
        control_arms = _find(name, levels, "control", control)
        everyone = range(len(levels.values))
        if not control_arms:
            if len(everyone) > 2:
                raise InputError(
                    f"The treatment {name!r} has {len(everyone)} arms: {listed(levels.labels, 10)}. Say with "
                    "`control` which is the control. The others are pooled, unless `treated` chooses some."
                )
            control_arms = [1 - treated_arms[0]] if treated_arms else [_evident_control(name, levels)]
        if not treated_arms:
            treated_arms = [arm for arm in everyone if arm not in control_arms]
            if unknown := [levels.labels[arm] for arm in treated_arms if _may_be_missing(levels, arm)]:
                raise InputError(
                    f"The treatment {name!r} holds {listed(unknown)}, which may mean a missing arm. "
                    "Name the treated arms with `treated`."
                )
        if twins := _other_spellings(levels, control_arms, treated_arms) if treated is None else []:
            raise InputError(
                f"The treatment {name!r} holds {listed(twins)}, which may be the control arm in another "
                "spelling. Add it to `control`, or name the treated arms with `treated`."
            )
        if both := [levels.labels[arm] for arm in treated_arms if arm in control_arms]:
            raise InputError(f"The arm {listed(both)} cannot be both `treated` and `control`.")
        if not treated_arms:
            raise InputError(f"`control` names every arm of {name!r}, which leaves nobody treated.")
        return cls(levels, treated_arms, control_arms)

    @property
    def w(self) -> Floats:
        """1 for treated rows and 0 for controls; NaN where the arm is missing or not chosen."""
        side = np.full(len(self.levels.values), np.nan)
        side[self.treated], side[self.control] = 1, 0
        return self.levels.spread(side)

    def label(self, arms: list[int]) -> str:
        return " or ".join(self.levels.labels[arm] for arm in arms)


def _may_be_missing(levels: Levels, arm: int) -> bool:
    """Whether the arm is called "Unknown" or the like, or is a 9 or a -1 beside 0 and 1."""
    codes = np.array([number(label) for label in levels.labels])
    is_odd = codes[arm] in outlying_codes(codes) or (codes[arm] < 0 and len(codes) > 2)
    return bool(is_odd) or means_no_answer(levels.labels[arm])


def _other_spellings(levels: Levels, control: list[int], treated: list[int]) -> list[str]:
    """Those of the treated arms that read like the control: "0.0" beside "0", or "ctrl" beside "control"."""
    keys = ["control" if key in _SPELLINGS_OF_CONTROL else key for key in map(meaning, levels.labels)]
    return [levels.labels[arm] for arm in treated if keys[arm] in {keys[other] for other in control}]


def _has_stale_labels(column: pd.Series, levels: Levels) -> bool:
    """Whether some value lacks a label while some arm's label lacks a value. Labels outlive a recoding."""
    named = value_labels(column)
    unused = [
        code for code, label in named.items() if code not in levels.values and not means_no_answer(label)
    ]
    return (
        bool(unused) and any(value not in named for value in levels.values) and levels.labels != levels.values
    )


def _check_number_of_arms(name: str, levels: Levels) -> None:
    count = len(levels.values)
    if count < 2:
        found = f"only one arm, {levels.labels[0]!r}" if count else "no values"
        raise InputError(
            f"The treatment {name!r} has {found}. An experiment needs treated and control rows; a missing "
            "arm is never taken for control, so fill it in if that is what it means."
        )
    if count > MAX_ARMS:
        raise InputError(
            f"The treatment {name!r} has {count:,} different values, and the limit is {MAX_ARMS} arms. "
            "Name the column that holds the arm; for a continuous dose, use `dose_response`."
        )


def _find(name: str, levels: Levels, argument: str, wanted: object) -> list[int]:
    if wanted is None:
        return []
    labels = several(wanted)
    if not labels:
        raise InputError(f"`{argument}` is empty. Name one or more of {listed(levels.labels, 10)}.")
    arms = set()
    for label in labels:
        found = levels.matching(label)
        if not found:
            raise InputError(
                f"`{argument}` names the arm {label!r}, which {name!r} lacks. Its arms are "
                f"{listed(levels.labels, 10)}.{did_you_mean(label, levels.labels)}"
            )
        if len({meaning(levels.labels[arm]) for arm in found}) > 1:
            raise InputError(
                f"`{argument}` names {label!r}, which fits the code or label of more than one arm of "
                f"{name!r}: {listed(levels.labels[arm] for arm in found)}. Rename the arms."
            )
        arms.update(found)
    return sorted(arms)


def _evident_control(name: str, levels: Levels) -> int:
    """Which of two arms is the control. Labels outrank codes, since 1 is sometimes labelled "control"."""
    for names in (levels.labels, levels.values):
        keys = [meaning(arm) for arm in names]
        controls = [key in _CONTROL_WORDS for key in keys]
        treated = [key in _TREATED_WORDS for key in keys]
        if sum(controls) == 1:
            return controls.index(True)
        if sum(treated) == 1:
            other = keys[treated.index(False)]
            # "Treatment plus" is no control for "Treatment".
            if _HINTS_AT_CONTROL.search(other) or not _HINTS_AT_TREATMENT.search(other):
                return treated.index(False)
        if set(keys) == {"0", "1"} and not _speak_against(levels.labels, keys.index("0")):
            return keys.index("0")
        if {arm.casefold() for arm in names} == {"c", "t"}:
            return keys.index("c")
    raise InputError(
        f"The treatment {name!r} has the arms {listed(levels.labels)}, and their names do not tell which is "
        "the control. Say so with `control` or `treated`."
    )


def _speak_against(labels: list[str], control: int) -> bool:
    """Whether two arms' labels suggest that the other one is the control: 0 = "Letter", 1 = "No letter"."""
    if {meaning(label) for label in labels} == {"0", "1"}:
        return False
    own, other = labels[control].casefold(), labels[1 - control].casefold()
    suggestive = _HINTS_AT_CONTROL.search(other) or (
        _HINTS_AT_TREATMENT.search(own) and not _HINTS_AT_TREATMENT.search(other)
    )
    return bool(suggestive) and not _HINTS_AT_CONTROL.search(own)
